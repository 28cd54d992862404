//! State and locks that a forked child must not take from its parent.
//!
//! A child has only the thread that forked, so it would wait for ever for any lock that another
//! thread held at that moment. A *section* is work that takes such locks, and a `fork` waits until
//! no other thread is in one.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::poison::lock;

/// Sections hold this for reading, and a `fork` for writing.
static SECTIONS: RwLock<()> = RwLock::new(());
/// A `fork` takes this only once the sections have ended.
static URGENT: Mutex<()> = Mutex::new(());
/// Each is null, or a `&'static OnFork`.
static RESETS: [AtomicPtr<OnFork>; 8] = [const { AtomicPtr::new(ptr::null_mut()) }; 8];

type Guards = (RwLockWriteGuard<'static, ()>, MutexGuard<'static, ()>);

thread_local! {
    /// Whether this thread holds [`SECTIONS`] in either way.
    static HOLDS: Cell<bool> = const { Cell::new(false) };
    static FORKING: Cell<Option<ManuallyDrop<Guards>>> = const { Cell::new(None) };
}

/// A function that runs in each child of a `fork`, where it may only store to atomics.
pub struct OnFork(extern "C" fn());

impl OnFork {
    /// It does nothing until it is registered.
    pub const fn new(handler: extern "C" fn()) -> Self {
        Self(handler)
    }

    /// Registers the handler, and says whether that has worked. It takes no lock, because a child
    /// might inherit that locked, and a `fork` that is waiting for this thread may hold the system's.
    pub fn register(&'static self) -> bool {
        let this = ptr::from_ref(self).cast_mut();
        let takes = |slot: &AtomicPtr<_>| {
            slot.compare_exchange(ptr::null_mut(), this, SeqCst, SeqCst)
                .err()
                .is_none_or(|it| it == this)
        };
        install() && RESETS.iter().any(takes)
    }
}

/// Runs `work` as a section. It must not wait for a thread that is outside one.
pub fn without_fork<T>(work: impl FnOnce() -> T) -> T {
    struct Section(#[expect(dead_code)] RwLockReadGuard<'static, ()>);
    impl Drop for Section {
        fn drop(&mut self) {
            HOLDS.set(false);
        }
    }
    let _section = (!HOLDS.replace(true)).then(|| {
        install();
        Section(SECTIONS.read().unwrap_or_else(PoisonError::into_inner))
    });
    work()
}

/// The same for work that must not queue behind a `fork`, because a section may be waiting for it.
/// It must not start a section.
pub fn urgently_without_fork<T>(work: impl FnOnce() -> T) -> T {
    install();
    let _guard = lock(&URGENT);
    work()
}

/// If threads race here, the handlers run more than once, which does no harm.
#[inline]
fn install() -> bool {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if !IS_INSTALLED.load(SeqCst) {
        // SAFETY: the handlers are safe functions of this program's.
        if unsafe { libc::pthread_atfork(Some(before), Some(after), Some(in_child)) } != 0 {
            return false;
        }
        IS_INSTALLED.store(true, SeqCst);
    }
    true
}

extern "C" fn before() {
    // Elsewhere a lock has a list of its waiters, which a child could not wake.
    if cfg!(target_os = "linux") && !HOLDS.replace(true) {
        let sections = SECTIONS.write().unwrap_or_else(PoisonError::into_inner);
        FORKING.set(Some(ManuallyDrop::new((sections, lock(&URGENT)))));
    }
}

extern "C" fn after() {
    if let Some(guards) = FORKING.take() {
        drop(ManuallyDrop::into_inner(guards));
        HOLDS.set(false);
    }
}

extern "C" fn in_child() {
    // SAFETY: `register` stores only references that live for ever.
    let resets = RESETS.iter().filter_map(|slot| unsafe { slot.load(SeqCst).as_ref() });
    resets.for_each(|reset| reset.0());
    after();
}
