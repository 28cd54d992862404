//! Cancelling a call from another thread, and waits that end when it is cancelled.

use std::sync::atomic::{AtomicBool, Ordering};
#[cfg(native)]
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

#[cfg(native)]
use wasmify_sfi_runtime::Watch;

#[cfg(native)]
use crate::poison::lock;

/// How often an import that waits checks whether its call has been cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A flag that, once set, ends every call of its instance. That instance must have a deadline,
/// however far off, since only calls with a deadline can be interrupted.
#[derive(Default)]
pub(crate) struct Cancel {
    is_set: AtomicBool,
    /// The watches of native instances, whose code never reads the flag and has to be signalled.
    #[cfg(native)]
    watches: Mutex<Vec<Weak<Watch>>>,
}

impl Cancel {
    #[cfg(feature = "tokio")]
    pub fn set(&self) {
        self.is_set.store(true, Ordering::SeqCst);
        #[cfg(native)]
        for watch in &*lock(&self.watches) {
            watch.upgrade().inspect(|watch| watch.cancel());
        }
    }

    #[cfg(native)]
    pub fn attach(&self, watch: &Arc<Watch>) {
        let mut watches = lock(&self.watches);
        watches.retain(|other| other.strong_count() > 0);
        watches.push(Arc::downgrade(watch));
        if self.is_set() {
            watch.cancel();
        }
    }

    pub fn is_set(&self) -> bool {
        self.is_set.load(Ordering::SeqCst)
    }
}

/// How long the running call may wait for something.
#[derive(Clone, Copy)]
pub(crate) struct WaitLimit<'a> {
    pub deadline: Option<Instant>,
    pub cancel: Option<&'a Cancel>,
}

impl WaitLimit<'_> {
    /// How long to wait before asking again, or `None` if the call must end.
    pub fn step(self) -> Option<Duration> {
        let left = match self.deadline {
            Some(end) => end.checked_duration_since(Instant::now())?,
            None => Duration::MAX,
        };
        match self.cancel {
            Some(cancel) => (!cancel.is_set()).then(|| left.min(POLL_INTERVAL)),
            None => Some(left),
        }
    }
}
