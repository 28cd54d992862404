//! What a caller holds in place of the library's own pointer to an object.

#![allow(unsafe_code)]

use std::mem::take;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use wasmify_mpk::__private::without_fork;

use super::Object;
use super::journal::Journal;
use crate::drop_in::caller::{Block, Frame, HandleArgument, HandlePointer, Opaque, Value};
use crate::drop_in::instances::Instance;
use crate::drop_in::marshal::Checked;
use crate::drop_in::table::{Function, Kind};
use crate::poison::lock;
use crate::{Error, Result};

/// The most bytes of copies that a handle holds for its caller, besides those of the last calls.
const MAX_LENT: usize = 256 << 20;

pub(crate) struct Handle {
    pub kind: &'static Kind,
    /// The caller's pointer for the callbacks that have none of their own.
    pub(super) context: Arc<AtomicUsize>,
    /// Whether any value has been observed. Most handles have none, and so save a lock.
    has_observed: AtomicBool,
    /// A call that is neither a constructor nor a setting has changed the object.
    is_used: AtomicBool,
    /// The state's `pinned` placement while that is the present one, and else null.
    quick: AtomicPtr<Placement>,
    state: Mutex<HandleState>,
}

#[derive(Default)]
pub(crate) struct HandleState {
    life: Life,
    /// Calls use this without a lock, so only one that has the handle to itself replaces it.
    pinned: Option<Arc<Placement>>,
    /// For a handle that others are given: how many have been, and its template.
    pub joined: u32,
    pub template: Option<Opaque>,
    pub journal: Journal,
    /// How many calls have failed since the handle last had an instance.
    pub misses: u32,
    observed: Vec<(&'static str, i128)>,
    /// Copies that the caller may still read, each with the function whose next call replaces it.
    lent: Vec<(Block, Option<&'static Function>)>,
    lent_bytes: usize,
}

#[derive(Default)]
pub(crate) enum Life {
    /// The handle has no instance yet, and its journal has all that has happened to it.
    #[default]
    Deferred,
    /// It has been given an instance, which may have had a fault since.
    Placed(Placement),
    Dead,
}

/// A handle's object, and the instance that it is in.
#[derive(Clone)]
pub(crate) struct Placement {
    pub object: Arc<Object>,
    pub instance: Arc<Instance>,
}

/// Reads a call's arguments, and finds the handles among them.
pub(crate) fn capture(frame: &Frame) -> Result<Vec<Value>> {
    frame.capture(|pointer| Ok(Handle::find(pointer)?.unwrap_or_else(|| Handle::new(pointer.kind))))
}

impl HandleState {
    pub fn life(&self) -> &Life {
        &self.life
    }
}

impl Handle {
    pub fn new(kind: &'static Kind) -> Arc<Self> {
        let (context, has_observed, is_used, quick, state) = Default::default();
        Arc::new(Self { kind, context, has_observed, is_used, quick, state })
    }

    /// The caller's pointer, which holds a reference until [`release`](Self::release).
    pub fn token(self: &Arc<Self>) -> usize {
        Arc::into_raw(self.clone()).expose_provenance()
    }

    /// The handle behind the caller's pointer. `None` for null, and for a struct that holds none.
    pub fn find(pointer: HandlePointer) -> Result<Option<Arc<Self>>> {
        let (kind, token) =
            (pointer.kind, std::ptr::with_exposed_provenance::<Self>(pointer.token()));
        // SAFETY: C too requires that a handle is one that the library has made and not freed, so
        // a token that is not null came from `token` and still holds its reference.
        let handle = (!token.is_null()).then(|| unsafe {
            Arc::increment_strong_count(token);
            Arc::from_raw(token)
        });
        if handle.as_ref().is_none_or(|it| it.kind.name == kind.name) {
            Ok(handle)
        } else {
            Err(Error::invalid(format_args!("this is no {}", kind.name)))
        }
    }

    /// The handle behind the caller's pointer and its placement, if they can be had without a lock
    /// or a count of references. They must not be used after the call that was given the pointer.
    #[inline(always)]
    pub fn peek<'a>(pointer: HandlePointer) -> Option<(&'a Self, &'a Placement)> {
        // SAFETY: as in `find`, and C also requires that no handle is freed or changed while a call
        // uses it. Nothing else drops the `pinned` placement.
        unsafe {
            let handle = std::ptr::with_exposed_provenance::<Self>(pointer.token()).as_ref()?;
            let placement = handle.quick.load(Ordering::Acquire).as_ref()?;
            let fits = std::ptr::eq(handle.kind, pointer.kind) && placement.instance.is_alive();
            (fits && !handle.has_observed.load(Ordering::Relaxed)).then_some((handle, placement))
        }
    }

    /// The handle that [`capture`] has found for an argument. `None` for the subject.
    #[inline]
    pub fn of(argument: &HandleArgument) -> Option<Arc<Self>> {
        argument.other.clone()?.downcast().ok()
    }

    /// Takes back the token's reference. `self` must have come from [`find`](Self::find).
    pub fn release(self: Arc<Self>) {
        let mut state = self.state();
        let life = self.replace_life(&mut state, Life::Dead, true);
        let remains = (life, take(&mut state.lent), state.template.take());
        drop(state);
        drop(remains);
        // SAFETY: the caller gives up its token with this call, and `self` is another reference.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&self)) };
    }

    /// The guard must be dropped before a guest runs, since a callback may use the handle.
    pub fn state(&self) -> MutexGuard<'_, HandleState> {
        lock(&self.state)
    }

