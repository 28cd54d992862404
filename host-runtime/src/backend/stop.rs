//! The faults and errors that back ends report, in the same words on each.

use crate::{Error, Fault, FaultKind};

/// What the guest's own code did wrong.
#[derive(Clone, Copy)]
pub(super) enum GuestTrap {
    OutOfBounds,
    StackOverflow,
    WildCall,
    NullCall,
    WrongType,
    DivisionByZero,
    Overflow,
    Unreachable,
    Exception,
}

impl From<GuestTrap> for Fault {
    fn from(guest_trap: GuestTrap) -> Self {
        use FaultKind::*;
        let (kind, message) = match guest_trap {
            GuestTrap::OutOfBounds => (OutOfBounds, "memory access out of bounds"),
            GuestTrap::StackOverflow => (StackOverflow, "stack overflow"),
            GuestTrap::WildCall => (BadCall, "call through a wild function pointer"),
            GuestTrap::NullCall => (BadCall, "call through a null function pointer"),
            GuestTrap::WrongType => (BadCall, "call through a function pointer of the wrong type"),
            GuestTrap::DivisionByZero => (Arithmetic, "division by zero"),
            GuestTrap::Overflow => (Arithmetic, "integer overflow"),
            GuestTrap::Unreachable => return Self::aborted(),
            GuestTrap::Exception => (Exception, "uncaught exception or longjmp"),
        };
        Self::new(kind, message)
    }
}

impl From<GuestTrap> for Error {
    fn from(guest_trap: GuestTrap) -> Self {
        Fault::from(guest_trap).into()
    }
}

/// The error for a call that a trap or the host's code has ended. `functions` is the guest's
/// backtrace.
pub(super) fn with_backtrace(error: Error, functions: &[&str]) -> Error {
    let fault = match error.fault() {
        // `wasmify_uncaught` catches what nothing else has, and calls `std::terminate` for its
        // message.
        Some(fault)
            if fault.kind() == FaultKind::Abort && functions.contains(&"wasmify_uncaught") =>
        {
            Fault::new(FaultKind::Exception, "uncaught C++ exception")
        }
        Some(fault) => fault.clone(),
        None => return error,
    };
    fault.at(functions.iter().copied()).into()
}

#[cold]
pub(super) fn mismatch(what: &str) -> Error {
    let message = format!("the module does not export {what}: run `wasmify build` again");
    Fault::new(FaultKind::Corrupt, message).into()
}

#[cold]
pub(super) fn no_function(name: &str) -> Error {
    mismatch(&format!("the function `{name}`"))
}

#[cold]
pub(super) fn no_table() -> Error {
    mismatch("a function table")
}

#[cold]
pub(super) fn wrong_arguments() -> Error {
    mismatch("a function with the parameters that its bindings have")
}

pub(super) fn no_room_for_callback() -> Error {
    Error::limit("the sandbox has no room for another callback")
}

pub(super) fn no_deadline_thread(error: std::io::Error) -> Error {
    Error::setup(format_args!("no thread for deadlines: {error}"))
}

pub(super) const NO_MEMORY: &str = "the module exports no memory";
