//! Translates a WebAssembly module to confined native code, by way of LLVM.
//!
//! [`Translation::new`] validates the module, and [`Translation::compile`] gives objects that
//! define one symbol for `wasmify-sfi-runtime`. `docs/native.md` says why the code is confined.
//! This is a part of the `wasmify` tool, and its interface changes with that.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod boundary;
mod compile;
mod descriptor;
mod error;
mod function;
mod ir;
mod layout;
mod module;
mod symbols;
mod throws;
mod unit;
mod x86_64;

pub use compile::{Llvm, Translation};
pub use error::Error;
