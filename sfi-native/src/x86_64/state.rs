//! Accesses to the instance's state, whose address is in `rbp`.
//!
//! LLVM leaves that register alone and knows nothing of the state. Each access is one instruction of
//! inline assembly with a constant offset, which is the only form that the verifier accepts.

use crate::ir::{Ir, Value, line, value};
use crate::layout::Offset;

pub fn operand(offset: Offset) -> String {
    format!("{}(%rbp)", offset.0)
}

/// Loads an integer of 32 or 64 bits.
pub fn load(ir: &mut Ir, bits: usize, offset: Offset) -> Value {
    value!(ir, r#"call i{bits} asm sideeffect "mov {}, $0", "=r"()"#, operand(offset))
}

/// Stores an integer of 32 or 64 bits.
pub fn store(ir: &mut Ir, bits: usize, value: Value, offset: Offset) {
    let (size, to) = (if bits == 32 { 'l' } else { 'q' }, operand(offset));
    line!(ir, r#"call void asm sideeffect "mov{size} $0, {to}", "re"(i{bits} {value})"#);
}

/// Whether an integer of 32 bits is not 0.
pub fn is_set(ir: &mut Ir, offset: Offset) -> Value {
    let code = format!("cmpl $$0, {}", operand(offset));
    let flag = value!(ir, r#"call i8 asm sideeffect "{code}", "={{@ccne}},~{{flags}}"()"#);
    value!(ir, "icmp ne i8 {flag}, 0")
}
