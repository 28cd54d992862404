//! A named sandbox of a crate: it starts the instance, and gives it to one call at a time.

#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use super::arena::BorrowArena;
use super::callback::Hosted;
use super::handle::Ownership;
use super::lanes::{Lanes, Retired};
use super::lock::{Lock, LockGuard, count};
use super::output::{self, Flush, Stream};
use super::{counters, threads};
use crate::builder::builder;
use crate::module::Module;
use crate::wasi::Granted;
use crate::{Builder, Context, Error, Fault, FaultKind, Limits, Pool, Result, Sandbox, call};

/// The exports of every Rust guest. They are numbered before its functions.
pub const EXPORTS: [&str; 7] = [
    "wasmify:rust#inbox",
    "wasmify:rust#drop",
    "wasmify:rust#restore",
    "wasmify:rust#thread",
    "wasmify:rust#finish",
    "wasmify:rust#next",
    "wasmify:rust#turn",
];
const INBOX: u32 = 0;
pub(super) const DROP: u32 = 1;
pub(super) const RESTORE: u32 = 2;
pub(super) const THREAD: u32 = 3;
pub(super) const FINISH: u32 = 4;
pub(super) const NEXT: u32 = 5;
#[cfg(feature = "serde")]
pub(super) const TURN: u32 = 6;

/// The native stack of a sandbox that deserializes, since the host's frames lie between the guest's.
const DEEP_STACK: usize = 6 << 20;

/// The most transient calls of one sandbox that run at once.
const TRANSIENT_CALLS: usize = 256;
/// The deepest nesting of transient calls. Each has an instance and limits of its own, so nothing
/// else would end their recursion.
const MAX_NESTED: u32 = 64;

thread_local! {
    /// The transient calls that are running on this thread.
    static NESTED: Cell<u32> = const { Cell::new(0) };
}

/// What the user has said about a sandbox.
#[derive(Clone, Copy)]
pub struct Settings {
    /// For counters and messages.
    pub name: &'static str,
    /// Whether each call has a fresh instance.
    pub transient: bool,
    /// The memory limit, if not the default.
    pub memory_mib: Option<usize>,
    /// The deadline of each call.
    pub deadline_ms: Option<u64>,
    /// The names of the environment variables that it may read.
    pub env: &'static [&'static str],
    /// The exports that it may call in other sandboxes, and the position of each one's sandbox.
    pub callees: &'static [(u32, usize)],
    /// For each export, whether it may run in any replica. Those past the end may not.
    pub parallel: &'static [bool],
    /// Whether a function of it deserializes values of the host's.
    pub deserializes: bool,
}

/// One sandbox.
#[repr(align(128))]
pub struct Domain {
    pub(super) settings: Settings,
    pub(super) siblings: &'static [Domain],
    module: &'static Module,
    /// Sandboxes that call each other in a cycle share one lock, so that no order of calls can
    /// deadlock.
    pub(super) lock: &'static Lock,
    /// The context of the current lane: that of the idle instance, or that of a running closure. It
    /// is `None` while a guard has taken it.
    available: Cell<Option<NonNull<Context>>>,
    lanes: UnsafeCell<Lanes>,
    /// Whether the current lane has to be settled after a call.
    is_unsettled: Cell<bool>,
    pub(super) replicas: OnceLock<Box<[Domain]>>,
    /// The domain that this is a replica of.
    original: Option<&'static Domain>,
    /// Whether the guest has ever been given an object to store.
    pub(super) has_stored: AtomicBool,
    /// The thread that has used the current lane last, or 0, and the object with its thread-locals.
    thread: Cell<u64>,
    thread_locals: Cell<Option<Arc<Ownership>>>,
    pool: OnceLock<Pool<Context>>,
    /// The address of the guest's buffer for short messages. That is a static, so it is the same in
    /// every instance.
    pub(super) inbox: AtomicU64,
    /// Holds the copies of results that borrow from nothing.
    pub(super) statics: OnceLock<BorrowArena>,
    /// The bytes of the copies in `statics`. `kept` counts those in the handles' arenas.
    pub(super) kept_static: AtomicUsize,
    pub(super) kept: AtomicUsize,
    pub(super) calls: AtomicU64,
    pub(super) faults: AtomicU64,
    pub(super) instances: AtomicU64,
    listed: Once,
}

// SAFETY: only the lock's holder touches the cells, and a `Sandbox` is `Send`.
unsafe impl Sync for Domain {}

