//! The `gs` register, to which compiled code adds every guest address.
//!
//! Linux leaves `gs` to programs. Other code may set it too, so it is checked each time that guest
//! code starts or resumes, and not remembered.

use std::arch::asm;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const HWCAP2_FSGSBASE: u64 = 1 << 1;
const CPUID_FSGSBASE: u32 = 1;
const ARCH_SET_GS: libc::c_int = 0x1001;
const ARCH_GET_GS: libc::c_int = 0x1004;

static INSTRUCTIONS: AtomicBool = AtomicBool::new(false);

/// Finds out whether the instructions for `gs` work. Until then, a system call does their work.
pub fn detect() {
    // SAFETY: this only reads the auxiliary vector.
    let kernel = unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_FSGSBASE != 0;
    // An emulator may pass the real kernel's answer on.
    let cpu = kernel && std::arch::x86_64::__cpuid_count(7, 0).ebx & CPUID_FSGSBASE != 0;
    INSTRUCTIONS.store(cpu, Relaxed);
}

/// Makes guest addresses on this thread relative to `memory`. Says whether that worked.
#[inline(always)]
#[must_use]
pub fn set_base(memory: *mut u8) -> bool {
    if !INSTRUCTIONS.load(Relaxed) {
        return ask_kernel(memory);
    }
    let base: usize;
    // SAFETY: `detect` has found the instructions, and neither Rust nor libc uses `gs`.
    unsafe {
        asm!("rdgsbase {}", out(reg) base, options(nostack, preserves_flags));
        if base != memory.addr() {
            asm!("wrgsbase {}", in(reg) memory, options(nostack, preserves_flags));
        }
    }
    true
}

/// What guest addresses on this thread are relative to.
#[cold]
pub fn base() -> *mut u8 {
    let mut base = std::ptr::null_mut();
    // SAFETY: it writes only to `base`.
    unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_GET_GS, &raw mut base) };
    base
}

#[cold]
#[inline(never)]
fn ask_kernel(memory: *mut u8) -> bool {
    // SAFETY: neither Rust nor libc uses `gs`.
    unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_SET_GS, memory) == 0 }
}
