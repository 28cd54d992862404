//! Copies a call's arguments into a guest, and brings its answer back.
//!
//! To *lower* a value is to write it into the guest, and to *lift* one is to read it from there.
//! Lifting gives an [`Unchecked`] answer. Checking turns that into a [`Checked`] one, and only that
//! can be *delivered*, which is to write it to the caller. Handles come here with their addresses
//! in the guest already set.
//!
//! - `call.rs` takes one call of the guest through the next four files.
//! - `lower.rs`, `lift.rs`, `check.rs` and `deliver.rs` are those steps.
//! - `cursor.rs` computes the counts of arrays that a call uses in part.
//! - `flat.rs` takes those steps at once, for a function that needs no tree of values, and
//!   `flat_stream.rs` for the struct of such a function.
//! - `stack.rs` has room for small arguments, and `scratch.rs` keeps blocks for the others.
//! - `callback.rs` handles calls in the other direction.

mod call;
mod callback;
mod check;
mod cursor;
mod deliver;
mod flat;
mod flat_stream;
mod lift;
mod lower;
mod scratch;
mod stack;
#[cfg(all(test, compiler))]
mod tests;

pub(super) use call::{GuestCall, end_instance};
pub use callback::install;
pub(super) use callback::{Callbacks, Copies, forward};
pub use check::Checked;
pub(super) use flat::{FlatCall, Outcome};
pub use lift::Unchecked;
pub(super) use scratch::{Scratch, allocate};
