//! Wasmtime's signal handlers, and its errors as the runtime's.

use std::cell::Cell;

use wasmtime::{Config, Engine, FrameInfo, ThrownException, Trap, WasmBacktrace};

use crate::backend::stop::{self, GuestTrap};
use crate::{Error, Fault, FaultKind};

/// Turns the error with which Wasmtime has stopped guest code into the runtime's.
#[cold]
pub fn translate(error: wasmtime::Error) -> Error {
    let names = error.downcast_ref().map(names).unwrap_or_default();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let error = error.downcast::<Error>().unwrap_or_else(|error| classify(&error).into());
    stop::with_backtrace(error, &names)
}

pub fn names(backtrace: &WasmBacktrace) -> Vec<String> {
    let name = |frame: &FrameInfo| match frame.func_name() {
        Some(name) => name.to_owned(),
        None => format!("function {}", frame.func_index()),
    };
    backtrace.frames().iter().map(name).collect()
}

fn classify(error: &wasmtime::Error) -> Fault {
    let limit = |message| Fault::new(FaultKind::MemoryLimit, message);
    Fault::from(match error.downcast_ref::<Trap>() {
        Some(Trap::MemoryOutOfBounds) => GuestTrap::OutOfBounds,
        Some(Trap::StackOverflow) => GuestTrap::StackOverflow,
        Some(Trap::TableOutOfBounds) => GuestTrap::WildCall,
        Some(Trap::IndirectCallToNull) => GuestTrap::NullCall,
        Some(Trap::BadSignature) => GuestTrap::WrongType,
        Some(Trap::IntegerDivisionByZero) => GuestTrap::DivisionByZero,
        Some(Trap::IntegerOverflow | Trap::BadConversionToInteger) => GuestTrap::Overflow,
        Some(Trap::UnreachableCodeReached | Trap::NullReference) => GuestTrap::Unreachable,
        Some(Trap::AllocationTooLarge) => return limit("an allocation is too large"),
        None if error.is::<ThrownException>() => GuestTrap::Exception,
        None if error.is::<wasmtime::GcHeapOutOfMemory<()>>() => {
            return limit("exceptions have filled the memory limit");
        }
        _ => return Fault::new(FaultKind::Abort, error.root_cause()),
    })
}

/// Makes an engine. The first one installs Wasmtime's signal handlers, and this keeps other
/// handlers from interrupting them.
pub fn new_engine(config: &Config) -> wasmtime::Result<Engine> {
    cfg_select! {
        target_os = "linux" => {
            wasmify_mpk::__private::mask_trap_handlers(|| Engine::new(config))
        }
        _ => { Engine::new(config) }
    }
}

/// Unblocks the signals through which Wasmtime traps, once for each thread. Wasmtime does not do
/// so.
#[inline(always)]
pub fn prepare_thread() {
    thread_local!(static PREPARED: Cell<bool> = const { Cell::new(false) });
    if !PREPARED.get() {
        wasmify_mpk::__private::unblock_traps();
        PREPARED.set(true);
    }
}
