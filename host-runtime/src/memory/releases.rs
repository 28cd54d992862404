//! What has been dropped and waits to be freed, since `Drop` never enters the guest.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Ptr, Void};
use crate::call::{Callbacks, as_one_call, call_builtin};
use crate::module::Builtin;
use crate::poison::lock;
use crate::{Context, Result};

/// Calls the library's own function that frees an object.
pub type Free = fn(&mut Context, Ptr<Void>) -> Result<()>;

pub(crate) enum Release {
    Block(u64),
    With(Free, Ptr<Void>),
    Callback(u32),
}

#[derive(Default)]
pub(crate) struct Releases {
    queue: Mutex<Vec<Release>>,
    /// Lets a call find the queue empty without locking it.
    pending: AtomicBool,
}

impl Releases {
    pub fn push(&self, release: Release) {
        let mut queue = lock(&self.queue);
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
        let ahead = queue.iter().take_while(|entry| !matches!(entry, Release::With(..))).count();
        let due: Vec<_> =
            queue.extract_if(..ahead, |entry| matches!(entry, Release::Callback(_))).collect();
        self.pending.store(!queue.is_empty(), Ordering::Relaxed);
        drop(queue);
        for entry in due {
            if let Release::Callback(slot) = entry {
                callbacks.release(slot);
            }
        }
    }

    fn take(&self) -> Vec<Release> {
        let mut queue = lock(&self.queue);
        self.pending.store(false, Ordering::Relaxed);
        std::mem::take(&mut queue)
    }
}

impl Context {
    /// Frees what has been dropped, in that order. Only a fault is an error.
    #[inline]
    pub(crate) fn release_pending(&mut self) -> Result<()> {
        if self.state().releases.pending() && !self.state().releasing {
            // A free can make a callback drop more, without end, so they share one deadline.
            as_one_call(self.machine_mut(), |machine| Context::new_mut(machine).release_all());
        }
        self.state().alive()
    }

    #[inline(never)]
    fn release_all(&mut self) {
        /// A callback's panic passes through here.
        struct Releasing<'a>(&'a mut Context);
        impl Drop for Releasing<'_> {
            fn drop(&mut self) {
                self.0.state_mut().releasing = false;
            }
        }

        self.state_mut().releasing = true;
        let Releasing(cx) = &mut Releasing(self);
        while cx.state().releases.pending() {
            for release in cx.state().releases.take() {
                match release {
                    Release::Block(at) => drop(call_builtin(cx, Builtin::Release, &[at])),
                    Release::With(free, ptr) => drop(free(cx, ptr)),
                    Release::Callback(slot) => cx.state_mut().callbacks().release(slot),
                }
            }
        }
    }
}
