//! The generators, which print an interface or a checked contract as source files.
//!
//! They never read a recipe and have no rules to enforce, because `contract/` has settled every
//! question before they run.
//!
//! - `wit.rs` writes the `.wit` files, and `guest.rs` the crate that is compiled to WebAssembly.
//! - `safe_crate.rs` writes the crate that `wasmify build` gives. Its *raw layer* (`raw/`) is the C
//!   interface as it is declared, and its *methods* (`methods/`) take and return buffers.
//! - `shims/` writes the tables that `wasmify patch` adds to a crate.
//! - `rust_names.rs` spells C's names and types in Rust, `rust_file.rs` formats a file, and
//!   `crate_root.rs` has the items that every safe crate starts with.

pub mod crate_root;
pub mod guest;
mod methods;
mod raw;
pub mod rust_file;
pub mod rust_names;
pub mod safe_crate;
pub mod shims;
pub mod wit;
