//! The instructions and system calls for protection keys, on x86-64 Linux.

#[path = "threads.rs"]
mod threads;

use std::arch::asm;
use std::arch::x86_64::__cpuid_count;
use std::io;
use std::sync::LazyLock;

pub use threads::change_everywhere;

use super::Unavailable;

pub fn check() -> Result<(), Unavailable> {
    const PKU: u32 = 1 << 3;
    const OSPKE: u32 = 1 << 4;
    // `cpuid` is slow in a virtual machine.
    static FEATURES: LazyLock<u32> =
        LazyLock::new(|| if __cpuid_count(0, 0).eax >= 7 { __cpuid_count(7, 0).ecx } else { 0 });
    if *FEATURES & PKU == 0 {
        Err(Unavailable::because("the CPU has no protection keys, or its hypervisor hides them"))
    } else if *FEATURES & OSPKE == 0 {
        Err(Unavailable::because("the kernel has not turned the CPU's protection keys on"))
    } else {
        Ok(())
    }
}

/// Takes the lowest free key, and leaves the thread's rights as they are. [`check`] must have
/// passed before this or any later function of this file is called.
pub fn allocate() -> io::Result<u32> {
    let rights = read();
    // SAFETY: this touches no memory, and the rights that it changes are put back.
    let (number, error) = unsafe {
        let number = libc::syscall(libc::SYS_pkey_alloc, 0, 0);
        write(rights);
        (number, io::Error::last_os_error())
    };
    u32::try_from(number).map_err(|_| match error.raw_os_error() {
        Some(libc::ENOSPC) => io::Error::other("the program uses all protection keys already"),
        _ => io::Error::other(format!("the kernel refuses a protection key: {error}")),
    })
}

pub fn free(key: u32) {
    // SAFETY: this touches no memory, and pages that have the key keep it.
    unsafe { libc::syscall(libc::SYS_pkey_free, key) };
}

#[inline]
pub fn read() -> u32 {
    let rights;
    // SAFETY: `check` has found the instruction.
    unsafe {
        asm!("rdpkru", in("ecx") 0, out("eax") rights, out("edx") _, options(nostack, preserves_flags));
    }
    rights
}

/// # Safety
///
/// The thread must not touch what this closes.
#[inline]
pub unsafe fn write(rights: u32) {
    // SAFETY: `check` has found the instruction. Without `nomem`, no access moves across it.
    unsafe {
        asm!("wrpkru", in("eax") rights, in("ecx") 0, in("edx") 0, options(nostack, preserves_flags));
    }
}

/// # Safety
///
/// The caller must own the pages.
pub unsafe fn protect(pages: *mut [u8], open: bool, key: u32) -> io::Result<()> {
    let access = if open { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_NONE };
    // SAFETY: the caller owns the pages.
    let status = unsafe {
        libc::syscall(libc::SYS_pkey_mprotect, pages.cast::<u8>(), pages.len(), access, key)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
