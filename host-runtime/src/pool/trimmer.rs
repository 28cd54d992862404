//! The thread that gives idle slots' memory back. It runs for as long as there is a pool.

use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use wasmify_mpk::__private::without_fork;
use wasmify_mpk::Budget;

use super::PoolState;
use crate::poison::lock;
use crate::{Error, Result};

struct Trimmer {
    /// The thread, while it is running.
    thread: Option<Thread>,
    /// Each pool, and when it is next trimmed.
    pools: Vec<(Weak<PoolState>, Option<Instant>)>,
}

static TRIMMER: Mutex<Trimmer> = Mutex::new(Trimmer { thread: None, pools: Vec::new() });

/// Has the pool trimmed after each of its idle periods, and starts the thread if need be.
pub fn schedule(pool: &Arc<PoolState>) -> Result<()> {
    without_fork(|| {
        let (Trimmer { thread, pools }, due) = (&mut *lock(&TRIMMER), next_trim(pool));
        if thread.is_none() && due.is_some() {
            let spawned = thread::Builder::new().name("wasmify-pools".into()).spawn(run);
            let no_thread = |error| Error::setup(format_args!("no thread for idle slots: {error}"));
            *thread = Some(spawned.map_err(no_thread)?.thread().clone());
        }
        pools.retain(|(pool, _)| pool.strong_count() > 0);
        pools.push((Arc::downgrade(pool), due));
        thread.iter().for_each(Thread::unpark);
        Ok(())
    })
}

/// Has every pool give up all of its idle slots now. Says whether the budget has more room.
pub(crate) fn release_idle_slots() -> bool {
    without_fork(|| {
        let before = Budget::used();
        let pools: Vec<_> = lock(&TRIMMER).pools.iter().filter_map(|it| it.0.upgrade()).collect();
        for pool in pools {
            // A trim takes only the slots that have been idle since the trim before it.
            pool.slots.trim();
            pool.slots.trim();
        }
        let after = Budget::used();
        after.address_space < before.address_space || after.mappings < before.mappings
    })
}

fn next_trim(pool: &PoolState) -> Option<Instant> {
    Instant::now().checked_add(pool.options.idle)
}

fn run() {
    while let Some(pause) = without_fork(trim_next) {
        thread::park_timeout(pause);
    }
}

/// Trims a pool if one is due. Gives the time to wait, or `None` if the thread is to end.
fn trim_next() -> Option<Duration> {
    let mut trimmer = lock(&TRIMMER);
    let scheduled = trimmer.pools.iter().enumerate().filter_map(|(at, it)| Some((it.1?, at)));
    let Some((due, first)) = scheduled.min() else {
        trimmer.thread = None;
        return None;
    };
    let left = due.saturating_duration_since(Instant::now());
    if left.is_zero() {
        let pool = trimmer.pools[first].0.upgrade();
        trimmer.pools[first].1 = pool.as_deref().and_then(next_trim);
        drop(trimmer);
        pool.inspect(|pool| pool.slots.trim());
    }
    Some(left)
}