/// Exclusive use of a domain's instance, which ends when this is dropped.
pub(super) struct InstanceGuard {
    pub domain: &'static Domain,
    cx: NonNull<Context>,
    /// The instance of a transient call, which `cx` points into.
    transient: Option<NonNull<Sandbox<Context>>>,
    /// It is `None` in a transient sandbox.
    lock: Option<LockGuard>,
    /// It comes after the lock, and so is dropped once that is free.
    pub flush: Option<Flush>,
}

impl Domain {
    /// A sandbox that starts at its first call. It is one of `siblings`.
    pub const fn new(
        settings: Settings,
        module: &'static Module,
        lock: &'static Lock,
        siblings: &'static [Domain],
    ) -> Self {
        Self {
            settings,
            siblings,
            module,
            lock,
            available: Cell::new(None),
            lanes: UnsafeCell::new(Lanes::NONE),
            is_unsettled: Cell::new(false),
            replicas: OnceLock::new(),
            original: None,
            has_stored: AtomicBool::new(false),
            thread: Cell::new(0),
            thread_locals: Cell::new(None),
            pool: OnceLock::new(),
            inbox: AtomicU64::new(0),
            statics: OnceLock::new(),
            kept_static: AtomicUsize::new(0),
            kept: AtomicUsize::new(0),
            calls: AtomicU64::new(0),
            faults: AtomicU64::new(0),
            instances: AtomicU64::new(0),
            listed: Once::new(),
        }
    }

    pub(super) fn replicated(&'static self, lock: &'static Lock) -> Self {
        Self { original: Some(self), ..Self::new(self.settings, self.module, lock, self.siblings) }
    }

    /// Enters the instance for a call of this export, which is counted.
    #[inline(always)]
    pub(super) fn enter_for(&'static self, export: u32) -> Result<InstanceGuard> {
        match self.settings.parallel.get(export as usize) {
            Some(true) => self.enter_any(),
            _ => self.enter(),
        }
    }

    /// Enters this very domain for a call, which is counted.
    #[inline(always)]
    pub(super) fn enter(&'static self) -> Result<InstanceGuard> {
        if self.settings.transient {
            return self.enter_transient();
        }
        self.enter_locked(self.lock.acquire(threads::id())?)
    }

    #[inline(always)]
    pub(super) fn enter_locked(&'static self, lock: LockGuard) -> Result<InstanceGuard> {
        count(&self.calls);
        self.guard(lock)
    }

    /// Enters the instance of a sandbox that is not transient.
    #[inline(always)]
    pub(super) fn lock_instance(&'static self) -> Result<InstanceGuard> {
        self.guard(self.lock.acquire(threads::id())?)
    }

    /// Enters the instance again, from the user's code in a callback with this context.
    ///
    /// # Safety
    ///
    /// That callback must be running, and must not use `cx` until the guard is dropped.
    #[cfg(feature = "serde")]
    pub(super) unsafe fn reenter(&'static self, cx: NonNull<Context>) -> Result<InstanceGuard> {
        match self.settings.transient {
            true => {
                Ok(InstanceGuard { domain: self, cx, transient: None, lock: None, flush: None })
            }
            false => self.lock_instance(),
        }
    }

    #[inline(always)]
    fn guard(&'static self, lock: LockGuard) -> Result<InstanceGuard> {
        let cx = self.take_context()?;
        let (lock, flush) = (Some(lock), Some(Flush));
        Ok(InstanceGuard { domain: self, cx, transient: None, lock, flush })
    }

    /// Takes the context of this thread's lane. The caller must hold the lock.
    #[inline(always)]
    fn take_context(&'static self) -> Result<NonNull<Context>> {
        match self.available.get() {
            Some(cx) if self.thread.get() == threads::id() => {
                self.available.set(None);
                Ok(cx)
            }
            _ => self.arrive(),
        }
    }

    /// Whether the lane that the caller has is the one with the module's own stack.
    #[inline]
    pub(super) fn has_own_stack(&self) -> bool {
        self.settings.transient || !self.is_unsettled.get()
    }

    /// Runs code on the lanes. The caller must hold the lock, and the code must not call the sandbox.
    fn with_lanes<R>(&self, code: impl FnOnce(&mut Lanes, &mut Retired) -> R) -> (R, Retired) {
        // SAFETY: the caller has the lock. A guard further up points into an instance's own
        // allocation, and not into this cell.
        let (lanes, mut retired) = (unsafe { &mut *self.lanes.get() }, Retired::new());
        let result = code(lanes, &mut retired);
        self.is_unsettled.set(lanes.is_unsettled());
        (result, retired)
    }

