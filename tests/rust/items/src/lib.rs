//! One of each kind of item that can be sandboxed. `tests/` calls them.

pub mod data;
pub mod instances;
pub mod listed;
pub mod resident;
pub mod shapes;

/// 32 in a sandbox.
pub fn width() -> u32 {
    usize::BITS
}
