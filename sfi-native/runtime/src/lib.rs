//! Runs the native code that `wasmify-sfi` makes from a WebAssembly module.
//!
//! This is a part of wasmify's runtime, and its interface changes with that. On a target that has
//! no native code it holds only the [`abi`], which the translator needs everywhere.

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
