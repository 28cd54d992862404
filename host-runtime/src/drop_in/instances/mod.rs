//! Where the instances of a patched crate come from, and who may enter one.
//!
//! A handle has an instance until it is freed, and a call without a handle gets one for itself.
//! *Re-entry* is a call of the library from one of the caller's callbacks, while the call that made
//! the callback still holds the instance.
//!
//! An instance is a *resident* while it has a slot of a pool. To *park* it is to save the pages that
//! it has written, and to give its slot to another. The copies of its last arguments are *warm*
//! while their pages are in memory.
//!
//! - `settings.rs` has the limits that a program can choose, and its hook for failures.
//! - `library.rs` decides which instance a call gets, and `source.rs` has the pools for them.
//! - `spares.rs` has the sandboxes that a thread keeps for its next calls.
//! - `instance.rs` has one of them, with what the host keeps in it between calls.
//! - `gate.rs` has the lock of an instance that is entered very often.
//! - `residents.rs` decides which instances are parked, and `parked.rs` saves and restores one.
//! - `reentry.rs` decides which callbacks may run, and lets them back in.

mod gate;
mod instance;
mod library;
mod parked;
mod reentry;
mod residents;
mod settings;
mod source;
mod spares;
#[cfg(all(test, compiler))]
mod tests;

pub(super) use gate::{Gate, Inside};
use instance::this_thread;
pub(super) use instance::{Instance, ended};
pub use library::Library;
pub(super) use reentry::{CallbackPolicy, is_in_callback};
pub(super) use settings::report;
pub use settings::{Failure, Settings, on_failure};
pub(super) use source::Source;
