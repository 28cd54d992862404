//! An instance, and what the host keeps in it between calls.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

use wasmify_mpk::__private::without_fork;

use super::parked::Parked;
use super::reentry::Reentry;
use super::residents::{self, Occupancy, Resident};
use super::supply::Origin;
use crate::drop_in::caller::Opaque;
use crate::drop_in::marshal::Scratch;
use crate::poison::lock;
use crate::{Context, Error, Fault, FaultKind, Result, Sandbox};

/// An instance may always keep this many bytes of its arguments' copies in memory.
const FREE_WARM: usize = 128 << 10;

pub(crate) struct Instance {
    this: Weak<Self>,
    /// `None` after a fault, which gives the memory back at once.
    tenant: Mutex<Option<Tenant>>,
    alive: AtomicBool,
    pub reentry: Arc<Reentry>,
    scratch: Mutex<Scratch>,
    /// The bytes of copies that the last call has left in memory, and does not need.
    warm: AtomicUsize,
    /// Objects of the library's that no handle owns, and that a policy keeps for later calls.
    pub cached: Mutex<Vec<Opaque>>,
}

struct Tenant {
    body: Body,
    origin: Origin,
    /// Whether it has had a call since it was last asked to give up its slot.
    was_used: bool,
    /// How many of its warm bytes [`residents`] knows of.
    noted: usize,
}

enum Body {
    InSlot(Sandbox<Context>, Occupancy),
    Parked(Box<Parked>),
}

impl Instance {
    /// An instance in the sandbox that `take` gives.
    pub(super) fn new(
        take: impl FnMut() -> Result<(Sandbox<Context>, Origin)>,
    ) -> Result<Arc<Self>> {
        let ((sandbox, origin), occupancy) = residents::with_room(take)?;
        let body = Body::InSlot(sandbox, occupancy);
        let tenant = Mutex::new(Some(Tenant { body, origin, was_used: true, noted: 0 }));
        let (alive, (reentry, scratch, warm, cached)) = (true.into(), Default::default());
        let new = |this: &Weak<_>| Self {
            this: this.clone(),
            tenant,
            alive,
            reentry,
            scratch,
            warm,
            cached,
        };
        Ok(Arc::new_cyclic(new))
    }

    /// Lets the instance be parked between its calls. One that outlives a call needs this.
    pub(super) fn allow_parking(&self) {
        residents::admit(self.this.clone());
    }

    pub fn is_alive(&self) -> bool {
        self.alive.load(Relaxed)
    }

    /// Runs `calls` with the instance to itself. A callback may come back in.
    pub fn enter<T>(&self, calls: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        let calls = match self.reentry.reenter(calls) {
            Ok(result) => return result,
            Err(calls) => calls,
        };
        let mut guard = lock(&self.tenant);
        let Some(tenant) = &mut *guard else { return Err(ended()) };
        // The caller may not notice this failure, so the handle must not go on without the call.
        let (result, is_over) = match self.sandbox(&mut tenant.body, &tenant.origin) {
            Ok(sandbox) => (calls(sandbox), sandbox.fault().is_some()),
            Err(error) => (Err(error), true),
        };
        if result.is_err() && is_over {
            self.alive.store(false, Relaxed);
            without_fork(|| *guard = None);
            return result;
        }
        tenant.was_used = true;
        let more = self.warm.load(Relaxed).saturating_sub(tenant.noted);
        if more > FREE_WARM {
            tenant.noted += more;
            drop(guard);
            residents::note_warm(self.this.clone(), more);
        }
        result
    }

    /// The blocks for a call's arguments. A call that is nested in that one gets others.
    pub fn take_scratch(&self) -> Scratch {
        std::mem::take(&mut lock(&self.scratch))
    }

    pub fn keep_scratch(&self, scratch: Scratch) {
        self.warm.store(scratch.spare_bytes(), Relaxed);
        *lock(&self.scratch) = scratch;
    }

    #[inline]
    fn sandbox<'a>(&self, body: &'a mut Body, origin: &Origin) -> Result<&'a mut Context> {
        if let Body::Parked(parked) = body {
            *body = self.unpark(parked, origin)?;
        }
        let Body::InSlot(sandbox, _) = body else { unreachable!() };
        Ok(sandbox)
    }

    #[cold]
    fn unpark(&self, parked: &mut Parked, origin: &Origin) -> Result<Body> {
        let (sandbox, occupancy) = residents::with_room(|| {
            let mut sandbox = origin.pool.try_get()?;
            parked.resume(&mut sandbox).map(|()| sandbox)
        })?;
        self.allow_parking();
        Ok(Body::InSlot(sandbox, occupancy))
    }

    fn discard_scratch(&self, cx: &mut Context) {
        lock(&self.scratch).discard(cx);
        self.warm.store(0, Relaxed);
    }
}

impl Resident for Instance {
    fn park(&self) -> bool {
        let Ok(mut guard) = self.tenant.try_lock() else { return false };
        let Some(Tenant { body, was_used, noted, .. }) = &mut *guard else { return true };
        let Body::InSlot(sandbox, _) = body else { return true };
        if std::mem::take(was_used) {
            return false;
        }
        self.discard_scratch(sandbox);
        *noted = 0;
        Parked::new(sandbox).map(|parked| *body = Body::Parked(parked)).is_some()
    }

    fn cool(&self) -> bool {
        let Ok(mut guard) = self.tenant.try_lock() else { return false };
        if let Some(Tenant { body: Body::InSlot(sandbox, _), noted, .. }) = &mut *guard {
            if self.warm.load(Relaxed) > 0 {
                self.discard_scratch(sandbox);
            }
            *noted = 0;
        }
        true
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // Nothing frees cached objects here, so a sandbox that has some is not used again.
        let is_reusable = lock(&self.cached).is_empty();
        drop(self.take_scratch());
        without_fork(|| {
            let Some(Tenant { body, origin, .. }) = lock(&self.tenant).take() else { return };
            if is_reusable && let Body::InSlot(sandbox, _occupancy) = body {
                origin.retire(sandbox);
            }
        });
    }
}

/// The error of a handle whose instance has had a fault.
pub(crate) fn ended() -> Error {
    Fault::new(FaultKind::Corrupt, "an earlier fault has ended this handle's instance").into()
}
