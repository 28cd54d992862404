//! What a caller holds in place of the library's own pointer to an object.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::expression::Told;
use super::home::{self, Home};
use super::host::{Block, Place};
use super::journal::{self, Drift, Entry};
use super::library::Library;
use super::perform::Done;
use super::table::{Function, Kind};
use super::value::{Kept, Value};
use crate::poison::lock;
use crate::{Buffer, Context, Error, Result};

/// The most bytes of copies that a handle holds for its caller, besides those of the last calls.
const MAX_LENT: usize = 256 << 20;

pub(super) struct Handle {
    pub kind: &'static Kind,
    /// The caller's pointer for the callbacks that have none of their own.
    pub context: Arc<AtomicUsize>,
    /// Never locked while a guest runs.
    state: Mutex<State>,
}

struct State {
    life: Life,
    journal: Vec<Arc<Entry>>,
    version: u64,
    /// The journal has every setting.
    complete: bool,
    /// Nothing else has changed the object.
    pristine: bool,
    /// Calls that have failed since it last had an instance.
    misses: u32,
    told: Told,
    /// Copies that the caller may still read, each with the function that replaces it.
    lent: Vec<(Block, Option<&'static Function>)>,
    lent_bytes: usize,
}

enum Life {
    /// It has no instance yet, and its journal has all that has happened to it.
    Unborn,
    Alive(Resident),
    Dead,
}

#[derive(Clone)]
pub(super) struct Resident {
    pub placed: Arc<Placed>,
    pub home: Arc<Home>,
}

/// An object in an instance.
pub(super) struct Placed {
    address: AtomicU64,
    _object: Option<Buffer>,
    /// What the library still points to, with the call that gave it.
    kept: Mutex<Vec<Keeping>>,
}

type Keeping = (&'static Function, Vec<i128>, Vec<Kept>);

impl Placed {
    pub fn new(cx: &mut Context, kind: &Kind) -> Result<Self> {
        let object = kind.object.map(|(size, _)| cx.alloc::<u8>(size)).transpose()?;
        let address = object.as_ref().map_or(0, |object| object.ptr().bits());
        Ok(Self { address: address.into(), _object: object, kept: Mutex::default() })
    }

    pub fn address(&self) -> u64 {
        self.address.load(Ordering::Relaxed)
    }

    pub fn set_address(&self, address: u64) {
        self.address.store(address, Ordering::Relaxed);
    }

    pub fn keep(&self, function: &'static Function, values: &[Value], new: Vec<Kept>) {
        if function.setting.is_none() && new.is_empty() {
            return;
        }
        let (key, mut kept) = (journal::key(function, values), lock(&self.kept));
        if function.setting.is_some() {
            kept.retain(|(other, other_key, _)| !other.is(function) || *other_key != key);
        }
        kept.extend((!new.is_empty()).then_some((function, key, new)));
    }
}

impl Handle {
    pub fn new(kind: &'static Kind) -> Arc<Self> {
        let state = State {
            life: Life::Unborn,
            journal: Vec::new(),
            version: 0,
            complete: true,
            pristine: true,
            misses: 0,
            told: Vec::new(),
            lent: Vec::new(),
            lent_bytes: 0,
        };
        Arc::new(Self { kind, context: Arc::default(), state: Mutex::new(state) })
    }

    /// The caller's pointer, which holds a reference until [`release`](Self::release).
    pub fn token(self: &Arc<Self>) -> usize {
        Arc::into_raw(self.clone()).expose_provenance()
    }

    /// The handle behind a token, unless that is null.
    pub fn of(token: Place) -> Option<Arc<Self>> {
        let handle = std::ptr::with_exposed_provenance::<Self>(token.address());
        // SAFETY: C too requires that a handle is one that the library has made and not freed.
        (!token.is_null()).then(|| unsafe {
            Arc::increment_strong_count(handle);
            Arc::from_raw(handle)
        })
    }

    /// Takes back the caller's reference. `self` must have come from [`of`](Self::of).
    pub fn release(self: Arc<Self>) {
        let mut state = lock(&self.state);
        let remains =
            (std::mem::replace(&mut state.life, Life::Dead), std::mem::take(&mut state.lent));
        drop(state);
        drop(remains);
        // SAFETY: the caller gives up its token with this call, and `self` is another reference.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&self)) };
    }

    pub fn resident(&self) -> Option<Resident> {
        match &lock(&self.state).life {
            Life::Alive(resident) if resident.home.is_alive() => Some(resident.clone()),
            _ => None,
        }
    }

    pub fn address_in(&self, home: &Arc<Home>) -> Option<u64> {
        self.resident().filter(|it| Arc::ptr_eq(&it.home, home)).map(|it| it.placed.address())
    }

    pub fn is_unborn(&self) -> bool {
        matches!(lock(&self.state).life, Life::Unborn)
    }

    /// Whether the handle can get an instance, having none.
    pub fn can_settle(&self, restarts: bool) -> bool {
        let state = lock(&self.state);
        matches!(state.life, Life::Unborn) || restarts && state.complete
    }

    /// Makes the object in `home`, or else in a fresh instance.
    pub fn settle(
        &self,
        library: &'static Library,
        home: Option<Arc<Home>>,
    ) -> Result<(Resident, Drift)> {
        let home = home.map_or_else(|| library.home_for_handle(self.kind), Ok)?;
        let entries = lock(&self.state).journal.clone();
        let (placed, drift) = home.enter(|cx| journal::replay(cx, &home, self, &entries))?;
        let resident = Resident { placed: Arc::new(placed), home };
        let mut state = lock(&self.state);
        (state.life, state.misses) = (Life::Alive(resident.clone()), 0);
        state.journal.retain(|entry| {
            self.kind.replayed && !entry.function.setting.is_some_and(|setting| setting.once)
        });
        state.complete &= self.kind.replayed;
        Ok((resident, drift))
    }

    /// For a handle whose constructor has not got through.
    pub fn unsettle(&self) {
        let mut state = lock(&self.state);
        (state.life, state.complete) = (Life::Unborn, true);
    }

    /// Counts a call that has failed for want of an instance, and gives the count.
    pub fn count_miss(&self) -> u32 {
        let mut state = lock(&self.state);
        state.misses = state.misses.saturating_add(1);
        state.misses
    }

    /// For a handle that has missed a call without its caller being told.
    pub fn end(&self) {
        lock(&self.state).life = Life::Dead;
    }

    /// Adds a constructor or a setting to the journal. `None` is one that cannot be repeated.
    pub fn record(&self, entry: Option<Arc<Entry>>) {
        let mut state = lock(&self.state);
        state.version += 1;
        let Some(entry) = entry else { return state.complete = false };
        let key = entry.key();
        state.journal.retain(|old| !old.function.is(entry.function) || old.key() != key);
        state.journal.push(entry);
    }

    /// The calls that give another object just like this one.
    pub fn history(&self) -> Result<(u64, Vec<Arc<Entry>>)> {
        let state = lock(&self.state);
        if state.complete && state.pristine {
            return Ok((state.version, state.journal.clone()));
        }
        let name = self.kind.name;
        Err(match state.life {
            Life::Dead => home::ended(),
            _ => Error::invalid(format_args!("a {name} that is in use cannot join another handle")),
        })
    }

    pub fn told(&self) -> Told {
        lock(&self.state).told.clone()
    }

    /// Takes note of a call. `changed` is whether it has done what the journal does not have.
    pub fn note(&self, function: &'static Function, done: &mut Done, changed: bool) -> Result<()> {
        let mut state = lock(&self.state);
        state.pristine &= !changed;
        for told in done.tells.drain(..) {
            if !state.told.contains(&told) {
                state.told.push(told);
            }
        }
        if done.lent.iter().any(|(_, replaced)| *replaced) {
            state.lent.retain(|(_, by)| !by.is_some_and(|by| by.is(function)));
        }
        for (block, replaced) in done.lent.drain(..) {
            state.lent_bytes += if replaced { 0 } else { block.bytes().len() + size_of::<Block>() };
            if state.lent_bytes > MAX_LENT {
                return Err(Error::limit("a handle holds too many copies for its caller"));
            }
            state.lent.push((block, replaced.then_some(function)));
        }
        Ok(())
    }
}
