//! Runs the functions of a library whose objects hold state and belong together.
//!
//! A *family* is such objects in one instance, such as a database's connection and its statements.
//! Each is a *member*. The member that a family starts with is the *root* of those that are made
//! from it. A member that holds its user's data stays in its family, and after a fault stays dead.
//! One that is *described* by its constructor and its settings is made again wherever it is needed.
//!
//! A *routine* is the table of one function. A *loan* is the host's copy of something that the
//! library owns and the caller reads, and a *mirror* is such a copy of structs that point to each
//! other. A *context* is a pointer of the caller's that the library keeps. The guest gets only a
//! number for it.
//!
//! - `table/` has the routines, as plain data and formulas.
//! - `state/` has a family, its lock, and all that it keeps between calls.
//! - `structs/` copies structs into a guest and out of it.
//! - `described/` has the members that can be made again, and `library.rs` what all families share.
//! - `callbacks/` handles calls from the guest.
//! - `call/` takes one call from end to end.

mod call;
mod callbacks;
mod described;
mod library;
mod state;
mod structs;
mod table;

/// What generated code names.
pub mod private {
    pub use super::call::{Table, run};
    pub use super::library::{Constant, Families};
    pub use super::table::*;
    pub use crate::drop_in::caller::{free, invoke};
    pub use crate::drop_in::marshal::install;
    pub use crate::drop_in::table::Number;
}
