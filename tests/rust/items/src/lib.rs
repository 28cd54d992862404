//! One of each kind of item that can be sandboxed. `tests/` calls them.

pub mod borrows;
pub mod data;
pub mod instances;
pub mod listed;
pub mod meaning;
pub mod objects;
pub mod resident;
pub mod shapes;
pub mod waits;

/// A number that tells where the code runs: 32 in a sandbox, and 64 on the host.
pub fn width() -> u32 {
    if cfg!(target_family = "wasm") { 32 } else { 64 }
}
