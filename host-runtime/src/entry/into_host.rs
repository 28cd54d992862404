//! Runs the host's code on top of the guest's frames, through which no panic may unwind.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::instance::{Machine, State};
use crate::{Error, Fault, FaultKind, Result};

/// Runs a callback or an import. A panic is caught and ends the guest's call, and resumes when that
/// call has returned.
#[inline(always)]
pub(crate) fn call_host<M: Machine + ?Sized>(
    machine: &mut M,
    host: impl FnOnce(&mut M) -> Result<u64>,
) -> Result<u64> {
    match catch_unwind(AssertUnwindSafe(|| host(machine))) {
        Ok(Ok(result)) if machine.state().fault.is_none() => Ok(result),
        outcome => Err(interrupted(machine.state_mut(), outcome)),
    }
}

/// As [`call_host`], for code that drops closures and so runs the host's destructors.
pub(crate) fn run_destructors(state: &mut State, drops: impl FnOnce(&mut State)) -> Result<()> {
    catch_unwind(AssertUnwindSafe(|| drops(state))).map_err(|panic| interrupted(state, Err(panic)))
}

#[cold]
#[inline(never)]
fn interrupted(state: &mut State, outcome: std::thread::Result<Result<u64>>) -> Error {
    match (outcome, &state.fault) {
        // A fault in a nested call ends this call too, even if the host has ignored the error.
        (Ok(_), Some(fault)) => fault.clone().into(),
        (Ok(Err(error)), None) => error,
        (outcome, _) => {
            state.callbacks().panic = outcome.err();
            Fault::new(FaultKind::Callback, "a callback panicked").into()
        }
    }
}
