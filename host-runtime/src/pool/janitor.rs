//! The thread that gives idle slots' memory back. It runs for as long as there is a pool.

use std::sync::{Arc, Condvar, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::Shared;
use crate::poison::lock;
use crate::{Error, Result};

struct Round {
    pool: Weak<Shared>,
    due: Instant,
}

/// `None` while there is no thread.
static ROUNDS: Mutex<Option<Vec<Round>>> = Mutex::new(None);
static CHANGED: Condvar = Condvar::new();

pub fn watch(pool: &Arc<Shared>) -> Result<()> {
    let Some(due) = Instant::now().checked_add(pool.options.idle) else { return Ok(()) };
    let mut rounds = lock(&ROUNDS);
    if rounds.is_none() {
        let spawned = thread::Builder::new().name("wasmify-pools".into()).spawn(run);
        spawned.map_err(|e| Error::setup(format_args!("no thread for idle slots: {e}")))?;
    }
    let rounds = rounds.get_or_insert_default();
    rounds.retain(|round| round.pool.strong_count() > 0);
    rounds.push(Round { pool: Arc::downgrade(pool), due });
    CHANGED.notify_one();
    Ok(())
}

fn run() {
    loop {
        let mut guard = lock(&ROUNDS);
        let rounds = guard.get_or_insert_default();
        let Some(first) = (0..rounds.len()).min_by_key(|at| rounds[*at].due) else {
            *guard = None;
            return;
        };
        let left = rounds[first].due.saturating_duration_since(Instant::now());
        if left > Duration::ZERO {
            drop(CHANGED.wait_timeout(guard, left));
        } else if let Some(pool) = rounds.swap_remove(first).pool.upgrade() {
            drop(guard);
            pool.slots.trim();
            // This cannot fail while the thread runs.
            let _ = watch(&pool);
        }
    }
}
