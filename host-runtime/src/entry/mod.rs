//! The rules for passing control between host and guest. Every call obeys them, on every back end.
//!
//! - The *outermost* call is the one that the host makes while the instance is idle. It finds a
//!   stack and starts the deadline.
//! - A *nested* call is one that a callback or an import makes. It shares both.
//!
//! | File | Its job |
//! |---|---|
//! | `into_guest.rs` | The stack, the deadline, and what a failed call means for the instance. |
//! | `into_host.rs` | Keeps the host's panics from unwinding through the guest's frames. |
//! | `releases.rs` | Frees what has been dropped, before the next call. |
mod into_guest;
mod into_host;
mod releases;

pub(crate) use into_guest::{Execute, as_one_call, call_builtin, guarded, initialize};
pub(crate) use into_host::{call_host, run_destructors};
