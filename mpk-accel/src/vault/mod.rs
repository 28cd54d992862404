//! Keeps secrets out of the reach of native code that cannot be sandboxed.
//!
//! ```
//! use wasmify_mpk::vault::Vault;
//! # fn foreign() {}
//! # fn sign(_: *const u8) {}
//!
//! let mut key = Vault::new([0u8; 32])?;
//! key.get_mut().fill(7);                   // exposed
//! key.immutable(|key| sign(key.as_ptr())); // a write is a SIGSEGV
//! key.private(|| foreign());               // and here a read too
//! # std::io::Result::Ok(())
//! ```
//!
//! Safe code cannot touch a sealed value:
//!
//! ```compile_fail,E0502
//! let mut key = wasmify_mpk::vault::Vault::new([0u8; 32]).unwrap();
//! let bytes = key.get();
//! key.private(|| bytes[0]);
//! ```
//!
//! A vault stops stray reads and writes. Native code that an attacker fully controls can open it,
//! with or without [`lock_down`]. Only a sandbox contains such code.

// The comment above is the public documentation. Inside this folder, a *seal* is the time for which
// a vault is closed or read-only, and the *zone* is the range of addresses that holds all vaults.
//
// | File | Its job |
// |---|---|
// | `memory.rs` | The zone, and the pages of one vault. |
// | `keys.rs` | The protection keys that vaults take turns with. |
// | `linux/` | The system calls and the seccomp filter, on x86-64 Linux. |
// | `portable.rs` | Stands in for `linux/` elsewhere. |

#![allow(unsafe_code)]

mod keys;
mod memory;
#[cfg_attr(all(target_os = "linux", target_arch = "x86_64"), path = "linux/mod.rs")]
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), path = "portable.rs")]
mod sys;

use std::{fmt, io, ptr};

use self::memory::VaultMemory;
use crate::Access;

/// A value in pages of its own, which can be sealed while foreign code runs. They are left out of
/// core dumps, kept out of swap as far as `RLIMIT_MEMLOCK` allows, and zeroed when this is dropped.
///
/// With a protection key, a seal holds for the calling thread and for threads that start under it.
/// Without one it uses `mprotect`, and holds for all threads. At most two vaults have keys at a time.
pub struct Vault<T: ?Sized> {
    value: *mut T,
    memory: VaultMemory,
}

// SAFETY: it owns its value, and every thread has access to its key.
unsafe impl<T: ?Sized + Send> Send for Vault<T> {}
// SAFETY: as for `Send`. A seal needs `&mut`.
unsafe impl<T: ?Sized + Sync> Sync for Vault<T> {}

impl<T: Copy> Vault<T> {
    /// Only the value itself is protected, which is why it must be `Copy`. Passing it leaves copies
    /// on the stack, so start with a blank and write the secret through [`get_mut`](Self::get_mut).
    pub fn new(value: T) -> io::Result<Self> {
        let memory = VaultMemory::new(size_of::<T>(), align_of::<T>())?;
        let place = memory.start().cast::<T>();
        // SAFETY: the memory is open, aligned and large enough.
        unsafe { place.write(value) };
        Ok(Self { value: place, memory })
    }
}

impl Vault<[u8]> {
    /// `len` bytes of zeros.
    pub fn zeroed(len: usize) -> io::Result<Self> {
        let memory = VaultMemory::new(len, 1)?;
        Ok(Self { value: ptr::slice_from_raw_parts_mut(memory.start(), len), memory })
    }
}

impl<T: ?Sized> Vault<T> {
    /// Gives up its protection key, if it has one, so that a seal holds for all threads. That is
    /// slower, and is for a library with threads of its own.
    pub fn for_all_threads(mut self) -> io::Result<Self> {
        self.memory.give_up_key()?;
        Ok(self)
    }

    /// Whether a seal uses a protection key, and not `mprotect`.
    pub fn has_key(&self) -> bool {
        self.memory.has_key()
    }

    /// The value. Outside a seal it is exposed to all code in the process.
    #[inline]
    pub fn get(&self) -> &T {
        self.memory.admit_thread();
        // SAFETY: the memory is open, since a seal borrows the vault mutably.
        unsafe { &*self.value }
    }

    /// The value, to change.
    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.memory.admit_thread();
        // SAFETY: as in `get`.
        unsafe { &mut *self.value }
    }

    /// Runs `scope` with the value closed to reads and writes. Access returns after a panic too.
    ///
    /// # Panics
    ///
    /// If the system refuses `mprotect`, as a seccomp filter of yours might.
    #[inline]
    pub fn private<R>(&mut self, scope: impl FnOnce() -> R) -> R {
        self.memory.seal(Access::None, scope)
    }

    /// Runs `scope` with the value closed to writes, and is otherwise as [`private`](Self::private).
    #[inline]
    pub fn immutable<R>(&mut self, scope: impl FnOnce(&T) -> R) -> R {
        let value = self.value;
        // SAFETY: the value can be read, and a `Copy` type never changes behind `&`.
        self.memory.seal(Access::Read, || scope(unsafe { &*value }))
    }
}

impl<T: ?Sized> fmt::Debug for Vault<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vault").field("has_key", &self.has_key()).finish_non_exhaustive()
    }
}

/// Installs a seccomp filter under which no system call but a vault's own can open, move, replace or
/// read past the seal of any vault, present or future. It needs Linux on x86-64.
///
/// This is for good, and holds for all threads and for child processes. They also lose core dumps,
/// debuggers, set-user-id programs, 32-bit programs, `userfaultfd` and new `io_uring`s. A process
/// that runs as root can still read a vault through `/proc/self/mem`.
pub fn lock_down() -> io::Result<()> {
    sys::lock_down(memory::zone()?, &keys::numbers())
}
