//! Runs the native code that `wasmify-sfi` makes from a WebAssembly module.
//!
//! This is a part of wasmify's runtime, and its interface changes with that. On a target that has
//! no native code it holds only the [`abi`], which the translator needs everywhere.
//!
//! - The *embedder* is the code that owns an instance and answers its imports.
//! - The *header* is the start of an instance's state. Compiled code reads a part of it, and
//!   owns the *cells* after it.
//! - An *activation* is one call in progress, and its *landing* is where a trap returns to.
//!
//! Nothing that compiled code passes to this crate is trusted, so a module that the verifier has
//! accepted is confined even if it was compiled wrongly.
//!
//! | File | Its job |
//! |---|---|
//! | `abi.rs` | The layouts that compiled code and this crate agree on. |
//! | `instance.rs` | Makes an instance, and gives the embedder access to it. |
//! | `memory.rs` | An instance's memory and its guard regions. |
//! | `snapshot.rs` | Brings an instance back to a saved state. |
//! | `call.rs` | Calls from the host to the guest. |
//! | `host.rs` | Calls from the guest to the host. |
//! | `bulk.rs`, `services.rs` | The instructions that compiled code leaves to this crate. |
//! | `tables.rs` | Tables, and the references in them. |
//! | `signals.rs` | Turns memory faults and deadlines into returns from a call. |
//! | `watch/` | Deadlines and cancellation. |
//! | `backtrace.rs` | Names the guest's functions after a trap. |
//! | `thread.rs` | The running call and the stack's bounds, for each thread. |
//! | `x86_64/` | Everything that depends on the architecture. |

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

pub mod abi;

pub use abi::{Function, Level, Module, Trap, Type, ValType};

cfg_select! {
    all(target_arch = "x86_64", target_os = "linux", target_pointer_width = "64") => {
        #[path = "x86_64/mod.rs"]
        mod cpu;

        mod backtrace;
        mod bulk;
        mod call;
        mod host;
        mod instance;
        mod memory;
        mod services;
        mod signals;
        mod snapshot;
        mod tables;
        mod thread;
        mod watch;

        pub use call::{Bounds, Stop, call};
        pub use host::{Embedder, Growth, HostFunction};
        pub use instance::{TableEntry, Instance, StartError};
        pub use snapshot::Snapshot;
        pub use thread::has_stack;
        pub use watch::Watch;
    }
    _ => {}
}
