//! The interface model and the binding generators of wasmify.
//!
//! A front end fills in an [`Interface`](interface::Interface). From it, [`wit`] writes the
//! `.wit` files, [`guest`] the crate that is compiled to WebAssembly, and [`host`], with a
//! [`Recipe`](recipe::Recipe), the safe crate that a program uses. For a guest with a
//! `.wit` of its own, [`world`] writes the safe crate from that.
//!
//! This crate is a part of the `wasmify` tool, and its API changes with the tool.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod abi;
mod crate_root;
pub mod drop_in;
pub mod guest;
pub mod host;
pub mod interface;
mod names;
pub mod recipe;
mod rust_file;
pub mod spelling;
pub mod wit;
pub mod world;

/// A generated file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Relative to the root of its crate.
    pub path: String,
    /// All that it holds.
    pub text: String,
}
