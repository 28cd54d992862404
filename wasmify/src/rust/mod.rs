//! Sandboxes Rust: a project's own items, and its dependencies.
//!
//! A *stub* is the body that a sandboxed function has on the host, and its *export* is the function
//! in the guest that the stub calls. A value *crosses* when it is passed between the two. A
//! *handle* is the host's stand-in for a value that lives in the guest.
//!
//! - `model` reads crates as they are written, and `edit` changes their text.
//! - `crossing` decides how a function's values cross, and `stubs` writes both sides of its call.
//! - `guest` builds the module, with the checks of the project's `profile`.
//! - `marked` sandboxes single items, and `entries` finds the items that `wasmify.toml` names.
//! - `proxy` sandboxes a dependency, and `proxy_record` reads what a proxy was made from.
//! - `setup` prepares a project's packages for all this, and checks that they still are prepared.

#![allow(clippy::mutable_key_type, reason = "items are ordered by address, not by their caches")]

pub mod callers;
mod crossing;
mod edit;
pub mod entries;
pub mod guest;
pub mod marked;
pub mod model;
pub mod profile;
pub mod proxy;
pub mod proxy_record;
pub mod setup;
mod stubs;
