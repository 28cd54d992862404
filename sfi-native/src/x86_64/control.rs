//! The fixed sequences by which control goes to an address that is not a constant.
//!
//! The verifier knows each by its shape. An index is clamped with `cmov` to an entry that is always
//! there, so not even a mispredicted path reads past a table.

use std::mem::offset_of;

use wasmify_sfi_runtime::Trap;
use wasmify_sfi_runtime::abi::Header;

use super::state::operand;
use crate::ir::{Ir, Value, line, value};
use crate::layout::Offset;

/// What takes the place of a call in the assembly, where LLVM can put nothing in between. It may use
/// `rax`, `r10` and `r11`, which hold no arguments. An index into a table arrives in `r10`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Expansion {
    pub(super) setup: String,
    /// The operand that has the address to go to.
    pub(super) target: String,
}

impl Expansion {
    /// A call of the code that a field of the header points to.
    pub fn through(field: usize) -> Self {
        Self { setup: String::new(), target: operand(Offset::of_field(field)) }
    }

    /// A call through one of the instance's own tables, which the runtime checks.
    pub fn of_instance(table: u32, signature: usize) -> Self {
        let setup = format!("movl ${table}, %eax; movl ${signature}, %r11d;");
        Self { setup, ..Self::through(offset_of!(Header, indirect)) }
    }

    /// A call through a constant table. That has the addresses of `len` functions and of one that
    /// stands for all others, and then their signatures. With any other signature, the call goes to
    /// the function `miss`.
    pub fn of_fixed_table(table: &str, len: usize, signature: usize, miss: &str) -> Self {
        let (signatures, [table, miss]) = ((len + 1) * 8, [table, miss].map(in_assembly));
        let setup = format!(
            "movl ${len}, %eax; cmpl %eax, %r10d; cmovbl %r10d, %eax; leaq {table}(%rip), %r11;
             cmpl ${signature}, {signatures}(%r11,%rax,4); movq (%r11,%rax,8), %rax;
             leaq {miss}(%rip), %r11; cmovneq %r11, %rax;"
        );
        Self { setup, target: "%rax".to_owned() }
    }
}

fn in_assembly(symbol: &str) -> &str {
    symbol.trim_start_matches('@')
}

/// The first instructions of a function that makes calls. They go to the function `overflow`.
pub(super) fn stack_check(overflow: &str) -> String {
    let limit = operand(Offset::of_field(offset_of!(Header, stack_limit)));
    format!("\tcmpq {limit}, %rsp\n\tjb {}\n", in_assembly(overflow))
}

/// The body of a function that takes over a call which has missed in the constant table. An index
/// below the adapter's bound is stored, and the call goes to the adapter.
pub fn miss(ir: &mut Ir, signature: usize, adapter: Option<(&str, u32, Offset)>) {
    let Expansion { setup, target } = Expansion::of_instance(0, signature);
    let usual = format!("{} jmpq *{target}", setup.replace('$', "$$"));
    match adapter {
        None => line!(ir, r#"call void asm sideeffect "{usual}", ""()"#),
        Some((adapter, bound, index)) => {
            let adapt = format!("movl %r10d, {}; jmp ${{0:P}}", operand(index));
            let code = format!("cmpl $${bound}, %r10d; jae 1f; {adapt}; 1: {usual}");
            line!(ir, r#"call void asm sideeffect "{code}", "^Ws"(ptr {adapter})"#);
        }
    }
    line!(ir, "unreachable");
}

/// The address that a table of jumps has for an index. The table has `len` offsets from its own start,
/// and one more for all other indices.
pub fn jump_target(ir: &mut Ir, table: &str, len: usize, index: Value) -> Value {
    let code = format!(
        "movl $${len}, ${{0:k}}; cmpl ${{0:k}}, $2; cmovbl $2, ${{0:k}}; leaq ${{3:P}}(%rip), $1; \
         movslq ($1,$0,4), $0; addq $1, $0"
    );
    let both = value!(
        ir,
        r#"call {{ptr, ptr}} asm sideeffect "{code}", "=&r,=&r,r,^Ws,~{{flags}}"(i32 {index}, ptr {table})"#
    );
    value!(ir, "extractvalue {{ptr, ptr}} {both}, 0")
}

/// Calls the runtime's stop routine with the reason in `al`.
///
/// LLVM sees no call and no operand here, so a leaf function gains neither a frame nor a live
/// register. The register need not be declared, since the code never goes on.
pub fn trap(ir: &mut Ir, trap: Trap) {
    let stop = operand(Offset::of_field(offset_of!(Header, stop)));
    line!(
        ir,
        r#"call void asm sideeffect "movb $${}, %al; callq *{stop}", "~{{memory}}"() cold"#,
        trap as u8
    );
    line!(ir, "unreachable");
}
