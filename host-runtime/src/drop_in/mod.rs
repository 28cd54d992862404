//! Settings for the crates that `wasmify patch` writes.
//!
//! A patched crate needs none of this. A program that wants to hear of faults, or to choose its
//! limits at run time, adds `wasmify-runtime = { path = "sandboxes/patched/.runtime" }` to its
//! dependencies.

// This folder is the engine behind those crates. A *shim* has the signature of a C function and
// runs that function in a sandbox. Its *caller* is the Rust code that believes it is calling C.
//
// Each layer imports only from those before it:
//
// - `table/` describes each function as plain data, and evaluates a recipe's expressions.
// - `caller/` reads and writes the caller's memory, through regions that know their length.
// - `marshal/` copies arguments into a guest, and checks its answer before the caller gets it.
// - `instances/` supplies instances, and lets a callback call back into one.
// - `objects/` has the handles that stand for the library's objects.
// - `policy/` has what a recipe opts into: replay, input in pieces, stalls and failure values.
// - `shim.rs` runs a call from end to end.
// - `family/` does that for a library whose objects hold state, with tables of its own.
//
// `macros.rs` turns a crate's `extern` blocks into shims.

mod caller;
mod family;
mod instances;
mod macros;
mod marshal;
mod objects;
mod policy;
mod shim;
mod table;
#[cfg(all(test, compiler))]
mod tests;

pub use instances::{Failure, Settings, on_failure};

pub(crate) mod private {
    pub use std::ffi::c_long;
    pub use std::mem::{offset_of, size_of};
    pub use std::time::Duration;

    // Only the compile-fail tests name `Region`, `Checked` and `Unchecked`.
    pub use super::caller::{Region, invoke};
    pub use super::family::private as family;
    pub use super::instances::{Library, Settings};
    pub use super::marshal::{Checked, Unchecked, install};
    pub use super::shim::call;
    pub use super::table::*;
    pub use crate::module::Module;
}
