//! The sandboxes that a thread keeps for its next calls. It wipes them in place, and so a small
//! message takes no lock, and at most one system call.

use std::cell::RefCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use wasmify_mpk::__private::{FaultCount, without_fork};

use super::source::{Key, Taken};

/// For how many sources a thread keeps sandboxes, and how many for each.
const SOURCES: usize = 12;
const PER_SOURCE: usize = 6;
/// How many all threads have room for together. No pool can trim them or ask for them back.
const IN_ALL: usize = 2048;
/// A sandbox is kept only while its slot holds at most this many bytes.
const MAX_FOOTPRINT: usize = 1 << 20;
/// Those that hold at most this many take turns, and one count of faults serves all their wipes.
const SMALL_FOOTPRINT: usize = 32 << 10;

static RESERVED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static SPARES: RefCell<Spares> = const { RefCell::new(Spares(Vec::new())) };
}

struct Spares(Vec<Group>);

/// The spares from one source.
#[expect(clippy::vec_box, reason = "a sandbox is large, and moves in and out with each message")]
struct Group {
    key: Key,
    ready: Vec<Box<Taken>>,
    /// These have yet to be wiped.
    waiting: Vec<Box<Taken>>,
}

/// What a sandbox needs before its next use.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wipe {
    /// Nothing, since it has run only pure functions.
    Never,
    Now,
    /// A wipe, which may wait for those of others. It has had only one call, with small arguments.
    Soon,
}

/// A sandbox that is ready for use.
#[inline]
pub(super) fn take(key: Key) -> Option<Box<Taken>> {
    let taken = SPARES.try_with(|spares| {
        let mut spares = spares.try_borrow_mut().ok()?;
        let group = spares.0.iter_mut().find(|it| it.key == key)?;
        if group.ready.is_empty() && group.waiting.len() == PER_SOURCE {
            group.wipe_waiting();
        }
        group.ready.pop()
    });
    taken.ok()?
}

/// Keeps a sandbox that only this thread has used, or else gives it back.
#[inline]
pub(super) fn keep(taken: Box<Taken>, wipe: Wipe) -> Option<Box<Taken>> {
    let mut refused = Some(taken);
    _ = SPARES.try_with(|spares| {
        let (mut spares, taken) = (spares.try_borrow_mut().ok()?, refused.as_mut()?);
        let footprint = if wipe == Wipe::Never { 0 } else { taken.sandbox.footprint()? };
        if taken.sandbox.fault().is_some() || footprint > MAX_FOOTPRINT {
            return None;
        }
        let group = spares.group(taken.source.key)?;
        let waits = wipe == Wipe::Soon && footprint <= SMALL_FOOTPRINT;
        let is_full = match footprint <= SMALL_FOOTPRINT {
            true => group.ready.len() + group.waiting.len() >= PER_SOURCE,
            false => !group.ready.is_empty(),
        };
        if is_full || !waits && wipe != Wipe::Never && !rewind(taken, FaultCount::now()) {
            return None;
        }
        if waits { &mut group.waiting } else { &mut group.ready }.push(refused.take()?);
        Some(())
    });
    refused
}

/// Says whether the sandbox may stay.
fn rewind(taken: &mut Taken, faults: Option<FaultCount>) -> bool {
    taken.rewind(faults) && taken.sandbox.footprint().is_some_and(|it| it <= MAX_FOOTPRINT)
}

impl Spares {
    #[inline]
    fn group(&mut self, key: Key) -> Option<&mut Group> {
        match self.0.iter().position(|it| it.key == key) {
            Some(at) => Some(&mut self.0[at]),
            None => self.add(key),
        }
    }

    #[cold]
    fn add(&mut self, key: Key) -> Option<&mut Group> {
        if self.0.len() < SOURCES {
            let more = |all| Some(all + PER_SOURCE).filter(|all| *all <= IN_ALL);
            RESERVED.fetch_update(Relaxed, Relaxed, more).ok()?;
        }
        // The oldest gives way.
        let kept = self.0.len().min(SOURCES - 1);
        without_fork(|| self.0.truncate(kept));
        self.0.insert(0, Group { key, ready: Vec::new(), waiting: Vec::new() });
        self.0.first_mut()
    }
}

impl Group {
    fn wipe_waiting(&mut self) {
        let faults = FaultCount::now();
        for mut taken in self.waiting.drain(..) {
            match rewind(&mut taken, faults) {
                true => self.ready.push(taken),
                false => without_fork(|| drop(taken)),
            }
        }
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.0.len() * PER_SOURCE, Relaxed);
        without_fork(|| self.0.clear());
    }
}
