//! Protection keys. Every key of this crate comes from [`Key::new`] or [`Stripes::get`], and
//! nothing here changes a thread's rights to any other key.
//!
//! - A thread's *rights* are its PKRU register, which has two bits for each key.
//! - A key is *open* to a thread that has full access to it, and *closed* to one that has none.
//! - A *stripe*, or *colour*, is a key that pools give to slots.
//!
//! | File | Its job |
//! |---|---|
//! | `stripes.rs` | The keys that colour slots. |
//! | `enabled.rs` | The instructions and system calls, on x86-64 Linux. |
//! | `disabled.rs` | Stands in for `enabled.rs` elsewhere. |
//! | `threads.rs` | Changes the rights of all threads, through a signal. |

#![allow(unsafe_code)]

mod stripes;
#[cfg_attr(all(target_os = "linux", target_arch = "x86_64"), path = "enabled.rs")]
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), path = "disabled.rs")]
mod sys;

use std::sync::atomic::{AtomicU32, Ordering, compiler_fence};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};
use std::{fmt, io};

pub use stripes::{Stripe, Stripes};

/// Keys that stripes leave free for [`Key::new`], and the most that vaults take.
pub(crate) const RESERVED: usize = 2;

/// How many [`Key`]s there are. It is held for writing while keys are taken or lent, and for
/// reading while the kernel is told a key's number.
static ALLOCATOR: RwLock<usize> = RwLock::new(0);

fn allocator() -> RwLockWriteGuard<'static, usize> {
    ALLOCATOR.write().unwrap_or_else(PoisonError::into_inner)
}

/// What a thread may do with the pages of one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// A load or a store raises `SIGSEGV`.
    None,
    /// A store raises `SIGSEGV`.
    Read,
    /// Whatever the pages themselves allow.
    ReadWrite,
}

/// Why there is no key to be had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unavailable(String);

impl Unavailable {
    fn because(reason: impl fmt::Display) -> Self {
        Self(reason.to_string())
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

/// One of the process's fifteen protection keys. Dropping it gives it back.
///
/// Rights are per thread. The thread that made the key has full access, a thread starts with its
/// creator's rights, and older threads and signal handlers have none.
#[derive(Debug)]
pub struct Key {
    number: u32,
    /// The rights that the allocating thread had to this key before, which `drop` puts back.
    found: u32,
}

impl Key {
    /// Takes a free key. Striped pools leave two, for this and for vaults.
    pub fn new() -> Result<Self, Unavailable> {
        sys::check()?;
        let mut held = allocator();
        let number = sys::allocate().map_err(Unavailable::because)?;
        *held += 1;
        let found = sys::read() & bits(number);
        // SAFETY: no page has this key yet.
        unsafe { change(bits(number), 0) };
        Ok(Self { number, found })
    }

    /// A key that every thread has full access to. It interrupts each one with a signal.
    pub(crate) fn for_all_threads() -> Result<Self, Unavailable> {
        let key = Self::new()?;
        let held = allocator();
        // SAFETY: this holds the allocator, and closes nothing.
        let opened = unsafe { sys::change_everywhere(bits(key.number), 0) };
        drop(held);
        opened.map(|()| key).map_err(Unavailable::because)
    }

    pub(crate) fn number(&self) -> u32 {
        self.number
    }

    /// Gives the calling thread full access.
    #[inline]
    pub(crate) fn open(&self) {
        if sys::read() & bits(self.number) != 0 {
            // SAFETY: this closes nothing.
            unsafe { change(bits(self.number), 0) };
        }
    }

    /// The calling thread's rights.
    pub fn access(&self) -> Access {
        match sys::read() >> (2 * self.number) & 0b11 {
            0b00 => Access::ReadWrite,
            0b10 => Access::Read,
            _ => Access::None,
        }
    }

    /// Runs `scope` with these rights on the calling thread, and restores the former ones, after
    /// a panic too.
    #[inline]
    pub fn with_access<T>(&self, access: Access, scope: impl FnOnce() -> T) -> T {
        struct Restore(u32, u32);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: these are the rights that the thread had before the scope.
                unsafe { change(self.0, self.1) };
            }
        }

        let mask = bits(self.number);
        let _restore = Restore(mask, sys::read() & mask);
        let denied = match access {
            Access::None => 0b11,
            Access::Read => 0b10,
            Access::ReadWrite => 0b00,
        };
        // SAFETY: whoever gave pages this key has promised to respect its rights.
        unsafe { change(mask, denied << (2 * self.number)) };
        scope()
    }

    /// Makes whole pages readable and writable, under this key.
    ///
    /// # Safety
    ///
    /// The caller must own the pages, touch them only on a thread that has access, and unmap them
    /// before the key is dropped.
    pub unsafe fn protect(&self, pages: *mut [u8]) -> io::Result<()> {
        // SAFETY: the caller owns the pages.
        unsafe { protect(pages, true, self.number) }
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        let mut held = allocator();
        // SAFETY: no page has this key any more.
        unsafe { change(bits(self.number), self.found) };
        sys::free(self.number);
        *held -= 1;
    }
}

/// A thread's rights to all keys, to undo the work of code that overwrites them.
#[derive(Clone, Copy, Debug)]
pub struct Rights {
    denied: u32,
    /// The value of the thread's [`GRANTED`] just before `denied` was read.
    granted: u32,
}

thread_local! {
    /// The bits of the keys that a signal has opened to this thread.
    static GRANTED: AtomicU32 = const { AtomicU32::new(0) };
}

impl Rights {
    /// The calling thread's rights, with `denied` in place of the bits in `mask`. The CPU must have
    /// keys.
    #[inline]
    fn with(mask: u32, denied: u32) -> Self {
        let granted = granted();
        Self { denied: sys::read() & !mask | denied, granted }
    }

    /// Gives the thread these rights. Keys that have been opened to all threads in the meantime
    /// stay open.
    ///
    /// # Safety
    ///
    /// They must be the calling thread's, and what it goes on to touch must be open under them.
    #[inline]
    pub unsafe fn restore(self) {
        loop {
            let now = granted();
            // SAFETY: the caller's promise. These exist only where the CPU has keys.
            unsafe { sys::write(self.denied & !(now & !self.granted)) };
            if granted() == now {
                return;
            }
        }
    }
}

#[inline]
fn granted() -> u32 {
    let granted = GRANTED.with(|granted| granted.load(Ordering::Relaxed));
    compiler_fence(Ordering::SeqCst);
    granted
}

/// The two bits of a key in the rights register: no access, and no writes.
const fn bits(key: u32) -> u32 {
    0b11 << (2 * key)
}

/// Replaces the bits in `mask` of the calling thread's rights.
///
/// # Safety
///
/// The CPU must have keys, and the thread must not touch what this closes.
#[inline]
unsafe fn change(mask: u32, denied: u32) {
    // SAFETY: the caller's promise.
    unsafe { Rights::with(mask, denied).restore() }
}

/// # Safety
///
/// The caller must own the pages.
unsafe fn protect(pages: *mut [u8], open: bool, key: u32) -> io::Result<()> {
    let _allocated = ALLOCATOR.read().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the caller's promise.
    unsafe { sys::protect(pages, open, key) }
}
