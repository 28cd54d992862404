//! State that a forked child must not take from its parent.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};

/// A function that runs in each child of a `fork`, where it may only store to atomics.
pub struct OnFork {
    handler: extern "C" fn(),
    registered: AtomicBool,
}

impl OnFork {
    /// It does nothing until it is registered.
    pub const fn new(handler: extern "C" fn()) -> Self {
        Self { handler, registered: AtomicBool::new(false) }
    }

    /// Registers the handler, and says whether that has worked. It takes no lock, because a child
    /// might inherit that locked. If threads race here, the handler runs more than once.
    pub fn register(&self) -> bool {
        #[cfg(unix)]
        if !self.registered.load(Ordering::Acquire) {
            // SAFETY: the handler is a safe function of this program's.
            if unsafe { libc::pthread_atfork(None, None, Some(self.handler)) } != 0 {
                return false;
            }
            self.registered.store(true, Ordering::Release);
        }
        true
    }
}
