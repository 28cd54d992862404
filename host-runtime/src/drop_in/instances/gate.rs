//! The lock around all calls of a family. A wrapper takes it for each field that it reads, so it costs
//! one atomic operation where a `Mutex` costs two, and its guard is one word.

use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::this_thread;
use crate::poison::lock;

/// A holder that leaves just as a waiter comes may not see it, so a waiter also looks by itself.
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(crate) struct Gate {
    /// The thread that is inside, or else 0.
    holder: AtomicUsize,
    waiters: AtomicUsize,
    sleep: Mutex<()>,
    left: Condvar,
}

/// It stays on its thread.
pub(crate) struct Inside(&'static Gate, PhantomData<*const ()>);

impl Gate {
    #[inline(always)]
    pub fn is_held_here(&self) -> bool {
        self.holder.load(Relaxed) == this_thread()
    }

    #[inline(always)]
    pub fn try_enter(&'static self) -> Option<Inside> {
        let is_ours = self.holder.compare_exchange(0, this_thread(), Acquire, Relaxed).is_ok();
        is_ours.then(|| Inside(self, PhantomData))
    }

    #[inline(always)]
    pub fn enter(&'static self) -> Inside {
        self.try_enter().unwrap_or_else(|| self.wait())
    }

    #[cold]
    fn wait(&'static self) -> Inside {
        self.waiters.fetch_add(1, Relaxed);
        loop {
            let sleep = lock(&self.sleep);
            if let Some(inside) = self.try_enter() {
                self.waiters.fetch_sub(1, Relaxed);
                return inside;
            }
            drop(self.left.wait_timeout(sleep, LONGEST_SLEEP));
        }
    }

    #[cold]
    fn wake(&self) {
        drop(lock(&self.sleep));
        self.left.notify_one();
    }
}

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.holder.store(0, Release);
        if self.0.waiters.load(Relaxed) != 0 {
            self.0.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_thread_is_inside_at_a_time() {
        let (gate, count): (&Gate, _) = (Box::leak(Box::default()), AtomicUsize::new(0));
        let add = || {
            let _inside = gate.enter();
            assert!(gate.is_held_here() && gate.try_enter().is_none());
            count.store(count.load(Relaxed) + 1, Relaxed);
        };
        std::thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(|| (0..20_000).for_each(|_| add())))
        });
        assert_eq!((count.into_inner(), gate.is_held_here()), (80_000, false));
    }
}
