//! The back end on Wasmtime and Cranelift.

mod engine;
mod host_function;
mod instance;
mod pool;
mod program;
mod stripes;
mod ticker;
mod trap;

pub use engine::WASMTIME_VERSION;
pub(crate) use engine::precompile;
pub(crate) use host_function::Installable;
pub(crate) use instance::{start, start_once};
pub(crate) use pool::slots;
pub(crate) use stripes::get as stripes;
