//! The back ends, which execute modules. This file picks the one that a module's code is for.
//!
//! - A *program* is a module that a back end has loaded and linked.
//! - A *handler* is the host's code behind a callback.
//! - A *slot* is the address space for one memory of a pool. Instances use it one after the other.
//! - A *stripe*, or *colour*, is the protection key of a slot. A guest cannot touch other colours,
//!   so striped slots need no guard regions between them.
//!
//! | File | Its job |
//! |---|---|
//! | `stop.rs` | The faults and errors that all back ends report. |
//! | `handler.rs` | The trait through which a back end calls a closure. |
//! | `slots.rs` | What a pool needs of a back end. |
//! | `cranelift/` | The back end on Wasmtime. |
//! | `native/` | The back end on code that was translated ahead of time. |
//! | `installable.rs` | Hands a handler to whichever back end an instance has. |

#[cfg(cranelift)]
mod cranelift;
mod handler;
mod installable;
#[cfg(native)]
mod native;
mod slots;
mod stop;

#[cfg(compiler)]
pub use cranelift::WASMTIME_VERSION;
#[cfg(compiler)]
pub(crate) use cranelift::{precompile, start_once, stripes};
pub(crate) use handler::Handler;
pub(crate) use installable::{Installable, add_callback};
pub(crate) use slots::{BoxedMachine, OccupiedSlot, OwnedInstance, SlotCounts, Slots};

use crate::code::Form;
use crate::instance::State;
use crate::module::Module;
use crate::{PoolOptions, Result};

/// Starts an instance on the back end that the module's code is for.
pub(crate) fn start(module: &'static Module, state: State) -> Result<BoxedMachine> {
    match module.code.0 {
        #[cfg(cranelift)]
        Form::Wasm(..) => cranelift::start(module, state),
        #[cfg(native)]
        Form::Native(code) => native::start(module, code, state),
    }
}

/// The memories of a pool whose instances start like `model`.
pub(crate) fn slots(
    module: &'static Module,
    options: &PoolOptions,
    model: BoxedMachine,
    prepared: bool,
) -> Result<Box<dyn Slots>> {
    match module.code.0 {
        #[cfg(cranelift)]
        Form::Wasm(..) => cranelift::slots(module, options, model, prepared),
        #[cfg(native)]
        Form::Native(_) => native::slots(options, model, prepared),
    }
}
