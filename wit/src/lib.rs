//! The interface model, the checker of recipes and the binding generators of wasmify.
//!
//! A front end fills in an [`Interface`](interface::Interface), which holds a library's
//! declarations. A [`Recipe`](recipe::Recipe) states what they leave out. [`Contract::check`] holds
//! the one against the other, and the generators print the result: [`safe_crate`] the crate that a
//! program uses, and [`drop_in`] the shims of a patched crate. [`wit`] writes the `.wit` files and
//! [`guest`] the crate that is compiled to WebAssembly. For a guest with a `.wit` of its own,
//! [`world`] writes the safe crate from that.
//!
//! This crate is a part of the `wasmify` tool, and its API changes with the tool.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod abi;
mod contract;
mod emit;
mod file;
pub mod interface;
mod names;
pub mod recipe;
pub mod spelling;
pub mod world;

pub use contract::Contract;
pub use contract::methods::{Form, MethodContract};
pub use contract::shims::ShimContract;
pub use emit::{guest, safe_crate, shims as drop_in, wit};
pub use file::File;
