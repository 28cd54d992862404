//! Rust closures behind C function pointers.

#![allow(unsafe_code)]

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::Function;
use super::arguments::{Arguments, Returned};
use crate::backend::Signature;
use crate::context::Wraps;
use crate::memory::{Release, Releases};
use crate::{Context, Error, Fault, FaultKind, Ptr, Result};

/// A table entry is reused only after this many others of its type have been released, so that a
/// late call through it finds nothing and faults.
const QUARANTINE: usize = 256;
/// What a slot costs the host, counted against the memory limit.
const SLOT_COST: usize = 256;

type Body<'a> = dyn FnMut(&mut Context, &[u64]) -> Result<u64> + 'a;
type StoredBody = dyn FnMut(&mut Context, &[u64]) -> Result<u64> + Send;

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
    slots: Vec<Slot>,
    /// Released slots by type, oldest first.
    free: Vec<(&'static Signature, VecDeque<u32>)>,
    /// A closure's panic, on its way around the guest's frames.
    panic: Option<Box<dyn Any + Send>>,
}

struct Slot {
    /// `None` once released, and while it runs.
    body: Option<Box<StoredBody>>,
    running: bool,
    released: bool,
    table_index: u32,
    signature: &'static Signature,
}

impl Callbacks {
    pub fn take_panic(&mut self) -> Option<Box<dyn Any + Send>> {
        self.panic.take()
    }

    /// Drops the closure, or leaves that to [`dispatch`] if it is running.
    pub fn release(&mut self, index: u32) {
        let slot = &mut self.slots[index as usize];
        slot.released = true;
        if !slot.running {
            let (body, signature) = (slot.body.take(), slot.signature);
            self.free_list(signature).push_back(index);
            drop(body);
        }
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
    let (slot, ptr) = install(cx, Box::new(untyped::<L, P>(body)))?;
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

    let body: Box<Body<'_>> = Box::new(untyped::<L, P>(body));
    // SAFETY: the closure is dropped before this function ends, by `install` if that fails and
    // otherwise by `Scope`. It is not running then, since every call to it is nested in `scope`.
    // Until then the instance is reachable only as a `Context`, which stays on this thread.
    let body = unsafe { std::mem::transmute::<Box<Body<'_>>, Box<StoredBody>>(body) };
    let cx = library.unwrap_mut();
    let (slot, ptr) = install(cx, body)?;
    let guard = Scope(cx, slot);
    scope(L::wrap_mut(guard.0), ptr)
}

fn untyped<L: Wraps + ?Sized, P: Function>(
    mut body: impl FnMut(&mut L, P::Args) -> Result<P::Output>,
) -> impl FnMut(&mut Context, &[u64]) -> Result<u64> {
    move |cx, args| {
        let mut owner = cx.state().owner;
        body(L::wrap_mut(cx), P::Args::lift(args, owner)?)?.lower(&mut owner)
    }
}

fn install<P: Function>(cx: &mut Context, body: Box<StoredBody>) -> Result<(u32, P)> {
    cx.state().alive()?;
    cx.release_pending()?;
    let callbacks = cx.state_mut().callbacks();
    let free = callbacks.free_list(P::SIGNATURE);
    let reused = if free.len() > QUARANTINE { free.pop_front() } else { None };
    let index = match reused {
        Some(index) => index,
        None => add_slot(cx, P::SIGNATURE)?,
    };
    let owner = cx.state().owner;
    let slot = &mut cx.state_mut().callbacks().slots[index as usize];
    (slot.body, slot.released) = (Some(body), false);
    Ok((index, P::from_index(Ptr::new(slot.table_index, owner))))
}

fn add_slot(cx: &mut Context, signature: &'static Signature) -> Result<u32> {
    if !matches!(cx.state_mut().charge(SLOT_COST), Ok(true)) {
        return Err(Error::limit("the memory limit has no room for another callback"));
    }
    let index = cx.state_mut().callbacks().slots.len() as u32;
    let table_index = cx.machine_mut().add_callback(signature, index)?;
    let slot = Slot { body: None, running: false, released: true, table_index, signature };
    cx.state_mut().callbacks().slots.push(slot);
    Ok(index)
}

/// Runs a callback for the guest. It never unwinds.
#[inline]
pub(crate) fn dispatch<M: crate::backend::Machine>(
    machine: &mut M,
    index: u32,
    args: &[u64],
) -> Result<u64> {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let state = machine.state_mut();
        // A `Callback` that was dropped in the course of this call has ended its scope too.
        if state.releases.pending() {
            state.releases.clone().release_callbacks(state.callbacks());
        }
        let slot = &mut state.callbacks().slots[index as usize];
        let Some(mut body) = slot.body.take() else {
            return Err(unavailable(slot.running));
        };
        slot.running = true;
        let result = body(Context::new_mut(machine), args);
        let state = machine.state_mut();
        let slot = &mut state.callbacks().slots[index as usize];
        (slot.body, slot.running) = (Some(body), false);
        if slot.released {
            state.callbacks().release(index);
        }
        // A fault in a nested call ends this one, whatever the closure made of it.
        state.alive()?;
        result
    }));
    outcome.unwrap_or_else(|panic| {
        machine.state_mut().callbacks().panic = Some(panic);
        Err(Fault::new(FaultKind::Callback, "a callback panicked").into())
    })
}

#[cold]
fn unavailable(running: bool) -> Error {
    let message = match running {
        true => "a callback was called again while it was running",
        false => "a callback was called after its scope had ended",
    };
    Fault::new(FaultKind::BadCall, message).into()
}
