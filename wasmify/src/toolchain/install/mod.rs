//! The pinned tools: where each is in the cache, and how it gets there.

pub mod clients;
pub mod optional;
pub mod zig;

use std::path::PathBuf;

pub struct Installed {
    pub version: &'static str,
    pub path: PathBuf,
}
