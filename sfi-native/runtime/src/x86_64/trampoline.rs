//! Into guest code, and out of it after a trap. Only guest frames lie between the two.

use std::arch::naked_asm;
use std::mem::offset_of;

use crate::abi::{Function, Header};
use crate::backtrace;

/// Calls the function's entry. Returns `false` if [`abandon`] ended it.
///
/// # Safety
///
/// As for [`call`](crate::call), which also prepares the header and the thread.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(
    header: *mut Header,
    args: *const u64,
    results: *mut u64,
    function: *const Function,
) -> bool {
    naked_asm!(
        ".cfi_startproc",
        ".irp register, rbp, rbx, r12, r13, r14, r15",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset \\register, 0",
        ".endr",
        "sub rsp, 8",
        ".cfi_adjust_cfa_offset 8",
        "mov [rdi + {resume}], rsp",
        "call [rcx + {entry}]",
        // The guest has kept the registers.
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "mov eax, 1",
        "ret",
        ".cfi_endproc",
        resume = const offset_of!(Header, resume),
        entry = const offset_of!(Function, entry),
    )
}

/// Where a signal handler sends a guest, with the header in `rdi` and the place where it stopped in
/// `rsi`. To an unwinder, that place seems to have called this.
///
/// # Safety
///
/// It is never called.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn abandon() {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_signal_frame",
        ".cfi_def_cfa rsp, 0",
        ".cfi_register rip, rsi",
        // The red zone may hold saved registers.
        "sub rsp, 128",
        ".cfi_adjust_cfa_offset 128",
        ".irp register, rsi, rbp",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        ".cfi_rel_offset rip, 8",
        ".cfi_rel_offset rbp, 0",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "and rsp, -16",
        "push rdi",
        "push rdi",
        "call {record}",
        "pop rdi",
        "mov rsp, [rdi + {resume}]",
        ".cfi_undefined rip",
        ".irp register, rax, r15, r14, r13, r12, rbx, rbp",
        "pop \\register",
        ".endr",
        "xor eax, eax",
        "ret",
        ".cfi_endproc",
        record = sym backtrace::record,
        resume = const offset_of!(Header, resume),
    )
}
