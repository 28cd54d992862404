//! Rust closures behind C function pointers.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::collections::VecDeque;
use std::fmt;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::Function;
use super::arguments::{Arguments, Returned};
use crate::backend::{Core, MAX_PARAMS, Machine, Signature};
use crate::context::Wraps;
use crate::memory::{Owner, Release, Releases};
use crate::state::State;
use crate::{Context, Error, Fault, FaultKind, Ptr, Result};

/// A table entry is reused only after this many others of its type have been released, so that a
/// late call through it finds nothing and faults.
const QUARANTINE: usize = 256;
/// What a slot costs the host, counted against the memory limit.
const SLOT_COST: usize = 256;

type Body<'a> = dyn FnMut(&mut Context, Frame) -> Result<u64> + 'a;

/// The arguments of a call from the guest, where the back end has them: 16 bytes apart, and each
/// only as wide as its type. It is made by [`dispatch`] and does not outlive that call.
#[derive(Clone, Copy)]
struct Frame(*const MaybeUninit<[u64; 2]>);

/// A closure that the guest can call for as long as this lives.
///
/// The closure cannot be entered again while it runs: that is a fault.
#[must_use = "the guest can call the closure only while this lives"]
pub struct Callback<P> {
    ptr: P,
    slot: u32,
    releases: Arc<Releases>,
}

impl<P: Copy> Callback<P> {
    /// The function pointer, to pass to the guest or to store in a struct.
    pub fn ptr(&self) -> P {
        self.ptr
    }
}

impl<P> Drop for Callback<P> {
    fn drop(&mut self) {
        self.releases.push(Release::Callback(self.slot));
    }
}

impl<P: fmt::Debug> fmt::Debug for Callback<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Callback").field(&self.ptr).finish()
    }
}

#[derive(Default)]
pub(crate) struct Callbacks {
    slots: Vec<(Arc<Slot>, u32)>,
    /// Released slots by type, oldest first.
    free: Vec<(&'static Signature, VecDeque<u32>)>,
    /// A closure's panic, on its way around the guest's frames.
    panic: Option<Box<dyn Any + Send>>,
}

/// What one entry of the guest's function table calls.
pub(crate) struct Slot {
    phase: Cell<Phase>,
    /// Borrowed exactly while the phase is `Running` or `Ending`.
    body: UnsafeCell<Box<Body<'static>>>,
    /// The type of every closure that is ever put here.
    pub signature: &'static Signature,
    /// Its position among the instance's slots.
    index: u32,
}

// SAFETY: the cells are touched only by whoever has the instance mutably. A closure that is not
// `Send` is here only within `scoped`, and the instance cannot leave the thread until that ends.
unsafe impl Send for Slot {}
// SAFETY: as for `Send`.
unsafe impl Sync for Slot {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Vacant,
    Ready,
    Running,
    /// Released while it runs.
    Ending,
}

fn nothing() -> Box<Body<'static>> {
    Box::new(|_, _| Err(unavailable(Phase::Vacant)))
}

impl Callbacks {
    pub fn take_panic(&mut self) -> Option<Box<dyn Any + Send>> {
        self.panic.take()
    }

    /// Drops the closure, or leaves that to [`dispatch`] if it is running.
    pub fn release(&mut self, index: u32) {
        let slot = &self.slots[index as usize].0;
        if slot.phase.get() == Phase::Running {
            return slot.phase.set(Phase::Ending);
        }
        // SAFETY: it is not running, and each callback is released only once.
        let body = unsafe { slot.body.get().replace(nothing()) };
        slot.phase.set(Phase::Vacant);
        self.free_list(slot.signature).push_back(index);
        drop(body);
    }

    fn free_list(&mut self, signature: &'static Signature) -> &mut VecDeque<u32> {
        let known = self.free.iter().position(|(other, _)| *other == signature);
        let position = known.unwrap_or_else(|| {
            self.free.push((signature, VecDeque::new()));
            self.free.len() - 1
        });
        &mut self.free[position].1
    }
}

/// A generated context's `callback`.
pub fn callback<L: Wraps + ?Sized + 'static, P: Function>(
    library: &mut L,
    body: impl FnMut(&mut L, P::Args) -> Result<P::Output> + Send + 'static,
) -> Result<Callback<P>> {
    let cx = library.unwrap_mut();
    let (slot, ptr) = install(cx, Box::new(untyped::<L, P>(cx.state().owner, body)))?;
    Ok(Callback { ptr, slot, releases: cx.state().releases.clone() })
}

/// A generated context's `with_callback`.
pub fn scoped<L: Wraps + ?Sized, P: Function, T>(
    library: &mut L,
    body: impl FnMut(&mut L, P::Args) -> Result<P::Output>,
    scope: impl FnOnce(&mut L, P) -> Result<T>,
) -> Result<T> {
    struct Scope<'a>(&'a mut Context, u32);
    impl Drop for Scope<'_> {
        fn drop(&mut self) {
            self.0.state_mut().callbacks().release(self.1);
        }
    }

    let cx = library.unwrap_mut();
    let body: Box<Body<'_>> = Box::new(untyped::<L, P>(cx.state().owner, body));
    // SAFETY: the closure is dropped before this function ends, by `install` if that fails and
    // otherwise by `Scope`. It is not running then, since every call to it is nested in `scope`.
    // Until then the instance is reachable only as a `Context`, which stays on this thread.
    let body = unsafe { std::mem::transmute::<Box<Body<'_>>, Box<Body<'static>>>(body) };
    let (slot, ptr) = install(cx, body)?;
    let guard = Scope(cx, slot);
    scope(L::wrap_mut(guard.0), ptr)
}

