//! Indirect calls through an instance's own tables, which compiled code cannot read.

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use super::trampoline::stop;
use crate::abi::{Function, Header, Trap};
use crate::tables::Table;

/// Goes to the function at the index `r10d` of the table `eax`, which must have the type `r11d`. It
/// keeps the registers that hold arguments.
///
/// # Safety
///
/// Only guest code may call it, or jump to it as to a function.
#[unsafe(naked)]
pub unsafe extern "C" fn indirect() {
    naked_asm!(
        ".cfi_startproc",
        "mov eax, eax",
        "mov r10d, r10d",
        "mov r11d, r11d",
        "cmp rax, [rbp - {header} + {table_count}]",
        "jae 2f",
        "imul rax, rax, {table}",
        "add rax, [rbp - {header} + {tables}]",
        "cmp r10, [rax + {callable}]",
        "jae 2f",
        // A mispredicted path reads no further than the table's end.
        "cmovae r10, [rax + {callable}]",
        "mov rax, [rax + {first}]",
        "mov r10, [rax + r10 * 8]",
        "mov al, {null}",
        "test r10, r10",
        "jz {stop}",
        "mov al, {wrong_type}",
        "cmp r11, [r10 + {ty}]",
        "jne {stop}",
        "mov [rbp - {header} + {callee}], r10",
        "mov rax, [r10 + {entry}]",
        "mov [rbp - {header} + {callback}], rax",
        "jmp [r10 + {code}]",
        "2:",
        "mov al, {outside}",
        "jmp {stop}",
        ".cfi_endproc",
        header = const size_of::<Header>(),
        tables = const offset_of!(Header, tables),
        table_count = const offset_of!(Header, table_count),
        callee = const offset_of!(Header, callee),
        callback = const offset_of!(Header, callback),
        entry = const offset_of!(Function, entry),
        table = const size_of::<Table>(),
        first = const offset_of!(Table, first),
        callable = const offset_of!(Table, callable),
        ty = const offset_of!(Function, ty),
        code = const offset_of!(Function, code),
        null = const Trap::NullCall as u8,
        wrong_type = const Trap::BadSignature as u8,
        outside = const Trap::TableOutOfBounds as u8,
        stop = sym stop,
    )
}

/// The lesser of two numbers, without a branch that the CPU could mispredict.
#[inline(always)]
pub fn clamp(mut index: usize, most: usize) -> usize {
    // SAFETY: it changes only `index` and the flags.
    unsafe {
        asm!("cmp {0}, {1}", "cmova {0}, {1}", inout(reg) index, in(reg) most, options(pure, nomem, nostack));
    }
    index
}
