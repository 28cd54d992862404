//! The lock that gives a sandbox to one thread at a time.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::poison::lock;
use crate::{Error, Result};

/// How long a caller waits while the holder stays in one view. That code may be waiting for the
/// caller in turn, so the caller then fails.
const MAX_WAIT: Duration = Duration::from_secs(5);
/// How often a waiter looks at the lock. A release is a plain store, so it can miss a waiter that
/// has just arrived.
const POLL: Duration = Duration::from_micros(500);
const SPINS: usize = 200;
/// A waiter takes an open lock once one closure has run for this many times as long as the last
/// change of lanes took, so that little of a program's time goes into such changes.
const PATIENCE: u32 = 4;
/// After this many times as long again, it takes the lock from any closure.
const STARVATION: u32 = 50;

/// This bit of `holder` says that the holder runs a closure, and that the lock may be taken from it.
const OPEN: u64 = 1 << 63;

/// A lock that its holder may take again. It has cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
pub struct Lock {
    /// The holder's thread, or 0.
    holder: AtomicU64,
    /// While the holder runs the user's code, this has a number that is new for each such run, and
    /// otherwise 0. The holder sets it, and waiters read it to tell one long run from many short
    /// ones.
    user_code_run: AtomicU64,
    /// The last number that `user_code_run` has had.
    user_code_runs: AtomicU64,
    /// The nanoseconds that the last change of lanes took.
    change: AtomicU64,
    waiters: AtomicUsize,
    waiting: Mutex<()>,
    released: Condvar,
}

/// Holds the lock, and has the value that `holder` gets back.
pub(super) struct LockGuard(&'static Lock, u64);

impl Lock {
    /// A free lock.
    pub const fn new() -> Self {
        Self {
            holder: AtomicU64::new(0),
            user_code_run: AtomicU64::new(0),
            user_code_runs: AtomicU64::new(0),
            change: AtomicU64::new(0),
            waiters: AtomicUsize::new(0),
            waiting: Mutex::new(()),
            released: Condvar::new(),
        }
    }

    #[inline(always)]
    pub(super) fn acquire(&'static self, thread: u64) -> Result<LockGuard> {
        match self.try_acquire(thread) {
            Some(guard) => Ok(guard),
            None if self.wait(thread, MAX_WAIT) => Ok(LockGuard(self, 0)),
            None => Err(busy()),
        }
    }

    /// Gives `None` if another thread has the lock.
    #[inline(always)]
    pub(super) fn try_acquire(&'static self, thread: u64) -> Option<LockGuard> {
        let before = match self.take(0, thread) {
            Ok(free) => free,
            Err(holder) if holder == thread => holder,
            Err(holder) if holder == thread | OPEN => self.take(holder, thread).ok()?,
            Err(_) => return None,
        };
        Some(LockGuard(self, before))
    }

    #[inline(always)]
    fn take(&self, from: u64, thread: u64) -> Result<u64, u64> {
        self.holder.compare_exchange(from, thread, Ordering::Acquire, Ordering::Relaxed)
    }

    /// Takes the lock, unless its holder stays in one view for longer than `limit`.
    #[cold]
    fn wait(&self, thread: u64, limit: Duration) -> bool {
        for _ in 0..SPINS {
            if self.holder.load(Ordering::Relaxed) == 0 && self.take(0, thread).is_ok() {
                return true;
            }
            std::hint::spin_loop();
        }
        self.waiters.fetch_add(1, Ordering::SeqCst);
        scopeguard::defer!(_ = self.waiters.fetch_sub(1, Ordering::Relaxed));
        let patience = Duration::from_nanos(self.change.load(Ordering::Relaxed)) * PATIENCE + POLL;
        let (mut waiting, start) = (lock(&self.waiting), Instant::now());
        let mut seen = (0, start);
        loop {
            let Err(holder) = self.take(0, thread) else { return true };
            let run = self.user_code_run.load(Ordering::Relaxed);
            if run != seen.0 {
                seen = (run, Instant::now());
            }
            if holder & OPEN != 0 {
                let is_due = seen.1.elapsed() > patience || start.elapsed() > patience * STARVATION;
                if is_due && self.take(holder, thread).is_ok() {
                    self.user_code_run.store(0, Ordering::Relaxed);
                    return true;
                }
            } else if run != 0 && seen.1.elapsed() > limit {
                return false;
            }
            waiting =
                self.released.wait_timeout(waiting, POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Runs the user's code while the lock stays held, and lets waiters see that.
    pub(super) fn run_user_code<R>(&self, code: impl FnOnce() -> R) -> R {
        let outer = self.user_code_run.load(Ordering::Relaxed);
        scopeguard::defer!(self.user_code_run.store(outer, Ordering::Relaxed));
        self.user_code_run.store(count(&self.user_code_runs), Ordering::Relaxed);
        code()
    }

    /// Runs the user's code, during which other threads may take the lock. This thread has it again
    /// afterwards, also if the code panics.
    #[inline]
    pub(super) fn open<R>(&self, thread: u64, code: impl FnOnce() -> R) -> R {
        self.run_user_code(|| {
            self.holder.store(thread | OPEN, Ordering::Release);
            scopeguard::defer!(if self.take(thread | OPEN, thread).is_err() {
                self.wait(thread, Duration::MAX);
            });
            code()
        })
    }

    /// Lets the other threads have the lock for a moment.
    pub(super) fn step_aside(&self, thread: u64) {
        self.release(0);
        std::thread::sleep(Duration::from_nanos(self.change.load(Ordering::Relaxed)) + 2 * POLL);
        self.wait(thread, Duration::MAX);
    }

    pub(super) fn note_change_of_lanes(&self, took: Duration) {
        self.change.store(took.as_nanos() as u64, Ordering::Relaxed);
    }

    #[inline(always)]
    fn release(&self, to: u64) {
        self.holder.store(to, Ordering::Release);
        if self.waiters.load(Ordering::Relaxed) != 0 && to == 0 {
            self.released.notify_one();
        }
    }
}

#[cold]
fn busy() -> Error {
    Error::invalid(format_args!(
        "the sandbox is busy: another thread has been in one of its views for {MAX_WAIT:?}, and may \
         be waiting for this one"
    ))
}

/// Adds one to a counter that only a lock's holder writes.
#[inline(always)]
pub(super) fn count(counter: &AtomicU64) -> u64 {
    let next = counter.load(Ordering::Relaxed).wrapping_add(1);
    counter.store(next, Ordering::Relaxed);
    next
}

impl Drop for LockGuard {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.release(self.1);
    }
}
