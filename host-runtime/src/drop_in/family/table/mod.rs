//! What a patched crate tells the runtime about the functions of its families. `wasmify patch`
//! writes these tables from the crate's declarations and its recipe. They are trusted.
//!
//! A *slot* is the position of a parameter, and the result has the slot after the last of those.
//!
//! - `routine.rs` describes a function as a whole, and `pass.rs` how each slot crosses.
//! - `kind.rs` describes the types of member, and `layout.rs` structs.
//! - `callback.rs` describes the functions that the guest calls.
//! - `formula.rs` has what a recipe's lengths and conditions can read.

#![allow(missing_docs)]

mod callback;
mod formula;
mod kind;
mod layout;
mod pass;
mod routine;

pub use callback::*;
pub(super) use formula::{Arg, Facts, This};
pub use formula::{Formula, MAX_FACTS, Scope, exact};
pub use kind::*;
pub use layout::*;
pub use pass::*;
pub use routine::*;
