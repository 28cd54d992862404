//! The back end on code that `wasmify-sfi` has translated ahead of time. `wasmify-sfi-runtime` runs
//! that code, and this folder adapts it to `Machine`.
//!
//! | File | Its job |
//! |---|---|
//! | `program.rs` | Looks up a module's imports and exports. |
//! | `instance.rs` | `Machine` for a native instance. |
//! | `callback.rs` | Handlers as entries of the function table. |
//! | `pool.rs` | Slots whose instances are wiped in place. |
//! | `idle.rs` | Holds the wiped instances until they are used again. |

mod callback;
mod idle;
mod instance;
mod pool;
mod program;

pub(crate) use callback::Installable;
pub(crate) use instance::start;
pub(crate) use pool::slots;
