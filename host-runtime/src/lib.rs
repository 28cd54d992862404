//! Runs the sandboxes that `wasmify build` generates.
//!
//! A generated crate re-exports what is here. A program depends on this crate itself only to
//! sandbox its own Rust, which `wasmify init` sets up.
//!
//! - A [`Sandbox`] is one instance of a library, with memory of its own and [`Limits`].
//! - A [`Buffer`] is owned and lives in that memory. A view of it, from [`Context::view`], is a
//!   plain slice that borrows the sandbox, so no guest code runs while it is alive.
//! - A [`Ptr`] is a C pointer inside the sandbox. It is checked each time that it is used.
//! - A [`Pool`] hands out a fresh sandbox for each request, in a few microseconds.
//! - An [`exchange`] moves objects between sandboxes without copies, and a [`vault`] keeps secrets
//!   from native code that cannot be sandboxed.
//! - Whatever the guest does wrong comes back as an [`Error`], at worst a [`Fault`].

#![deny(unsafe_code)]
#![cfg_attr(not(feature = "cranelift"), allow(dead_code, reason = "parts serve only Cranelift"))]
#![cfg_attr(not(any(feature = "cranelift", native)), allow(unused, reason = "it has no back end"))]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

#[cfg(target_endian = "big")]
compile_error!("views of sandbox memory need a little-endian host");

mod backend;
mod builder;
mod call;
mod cancel;
mod canonical;
mod code;
mod context;
pub mod drop_in;
mod error;
pub mod exchange;
mod fault;
mod frozen;
mod glue;
mod imports;
mod limits;
mod memory;
mod module;
mod poison;
mod pool;
mod rust;
mod sandbox;
mod state;
#[cfg(feature = "cranelift")]
mod tool;
mod visits;

pub use builder::Builder;
pub use call::{Callback, FnPtr, Function, VarArg};
pub use canonical::{Accepts, Borrowed};
pub use context::Context;
pub use error::{Error, ErrorKind, Result};
pub use fault::{Fault, FaultKind};
pub use frozen::Frozen;
pub use glue::{Input, Progress};
#[cfg(feature = "grants")]
pub use imports::Grants;
pub use limits::Limits;
pub use memory::{Buffer, Field, Plain, Ptr, Span, Unaligned, Value, Void};
#[cfg(feature = "tokio")]
pub use pool::Lease;
pub use pool::{Mpk, Pool, PoolOptions, PoolStats};
pub use rust::{Counters, Shared, counters};
pub use sandbox::{Library, Sandbox};
#[cfg(feature = "macros")]
pub use wasmify_macros::{sandbox, sandboxed};
pub use wasmify_mpk::{Budget, vault};

/// What only generated code and the `wasmify` tool call. It changes with them.
#[doc(hidden)]
pub mod __private {
    #[cfg(native)]
    pub use wasmify_sfi_runtime::Module as NativeModule;

    pub use crate::backend::Core;
    pub use crate::builder::builder;
    pub use crate::call::{Packed, Scalar, call, callback, lower_struct, scoped, variadic};
    pub use crate::code::Code;
    pub use crate::context::Wraps;
    pub use crate::glue::*;
    pub use crate::memory::{Owner, Union, get_bits, set_bits};
    pub use crate::module::Module;
    pub use crate::sandbox::instantiate;
    pub use crate::state::mark_remapped;

    pub mod drop_in {
        pub use crate::drop_in::private::*;
    }

    pub mod rust {
        pub use crate::rust::*;
    }

    pub mod canonical {
        pub use crate::canonical::*;
    }

    #[cfg(feature = "cranelift")]
    pub mod tool {
        pub use crate::tool::*;
    }
}
