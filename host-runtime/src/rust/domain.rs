//! A named sandbox of a crate: it starts the instance, and gives it to one call at a time.

#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use super::arena::BorrowArena;
use super::handle::Ownership;
use super::lock::{Lock, LockGuard, count};
use super::output::{self, Flush, Stream};
use super::{counters, threads};
use crate::builder::builder;
use crate::module::Module;
use crate::wasi::Granted;
use crate::{Builder, Context, Error, Fault, FaultKind, Limits, Pool, Result, Sandbox, call};

/// The exports of every Rust guest. They are numbered before its functions.
pub const EXPORTS: [&str; 4] =
    ["wasmify:rust#inbox", "wasmify:rust#drop", "wasmify:rust#restore", "wasmify:rust#thread"];
const INBOX: u32 = 0;
pub(super) const DROP: u32 = 1;
pub(super) const RESTORE: u32 = 2;
pub(super) const THREAD: u32 = 3;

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
}

/// One sandbox.
pub struct Domain {
    pub(super) settings: Settings,
    pub(super) siblings: &'static [Domain],
    module: &'static Module,
    /// Sandboxes that call each other in a cycle share one lock, so that no order of calls can
    /// deadlock.
    pub(super) lock: &'static Lock,
    /// The context that the lock's holder may use for a call: that of the idle instance, or that of
    /// a running closure. It is `None` while a guard has taken it.
    available: Cell<Option<NonNull<Context>>>,
    resident: UnsafeCell<Option<Sandbox<Context>>>,
    /// The thread whose thread-locals the resident instance uses, or 0, and the object with those.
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
    _lock: Option<LockGuard>,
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
            resident: UnsafeCell::new(None),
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

    /// Enters the instance for a call, which is counted.
    #[inline(always)]
    pub(super) fn enter(&'static self) -> Result<InstanceGuard> {
        if self.settings.transient {
            return self.enter_transient();
        }
        let mut guard = self.lock_instance()?;
        count(&self.calls);
        if self.thread.get() != threads::id() {
            self.switch_thread(guard.cx())?;
        }
        Ok(guard)
    }

    #[inline(never)]
    fn switch_thread(&'static self, cx: &mut Context) -> Result<()> {
        self.thread_locals.set(Some(threads::switch(self, cx)?));
        self.thread.set(threads::id());
        Ok(())
    }

    /// Enters the instance of a sandbox that is not transient.
    #[inline(always)]
    pub(super) fn lock_instance(&'static self) -> Result<InstanceGuard> {
        let lock = self.lock.acquire(threads::id())?;
        let cx = match self.available.take() {
            Some(cx) => cx,
            None => self.start()?,
        };
        Ok(InstanceGuard {
            domain: self,
            cx,
            transient: None,
            _lock: Some(lock),
            flush: Some(Flush),
        })
    }

    /// Starts the resident instance. The caller must hold the lock.
    #[cold]
    fn start(&'static self) -> Result<NonNull<Context>> {
        // SAFETY: the caller has the lock. A guard further up points into the instance's own
        // allocation, and not into this cell.
        if unsafe { (*self.resident.get()).is_some() } {
            return Err(Error::invalid(
                "the sandbox was called while one of its views or messages was in use",
            ));
        }
        self.thread.set(0);
        let mut sandbox = self.builder().start()?;
        self.started(&mut sandbox)?;
        // SAFETY: as above, and there is no instance that a guard could point into.
        Ok(NonNull::from(&mut **unsafe { &mut *self.resident.get() }.insert(sandbox)))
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
            _lock: None,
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
        let lock = Some(self.lock).filter(|_| !self.settings.transient);
        let sinks = [Stream::Output, Stream::Error]
            .map(|stream| move |bytes: &[u8]| output::write(stream, bytes, lock));
        builder(self.module)
            .limits(limits)
            .granted(Arc::new(Granted::of_sinks(sinks, self.settings.env)))
    }

    fn started(&'static self, cx: &mut Context) -> Result<()> {
        self.listed.call_once(|| counters::list(self));
        self.instances.fetch_add(1, Ordering::Relaxed);
        if self.inbox.load(Ordering::Relaxed) == 0 {
            self.inbox.store(call::call(cx, INBOX, ())?, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Runs the user's code in the midst of a call, and lets it call this sandbox through `cx`.
    ///
    /// # Safety
    ///
    /// `cx` must be that of a callback within a call of this domain.
    pub(super) unsafe fn lend<R>(&self, cx: &mut Context, code: impl FnOnce() -> R) -> R {
        if self.settings.transient {
            return code();
        }
        self.available.set(Some(NonNull::from(cx)));
        scopeguard::defer!(self.available.set(None));
        code()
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
        let (domain, state) = (self.domain, self.cx().state());
        let (faulted, outermost) = (state.fault.is_some(), state.stack_base.is_none());
        domain.faults.fetch_add(u64::from(faulted && outermost), Ordering::Relaxed);
        NESTED.set(NESTED.get() - u32::from(self.transient.is_some()));
        match self.transient {
            // SAFETY: `enter_transient` has leaked this box, and `cx` is not used again.
            Some(transient) => drop(unsafe { Box::from_raw(transient.as_ptr()) }),
            // SAFETY: this has the lock, and with no call running there is no other guard.
            None if outermost => drop(unsafe { (*domain.resident.get()).take() }),
            None => domain.available.set(Some(self.cx)),
        }
    }
}

impl Drop for InstanceGuard {
    #[inline(always)]
    fn drop(&mut self) {
        if self.transient.is_some() || self.cx().state().fault.is_some() {
            self.drop_slow();
        } else {
            self.domain.available.set(Some(self.cx));
        }
    }
}
