//! Into guest code, and out of it after a trap. Only guest frames lie between the two.
//!
//! While guest code runs, `rbp` points to the end of its instance's [`Header`].

use std::arch::{asm, naked_asm};

use crate::abi::{Header, Trap};
use crate::{backtrace, thread};

/// Calls a function's entry, and keeps in `landing` the stack pointer that [`stop`] returns with.
/// Returns `false` if that has ended the call.
///
/// # Safety
///
/// As for [`call`](crate::call), which also prepares the thread.
#[inline(always)]
pub unsafe fn enter(landing: *mut usize, header: *mut Header, entry: usize) -> bool {
    let returned: u32;
    // SAFETY: the trampoline is a C function, except that a trap loses four more registers.
    unsafe {
        asm!(
            "call {trampoline}",
            trampoline = sym trampoline,
            in("rdi") landing,
            in("rsi") header,
            in("rdx") entry,
            lateout("eax") returned,
            lateout("r12") _, lateout("r13") _, lateout("r14") _, lateout("r15") _,
            clobber_abi("C"),
        );
    }
    returned != 0
}

/// It is a function of its own, so that an unwinder finds the host's `rbp` in its frame.
#[unsafe(naked)]
unsafe extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        ".irp saved, rbp, rbx",
        "push \\saved",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset \\saved, 0",
        ".endr",
        "sub rsp, 8",
        ".cfi_adjust_cfa_offset 8",
        "mov [rdi], rsp",
        "lea rbp, [rsi + {header}]",
        "call rdx",
        // The verifier has proved that the guest gives `rbx` back.
        "mov rbp, [rsp + 16]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "mov eax, 1",
        "ret",
        ".cfi_endproc",
        header = const size_of::<Header>(),
    )
}

/// Ends the thread's running call. Compiled code calls this with a [`Trap`] in `al`.
///
/// # Safety
///
/// Only guest code may call it.
#[unsafe(naked)]
pub unsafe extern "C" fn stop() {
    naked_asm!("pop rsi", "jmp {stop_at}", stop_at = sym stop_at)
}

/// The same with the return address in `rsi`. A signal handler sends the guest here. To an unwinder,
/// the guest seems to have called this.
///
/// # Safety
///
/// It is never called.
#[unsafe(naked)]
pub unsafe extern "C" fn stop_at() {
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
        "mov rsp, rax",
        ".cfi_undefined rip",
        ".irp saved, rax, rbx, rbp",
        "pop \\saved",
        ".endr",
        "xor eax, eax",
        "ret",
        ".cfi_endproc",
        record = sym record,
    )
}

/// Notes why and where the running call has stopped, and gives its landing.
///
/// # Safety
///
/// The guest's frames of that call must lie right above this one.
unsafe extern "C" fn record(trap: u8) -> usize {
    let call = thread::current();
    // SAFETY: guest code runs only while its call is the thread's current one, and `enter` has set
    // the landing.
    unsafe {
        let header = (*call).header;
        let trap = Trap::ALL.get(usize::from(trap)).copied().unwrap_or(Trap::Unreachable);
        if trap != Trap::Host {
            (*header).trap = trap;
        }
        backtrace::record(header);
        (*call).landing.assume_init()
    }
}
