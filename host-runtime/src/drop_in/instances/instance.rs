//! An instance, and what the host keeps in it between calls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::library::Supplied;
use super::reentry::Reentry;
use crate::drop_in::caller::Opaque;
use crate::drop_in::marshal::Scratch;
use crate::poison::lock;
use crate::{Context, Error, Fault, FaultKind, Result};

pub(crate) struct Instance {
    /// `None` after a fault, which gives the memory back at once.
    sandbox: Mutex<Option<Supplied>>,
    alive: AtomicBool,
    pub reentry: Arc<Reentry>,
    /// A call takes this out, so that one nested in it gets another.
    pub scratch: Mutex<Scratch>,
    /// Objects of the library's that no handle owns, and that a policy keeps for later calls.
    pub cached: Mutex<Vec<Opaque>>,
}

impl Instance {
    pub(super) fn new(sandbox: Supplied) -> Arc<Self> {
        let (reentry, scratch, cached) = Default::default();
        let sandbox = Mutex::new(Some(sandbox));
        Arc::new(Self { sandbox, alive: true.into(), reentry, scratch, cached })
    }

    pub fn is_alive(&self) -> bool {
        self.alive.load(Ordering::Relaxed)
    }

    /// Runs `calls` with the instance to itself. A callback may come back in.
    pub fn enter<T>(&self, calls: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        let calls = match self.reentry.reenter(calls) {
            Ok(result) => return result,
            Err(calls) => calls,
        };
        let mut slot = lock(&self.sandbox);
        let Some(sandbox) = &mut *slot else { return Err(ended()) };
        let result = calls(sandbox.context());
        if result.is_err() && sandbox.context().fault().is_some() {
            self.alive.store(false, Ordering::Relaxed);
            *slot = None;
        }
        result
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // Nothing frees cached objects here, so a sandbox that has some is not used again.
        let is_reusable = lock(&self.cached).is_empty();
        drop(std::mem::take(&mut *lock(&self.scratch)));
        if let Some(sandbox) = lock(&self.sandbox).take().filter(|_| is_reusable) {
            sandbox.retire();
        }
    }
}

/// The error of a handle whose instance has had a fault.
pub(crate) fn ended() -> Error {
    Fault::new(FaultKind::Corrupt, "an earlier fault has ended this handle's instance").into()
}