/// The result must go into a slot of the type `P`.
fn untyped<L: Wraps + ?Sized, P: Function>(
    owner: Owner,
    mut body: impl FnMut(&mut L, P::Args) -> Result<P::Output>,
) -> impl FnMut(&mut Context, Frame) -> Result<u64> {
    move |cx, Frame(frame)| {
        let mut args = [0; MAX_PARAMS];
        let types = P::SIGNATURE.params;
        for (index, (arg, ty)) in args.iter_mut().zip(types).enumerate() {
            // SAFETY: `dispatch` requires a frame for the slot's signature, which is this one.
            *arg = unsafe {
                match ty {
                    Core::I32 | Core::F32 => frame.add(index).cast::<u32>().read().into(),
                    Core::I64 | Core::F64 => frame.add(index).cast::<u64>().read_unaligned(),
                }
            };
        }
        body(L::wrap_mut(cx), P::Args::lift(&args[..types.len()], owner)?)?.lower(&mut { owner })
    }
}

fn install<P: Function>(cx: &mut Context, body: Box<Body<'static>>) -> Result<(u32, P)> {
    cx.release_pending()?;
    let free = cx.state_mut().callbacks().free_list(P::SIGNATURE);
    let reused = if free.len() > QUARANTINE { free.pop_front() } else { None };
    let index = match reused {
        Some(index) => index,
        None => add_slot(cx, P::SIGNATURE)?,
    };
    let owner = cx.state().owner;
    let (slot, table_index) = &cx.state_mut().callbacks().slots[index as usize];
    // SAFETY: a slot that is new or on a free list is vacant.
    drop(unsafe { slot.body.get().replace(body) });
    slot.phase.set(Phase::Ready);
    Ok((index, P::from_index(Ptr::new(*table_index, owner))))
}

fn add_slot(cx: &mut Context, signature: &'static Signature) -> Result<u32> {
    if !matches!(cx.state_mut().charge(SLOT_COST), Ok(true)) {
        return Err(Error::limit("the memory limit has no room for another callback"));
    }
    let index = cx.state_mut().callbacks().slots.len() as u32;
    let (phase, body) = (Cell::new(Phase::Vacant), UnsafeCell::new(nothing()));
    let slot = Arc::new(Slot { phase, body, signature, index });
    let table_index = cx.machine_mut().add_callback(slot.clone())?;
    cx.state_mut().callbacks().slots.push((slot, table_index));
    Ok(index)
}

/// Runs a callback for the guest. It never unwinds.
///
/// # Safety
///
/// The slot must be this machine's, and `frame` must point to arguments of its signature, laid
/// out as [`Frame`] says.
#[inline(always)]
pub(crate) unsafe fn dispatch<M: Machine>(
    machine: &mut M,
    slot: &Slot,
    frame: *const MaybeUninit<[u64; 2]>,
) -> Result<u64> {
    // A `Callback` that was dropped in the course of this call has ended its scope too.
    if machine.state().releases.pending() {
        release_dropped(machine)?;
    }
    if slot.phase.get() != Phase::Ready {
        return Err(unavailable(slot.phase.get()));
    }
    slot.phase.set(Phase::Running);
    // SAFETY: nothing else touches the closure until the phase changes back.
    let body = unsafe { &mut **slot.body.get() };
    let result = shield(machine, |machine| body(Context::new_mut(machine), Frame(frame)));
    match (result, slot.phase.replace(Phase::Ready)) {
        (Ok(result), Phase::Running) => Ok(result),
        (result, phase) => finish(machine, slot, phase, result),
    }
}

#[cold]
#[inline(never)]
fn release_dropped(machine: &mut dyn Machine) -> Result<u64> {
    shield(machine, |machine| {
        let state = machine.state_mut();
        state.releases.clone().release_callbacks(state.callbacks());
        Ok(0)
    })
}

#[cold]
#[inline(never)]
fn finish(
    machine: &mut dyn Machine,
    slot: &Slot,
    phase: Phase,
    result: Result<u64>,
) -> Result<u64> {
    if phase != Phase::Ending {
        return result;
    }
    shield(machine, |machine| {
        machine.state_mut().callbacks().release(slot.index);
        result
    })
}

/// Runs the host's code on top of the guest's frames. A panic goes around them.
#[inline(always)]
pub(crate) fn shield<M: Machine + ?Sized>(
    machine: &mut M,
    host: impl FnOnce(&mut M) -> Result<u64>,
) -> Result<u64> {
    match catch_unwind(AssertUnwindSafe(|| host(machine))) {
        Ok(Ok(result)) if machine.state().fault.is_none() => Ok(result),
        outcome => Err(interrupted(machine.state_mut(), outcome)),
    }
}

#[cold]
#[inline(never)]
fn interrupted(state: &mut State, outcome: std::thread::Result<Result<u64>>) -> Error {
    match (outcome, &state.fault) {
        // A fault in a nested call ends this one, whatever the host made of it.
        (Ok(_), Some(fault)) => fault.clone().into(),
        (Ok(Err(error)), None) => error,
        (outcome, _) => {
            state.callbacks().panic = outcome.err();
            Fault::new(FaultKind::Callback, "a callback panicked").into()
        }
    }
}

#[cold]
fn unavailable(phase: Phase) -> Error {
    let message = match phase {
        Phase::Running => "a callback was called again while it was running",
        _ => "a callback was called after its scope had ended",
    };
    Fault::new(FaultKind::BadCall, message).into()
}
