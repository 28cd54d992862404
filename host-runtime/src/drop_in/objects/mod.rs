//! The library's objects, and the handles that stand for them.
//!
//! An *object* is something that the library has made in an instance, such as a stream. A *handle*
//! is the host's record of it, which the caller reaches through a token. A handle can be without an
//! object: before it has an instance, and after a fault. A handle that is made from another one
//! shares that one's instance.
//!
//! - `handle.rs` has handles, their tokens, and the copies that they lend to the caller.
//! - `object.rs` has objects, and the arguments that they keep.
//! - `journal.rs` stores the calls that have made a handle what it is.
//! - `target.rs` says where one call runs, and which pointers its callbacks get.
//! - `observed.rs` remembers the `tells` of calls that have no handle.

mod handle;
mod journal;
mod object;
mod observed;
mod target;
#[cfg(all(test, compiler))]
mod tests;

pub(super) use handle::{Handle, Life, Placement, capture};
pub(super) use journal::RecordedCall;
pub(super) use object::Object;
pub(super) use observed::LastInput;
pub(super) use target::Target;