    /// Finds or starts a lane for a thread that has not made the last call.
    #[cold]
    fn arrive(&'static self) -> Result<NonNull<Context>> {
        let (last, thread, start) = (self.thread.get(), threads::id(), Instant::now());
        let (cx, _retired) = self.with_lanes(|lanes, retired| {
            lanes.fault_of(thread).map_or(Ok(()), Err)?;
            // SAFETY: whoever has put it there does not use it until it has the lock again.
            match self.available.get().map(|mut cx| unsafe { cx.as_mut() }) {
                None if lanes.has_current() => {
                    let why =
                        "the sandbox was called while one of its views or messages was in use";
                    return Err(Error::invalid(why));
                }
                None => {}
                Some(cx) => match cx.fault().cloned() {
                    Some(fault) => {
                        lanes.end(&fault, cx.state().stack_base.map(|_| last), retired);
                        self.available.set(None);
                        self.thread.set(0);
                        lanes.fault_of(thread).map_or(Ok(()), Err)?;
                    }
                    None => {
                        let next =
                            lanes.change(cx, [last, thread], || self.builder().start(), retired)?;
                        if !std::ptr::addr_eq(next.as_ptr(), cx) {
                            self.lock.note_change_of_lanes(start.elapsed());
                        }
                        return Ok(next);
                    }
                },
            }
            let mut sandbox = self.builder().start()?;
            self.started(&mut sandbox)?;
            Ok(lanes.begin(sandbox))
        });
        let mut cx = cx?;
        self.thread.set(thread);
        // The switch is a call, in which a destructor may run an object that calls this sandbox.
        self.available.set(None);
        // SAFETY: it is this thread's now. A failure is a fault, which the first call then reports.
        if let Ok(locals) = threads::switch(self, unsafe { cx.as_mut() }) {
            self.thread_locals.set(Some(locals));
        }
        Ok(cx)
    }

    #[inline(never)]
    fn enter_transient(&'static self) -> Result<InstanceGuard> {
        if NESTED.get() == MAX_NESTED {
            let message = format!("transient calls nest more than {MAX_NESTED} deep");
            return Err(Fault::new(FaultKind::StackOverflow, message).into());
        }
        let pool = match self.pool.get() {
            Some(pool) => pool,
            None => {
                let pool = self.builder().pool(TRANSIENT_CALLS)?;
                self.pool.get_or_init(|| pool)
            }
        };
        // This does not wait for a slot, because a call further up this stack may be the one that
        // has it.
        let mut sandbox = pool.try_get().or_else(|_| self.builder().start())?;
        self.started(&mut sandbox)?;
        self.calls.fetch_add(1, Ordering::Relaxed);
        NESTED.set(NESTED.get() + 1);
        let mut transient = NonNull::from(Box::leak(Box::new(sandbox)));
        // SAFETY: the box has just been made.
        let cx = NonNull::from(&mut **unsafe { transient.as_mut() });
        Ok(InstanceGuard {
            domain: self,
            cx,
            transient: Some(transient),
            lock: None,
            flush: Some(Flush),
        })
    }

    fn builder(&self) -> Builder<Context> {
        let mut limits = Limits::new();
        if let Some(mib) = self.settings.memory_mib {
            limits = limits.memory(mib.saturating_mul(1 << 20));
        }
        if let Some(milliseconds) = self.settings.deadline_ms {
            limits = limits.deadline(Duration::from_millis(milliseconds));
        }
        if self.settings.deserializes {
            limits = limits.stack(DEEP_STACK);
        }
        let lock = Some(self.lock).filter(|_| !self.settings.transient);
        let sinks = [Stream::Output, Stream::Error]
            .map(|stream| move |bytes: &[u8]| output::write(stream, bytes, lock));
        builder(self.module)
            .limits(limits)
            .granted(Arc::new(Granted::of_sinks(sinks, self.settings.env)))
    }

