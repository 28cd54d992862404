//! Memory protection keys, and the striped memory slots that wasmify's pools build on them.
//!
//! A page carries one of sixteen [`Key`]s, and each thread has a register that says what it may
//! do with the pages of each key. Changing that takes one instruction and no system call.
//!
//! ```
//! use wasmify_mpk::{Access, Key};
//!
//! match Key::new() {
//!     Ok(key) => key.with_access(Access::Read, || assert_eq!(key.access(), Access::Read)),
//!     Err(why) => println!("{why}"),
//! }
//! ```

#![deny(unsafe_code)]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod budget;
mod keys;
#[cfg(target_os = "linux")]
mod slots;

pub use budget::Budget;
pub use keys::{Access, Key, Unavailable};

/// What only wasmify's own run-time crates call. It changes with them.
#[doc(hidden)]
pub mod __private {
    pub use crate::budget::Claim;
    pub use crate::keys::{Rights, Stripe, Stripes};
    #[cfg(target_os = "linux")]
    pub use crate::slots::{
        Arena, FRONT_GUARD, Geometry, Image, Slot, discard, map_zeros, page_size,
    };

    /// How many slots the next slab gets, in a pool that has `made` and needs up to `capacity`.
    /// Slabs grow fast, since each ends in a guard region that stripes cannot share.
    pub fn next_slab(made: usize, capacity: usize, colours: usize) -> usize {
        (made * 3).clamp(16 * colours, 1024).min(capacity.saturating_sub(made)).max(1)
    }
}
