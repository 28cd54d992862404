//! The page size, and the other facts and calls of the system that several modules need.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::LazyLock;

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

/// The protection of open pages. Closed pages have no flag.
pub const OPEN: MprotectFlags = MprotectFlags::READ.union(MprotectFlags::WRITE);

/// Gives pages back to the system. On Linux, the portable advice of that name does nothing.
pub const DISCARD: Advice = cfg_select! {
    target_os = "linux" => { Advice::LinuxDontNeed }
    _ => { Advice::DontNeed }
};

/// The system's page size. rustix would panic for it on an older kernel without `/proc`.
#[inline]
pub fn page_size() -> usize {
    // SAFETY: this only reads a constant.
    static SIZE: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as _);
    *SIZE
}

/// Whether a page, or a part of one, holds only zeros.
#[inline]
pub fn is_zero(bytes: &[u8]) -> bool {
    const ZEROS: &[u8] = &[0; 4096];
    bytes.chunks(ZEROS.len()).all(|chunk| *chunk == ZEROS[..chunk.len()])
}

/// The most bytes of private, writable pages that the process may have, as `ulimit -d` sets it.
pub fn data_limit() -> usize {
    getrlimit(Resource::Data).current.map_or(usize::MAX, |most| most as usize)
}

/// The outcome of a call that returns 0 or sets `errno`.
#[cfg(target_os = "linux")]
pub fn check(status: std::ffi::c_int) -> std::io::Result<()> {
    if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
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

/// Gives the whole pages among these bytes back to the system, if it takes them. They then hold
/// zeros, the contents of their file, or what they held before.
pub fn forget(bytes: &mut [u8]) {
    let skipped = bytes.as_ptr().align_offset(page_size()).min(bytes.len());
    let len = (bytes.len() - skipped) / page_size() * page_size();
    if len > 0 {
        // SAFETY: the pages are borrowed mutably, and any contents are valid bytes.
        let _ = unsafe { mm::madvise(bytes[skipped..].as_mut_ptr().cast(), len, DISCARD) };
    }
}

/// Whether new pages cannot be discarded, as after `mlockall`.
pub fn locks_new_pages() -> bool {
    // SAFETY: the kernel picks an address that is free, and only that page is touched.
    unsafe {
        let page =
            mm::mmap_anonymous(ptr::null_mut(), page_size(), ProtFlags::empty(), MapFlags::PRIVATE);
        let Ok(page) = page else { return true };
        let refused = mm::madvise(page, page_size(), DISCARD).is_err();
        let _ = mm::munmap(page, page_size());
        refused
    }
}
