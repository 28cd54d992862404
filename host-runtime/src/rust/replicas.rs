//! Runs the calls of a sandbox without mutable statics side by side.
//!
//! Nothing in such a sandbox lasts from one call to the next but the values of handles. So it has a
//! *replica* for each further core, which is a domain of its own with the same settings. A thread
//! stays with one of them until it finds that busy, and a handle stays where it was made.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::domain::{Domain, InstanceGuard};
use super::{Lock, threads};
use crate::Result;

const MOST: usize = 64;
const UNCHOSEN: usize = usize::MAX;

thread_local! {
    /// The position of the replica that this thread tries first. 0 is the domain itself.
    static CHOICE: Cell<usize> = const { Cell::new(UNCHOSEN) };
}

impl Domain {
    /// Enters this domain or a replica, for an export that may run in any.
    #[inline(always)]
    pub(super) fn enter_any(&'static self) -> Result<InstanceGuard> {
        let first = match CHOICE.get() {
            0 => self,
            choice => self.replica(choice),
        };
        match first.lock.try_acquire(threads::id()) {
            Some(lock) => first.enter_locked(lock),
            None => self.enter_another(first),
        }
    }

    #[cold]
    fn enter_another(&'static self, first: &'static Domain) -> Result<InstanceGuard> {
        for choice in 0..=self.replicas().len() {
            let other = self.replica(choice);
            if let Some(lock) = other.lock.try_acquire(threads::id()) {
                CHOICE.set(choice);
                return other.enter_locked(lock);
            }
        }
        first.enter()
    }

    #[inline(never)]
    fn replica(&'static self, mut choice: usize) -> &'static Domain {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        if choice == UNCHOSEN {
            // Threads start at different replicas, so that the handles which they make are apart.
            choice = match THREADS.fetch_add(1, Ordering::Relaxed) {
                0 => 0,
                number => number % (self.replicas().len() + 1),
            };
            CHOICE.set(choice);
        }
        choice.checked_sub(1).and_then(|index| self.replicas().get(index)).unwrap_or(self)
    }

    fn replicas(&'static self) -> &'static [Domain] {
        self.replicas.get_or_init(|| {
            let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
            let replica = |_| self.replicated(Box::leak(Box::new(Lock::new())));
            (1..cores.min(MOST)).map(replica).collect()
        })
    }
}
