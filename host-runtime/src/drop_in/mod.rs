//! Settings for the crates that `wasmify patch` writes.
//!
//! A patched crate needs none of this. A program that wants to hear of faults, or to choose its
//! limits at run time, adds `wasmify-runtime = { path = "sandboxes/patched/.runtime" }` to its
//! dependencies.

// A shim is a table of its parameters. A call goes through these steps:
//
// 1. `capture` reads the caller's arguments into a tree of values.
// 2. `lower` writes the tree into an instance, which `handle` and `library` choose.
// 3. `lift` reads the guest's answer into the tree, and checks all of it.
// 4. `deliver` writes it to the caller, or else the function's failure.

mod callback;
mod capture;
mod cursor;
mod deliver;
mod door;
mod expression;
mod failure;
mod handle;
mod home;
mod host;
mod journal;
mod library;
mod lift;
mod lower;
mod macros;
mod perform;
mod settings;
mod shim;
mod table;
mod text;
mod value;

pub use settings::{Failure, Settings, on_failure};

pub(crate) mod private {
    pub use std::ffi::c_long;
    pub use std::mem::{offset_of, size_of};
    pub use std::time::Duration;

    pub use super::Settings;
    pub use super::callback::{install, invoke};
    pub use super::expression::{Expr, Op};
    pub use super::library::Library;
    pub use super::shim::call;
    pub use super::table::*;
    pub use crate::module::Module;
}
