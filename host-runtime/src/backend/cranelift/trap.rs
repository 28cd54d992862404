//! Wasmtime's errors as the runtime's.

use wasmtime::{ThrownException, Trap, WasmBacktrace};

use crate::{Error, Fault, FaultKind};

/// Why guest code stopped.
#[cold]
pub fn translate(error: wasmtime::Error) -> Error {
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    let names: Vec<String> = frames
        .iter()
        .map(|frame| match frame.func_name() {
            Some(name) => name.to_owned(),
            None => format!("function {}", frame.func_index()),
        })
        .collect();
    let fault = match error.downcast::<Error>() {
        Ok(ours) => match ours.fault() {
            Some(fault) => fault.clone(),
            None => return ours,
        },
        // The toolchain's guard has passed the exception to `std::terminate`, for its message.
        Err(_) if names.iter().any(|name| name == "wasmify_uncaught") => {
            Fault::new(FaultKind::Exception, "uncaught C++ exception")
        }
        Err(error) => classify(&error),
    };
    fault.at(names.iter().map(String::as_str)).into()
}

fn classify(error: &wasmtime::Error) -> Fault {
    use FaultKind::*;
    let (kind, message) = match error.downcast_ref::<Trap>() {
        Some(Trap::MemoryOutOfBounds) => (OutOfBounds, "memory access out of bounds"),
        Some(Trap::StackOverflow) => (StackOverflow, "stack overflow"),
        Some(Trap::TableOutOfBounds) => (BadCall, "call through a wild function pointer"),
        Some(Trap::IndirectCallToNull) => (BadCall, "call through a null function pointer"),
        Some(Trap::BadSignature) => (BadCall, "call through a function pointer of the wrong type"),
        Some(Trap::IntegerDivisionByZero) => (Arithmetic, "division by zero"),
        Some(Trap::IntegerOverflow | Trap::BadConversionToInteger) => {
            (Arithmetic, "integer overflow")
        }
        Some(Trap::UnreachableCodeReached) => (Abort, "the guest aborted"),
        Some(Trap::AllocationTooLarge) => (MemoryLimit, "an allocation is too large"),
        None if error.is::<ThrownException>() => (Exception, "uncaught exception or longjmp"),
        None if error.is::<wasmtime::GcHeapOutOfMemory<()>>() => {
            (MemoryLimit, "exceptions have filled the memory limit")
        }
        _ => return Fault::new(Abort, error.root_cause()),
    };
    Fault::new(kind, message)
}
