//! An instance, and what the host keeps in it between calls.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use wasmify_mpk::__private::without_fork;

use super::gate::Gate;
use super::library::Reservation;
use super::parked::Parked;
use super::reentry::Reentry;
use super::residents::{self, Occupancy, Resident};
use super::source::{Source, Taken};
use super::spares::Wipe;
use crate::drop_in::caller::Opaque;
use crate::drop_in::marshal::Scratch;
use crate::poison::lock;
use crate::{Context, Error, Fault, FaultKind, Result};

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
    has_unread: AtomicBool,
    /// Objects of the library's that no handle owns, and that a policy keeps for later calls.
    pub cached: Mutex<Vec<Opaque>>,
    /// A lock that all of its callers hold anyway. Whoever parks it takes that too.
    gate: OnceLock<&'static Gate>,
    /// Its sandbox, or null if the next call must take the tenant's lock. The gate guards this.
    idle: AtomicPtr<Taken>,
}

struct Tenant {
    body: Body,
    _reservation: Option<Reservation>,
    /// Whether it has had a call since it was last asked to give up its slot.
    was_used: bool,
    /// How many of its warm bytes [`residents`] knows of.
    noted: usize,
    /// The only thread that has entered it in this slot, or else 0.
    thread: usize,
}

enum Body {
    InSlot(Box<Taken>, Occupancy),
    Parked(Box<Parked>, Arc<Source>),
}

impl Instance {
    pub(super) fn new(
        (taken, occupancy): (Box<Taken>, Occupancy),
        reservation: Option<Reservation>,
    ) -> Arc<Self> {
        let (body, thread) = (Body::InSlot(taken, occupancy), this_thread());
        Self::of(Some(Tenant { body, _reservation: reservation, was_used: true, noted: 0, thread }))
    }

    /// An instance that cannot be entered. It stands for one whose context the caller already has.
    pub fn detached() -> Arc<Self> {
        Self::of(None)
    }

