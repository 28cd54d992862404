//! A vault's system calls where there are no protection keys and no filter.

use std::ffi::c_int;
use std::io;
use std::ops::Range;

use crate::system::check;

pub unsafe fn protect(pages: *mut [u8], access: c_int, _: Option<u32>) -> io::Result<()> {
    // SAFETY: the caller owns the pages.
    check(unsafe { libc::mprotect(pages.cast(), pages.len(), access) })
}

/// Only Linux can leave pages out of a core dump.
pub unsafe fn conceal(pages: *mut [u8]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    let advice = libc::MADV_DONTDUMP;
    #[cfg(not(target_os = "linux"))]
    let advice = libc::MADV_NORMAL;
    // SAFETY: the caller owns the pages.
    check(unsafe { libc::madvise(pages.cast(), pages.len(), advice) })
}

pub unsafe fn lock(pages: *mut [u8]) {
    // SAFETY: the caller owns the pages.
    unsafe { libc::mlock(pages.cast(), pages.len()) };
}

pub unsafe fn release(pages: *mut [u8]) {
    // SAFETY: the caller owns the pages, and has zeroed them.
    unsafe { libc::madvise(pages.cast(), pages.len(), libc::MADV_DONTNEED) };
}

pub fn lock_down(_: Range<usize>, _: &[u32]) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "the vault's filter needs Linux on x86-64"))
}
