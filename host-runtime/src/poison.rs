//! Locking that ignores poison. Each mutex guards data that is consistent between any two
//! statements, so a panic cannot leave it broken.

use std::sync::{Mutex, MutexGuard, PoisonError};

#[inline(always)]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
