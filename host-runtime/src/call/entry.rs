//! The rules of every call into a guest: stack, deadline, deferred frees and faults.

use std::time::Instant;

use super::call_builtin;
use crate::backend::{Execute, Machine, Target};
use crate::error::printable;
use crate::exchange::Side;
use crate::memory::offset_of;
use crate::module::Builtin;
use crate::{Context, Error, Fault, FaultKind, Result};

/// Stack beyond the guest's limit, for the callbacks that it makes and for handling its traps.
const HOST_RESERVE: usize = 256 << 10;
/// An access may trap this close to the end of the C stack.
const RED_ZONE: u64 = 4096;

#[inline(always)]
pub(crate) fn enter<M: Execute>(machine: &mut M, target: Target, args: &[u64]) -> Result<u64> {
    if is_usual(machine) & machine.state().gate.is_none() {
        enter_quickly(machine, target, args)
    } else {
        enter_with_care(machine, target, args)
    }
}

#[inline(always)]
fn is_usual<M: Execute>(machine: &M) -> bool {
    let state = machine.state();
    let usual = state.fault.is_none() & state.entry.is_none() & state.limits.deadline.is_none();
    let usual = usual & state.deadline.is_none() & !state.releases.pending();
    usual && M::surely_has_stack(state.limits.stack + HOST_RESERVE)
}

#[inline(always)]
fn enter_quickly<M: Execute>(machine: &mut M, target: Target, args: &[u64]) -> Result<u64> {
    outermost(
        machine,
        #[inline(always)]
        |machine| machine.execute(target, args),
    )
}

#[inline(never)]
fn enter_with_care<M: Execute>(machine: &mut M, target: Target, args: &[u64]) -> Result<u64> {
    if let Some(gate) = machine.state().gate.filter(|_| is_usual(machine)) {
        return gate.pass(Side::Guests, || enter_quickly(machine, target, args));
    }
    Context::new_mut(machine).release_pending()?;
    guarded(machine, |machine| machine.execute(target, args))
}

/// Runs `guest`, which executes guest code, with enough stack and under the deadline. If it
/// fails, the instance is over.
pub(crate) fn guarded<M: Execute, T>(
    machine: &mut M,
    guest: impl FnOnce(&mut M) -> Result<T>,
) -> Result<T> {
    let state = machine.state();
    if let Some(entry) = state.entry {
        return nested(machine, entry, guest);
    }
    match state.gate {
        None => from_outside(machine, guest),
        Some(gate) => gate.pass(Side::Guests, || from_outside(machine, guest)),
    }
}

fn from_outside<M: Execute, T>(
    machine: &mut M,
    guest: impl FnOnce(&mut M) -> Result<T>,
) -> Result<T> {
    let state = machine.state();
    let needed = state.limits.stack + HOST_RESERVE;
    let _watch = state.limits.deadline.map(|_| M::watch()).transpose()?;
    as_one_call(machine, |machine| {
        if M::surely_has_stack(needed) || has_stack(needed) {
            outermost(machine, guest)
        } else {
            stacker::grow(needed + HOST_RESERVE, || outermost(machine, guest))
        }
    })
}

#[inline(always)]
fn outermost<M: Execute, T>(machine: &mut M, guest: impl FnOnce(&mut M) -> Result<T>) -> Result<T> {
    machine.state_mut().entry = Some(stack_address());
    let result = guest(machine);
    machine.state_mut().entry = None;
    result.map_err(|error| {
        let stack_pointer = machine.state().idle_stack_pointer;
        failed(machine, error, stack_pointer)
    })
}

/// A call from a callback. It shares the outermost call's deadline and stack limit.
#[inline(never)]
fn nested<M: Execute, T>(
    machine: &mut M,
    entry: usize,
    guest: impl FnOnce(&mut M) -> Result<T>,
) -> Result<T> {
    machine.state_mut().callbacks().mark_running();
    let stack_pointer = machine.stack_pointer();
    // The limit is an address on the outermost call's stack, and means nothing on another.
    let result = match entry.checked_sub(stack_address()) {
        Some(used) if used < machine.state().limits.stack => guest(machine),
        _ => Err(Fault::new(FaultKind::StackOverflow, "stack overflow").into()),
    };
    result.map_err(|error| failed(machine, error, stack_pointer))
}

/// Puts all the calls that `calls` makes under one deadline.
pub(crate) fn as_one_call<M: Machine + ?Sized, T>(
    machine: &mut M,
    calls: impl FnOnce(&mut M) -> T,
) -> T {
    /// A callback's panic passes through here.
    struct Restore<'a, M: Machine + ?Sized>(&'a mut M, Option<Instant>);
    impl<M: Machine + ?Sized> Drop for Restore<'_, M> {
        fn drop(&mut self) {
            self.0.state_mut().deadline = self.1;
        }
    }

    let state = machine.state_mut();
    let outer = state.deadline;
    state.deadline =
        outer.or_else(|| state.limits.deadline.and_then(|it| Instant::now().checked_add(it)));
    let restore = Restore(machine, outer);
    calls(restore.0)
}

/// Settles what a failed call means for the instance, and gives the caller's error.
#[cold]
fn failed(machine: &mut dyn Machine, error: Error, stack_pointer: Option<u64>) -> Error {
    if let (Some(unwound), None) = (error.unwound(), &machine.state().fault) {
        if let Some(address) = stack_pointer {
            machine.set_stack_pointer(address);
        }
        return unwound;
    }
    let (fault, error) = match error.fault() {
        Some(fault) => (diagnose(machine, fault.clone()), None),
        None => {
            (Fault::new(FaultKind::Callback, format!("a callback failed: {error}")), Some(error))
        }
    };
    let state = machine.state_mut();
    let fault = state.end(fault);
    if let Some(panic) = state.callbacks().panic.take() {
        std::panic::resume_unwind(panic);
    }
    error.unwrap_or_else(|| fault.into())
}

/// Finds the cause behind a trap that has several.
fn diagnose(machine: &mut dyn Machine, fault: Fault) -> Fault {
    match fault.kind() {
        // The C stack grows down towards the start of memory.
        FaultKind::OutOfBounds => match machine.stack_pointer() {
            Some(at) if offset_of(at.wrapping_sub(RED_ZONE)) > machine.memory().0.len() => {
                fault.explained(FaultKind::StackOverflow, "overflow of the C stack")
            }
            _ => fault,
        },
        // `assert` and `std::terminate` say why before they abort.
        kind @ (FaultKind::Abort | FaultKind::Exception) => {
            let stderr = machine.state().wasi.stderr().trim_ascii_end();
            match stderr.rsplit(|byte| *byte == b'\n').next().filter(|line| !line.is_empty()) {
                Some(line) => {
                    let message = format!("{} after writing: {}", fault.message(), printable(line));
                    fault.explained(kind, message)
                }
                None => fault,
            }
        }
        _ => fault,
    }
}

/// Readies a new instance. Its constructors have usually run at build time.
pub(crate) fn initialize(cx: &mut Context) -> Result<()> {
    let top = cx.machine_mut().stack_pointer();
    cx.state_mut().set_stack(top)?;
    if cx.machine().has_export(Builtin::Initialize as u32) {
        call_builtin(cx, Builtin::Initialize, &[])?;
    }
    Ok(())
}

#[inline]
pub(crate) fn has_stack(bytes: usize) -> bool {
    stacker::remaining_stack().is_some_and(|left| left >= bytes)
}

#[inline(always)]
fn stack_address() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(&marker).addr()
}