    fn started(&'static self, cx: &mut Context) -> Result<()> {
        let original = self.original.unwrap_or(self);
        original.listed.call_once(|| counters::list(original));
        Hosted::attach(self, cx.state_mut(), Arc::default());
        self.instances.fetch_add(1, Ordering::Relaxed);
        if self.inbox.load(Ordering::Relaxed) == 0 {
            self.inbox.store(call::call(cx, INBOX, ())?, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Runs code in the midst of a call, and lets it call this sandbox through `cx`.
    ///
    /// # Safety
    ///
    /// `cx` must be that of a callback within a call of this domain.
    #[inline]
    pub(super) unsafe fn lend<R>(&'static self, cx: &mut Context, code: impl FnOnce() -> R) -> R {
        if self.settings.transient {
            return code();
        }
        let mut cx = NonNull::from(cx);
        self.available.set(Some(cx));
        scopeguard::defer!(if let Err(error) = self.take_context() {
            // SAFETY: the code has ended, and no other thread uses a lane that cannot go on.
            self.abandon(unsafe { cx.as_mut() }, &error);
        });
        code()
    }

    /// Ends the call of a thread that cannot get its lane back, and with it the sandbox, whose values
    /// that call may have left half changed.
    #[cold]
    fn abandon(&self, cx: &mut Context, error: &Error) {
        let fault = cx.state_mut().end(super::fault_of(error));
        self.with_lanes(|lanes, retired| {
            if lanes.fault_of(threads::id()).is_none() {
                // SAFETY: as in `arrive`.
                let current = self.available.take().map(|cx| unsafe { cx.as_ref() });
                let is_idle = current.is_some_and(|it| it.state().stack_base.is_none());
                lanes.end(&fault, Some(self.thread.replace(0)).filter(|_| !is_idle), retired);
            }
        });
    }

    /// As [`lend`](Self::lend), for the user's code. Other threads may call the sandbox meanwhile.
    ///
    /// # Safety
    ///
    /// As for `lend`.
    #[inline]
    pub(super) unsafe fn run_user_code<R>(
        &'static self,
        cx: &mut Context,
        code: impl FnOnce() -> R,
    ) -> R {
        let code = || {
            output::flush();
            code()
        };
        if self.settings.transient {
            return code();
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.lend(cx, || self.lock.open(threads::id(), code)) }
    }

    /// Lets the threads go on whose calls are suspended. Gives `false` if there are none.
    ///
    /// # Safety
    ///
    /// As for [`lend`](Self::lend).
    pub(super) unsafe fn step_aside(&'static self, cx: &mut Context) -> Result<bool> {
        if self.settings.transient || !self.with_lanes(|lanes, _| lanes.has_parked()).0 {
            return Ok(false);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.lend(cx, || self.lock.step_aside(threads::id())) };
        cx.state().check_deadline().map(|()| true)
    }
}

impl InstanceGuard {
    #[inline(always)]
    pub fn cx(&mut self) -> &mut Context {
        // SAFETY: this has taken the pointer out of `available`, or owns the instance. Whoever put
        // it there does not use it until this is dropped.
        unsafe { self.cx.as_mut() }
    }

    #[inline(never)]
    fn drop_slow(&mut self) {
        let (domain, thread) = (self.domain, threads::id());
        let outermost = self.cx().state().stack_base.is_none();
        let is_current = self.lock.is_some() && domain.thread.get() == thread;
        if outermost && is_current {
            domain.with_lanes(|lanes, _| lanes.settle(self.cx()));
        }
        let fault = self.cx().fault().cloned().filter(|_| outermost);
        domain.faults.fetch_add(u64::from(fault.is_some()), Ordering::Relaxed);
        if let Some(transient) = self.transient {
            NESTED.set(NESTED.get() - 1);
            // SAFETY: `enter_transient` has leaked this box, and `cx` is not used again.
            return drop(unsafe { Box::from_raw(transient.as_ptr()) });
        }
        let ((), retired) = match fault {
            Some(fault) if is_current => {
                domain.thread.set(0);
                domain.with_lanes(|lanes, retired| lanes.end(&fault, None, retired))
            }
            Some(_) => domain.with_lanes(|lanes, retired| lanes.leave(thread, retired)),
            None if is_current => return domain.available.set(Some(self.cx)),
            None => return,
        };
        self.lock = None;
        drop(retired);
    }
}

impl Drop for InstanceGuard {
    #[inline(always)]
    fn drop(&mut self) {
        if self.lock.is_none() || self.domain.is_unsettled.get() || self.cx().fault().is_some() {
            self.drop_slow();
        } else {
            self.domain.available.set(Some(self.cx));
        }
    }
}
