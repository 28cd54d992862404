//! The thread that gives idle slots' memory back. It runs for as long as there is a pool.

use std::sync::{Arc, Condvar, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::PoolState;
use crate::poison::lock;
use crate::{Error, Result};

struct Trim {
    pool: Weak<PoolState>,
    due: Instant,
}

/// The next trim of each pool. It is `None` while the thread is not running.
static TRIMS: Mutex<Option<Vec<Trim>>> = Mutex::new(None);
static CHANGED: Condvar = Condvar::new();

/// Has the pool trimmed after its idle period, and starts the thread if need be.
pub fn schedule(pool: &Arc<PoolState>) -> Result<()> {
    let Some(due) = Instant::now().checked_add(pool.options.idle) else { return Ok(()) };
    let mut trims = lock(&TRIMS);
    if trims.is_none() {
        let spawned = thread::Builder::new().name("wasmify-pools".into()).spawn(run);
        spawned.map_err(|e| Error::setup(format_args!("no thread for idle slots: {e}")))?;
    }
    let trims = trims.get_or_insert_default();
    trims.retain(|trim| trim.pool.strong_count() > 0);
    trims.push(Trim { pool: Arc::downgrade(pool), due });
    CHANGED.notify_one();
    Ok(())
}

fn run() {
    loop {
        let mut guard = lock(&TRIMS);
        let trims = guard.get_or_insert_default();
        let Some(first) = (0..trims.len()).min_by_key(|at| trims[*at].due) else {
            *guard = None;
            return;
        };
        let left = trims[first].due.saturating_duration_since(Instant::now());
        if left > Duration::ZERO {
            drop(CHANGED.wait_timeout(guard, left));
        } else if let Some(pool) = trims.swap_remove(first).pool.upgrade() {
            drop(guard);
            pool.slots.trim();
            // This cannot fail while the thread runs.
            let _ = schedule(&pool);
        }
    }
}
