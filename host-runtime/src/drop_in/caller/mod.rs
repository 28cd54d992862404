//! All access to the caller's memory, which a shim trusts exactly as far as the C function would.
//!
//! A *region* is an address in that memory with its length. Making one is `unsafe`. This folder
//! and `family/` do it, with a length from the function's table. Every access through one is checked.
//! A *token* is the pointer that the caller holds in place of the library's pointer to an object.
//!
//! - `region.rs` has regions, and `frame.rs` those of one call's arguments and result.
//! - `capture.rs` reads the arguments into the tree of values that `value.rs` defines.
//! - `flat.rs` reads those of a function that needs no such tree.
//! - `blank.rs` writes the outcome of a call that no guest has answered.
//! - `block.rs` and `strings.rs` hold the copies that the caller is given pointers to.
//! - `invoke.rs` calls the caller's callbacks.

mod blank;
mod block;
mod capture;
mod flat;
mod frame;
mod invoke;
mod region;
mod strings;
#[cfg(test)]
mod tests;
mod value;

pub use blank::Blank;
pub use block::{Block, empty_array, free};
pub use flat::{Argument, Stream};
pub use frame::{Frame, HandlePointer};
pub use invoke::invoke;
pub use region::Region;
pub use strings::{static_copy, static_message};
pub use value::{
    CallerFunction, HandleArgument, MAX_ROOM, Opaque, Pointee, RowsArgument, Transfer, Value,
    total_of,
};
