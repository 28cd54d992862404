//! Each family has a *place* in a table, with its one lock.
//!
//! A member's *token* is no address. It has the number of that place, the member's position there,
//! and a serial number, so a token that is out of date leads nowhere. A family's *stamp* has the
//! number of its place and a generation. It fills the upper half of an opaque pointer.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::Deref;
use std::sync::{Mutex, OnceLock};

use wasmify_mpk::__private::without_fork;

use super::Family;
use crate::drop_in::instances::{Gate, Inside};
use crate::imports::Interruptions;
use crate::poison::lock;
use crate::{Context, Error, Result};

const GENERATION_BITS: u32 = 12;
const PLACE_SHIFT: u32 = 32 + GENERATION_BITS;
const CHUNK: usize = 256;
/// The addresses of the host's would lead to the places below this one.
const FIRST: usize = 16;

static PLACES: [OnceLock<Box<[Place; CHUNK]>>; 4096] = [const { OnceLock::new() }; 4096];
/// How many places have been used, and the last stamp and serial number of each that is vacant.
static SUPPLY: Mutex<(usize, Vec<(Stamp, usize)>)> = Mutex::new((0, Vec::new()));

#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(pub u32);

/// Each has a cache line of its own, so that threads with different families share nothing.
#[derive(Default)]
#[repr(align(64))]
struct Place {
    lock: Gate,
    family: UnsafeCell<Option<Box<Family>>>,
    /// The members that other threads may interrupt: their tokens, addresses and queues.
    interrupted: Mutex<Vec<(usize, u64, Interruptions)>>,
}

// SAFETY: only the thread that has the lock touches the family, and that is `Send`.
unsafe impl Sync for Place where Family: Send {}

/// A locked family. A callback's calls get it again without waiting.
pub struct Held {
    place: &'static Place,
    /// Only the thread's outermost one has this.
    guard: Option<Inside>,
}

impl Stamp {
    /// The upper half of a token or of an opaque pointer. Only the latter has a generation.
    #[inline(always)]
    pub fn of(bits: u64) -> Self {
        Self((bits >> 32) as u32)
    }

    #[inline(always)]
    pub fn place(self) -> usize {
        (self.0 >> GENERATION_BITS) as usize
    }

    /// The bits that all of the family's tokens have.
    pub fn of_tokens(self) -> usize {
        self.place() << PLACE_SHIFT
    }

    #[inline(always)]
    fn find(self) -> Option<&'static Place> {
        Some(&PLACES[self.place() / CHUNK].get()?[self.place() % CHUNK])
    }

    fn next(self) -> Self {
        let generations = (1 << GENERATION_BITS) - 1;
        Self(self.0 & !generations | self.0.wrapping_add(1) & generations)
    }
}

impl Held {
    /// Gives a new family a place. `make` gets its stamp and its first serial number.
    pub fn new(make: impl FnOnce(Stamp, usize) -> Family) -> Result<Self> {
        let (stamp, serial) = without_fork(|| {
            let (used, vacant) = &mut *lock(&SUPPLY);
            vacant.pop().map(|(stamp, serial)| (stamp.next(), serial)).or_else(|| {
                let place = FIRST + *used;
                let chunk = || Box::new(std::array::from_fn(|_| Place::default()));
                PLACES.get(place / CHUNK)?.get_or_init(chunk);
                *used += 1;
                Some((Stamp((place as u32) << GENERATION_BITS), 0))
            })
        })
        .ok_or_else(|| Error::limit("there are too many families"))?;
        let place = stamp.find().ok_or_else(stale)?;
        let guard = place.lock.enter();
        // SAFETY: this thread has the lock, and no `Held` exists for a vacant place.
        let family = unsafe { (*place.family.get()).insert(Box::new(make(stamp, serial))) };
        family.instance.set_gate(&place.lock);
        Self::with(place, guard).ok_or_else(stale)
    }

    /// Waits for whichever family has the stamp's place.
    #[inline(always)]
    pub fn at(stamp: Stamp) -> Result<Self> {
        let place = stamp.find().ok_or_else(stale)?;
        if place.lock.is_held_here() {
            return Ok(Self { place, guard: None });
        }
        Self::with(place, place.lock.enter()).ok_or_else(stale)
    }

    /// Waits for the family with this very stamp.
    pub fn of(stamp: Stamp) -> Result<Self> {
        Some(Self::at(stamp)?).filter(|it| it.stamp == stamp).ok_or_else(stale)
    }

    /// The same, unless the family is in use.
    #[inline(always)]
    pub fn if_idle(stamp: Stamp) -> Option<Self> {
        let place = stamp.find()?;
        Self::with(place, place.lock.try_enter()?).filter(|it| it.stamp == stamp)
    }

    #[inline(always)]
    fn with(place: &'static Place, guard: Inside) -> Option<Self> {
        // SAFETY: this thread has the lock.
        unsafe { &*place.family.get() }.as_ref()?;
        Some(Self { place, guard: Some(guard) })
    }

    /// The family in the stamp's place, if this thread has its lock already.
    #[inline(always)]
    pub fn if_nested(stamp: Stamp) -> Option<Self> {
        let place = stamp.find().filter(|it| it.lock.is_held_here())?;
        Some(Self { place, guard: None })
    }
}

impl Family {
    /// Runs `calls` in the instance.
    #[inline(always)]
    pub(super) fn in_instance<T>(
        &self,
        calls: impl FnOnce(&mut Context) -> Result<T>,
    ) -> Result<T> {
        // SAFETY: only a `Held` gives a reference to a family, and its lock is the instance's gate.
        unsafe { self.instance.enter_gated(calls) }
    }
}

impl Deref for Held {
    type Target = Family;

    #[inline(always)]
    fn deref(&self) -> &Family {
        // SAFETY: this thread has the lock. The place had a family when it was taken, and only the
        // outermost `Held` removes that, when the others are gone.
        unsafe { (*self.place.family.get()).as_deref().unwrap_unchecked() }
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        if self.pins.get() == 0
            && let Some(guard) = self.guard.take()
        {
            vacate(self.place, guard);
        }
    }
}

#[cold]
fn vacate(place: &Place, guard: Inside) {
    // SAFETY: this thread has the lock, and its last `Held` is being dropped.
    let Some(family) = (unsafe { (*place.family.get()).take() }) else { return };
    drop(guard);
    let last = (family.stamp, family.state().members.serial);
    drop(family);
    without_fork(|| lock(&SUPPLY).1.push(last));
}

/// Lets other threads interrupt a member, or with `None` ends that.
pub(super) fn set_interrupted(token: usize, member: Option<(u64, Interruptions)>) {
    let Some(place) = Stamp::of(token as u64).find() else { return };
    let mut all = lock(&place.interrupted);
    all.retain(|it| it.0 != token);
    all.extend(member.map(|(address, queue)| (token, address, queue)));
}

/// Queues a call of `export` on a member, without its family's lock.
pub fn interrupt(token: usize, export: u32) -> Result<()> {
    let all = lock(&Stamp::of(token as u64).find().ok_or_else(stale)?.interrupted);
    let (_, address, queue) = all.iter().find(|it| it.0 == token).ok_or_else(stale)?;
    queue.add(export, *address);
    Ok(())
}

#[cold]
pub fn stale() -> Error {
    Error::invalid("the handle has been freed, or belongs to another family")
}
