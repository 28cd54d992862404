//! Deadlines and cancellation, with no check in the guest's code.
//!
//! While guest code runs, its instance's [`Watch`] holds the deadline. When that passes, the
//! watchdog swaps it for [`SIGNALLED`] and signals the thread. A thread leaves guest code only by
//! swapping the word itself, and waits for a signal that is on its way. So a signal never
//! reaches the host's code or a later call.
//!
//! This file has the watch of one instance, and `watchdog.rs` has the watchdog's thread.

mod watchdog;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use watchdog::Watchdog;

use crate::signals;

/// No guest code is running.
const IDLE: u64 = 0;
/// A signal is on its way.
const SIGNALLED: u64 = 1;
/// The signal has arrived. Read as a deadline, this value is long past, so the watchdog signals
/// again if the call goes on.
const OVERDUE: u64 = 2;
/// The latest deadline.
const NEVER: u64 = u64::MAX - 1;

/// Watches the calls of one instance.
#[derive(Default)]
pub struct Watch {
    /// One of the constants, or a deadline in nanoseconds of the monotonic clock.
    word: AtomicU64,
    thread: AtomicUsize,
    cancelled: AtomicBool,
    /// The address of the watchdog that has this on its list, or 0.
    listed: AtomicUsize,
}

impl Watch {
    /// Starts the watchdog's thread, unless this process has one.
    pub fn prepare() -> std::io::Result<()> {
        Watchdog::get().map(drop)
    }

    /// Interrupts the instance's running call and every later one, if they have deadlines.
    pub fn cancel(&self) {
        self.cancelled.store(true, SeqCst);
        if self.word.load(SeqCst) != IDLE
            && let Ok(watchdog) = Watchdog::get()
        {
            watchdog.look_now();
        }
    }

    /// Starts to watch guest code on this thread, and says whether that code may run.
    #[inline(never)]
    pub(crate) fn begin(self: &Arc<Self>, deadline: u64) -> bool {
        // SAFETY: it has no preconditions.
        self.thread.store(unsafe { libc::pthread_self() } as usize, Relaxed);
        self.word.store(deadline, SeqCst);
        // The watchdog seldom catches a guest that spends its time in callbacks, so this also reads
        // the coarse clock. That is cheap, and never ahead of the exact one.
        Watchdog::get().map(|watchdog| watchdog.watch(self, deadline)).is_ok()
            && !self.cancelled.load(SeqCst)
            && clock(libc::CLOCK_MONOTONIC_COARSE) < deadline
    }

    /// Stops watching. No signal arrives after this has returned.
    #[inline(never)]
    pub(crate) fn end(&self) {
        let leave = |word| (word != SIGNALLED).then_some(IDLE);
        while self.word.try_update(SeqCst, SeqCst, leave).is_err() {
            wasmify_mpk::__private::unblock_traps();
            std::thread::yield_now();
        }
    }

    #[inline]
    pub(crate) fn is_overdue(&self) -> bool {
        matches!(self.word.load(Relaxed), SIGNALLED | OVERDUE)
    }

    /// For the signal handler: whether the signal is the one that was on its way.
    pub(crate) fn acknowledge(&self) -> bool {
        self.word.compare_exchange(SIGNALLED, OVERDUE, SeqCst, SeqCst).is_ok()
    }

    /// Signals the thread, if it still runs guest code with this deadline.
    fn interrupt(&self, deadline: u64) {
        if deadline == SIGNALLED
            || self.word.compare_exchange(deadline, SIGNALLED, SeqCst, SeqCst).is_err()
        {
            return;
        }
        let thread = self.thread.load(Relaxed) as libc::pthread_t;
        // SAFETY: the thread is alive, since it cannot get past `end` until it has the signal.
        if unsafe { libc::pthread_kill(thread, signals::INTERRUPT) } != 0 {
            self.acknowledge();
        }
    }
}

/// Converts a deadline to nanoseconds of the monotonic clock, as a watch holds it.
#[inline(never)]
pub(crate) fn count(instant: Instant) -> u64 {
    // The clock is read after the `Instant`, so that no deadline comes early.
    static START: LazyLock<(Instant, u64)> = LazyLock::new(|| (Instant::now(), now()));
    let since = instant.saturating_duration_since(START.0).as_nanos();
    START.1.saturating_add(since.try_into().unwrap_or(NEVER)).clamp(OVERDUE + 1, NEVER)
}

fn now() -> u64 {
    clock(libc::CLOCK_MONOTONIC)
}

/// The C library reads the clock without a system call even where `/proc` is missing, which rustix
/// may need to find the vDSO.
fn clock(id: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    unsafe { libc::clock_gettime(id, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
