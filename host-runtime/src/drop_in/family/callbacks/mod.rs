//! Calls from a family's guest to the host. A guest may make any of them at any time.
//!
//! - `invocation.rs` handles the call of a callback that has a context, and `embodied.rs` that of one
//!   in a struct of the caller's. `window.rs` gives the guest such a struct's buffer.
//! - `forward.rs` calls the caller's function for both, and `record.rs` copies a struct that it changes.
//! - `services.rs` has the host's own functions, and `peer.rs` lets a guest talk to another family.

mod embodied;
mod forward;
mod invocation;
mod peer;
mod record;
mod services;
mod window;

pub(super) use embodied::Embodied;
pub(super) use forward::fail_running;
pub(super) use invocation::Registration;
pub(super) use peer::line_to;
pub(super) use services::{ON_DEMAND_HEADER, destroyer, notifier, offer};