    fn of(tenant: Option<Tenant>) -> Arc<Self> {
        let (tenant, alive) = (Mutex::new(tenant), true.into());
        let (reentry, scratch, warm, has_unread, cached, gate, idle) = Default::default();
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            tenant,
            alive,
            reentry,
            scratch,
            warm,
            has_unread,
            cached,
            gate,
            idle,
        })
    }

    /// Lets the instance be parked between its calls. One that outlives a call needs this.
    pub(super) fn allowing_parking(self: Arc<Self>) -> Arc<Self> {
        residents::admit(self.this.clone());
        self
    }

    #[inline]
    pub fn is_alive(&self) -> bool {
        self.alive.load(Relaxed)
    }

    /// Has it wiped after its use, whatever the settings say.
    pub fn forbid_reuse(&self) {
        lock(&self.cached).push(Arc::new(()));
    }

    /// Runs `calls` with the instance to itself. A callback may come back in.
    #[inline(always)]
    pub fn enter<T>(&self, calls: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        let mut guard: Option<MutexGuard<'_, _>> = None;
        let cx = match self.reentry.running() {
            // SAFETY: the callback that has this context is waiting for this call.
            Some(cx) => unsafe { &mut *cx.as_ptr() },
            None => &mut self.taken(guard.insert(lock(&self.tenant)))?.sandbox,
        };
        let result = calls(cx);
        let is_over = result.is_err() && cx.fault().is_some();
        match guard {
            Some(mut guard) if is_over => self.end(&mut guard),
            Some(guard) if self.warm.load(Relaxed) > FREE_WARM => self.note_warm(guard),
            _ => {}
        }
        result
    }

    /// From now on, each call is made through [`Self::enter_gated`].
    pub fn set_gate(&self, gate: &'static Gate) {
        self.gate.get_or_init(|| gate);
    }

    /// As [`Self::enter`], but as a rule without a lock of its own.
    ///
    /// # Safety
    ///
    /// This thread must hold the gate.
    #[inline(always)]
    pub unsafe fn enter_gated<T>(
        &self,
        calls: impl FnOnce(&mut Context) -> Result<T>,
    ) -> Result<T> {
        let mut idle = self.idle.load(Relaxed);
        self.idle.store(ptr::null_mut(), Relaxed);
        let running = if idle.is_null() { self.reentry.running() } else { None };
        if idle.is_null() && running.is_none() {
            idle = self.wake()?;
        }
        // SAFETY: only a holder of the gate moves, ends or uses the sandbox. A call of this thread's
        // that has it is waiting for its callback, which has lent its context.
        let cx: &mut Context = unsafe {
            match running {
                Some(cx) => &mut *cx.as_ptr(),
                None => &mut (*idle).sandbox,
            }
        };
        let result = calls(cx);
        let is_over = result.is_err() && cx.fault().is_some();
        match running {
            None if is_over || self.warm.load(Relaxed) > FREE_WARM => {
                self.after_unusual_call(is_over)
            }
            None => self.idle.store(idle, Relaxed),
            Some(_) => {}
        }
        result
    }

    #[inline(never)]
    fn wake(&self) -> Result<*mut Taken> {
        Ok(self.taken(&mut lock(&self.tenant))?)
    }

    #[inline(never)]
    fn after_unusual_call(&self, is_over: bool) {
        let mut tenant = lock(&self.tenant);
        if is_over { self.end(&mut tenant) } else { self.note_warm(tenant) }
    }

    /// Gives `None` if the instance is in use.
    fn lock_if_idle(&self) -> Option<(MutexGuard<'_, Option<Tenant>>, impl Sized)> {
        // The first gated call takes this lock, so no later holder of it misses the gate.
        let tenant = self.tenant.try_lock().ok()?;
        let gate = self.gate.get().map_or(Some(None), |it| it.try_enter().map(Some))?;
        self.idle.store(ptr::null_mut(), Relaxed);
        Some((tenant, gate))
    }

    #[inline(always)]
    fn taken<'a>(&self, tenant: &'a mut Option<Tenant>) -> Result<&'a mut Taken> {
        if !matches!(tenant, Some(Tenant { body: Body::InSlot(..), .. })) {
            self.unpark(tenant)?;
        }
        let Some(Tenant { body: Body::InSlot(taken, _), was_used, thread, .. }) = tenant else {
            unreachable!()
        };
        *was_used = true;
        if *thread != this_thread() {
            *thread = 0;
        }
        Ok(taken)
    }

    #[cold]
    fn unpark(&self, tenant: &mut Option<Tenant>) -> Result<()> {
        let Some(Tenant { body, thread, .. }) = tenant else { return Err(ended()) };
        let Body::Parked(parked, source) = body else { return Ok(()) };
        let resumed = residents::with_room(|| {
            let mut taken = source.clone().take_fresh()?;
            parked.resume(&mut taken.sandbox).map(|()| taken)
        });
        match resumed {
            Ok((taken, occupancy)) => {
                (*body, *thread) = (Body::InSlot(taken, occupancy), this_thread())
            }
            // The caller may not notice this failure, so the handle must not go on without the call.
            Err(error) => {
                self.end(tenant);
                return Err(error);
            }
        }
        residents::admit(self.this.clone());
        Ok(())
    }

    #[cold]
    fn end(&self, tenant: &mut Option<Tenant>) {
        self.alive.store(false, Relaxed);
        without_fork(|| *tenant = None);
    }

    #[inline(never)]
    fn note_warm(&self, mut guard: MutexGuard<'_, Option<Tenant>>) {
        let Some(tenant) = &mut *guard else { return };
        let more = self.warm.load(Relaxed).saturating_sub(tenant.noted);
        if more > FREE_WARM {
            tenant.noted += more;
            drop(guard);
            residents::note_warm(self.this.clone(), more);
        }
    }

    /// The blocks for a call's arguments. A call that is nested in that one gets others.
    pub fn take_scratch(&self) -> Scratch {
        std::mem::take(&mut lock(&self.scratch))
    }

    pub fn keep_scratch(&self, scratch: Scratch) {
        self.warm.store(scratch.spare_bytes(), Relaxed);
        self.has_unread.store(scratch.has_unread(), Relaxed);
        *lock(&self.scratch) = scratch;
    }

    /// Whether the last call has left input for the next, which must then take the scratch.
    #[inline(always)]
    pub fn has_unread(&self) -> bool {
        self.has_unread.load(Relaxed)
    }

    fn discard_scratch(&self, cx: &mut Context) {
        lock(&self.scratch).discard(cx);
        self.warm.store(0, Relaxed);
    }
}

impl Resident for Instance {
    fn park(&self) -> bool {
        let Some((mut guard, _gate)) = self.lock_if_idle() else { return false };
        let Some(Tenant { body, was_used, noted, .. }) = &mut *guard else { return true };
        let Body::InSlot(taken, _) = body else { return true };
        if std::mem::take(was_used) {
            return false;
        }
        self.discard_scratch(&mut taken.sandbox);
        *noted = 0;
        let parked =
            Parked::new(&mut taken.sandbox).map(|it| Body::Parked(it, taken.source.clone()));
        parked.map(|parked| *body = parked).is_some()
    }

    fn cool(&self) -> bool {
        let Some((mut guard, _gate)) = self.lock_if_idle() else { return false };
        if let Some(Tenant { body: Body::InSlot(taken, _), noted, .. }) = &mut *guard {
            if self.warm.load(Relaxed) > 0 {
                self.discard_scratch(&mut taken.sandbox);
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
        let Some(Tenant { body, thread, .. }) = lock(&self.tenant).take() else { return };
        match body {
            Body::InSlot(taken, _occupancy) => {
                taken.retire(is_reusable, (thread == this_thread()).then_some(Wipe::Now));
            }
            parked => without_fork(|| drop(parked)),
        }
    }
}

/// A number that no other running thread has, and that is never 0.
#[inline(always)]
pub(crate) fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

/// The error of a handle whose instance has had a fault.
pub(crate) fn ended() -> Error {
    Fault::new(FaultKind::Corrupt, "an earlier fault has ended this handle's instance").into()
}
