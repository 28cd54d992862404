//! The families that one described member has to itself, one for each thread that is using it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::Result;
use crate::drop_in::family::state::{Copy, Family, Held, Key, Stamp};

/// With more threads than this, some have to wait.
const MAX_HOMES: usize = 64;

thread_local! {
    /// The home that this thread tries first, so that busy threads keep out of each other's way.
    static PREFERRED: Cell<usize> = const { Cell::new(0) };
}

/// The members that are made from one share its homes.
pub struct Homes {
    /// The stamp of each, or 0.
    stamps: [AtomicU32; MAX_HOMES],
    /// The arrays that those members have lent, on which they must agree.
    pub answers: Mutex<BTreeMap<Key, Copy>>,
}

impl Homes {
    pub const fn new() -> Self {
        Self {
            stamps: [const { AtomicU32::new(0) }; MAX_HOMES],
            answers: Mutex::new(BTreeMap::new()),
        }
    }

    pub fn with(first: &Family) -> Self {
        let homes = Self::new();
        homes.claim(0, first);
        homes
    }

    /// Locks a home that is alive. `start` makes a new family.
    #[inline(always)]
    pub fn enter(&self, start: impl Fn() -> Result<Held>) -> Result<Held> {
        let stamp = Stamp(self.stamps[PREFERRED.get() % MAX_HOMES].load(Relaxed));
        match Held::if_idle(stamp).filter(|it| it.instance.is_alive()) {
            Some(held) => Ok(held),
            None => self.enter_another(&start),
        }
    }

    #[inline(never)]
    fn enter_another(&self, start: &dyn Fn() -> Result<Held>) -> Result<Held> {
        for (at, slot) in self.stamps.iter().enumerate() {
            let stamp = Stamp(slot.load(Relaxed));
            let held = match Held::if_idle(stamp) {
                Some(held) if held.instance.is_alive() => held,
                None if stamp.0 != 0 => continue,
                dead => {
                    if let Some(dead) = dead
                        && slot.compare_exchange(stamp.0, 0, Relaxed, Relaxed).is_ok()
                    {
                        dead.pins.update(|it| it - 1);
                    }
                    match start() {
                        Ok(new) if self.claim(at, &new) => new,
                        Ok(_) => continue,
                        Err(error) if at == 0 => return Err(error),
                        Err(_) => break,
                    }
                }
            };
            if at > 0 {
                PREFERRED.set(at);
            }
            return Ok(held);
        }
        Held::of(Stamp(self.stamps[0].load(Relaxed)))
    }

    fn claim(&self, at: usize, family: &Family) -> bool {
        let is_ours = self.stamps[at].compare_exchange(0, family.stamp.0, Relaxed, Relaxed).is_ok();
        family.pins.update(|it| it + usize::from(is_ours));
        is_ours
    }
}

impl Drop for Homes {
    fn drop(&mut self) {
        let stamps = self.stamps.iter_mut().map(|it| Stamp(*it.get_mut())).filter(|it| it.0 != 0);
        stamps.flat_map(Held::of).for_each(|family| family.pins.update(|it| it - 1));
    }
}
