//! Into guest code, and out of it after a trap. Only guest frames lie between the two.

use std::arch::{asm, naked_asm};
use std::mem::{MaybeUninit, offset_of};

use crate::abi::{Function, Header, Trap};
use crate::{backtrace, thread};

/// What [`stop`] needs to return from [`enter`]: the registers that a C function keeps, and then
/// where to go on.
#[repr(C)]
pub struct Landing([usize; 8]);

/// Calls the function's entry. Returns `false` if [`stop`] ended it.
///
/// # Safety
///
/// As for [`call`](crate::call), which also prepares the thread.
#[inline(always)]
pub unsafe fn enter(
    landing: *mut MaybeUninit<Landing>,
    header: *mut Header,
    args: *const u64,
    results: *mut u64,
    function: &Function,
) -> bool {
    let returned: *mut MaybeUninit<Landing>;
    // SAFETY: the entry is a C function, and after a trap its registers are put back as if it had
    // returned.
    unsafe {
        asm!(
            "mov [rax], rbx",
            "mov [rax + 8], rbp",
            "mov [rax + 16], r12",
            "mov [rax + 24], r13",
            "mov [rax + 32], r14",
            "mov [rax + 40], r15",
            "mov [rax + 48], rsp",
            "lea r8, [rip + 2f]",
            "mov [rax + 56], r8",
            "call [rcx + {entry}]",
            "mov eax, 1",
            "2:",
            entry = const offset_of!(Function, entry),
            inout("rax") landing => returned,
            in("rdi") header,
            in("rsi") args,
            in("rdx") results,
            in("rcx") function,
            clobber_abi("C"),
        );
    }
    !returned.is_null()
}

/// Ends the thread's running call. Compiled code jumps here, and a signal handler sends it here,
/// with a [`Trap`] in `al` and a return address in `rsi`. To an unwinder, the guest seems to have
/// called this.
///
/// # Safety
///
/// It is never called.
#[unsafe(naked)]
pub unsafe extern "C" fn stop() {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_def_cfa rsp, 0",
        ".cfi_register rip, rsi",
        // The red zone may hold saved registers.
        "sub rsp, 128",
        ".cfi_adjust_cfa_offset 128",
        "push rsi",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset rip, 0",
        "push rbp",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset rbp, 0",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "and rsp, -16",
        "movzx edi, al",
        "call {record}",
        "mov rdx, rax",
        ".cfi_undefined rip",
        "mov rbx, [rdx]",
        "mov rbp, [rdx + 8]",
        "mov r12, [rdx + 16]",
        "mov r13, [rdx + 24]",
        "mov r14, [rdx + 32]",
        "mov r15, [rdx + 40]",
        // The landing lies above this stack pointer, so a signal leaves it alone.
        "mov rsp, [rdx + 48]",
        "xor eax, eax",
        "jmp [rdx + 56]",
        ".cfi_endproc",
        record = sym record,
    )
}

/// Notes why and where the running call has stopped, and gives its landing.
///
/// # Safety
///
/// The guest's frames of that call must lie right above this one.
unsafe extern "C" fn record(trap: Trap) -> *mut MaybeUninit<Landing> {
    let call = thread::current();
    // SAFETY: guest code runs only while its call is the thread's current one.
    unsafe {
        let header = (*call).header;
        if trap != Trap::Host {
            (*header).trap = trap;
        }
        backtrace::record(header);
        &raw mut (*call).landing
    }
}
