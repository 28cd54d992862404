//! Translates a WebAssembly module to confined native code, by way of LLVM.
//!
//! [`Translation::new`] validates the module, and [`Translation::compile`] gives objects that
//! define one symbol for `wasmify-sfi-runtime`. `docs/native.md` says why the code is confined.
//! This is a part of the `wasmify` tool, and its interface changes with that.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod adapters;
mod boundary;
mod convention;
#[path = "x86_64/mod.rs"]
mod cpu;
mod descriptor;
mod error;
mod fixed_table;
mod function;
mod ir;
mod layout;
mod llvm;
mod module;
mod symbols;
mod throws;
mod translation;
mod unit;

pub use error::Error;
pub use llvm::Llvm;
pub use translation::Translation;

/// A module marks a path as unlikely by pushing this `i32` and dropping it. Unlike a custom section
/// of branch hints, that survives the tools that rewrite a module.
pub const UNLIKELY: i32 = i32::from_be_bytes(*b"Cold");

/// The custom section that marks a module as lowered from 64-bit addresses. It holds the module's
/// origin in four bytes: the constant that the lowering subtracts from every address.
///
/// In such a module, an index and its offset are added in 32 bits. Where wasm would trap because the
/// sum passes 4 GiB, the access may reach the start of memory instead.
pub const LOWERED: &str = "wasmify.lowered";

/// The custom section that says what to call in the place of a table's entry of the wrong type. It
/// has three numbers of four bytes: a mutable `i32` global, and the first index and the number of
/// some entries of the first table, the *adapters*.
///
/// An indirect call that meets another signature among the entries before those stores its index in
/// the global, and calls the adapter of its own signature. The adapters' own calls trap as usual.
pub const ADAPTERS: &str = "wasmify.adapters";
