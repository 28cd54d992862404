//! What has been dropped and waits to be freed, since `Drop` never enters the guest.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Callbacks, Context};
use crate::poison::lock;
use crate::{Ptr, Result, Void};

/// Calls the library's own function that frees an object.
pub type Free = fn(&mut Context, Ptr<Void>) -> Result<()>;

pub(crate) enum Release {
    /// A block of the guest's heap, by its address.
    Block(u64),
    /// An object that the library's own function frees.
    With(Free, Ptr<Void>),
    /// A closure, by its position among the instance's callbacks.
    Callback(u32),
}

#[derive(Default)]
pub(crate) struct Releases {
    queue: Mutex<Vec<Release>>,
    /// Lets a call find the queue empty without locking it.
    pending: AtomicBool,
    /// Whether a callback has been queued since the last search for them. Searching a long queue at
    /// each callback would take quadratic time.
    has_new_callback: AtomicBool,
}

impl Releases {
    pub fn push(&self, release: Release) {
        let mut queue = lock(&self.queue);
        if matches!(release, Release::Callback(_)) {
            self.has_new_callback.store(true, Ordering::Relaxed);
        }
        queue.push(release);
        self.pending.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn pending(&self) -> bool {
        self.pending.load(Ordering::Relaxed)
    }

    /// Releases the callbacks at the front of the queue, which needs no guest code. One that is
    /// behind an object stays, since freeing that object may still call it.
    #[cold]
    pub fn release_callbacks(&self, callbacks: &mut Callbacks) {
        let mut queue = lock(&self.queue);
        if !self.has_new_callback.swap(false, Ordering::Relaxed) {
            return;
        }
        let ahead = queue.iter().take_while(|entry| !matches!(entry, Release::With(..))).count();
        let due: Vec<_> =
            queue.extract_if(..ahead, |entry| matches!(entry, Release::Callback(_))).collect();
        self.pending.store(!queue.is_empty(), Ordering::Relaxed);
        drop(queue);
        for entry in due {
            if let Release::Callback(index) = entry {
                callbacks.release(index);
            }
        }
    }

    pub fn take(&self) -> Vec<Release> {
        let mut queue = lock(&self.queue);
        self.pending.store(false, Ordering::Relaxed);
        std::mem::take(&mut queue)
    }
}
