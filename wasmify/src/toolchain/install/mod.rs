//! Finds the tools that wasmify installs at fixed versions, and installs them into the store.
//!
//! - `zig` has the one that every build needs, and `optional` the others.
//! - `clients` fetches a package with the user's pip or conda.

pub mod clients;
pub mod optional;
pub mod zig;

use std::path::PathBuf;

pub struct Installed {
    pub version: &'static str,
    pub path: PathBuf,
}
