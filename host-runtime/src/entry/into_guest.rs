//! The rules of every call into a guest: stack, deadline, deferred frees and faults.

use std::time::Instant;

use crate::borrow_lock::Side;
use crate::fault::printable;
use crate::instance::{Enter, Machine, Signature, Target};
use crate::memory::offset_of;
use crate::module::Builtin;
use crate::{Context, Error, Fault, FaultKind, Result, stack};

/// Stack beyond the guest's limit, for the callbacks that it makes and for handling its traps.
const HOST_RESERVE: usize = 256 << 10;
/// An access out of bounds counts as a stack overflow if the C stack has less than this left.
const RED_ZONE: u64 = 4096;

/// The part of a back end that [`enter`] wraps in the rules of a call.
pub(crate) trait Execute: Machine + Sized {
    /// Deadlines interrupt guest code for as long as a value of this type lives.
    type DeadlineGuard;

    fn enable_deadlines() -> Result<Self::DeadlineGuard>;

    /// Whether the stack has this many bytes to spare. It is quick, and may wrongly say no.
    fn surely_has_stack(bytes: usize) -> bool;

    /// Runs guest code. A trap is a `Fault`, and an error from a host function comes back as it
    /// is. The thread must have [`Limits::stack`](crate::Limits::stack) to spare.
    fn execute(&mut self, target: Target, args: &[u64]) -> Result<u64>;
}

impl<E: Execute> Enter for E {
    fn call(&mut self, export: u32, args: &[u64]) -> Result<u64> {
        enter(self, Target::Export(export), args)
    }

    fn call_table(&mut self, index: u32, ty: &'static Signature, args: &[u64]) -> Result<u64> {
        enter(self, Target::Table(index, ty), args)
    }
}

/// Calls one of the exports that every guest has. They all take and return 64-bit numbers.
#[inline]
pub(crate) fn call_builtin(cx: &mut Context, builtin: Builtin, args: &[u64]) -> Result<u64> {
    cx.machine_mut().call(builtin as u32, args)
}

#[inline(always)]
fn enter<M: Execute>(machine: &mut M, target: Target, args: &[u64]) -> Result<u64> {
    if is_fast_path(machine) & machine.state().borrow_lock.is_none() {
        enter_fast(machine, target, args)
    } else {
        enter_slow(machine, target, args)
    }
}

/// Whether a call needs nothing but to run: the instance is alive and idle, has no deadline and no
/// pending frees, and the stack has room. `&` in place of `&&` saves branches.
#[inline(always)]
fn is_fast_path<M: Execute>(machine: &M) -> bool {
    let state = machine.state();
    let fast = state.fault.is_none() & state.stack_base.is_none() & state.limits.deadline.is_none();
    let fast = fast & state.deadline.is_none() & !state.releases.pending();
    fast && M::surely_has_stack(state.limits.stack + HOST_RESERVE)
}

#[inline(always)]
fn enter_fast<M: Execute>(machine: &mut M, target: Target, args: &[u64]) -> Result<u64> {
    outermost(
        machine,
        #[inline(always)]
        |machine| machine.execute(target, args),
    )
}

#[inline(never)]
fn enter_slow<M: Execute>(machine: &mut M, target: Target, args: &[u64]) -> Result<u64> {
    if let Some(lock) = machine.state().borrow_lock.filter(|_| is_fast_path(machine)) {
        return lock.hold(Side::Guests, || enter_fast(machine, target, args));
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
    if let Some(base) = state.stack_base {
        return nested(machine, base, guest);
    }
    match state.borrow_lock {
        None => outermost_slow(machine, guest),
        Some(lock) => lock.hold(Side::Guests, || outermost_slow(machine, guest)),
    }
}

/// Starts the deadline, and moves to a new stack if this one is too short.
fn outermost_slow<M: Execute, T>(
    machine: &mut M,
    guest: impl FnOnce(&mut M) -> Result<T>,
) -> Result<T> {
    let state = machine.state();
    let needed = state.limits.stack + HOST_RESERVE;
    let _guard = state.limits.deadline.map(|_| M::enable_deadlines()).transpose()?;
    as_one_call(machine, |machine| {
        if M::surely_has_stack(needed) || stack::has(needed) {
            return outermost(machine, guest);
        }
        stack::on_spare(needed + HOST_RESERVE, || outermost(machine, guest)).map_err(|error| {
            Error::limit(format_args!("the host has no room for a stack: {error}"))
        })?
    })
}

#[inline(always)]
fn outermost<M: Execute, T>(machine: &mut M, guest: impl FnOnce(&mut M) -> Result<T>) -> Result<T> {
    machine.state_mut().stack_base = Some(stack::address());
    let result = guest(machine);
    machine.state_mut().stack_base = None;
    result.map_err(|error| {
        let stack_pointer = machine.state().idle_stack_pointer;
        handle_failure(machine, error, stack_pointer)
    })
}

/// A call from a callback. It shares the outermost call's deadline and stack limit.
#[inline(never)]
fn nested<M: Execute, T>(
    machine: &mut M,
    base: usize,
    guest: impl FnOnce(&mut M) -> Result<T>,
) -> Result<T> {
    machine.state_mut().callbacks().mark_running();
    let stack_pointer = machine.stack_pointer();
    // The limit is an address on the outermost call's stack, and means nothing on another.
    let result = match base.checked_sub(stack::address()) {
        Some(used) if used < machine.state().limits.stack => guest(machine),
        _ => Err(Fault::new(FaultKind::StackOverflow, "stack overflow").into()),
    };
    result.map_err(|error| handle_failure(machine, error, stack_pointer))
}

/// Puts all the calls that `calls` makes under one deadline.
pub(crate) fn as_one_call<M: Machine + ?Sized, T>(
    machine: &mut M,
    calls: impl FnOnce(&mut M) -> T,
) -> T {
    let state = machine.state_mut();
    let outer = state.deadline;
    state.deadline =
        outer.or_else(|| state.limits.deadline.and_then(|it| Instant::now().checked_add(it)));
    // The guard also runs when a callback's panic unwinds through here.
    let mut machine = scopeguard::guard(machine, |machine| machine.state_mut().deadline = outer);
    calls(&mut machine)
}

/// Ends the instance after a failed call, unless the error is an unwind, and gives the caller's
/// error. If a callback has panicked, the panic resumes here.
#[cold]
fn handle_failure(machine: &mut dyn Machine, error: Error, stack_pointer: Option<u64>) -> Error {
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

/// Gives a more exact cause for the kinds of trap that can have several.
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
            let stderr = machine.state().stderr().trim_ascii_end();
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
