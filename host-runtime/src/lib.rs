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
#![cfg_attr(not(compiler), allow(dead_code, reason = "parts serve only Cranelift and the tool"))]
#![cfg_attr(not(any(cranelift, native)), allow(unused, reason = "it has no back end"))]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

#[cfg(target_endian = "big")]
compile_error!("views of sandbox memory need a little-endian host");

mod access;
mod backend;
mod borrow_lock;
mod buffer;
mod builder;
mod call;
mod cancel;
mod canonical;
mod code;
pub mod drop_in;
mod entry;
mod error;
pub mod exchange;
mod fault;
mod glue;
mod heap;
mod imports;
mod instance;
mod library;
mod limits;
mod memory;
mod module;
mod panics;
mod poison;
mod pool;
mod pool_options;
mod rust;
mod sandbox;
mod scopes;
mod stack;
#[cfg(compiler)]
mod tool;
mod wasi;

pub use buffer::Buffer;
pub use builder::Builder;
pub use call::{Callback, FnPtr, Function, VarArg};
pub use canonical::{Accepts, Borrowed};
pub use error::{Error, ErrorKind, Result};
pub use fault::{Fault, FaultKind};
pub use glue::{Input, Progress};
pub use instance::Context;
pub use limits::Limits;
pub use memory::{Field, Plain, Ptr, Span, Unaligned, Value, Void};
pub use module::Library;
#[cfg(feature = "tokio")]
pub use pool::Lease;
pub use pool::{Pool, PoolStats};
pub use pool_options::{Mpk, PoolOptions};
pub use rust::{Counters, Shared, counters};
pub use sandbox::{Frozen, Sandbox};
#[cfg(feature = "grants")]
pub use wasi::Grants;
#[cfg(feature = "macros")]
pub use wasmify_macros::{sandbox, sandboxed};
pub use wasmify_mpk::{Budget, vault};

/// What only generated code and the `wasmify` tool call. It changes with them.
#[doc(hidden)]
pub mod __private {
    #[cfg(native)]
    pub use wasmify_sfi_runtime::Module as NativeModule;

    pub use crate::builder::{builder, instantiate, one_shot};
    pub use crate::call::{Packed, call, callback, scoped, variadic};
    pub use crate::code::Code;
    #[cfg(cranelift)]
    pub use crate::code::Precompiled;
    pub use crate::glue::*;
    pub use crate::instance::{Wraps, mark_remapped};
    pub use crate::memory::{Core, Owner, Scalar, Union, lower_struct};
    pub use crate::module::Module;

    pub mod drop_in {
        pub use crate::drop_in::private::*;
    }

    pub mod rust {
        pub use crate::rust::*;
    }

    pub mod canonical {
        pub use crate::canonical::*;
    }

    #[cfg(compiler)]
    pub mod tool {
        pub use crate::tool::*;
    }
}
