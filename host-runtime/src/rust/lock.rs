//! The lock that gives a sandbox to one thread at a time.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::poison::lock;
use crate::{Error, Result};

/// How long a caller waits while the holder stays in one closure or view. That code may be waiting
/// for the caller in turn, so the caller then fails.
const MAX_WAIT: Duration = Duration::from_secs(5);
/// How often a waiter looks at the lock. A release is a plain store, so it can miss a waiter that
/// has just arrived.
const POLL: Duration = Duration::from_micros(500);
const SPINS: usize = 200;

/// A lock that its holder may take again.
#[derive(Default)]
pub struct Lock {
    /// The holder's thread, or 0.
    holder: AtomicU64,
    /// While the holder runs the user's code, this has a number that is new for each such run, and
    /// otherwise 0. The holder sets it, and waiters read it to tell one long run from many short
    /// ones.
    user_code_run: AtomicU64,
    /// The last number that `user_code_run` has had.
    user_code_runs: AtomicU64,
    waiters: AtomicUsize,
    waiting: Mutex<()>,
    released: Condvar,
}

/// Holds the lock, unless an outer call of this thread does.
pub(super) struct LockGuard(Option<&'static Lock>);

impl Lock {
    /// A free lock.
    pub const fn new() -> Self {
        Self {
            holder: AtomicU64::new(0),
            user_code_run: AtomicU64::new(0),
            user_code_runs: AtomicU64::new(0),
            waiters: AtomicUsize::new(0),
            waiting: Mutex::new(()),
            released: Condvar::new(),
        }
    }

    #[inline(always)]
    pub(super) fn acquire(&'static self, thread: u64) -> Result<LockGuard> {
        match self.take(thread) {
            Ok(_) => Ok(LockGuard(Some(self))),
            Err(holder) if holder == thread => Ok(LockGuard(None)),
            Err(_) => self.wait(thread).map(|()| LockGuard(Some(self))),
        }
    }

    #[inline(always)]
    fn take(&self, thread: u64) -> Result<u64, u64> {
        self.holder.compare_exchange(0, thread, Ordering::Acquire, Ordering::Relaxed)
    }

    #[cold]
    fn wait(&self, thread: u64) -> Result<()> {
        for _ in 0..SPINS {
            if self.holder.load(Ordering::Relaxed) == 0 && self.take(thread).is_ok() {
                return Ok(());
            }
            std::hint::spin_loop();
        }
        self.waiters.fetch_add(1, Ordering::SeqCst);
        let mut waiting = lock(&self.waiting);
        let mut seen = (0, Instant::now());
        let outcome = loop {
            if self.take(thread).is_ok() {
                break Ok(());
            }
            let run = self.user_code_run.load(Ordering::Relaxed);
            if run != seen.0 {
                seen = (run, Instant::now());
            } else if run != 0 && seen.1.elapsed() > MAX_WAIT {
                break Err(Error::invalid(format_args!(
                    "the sandbox is busy: another thread has been in one of its closures or views \
                     for {MAX_WAIT:?}, and may be waiting for this one"
                )));
            }
            waiting =
                self.released.wait_timeout(waiting, POLL).unwrap_or_else(PoisonError::into_inner).0;
        };
        self.waiters.fetch_sub(1, Ordering::Relaxed);
        outcome
    }

    /// Runs a closure or a view of the user's while the lock is held, and lets waiters see that.
    pub(super) fn run_user_code<R>(&self, code: impl FnOnce() -> R) -> R {
        let outer = self.user_code_run.load(Ordering::Relaxed);
        scopeguard::defer!(self.user_code_run.store(outer, Ordering::Relaxed));
        self.user_code_run.store(count(&self.user_code_runs), Ordering::Relaxed);
        code()
    }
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
        if let Some(lock) = self.0 {
            lock.holder.store(0, Ordering::Release);
            if lock.waiters.load(Ordering::Relaxed) != 0 {
                lock.released.notify_one();
            }
        }
    }
}
