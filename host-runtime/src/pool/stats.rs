//! What a pool counts, and tells `tracing`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tracing::Span;

use super::PoolState;
use crate::{Error, Fault};

/// A pool's present state, and its totals since it was made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// The most instances at a time.
    pub capacity: usize,
    /// Instances that are in use now.
    pub live: usize,
    /// Callers that wait now.
    pub waiting: usize,
    /// Slots that may hold memory now, in use or idle.
    pub slots: usize,
    /// The colours of its stripes, or 0 if it has guard regions.
    pub stripes: usize,
    /// Instances that have been handed out.
    pub instances: u64,
    /// Instances that have come back.
    pub resets: u64,
    /// Instances that came back with a fault.
    pub faults: u64,
    /// Slots that were given up because they could not be wiped.
    pub retired: u64,
    /// Callers that have had to wait.
    pub waits: u64,
    /// The time that they have waited, in all.
    pub waited: Duration,
    /// Callers that got a [`Full`](crate::ErrorKind::Full) error.
    pub refused: u64,
}

#[derive(Default)]
pub struct PoolCounters {
    pub instances: AtomicU64,
    pub resets: AtomicU64,
    faults: AtomicU64,
    waits: AtomicU64,
    waited_micros: AtomicU64,
    refused: AtomicU64,
}

impl PoolStats {
    pub(super) fn of(shared: &PoolState) -> Self {
        let (counters, capacity) = (&shared.counters, shared.options.capacity);
        let counts = shared.slots.counts();
        Self {
            capacity,
            live: capacity - shared.semaphore.free(),
            waiting: shared.semaphore.waiting(),
            slots: counts.slots,
            stripes: counts.stripes,
            instances: counters.instances.load(Relaxed),
            resets: counters.resets.load(Relaxed),
            faults: counters.faults.load(Relaxed),
            retired: counts.retired,
            waits: counters.waits.load(Relaxed),
            waited: Duration::from_micros(counters.waited_micros.load(Relaxed)),
            refused: counters.refused.load(Relaxed),
        }
    }
}

impl PoolCounters {
    /// Counts a wait, which lasts until the guard is dropped.
    pub fn wait(&self) -> (impl Drop, Span) {
        self.waits.fetch_add(1, Relaxed);
        let guard = scopeguard::guard(Instant::now(), |start| {
            self.waited_micros.fetch_add(start.elapsed().as_micros() as u64, Relaxed);
        });
        (guard, tracing::debug_span!("wait"))
    }

    pub fn refuse(&self, error: Error) -> Error {
        self.refused.fetch_add(1, Relaxed);
        tracing::debug!(%error, "refused");
        error
    }

    #[cold]
    pub fn fault(&self, instance: &Span, fault: &Fault) {
        self.faults.fetch_add(1, Relaxed);
        tracing::warn!(parent: instance, kind = ?fault.kind(), %fault, "fault");
    }
}
