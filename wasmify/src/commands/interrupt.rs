//! Puts off Ctrl-C and `SIGTERM` while a project is half changed.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// Whether a signal ends the process at once.
static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// The signal that has been put off, or 0.
static PENDING: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Runs `work` to its end. If a signal has come meanwhile, this drops the outcome and ends the process.
pub fn deferred<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.swap(true, SeqCst) {
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, IS_FATAL.clone())?;
            flag::register_usize(signal, PENDING.clone(), signal as usize)?;
        }
    }
    IS_FATAL.store(false, SeqCst);
    let outcome = work().and_then(|it| check().map(|()| it));
    IS_FATAL.store(true, SeqCst);
    if check().is_err() {
        low_level::emulate_default_handler(PENDING.load(SeqCst) as i32)?;
    }
    outcome
}

/// Fails if a signal has been put off, so that the work can stop early.
pub fn check() -> Result<()> {
    ensure!(PENDING.load(SeqCst) == 0, "interrupted");
    Ok(())
}
