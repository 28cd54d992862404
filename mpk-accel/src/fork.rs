//! State and locks that a forked child must not take from its parent.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// A function that runs in each child of a `fork`, where it may only store to atomics.
pub struct OnFork {
    handler: extern "C" fn(),
    /// If this is set, it runs before the `fork`, and `handler` then runs in the parent too.
    before: Option<unsafe extern "C" fn()>,
    registered: AtomicBool,
}

impl OnFork {
    /// It does nothing until it is registered.
    pub const fn new(handler: extern "C" fn()) -> Self {
        Self { handler, before: None, registered: AtomicBool::new(false) }
    }

    /// Registers the handler, and says whether that has worked. It takes no lock, because a child
    /// might inherit that locked. If threads race here, the handler runs more than once.
    pub fn register(&self) -> bool {
        #[cfg(unix)]
        if !self.registered.load(Ordering::Acquire) {
            let parent = self.before.and(Some(self.handler as _));
            // SAFETY: the handlers are functions of this program's, and require nothing.
            if unsafe { libc::pthread_atfork(self.before, parent, Some(self.handler)) } != 0 {
                return false;
            }
            self.registered.store(true, Ordering::Release);
        }
        true
    }
}

/// Held for reading by [`without_fork`], and for writing during a `fork`.
static FORKS: RwLock<()> = RwLock::new(());

thread_local! {
    /// Whether this thread holds [`FORKS`] in either way.
    static HOLDS: Cell<bool> = const { Cell::new(false) };
    /// The guard of the thread that is forking.
    static FORKING: Cell<Option<ManuallyDrop<RwLockWriteGuard<'static, ()>>>> =
        const { Cell::new(None) };
}

/// Runs `work`, and makes a `fork` of another thread wait for it. A child has only the thread that
/// forked, so it would wait for ever for any lock that `work` held at that moment.
///
/// `work` must be brief, and must not wait for a thread that is outside such a call.
pub fn without_fork<T>(work: impl FnOnce() -> T) -> T {
    struct Section(#[expect(dead_code)] RwLockReadGuard<'static, ()>);
    impl Drop for Section {
        fn drop(&mut self) {
            HOLDS.set(false);
        }
    }
    static AROUND: OnFork = OnFork { before: Some(before_fork), ..OnFork::new(after_fork) };

    let _section = (!HOLDS.replace(true)).then(|| {
        AROUND.register();
        Section(FORKS.read().unwrap_or_else(PoisonError::into_inner))
    });
    work()
}

unsafe extern "C" fn before_fork() {
    if !HOLDS.replace(true) {
        let guard = FORKS.write().unwrap_or_else(PoisonError::into_inner);
        FORKING.set(Some(ManuallyDrop::new(guard)));
    }
}

extern "C" fn after_fork() {
    if let Some(guard) = FORKING.take() {
        drop(ManuallyDrop::into_inner(guard));
        HOLDS.set(false);
    }
}
