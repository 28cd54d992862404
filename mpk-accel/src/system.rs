//! Calls of the C library that several parts need, on every system.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::LazyLock;
use std::{io, ptr};

/// The system's page size.
#[inline]
pub fn page_size() -> usize {
    // SAFETY: this only reads a constant.
    static SIZE: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as _);
    *SIZE
}

/// The outcome of a call that returns 0 or sets `errno`.
pub fn check(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Servers often start their threads with every signal blocked. A trap would kill the process then.
#[cold]
#[inline(never)]
pub fn unblock_traps() {
    // SAFETY: the set is initialised before it is used.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
            libc::sigaddset(&mut set, signal);
        }
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

/// Whether new pages cannot be discarded, as after `mlockall`.
pub fn locks_new_pages() -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the kernel picks an address that is free, and only that page is touched.
    unsafe {
        let page = libc::mmap(ptr::null_mut(), page_size(), libc::PROT_NONE, flags, -1, 0);
        page == libc::MAP_FAILED || {
            let refused = libc::madvise(page, page_size(), libc::MADV_DONTNEED) != 0;
            libc::munmap(page, page_size());
            refused
        }
    }
}