    /// Returns what the handle had before, which should be dropped after the state's guard.
    /// `is_exclusive` says that no other call is using the handle.
    pub fn replace_life(
        &self,
        state: &mut HandleState,
        life: Life,
        is_exclusive: bool,
    ) -> impl Sized + use<> {
        let old = state.pinned.take_if(|_| is_exclusive);
        let quick = match (&life, &state.pinned) {
            (Life::Placed(it), None) => Arc::as_ptr(state.pinned.insert(Arc::new(it.clone()))),
            _ => std::ptr::null(),
        };
        self.quick.store(quick.cast_mut(), Ordering::Release);
        (std::mem::replace(&mut state.life, life), old)
    }

    pub fn is_used(&self) -> bool {
        self.is_used.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn mark_used(&self) {
        self.is_used.store(true, Ordering::Relaxed);
    }

    /// Whether replaying its journal gives an object just like its own.
    pub fn is_as_journalled(&self) -> bool {
        !self.is_used() && !without_fork(|| self.state().journal.has_gaps)
    }

    /// `None` unless the handle has an instance that can run.
    pub fn placement(&self) -> Option<Placement> {
        match &self.state().life {
            Life::Placed(placement) if placement.instance.is_alive() => Some(placement.clone()),
            _ => None,
        }
    }

    /// The values that earlier calls have given in their `tells`.
    pub fn observed(&self) -> Vec<(&'static str, i128)> {
        let has_any = self.has_observed.load(Ordering::Relaxed);
        if has_any { self.state().observed.clone() } else { Vec::new() }
    }

    /// Takes over the observed values and the lent copies of an answer. `used` is whether the call
    /// has changed the object in a way that the journal does not have.
    pub fn adopt(&self, answer: &mut Checked, used: bool) -> Result<()> {
        if used {
            self.mark_used();
        }
        if answer.observed.is_empty() && answer.lent.is_empty() {
            return Ok(());
        }
        let (function, mut state) = (answer.function(), self.state());
        for observed in &answer.observed {
            if !state.observed.contains(observed) {
                state.observed.push(*observed);
                self.has_observed.store(true, Ordering::Relaxed);
            }
        }
        if answer.lent.iter().any(|(_, replaced)| *replaced) {
            state.lent.retain(|(_, by)| !by.is_some_and(|by| by.is(function)));
        }
        for (block, replaced) in answer.lent.drain(..) {
            state.lent_bytes += if replaced { 0 } else { block.len + size_of::<Block>() };
            if state.lent_bytes > MAX_LENT {
                return Err(Error::limit("a handle holds too many copies for its caller"));
            }
            state.lent.push((block, replaced.then_some(function)));
        }
        Ok(())
    }
}
