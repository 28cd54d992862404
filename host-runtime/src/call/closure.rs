//! What one entry of the guest's function table calls.
//!
//! A cell is for one type of closure, so the back end's host function has the closure inlined.
//! That makes a callback nearly as cheap as a bare host function.

#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::Function;
use super::arguments::{Arguments, Returned};
use crate::backend::Handler;
use crate::entry::{call_host, run_destructors};
use crate::instance::{AnyClosure, MAX_PARAMS, Machine, Signature, State, Wraps};
use crate::memory::{Core, Owner};
use crate::{Context, Error, Fault, FaultKind, Result};

pub(super) struct ClosureCell<L: ?Sized, P, F> {
    phase: Cell<Phase>,
    /// The closure, which is `None` exactly if the phase is `Vacant`. It is borrowed while the
    /// phase is `Running` or `Ending`, or while this cell is its instance's `unmarked` one.
    body: UnsafeCell<Option<F>>,
    owner: Owner,
    /// Its position among the instance's callbacks.
    index: u32,
    types: PhantomData<fn(&mut L) -> P>,
}

// SAFETY: the cells are touched only by whoever has the instance mutably, and `fill` keeps a
// closure that is not `Send` to its thread.
unsafe impl<L: ?Sized, P, F> Send for ClosureCell<L, P, F> {}
// SAFETY: as for `Send`.
unsafe impl<L: ?Sized, P, F> Sync for ClosureCell<L, P, F> {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Vacant,
    Ready,
    Running,
    /// The closure has been released while it runs, and is dropped when it returns.
    Ending,
}

impl<L: ?Sized, P, F> ClosureCell<L, P, F> {
    pub fn vacant(owner: Owner, index: u32) -> Self {
        Self {
            phase: Cell::new(Phase::Vacant),
            body: UnsafeCell::new(None),
            owner,
            index,
            types: PhantomData,
        }
    }

    /// # Safety
    ///
    /// The cell must be vacant, and the caller must have its instance mutably. The cell must be
    /// vacated before the closure's borrows end or, unless that is `Send`, the instance moves to
    /// another thread.
    pub unsafe fn fill(&self, body: F) {
        // SAFETY: nothing borrows the body of a vacant cell.
        unsafe { self.body.get().write(Some(body)) };
        self.phase.set(Phase::Ready);
    }
}

impl<L: ?Sized, P, F> AnyClosure for ClosureCell<L, P, F>
where
    Self: Handler,
{
    unsafe fn mark_running(&self) {
        self.phase.set(Phase::Running);
    }

    unsafe fn vacate(&self) -> bool {
        if matches!(self.phase.get(), Phase::Running | Phase::Ending) {
            self.phase.set(Phase::Ending);
            return false;
        }
        self.phase.set(Phase::Vacant);
        // SAFETY: it is not running.
        unsafe { self.body.get().replace(None) }.is_some()
    }
}

impl<L, P, F> Handler for ClosureCell<L, P, F>
where
    L: Wraps + ?Sized,
    P: Function,
    F: FnMut(&mut L, P::Args) -> Result<P::Output>,
{
    const SIGNATURE: &'static Signature = P::SIGNATURE;

    #[inline(always)]
    unsafe fn handle<M: Machine>(
        &self,
        machine: &mut M,
        frame: *const MaybeUninit<[u64; 2]>,
    ) -> Result<u64> {
        // A `Callback` that was dropped in the course of this call has ended its scope too.
        if machine.state().releases.pending() {
            release_dropped(machine.state_mut())?;
        }
        if self.phase.get() != Phase::Ready {
            return Err(unavailable(self.phase.get()));
        }
        machine.state_mut().callbacks().unmarked = Some(self.index);
        // SAFETY: a cell that is ready has a closure. Only a release or a nested call can reach
        // that while it runs, and both mark the cell first.
        let body = unsafe { (*self.body.get()).as_mut().unwrap_unchecked() };
        let (mut args, types) = ([0; MAX_PARAMS], Self::SIGNATURE.params);
        for (index, (arg, ty)) in args.iter_mut().zip(types).enumerate() {
            // SAFETY: the caller passes a frame of these types.
            *arg = unsafe {
                match ty {
                    Core::I32 | Core::F32 => frame.add(index).cast::<u32>().read().into(),
                    Core::I64 | Core::F64 => frame.add(index).cast::<u64>().read_unaligned(),
                }
            };
        }
        let result = call_host(machine, |machine| {
            let args = P::Args::lift(&args[..types.len()], self.owner)?;
            body(L::wrap_mut(Context::new_mut(machine)), args)?.lower(&mut { self.owner })
        });
        if machine.state_mut().callbacks().unmarked.take().is_some() {
            return result;
        }
        match self.phase.replace(Phase::Ready) {
            Phase::Ending => release_late(machine.state_mut(), self.index, result),
            _ => result,
        }
    }
}

// These take only the state, which lets the compiler keep the machine in registers.

#[cold]
#[inline(never)]
fn release_dropped(state: &mut State) -> Result<()> {
    run_destructors(state, |state| state.releases.clone().release_callbacks(state.callbacks()))
}

#[cold]
#[inline(never)]
fn release_late(state: &mut State, index: u32, result: Result<u64>) -> Result<u64> {
    run_destructors(state, |state| state.callbacks().release(index)).and(result)
}

#[cold]
fn unavailable(phase: Phase) -> Error {
    let message = match phase {
        Phase::Running => "a callback was called again while it was running",
        _ => "a callback was called after its scope had ended",
    };
    Fault::new(FaultKind::BadCall, message).into()
}
