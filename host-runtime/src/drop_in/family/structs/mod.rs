//! Copies structs into a guest and out of it. No padding and no address of the host's goes in.
//!
//! - `flat.rs` copies their numbers and their opaque pointers.
//! - `lift.rs` checks what the guest's pointers lead to, and then copies that to a mirror.
//! - `owned.rs` finds the mirror of a struct of the caller's that owns its arrays.

pub(super) mod flat;
mod lift;
pub(super) mod owned;

pub(super) use lift::Lifter;
