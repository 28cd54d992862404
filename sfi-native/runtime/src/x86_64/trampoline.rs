//! Into guest code, and out of it after a trap. Only guest frames lie between the two.

use std::arch::{asm, naked_asm};
use std::mem::{MaybeUninit, offset_of};

use crate::abi::{Function, Header};
use crate::backtrace;

/// What [`abandon`] needs to return from [`enter`].
#[repr(C)]
pub struct Landing {
    rbx: usize,
    rbp: usize,
    rsp: usize,
    rip: usize,
}

/// Calls the function's entry. Returns `false` if [`abandon`] ended it.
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
    // SAFETY: the entry is a C function. After a trap, the two registers that cannot be given up
    // and the stack pointer are put back, and the rest are given up.
    unsafe {
        asm!(
            "mov [rax + {rbx}], rbx",
            "mov [rax + {rbp}], rbp",
            "mov [rax + {rsp}], rsp",
            "lea r8, [rip + 2f]",
            "mov [rax + {rip}], r8",
            "call [rcx + {entry}]",
            "mov eax, 1",
            "2:",
            rbx = const offset_of!(Landing, rbx),
            rbp = const offset_of!(Landing, rbp),
            rsp = const offset_of!(Landing, rsp),
            rip = const offset_of!(Landing, rip),
            entry = const offset_of!(Function, entry),
            inout("rax") landing => returned,
            in("rdi") header,
            in("rsi") args,
            in("rdx") results,
            in("rcx") function,
            out("r12") _,
            out("r13") _,
            out("r14") _,
            out("r15") _,
            clobber_abi("C"),
        );
    }
    !returned.is_null()
}

/// Where a signal handler sends a guest, with the header in `rdi`, a return address in
/// `rsi` and its landing in `rdx`. To an unwinder, the guest seems to have called this.
///
/// # Safety
///
/// It is never called.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn abandon() {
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
        "push rdx",
        "push rdx",
        "call {record}",
        "pop rdx",
        ".cfi_undefined rip",
        "mov rbx, [rdx + {rbx}]",
        "mov rbp, [rdx + {rbp}]",
        "mov rsp, [rdx + {rsp}]",
        "xor eax, eax",
        "jmp [rdx + {rip}]",
        ".cfi_endproc",
        record = sym backtrace::record,
        rbx = const offset_of!(Landing, rbx),
        rbp = const offset_of!(Landing, rbp),
        rsp = const offset_of!(Landing, rsp),
        rip = const offset_of!(Landing, rip),
    )
}
