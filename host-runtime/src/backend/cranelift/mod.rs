//! The back end on Wasmtime and Cranelift.
//!
//! A *profile* is the part of the limits that Wasmtime fixes in an engine: the size of the stack,
//! and whether the code checks deadlines.
//!
//! | File | Its job |
//! |---|---|
//! | `engine.rs` | One engine for each profile, and precompilation. |
//! | `program.rs` | Loads and links a module. |
//! | `instance.rs` | `Machine` for a Wasmtime store. |
//! | `host_function.rs` | Imports and callbacks as Wasmtime functions. |
//! | `trap.rs` | Turns Wasmtime's errors into faults. |
//! | `ticker.rs` | The thread that makes guests check their deadlines. |
//! | `stripes.rs` | Shares the process's protection keys with Wasmtime. |
//! | `pool/` | Slots on Wasmtime's pooling allocator. |

mod engine;
mod host_function;
mod instance;
mod pool;
mod program;
mod stripes;
mod ticker;
mod trap;

#[cfg(compiler)]
pub use engine::WASMTIME_VERSION;
pub(crate) use host_function::Installable;
pub(crate) use instance::start;
pub(crate) use pool::slots;
#[cfg(compiler)]
pub(crate) use {engine::precompile, instance::start_once, stripes::get as stripes};
