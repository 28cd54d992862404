//! A vault's system calls where there are no protection keys and no filter.

use std::io;
use std::ops::Range;

use rustix::mm::{self, Advice, MprotectFlags};

use crate::system::DISCARD;

pub unsafe fn protect(pages: *mut [u8], access: MprotectFlags, _: Option<u32>) -> io::Result<()> {
    // SAFETY: the caller owns the pages.
    Ok(unsafe { mm::mprotect(pages.cast(), pages.len(), access) }?)
}

/// Only Linux can leave pages out of a core dump.
pub unsafe fn conceal(pages: *mut [u8]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    let advice = Advice::LinuxDontDump;
    #[cfg(not(target_os = "linux"))]
    let advice = Advice::Normal;
    // SAFETY: the caller owns the pages.
    Ok(unsafe { mm::madvise(pages.cast(), pages.len(), advice) }?)
}

pub unsafe fn lock(pages: *mut [u8]) {
    // SAFETY: the caller owns the pages.
    let _ = unsafe { mm::mlock(pages.cast(), pages.len()) };
}

pub unsafe fn release(pages: *mut [u8]) {
    // SAFETY: the caller owns the pages, and has zeroed them.
    let _ = unsafe { mm::madvise(pages.cast(), pages.len(), DISCARD) };
}

pub fn lock_down(_: Range<usize>, _: &[u32]) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "the vault's filter needs Linux on x86-64"))
}
