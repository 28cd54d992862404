//! One running copy of a module, seen in the same way on every back end.
//!
//! - The *machine* is the back end's side of an instance: its memory, its table and its code.
//! - The *state* is the host's side, which the guest cannot reach.
//! - A *context* is a borrowed machine. It is all that users' code ever gets.
//! - An *extension* is what an optional subsystem, such as WASI, the exchange or WIT's resources,
//!   attaches to the state. This folder knows none of their types.
//!
//! These types name each other, because the state holds deferred frees, and a free takes a context.
//!
//! | File | Its job |
//! |---|---|
//! | `machine.rs` | `Machine`, the trait that each back end implements. |
//! | `state.rs` | `State`: the fault, the deadline, the count of memory and standard error. |
//! | `context.rs` | `Context`, and the type of an import. |
//! | `extensions.rs` | The subsystems' values, by type. |
//! | `callbacks.rs` | The record of the closures that the guest can call. |
//! | `releases.rs` | The queue of what has been dropped and is not freed yet. |
mod callbacks;
mod context;
mod extensions;
mod machine;
mod releases;
mod state;

pub(crate) use callbacks::{AnyClosure, Callbacks, Registration};
pub use context::{Context, Wraps};
pub(crate) use context::{Import, ImportFn};
pub(crate) use extensions::{Extension, Extensions};
pub(crate) use machine::{Enter, MAX_PARAMS, Machine, Signature, Target};
pub(crate) use releases::{Free, Release, Releases};
pub(crate) use state::State;
pub use state::mark_remapped;
