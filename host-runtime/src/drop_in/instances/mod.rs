//! Where the instances of a patched crate come from, and who may enter one.
//!
//! A handle has an instance until it is freed, and a call without a handle gets one for itself.
//! *Re-entry* is a call of the library from one of the caller's callbacks, while the call that made
//! the callback still holds the instance.
//!
//! - `settings.rs` has the limits that a program can choose, and its hook for failures.
//! - `library.rs` supplies sandboxes under those limits.
//! - `instance.rs` has one of them, with what the host keeps in it between calls.
//! - `reentry.rs` decides which callbacks may run, and lets them back in.

mod instance;
mod library;
mod reentry;
mod settings;
#[cfg(all(test, feature = "cranelift"))]
mod tests;

pub(super) use instance::{Instance, ended};
pub use library::Library;
pub(super) use reentry::CallbackPolicy;
pub(super) use settings::report;
pub use settings::{Failure, Settings, on_failure};
