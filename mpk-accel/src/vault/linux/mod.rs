//! A vault's system calls on x86-64 Linux, and in `filter.rs` the seccomp filter. The calls all
//! come from one instruction, because the filter lets them through by its address. That is why they
//! do not use rustix.

mod filter;

use std::arch::naked_asm;
use std::ffi::{c_int, c_long};
use std::io;
use std::ops::Range;

use rustix::mm::MprotectFlags;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

use crate::slots;
use crate::system::check;

/// Makes a system call. For a negative number it gives the address that the kernel sees it come from.
#[unsafe(naked)]
unsafe extern "C" fn own_call(a: usize, b: usize, c: usize, d: usize, number: c_long) -> isize {
    naked_asm!(
        "mov rax, r8",
        "test rax, rax",
        "js 3f",
        "mov r10, rcx",
        "syscall",
        "2: ret",
        "3: lea rax, [rip + 2b]",
        "ret",
    )
}

#[inline]
unsafe fn on_pages(number: c_long, pages: *mut [u8], how: c_int, key: u32) -> io::Result<()> {
    let start = pages.cast::<u8>().expose_provenance();
    // SAFETY: the caller owns the pages.
    match unsafe { own_call(start, pages.len(), how as usize, key as usize, number) } {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error as i32)),
    }
}

/// Changes the protection of pages, and their key unless `key` is `None`.
///
/// # Safety
///
/// The caller must own the pages. The same holds for the other functions on pages in this file.
#[inline]
pub unsafe fn protect(pages: *mut [u8], access: MprotectFlags, key: Option<u32>) -> io::Result<()> {
    let number = if key.is_some() { libc::SYS_pkey_mprotect } else { libc::SYS_mprotect };
    // SAFETY: the caller owns the pages.
    unsafe { on_pages(number, pages, access.bits() as c_int, key.unwrap_or(0)) }
}

/// Leaves pages out of core dumps. That also keeps them a mapping of their own, so that a seal
/// never has to split one, which could fail.
pub unsafe fn conceal(pages: *mut [u8]) -> io::Result<()> {
    // SAFETY: the caller owns the pages.
    unsafe { on_pages(libc::SYS_madvise, pages, libc::MADV_DONTDUMP, 0) }
}

/// Keeps pages out of swap once they are touched. With a plain `mlock`, each `mprotect` that opens
/// them would also walk through them.
pub unsafe fn lock(pages: *mut [u8]) {
    // SAFETY: the caller owns the pages.
    let _ = unsafe { on_pages(libc::SYS_mlock2, pages, libc::MLOCK_ONFAULT as c_int, 0) };
}

/// Gives zeroed pages back to the system, and undoes [`conceal`].
pub unsafe fn release(pages: *mut [u8]) {
    for advice in [libc::MADV_DONTNEED, libc::MADV_DODUMP] {
        // SAFETY: the caller owns the pages. If it fails, the pages only stay.
        let _ = unsafe { on_pages(libc::SYS_madvise, pages, advice, 0) };
    }
}

pub fn lock_down(zone: Range<usize>, keys: &[u32]) -> io::Result<()> {
    // SAFETY: this makes no system call.
    let mut code = filter::program(zone, keys, unsafe { own_call(0, 0, 0, 0, -1) } as u64);
    let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_mut_ptr() };
    // Only root can open `/proc/self/mem` of a process that is not dumpable. The same goes for the
    // file that pools need, so that is opened first.
    slots::open_pagemap();
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // SAFETY: the kernel only reads the program.
    let status = unsafe {
        check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize))?;
        let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_TSYNC);
        libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program)
    };
    match status {
        0 => Ok(()),
        ..0 => Err(io::Error::last_os_error()),
        thread => Err(io::Error::other(format!("the thread {thread} has a filter of its own"))),
    }
}
