//! Memory protection keys, and what wasmify builds on them: [vaults](vault) for secrets, and the
//! striped memory slots of pools.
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

// The comment above is the public documentation. Inside this crate:
//
// | Module | Its job |
// |---|---|
// | `keys/` | Allocates protection keys, and changes threads' rights to them. |
// | `slots/` | The memories of pools, and the shared pages of an exchange. |
// | `no_slots.rs` | Stands in for `slots/` on systems other than Linux. |
// | `vault/` | Pages for secrets. |
// | `budget.rs` | The address space and the mappings that pools may take. |
// | `signals.rs` | Signal handlers for traps, beside the application's own. |
// | `stack.rs` | Memory for a stack. |
// | `fork.rs` | Resets state in a forked child, and keeps locks out of one. |
// | `ranges.rs` | An allocator of address ranges. |
// | `system.rs` | The page size, and other facts about the system. |
// | `poison.rs` | Locking that ignores poison. |

#![deny(unsafe_code)]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod budget;
mod fork;
mod keys;
mod poison;
mod ranges;
#[cfg(target_os = "linux")]
mod signals;
#[cfg_attr(not(target_os = "linux"), path = "no_slots.rs")]
mod slots;
mod stack;
mod system;
pub mod vault;

pub use budget::Budget;
pub use keys::{Access, Key, Unavailable};

/// What only wasmify's own run-time crates call. It changes with them.
#[doc(hidden)]
pub mod __private {
    pub use crate::budget::{Claim, next_slab};
    pub use crate::fork::{OnFork, urgently_without_fork, without_fork};
    pub use crate::keys::{Rights, Stripe, Stripes};
    pub use crate::ranges::Ranges;
    #[cfg(target_os = "linux")]
    pub use crate::signals::{Chain, mask_trap_handlers, widen_alternate_stack, without_signals};
    #[cfg(target_os = "linux")]
    pub use crate::slots::{Arena, FRONT_GUARD, Geometry, Image, Slot, discard};
    pub use crate::slots::{FaultCount, Store, map_zeros};
    pub use crate::stack::Stack;
    pub use crate::system::{
        data_limit, forget, is_zero, locks_new_pages, page_size, unblock_traps,
    };
}
