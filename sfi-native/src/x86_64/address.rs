//! Addresses in linear memory, to which the CPU adds `gs`.
//!
//! With 32-bit registers in an operand, the CPU computes the address in 32 bits, just as a guest's
//! `i32.add` does, and only then adds `gs`. LLVM has no pointers like that, so each of its
//! operands with `gs` is narrowed in the assembly.

use std::fmt::{self, Display};

use crate::ir::{Ir, Value, value};

/// LLVM's type for a pointer that is relative to `gs`.
const TYPE: &str = "ptr addrspace(256)";

/// It prints with its type.
pub struct Pointer(Value);

impl Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{TYPE} {}", self.0)
    }
}

impl Pointer {
    /// The low 32 bits of `base + (index << shift) + constant`.
    pub fn wrapping(ir: &mut Ir, base: Value, (index, shift): (Value, u32), constant: i32) -> Self {
        let base = Self(value!(ir, "inttoptr i64 {base} to {TYPE}"));
        base.plus(ir, 1 << shift, index).plus(ir, 1, constant)
    }

    fn plus(self, ir: &mut Ir, size: u32, count: impl Display) -> Self {
        Self(value!(ir, "getelementptr [{size} x i8], {self}, i64 {count}"))
    }
}

/// Rewrites the operand `displacement(base,index,scale)` at the start of `text`.
pub(super) fn in_32_bits(text: &str) -> Option<String> {
    let (displacement, rest) = text.split_at(text.find(['(', ',']).unwrap_or(text.len()));
    let displacement =
        if displacement.is_empty() { 0 } else { displacement.parse::<i64>().ok()? };
    let (parts, rest) = match rest.strip_prefix('(') {
        Some(rest) => rest.split_once(')')?,
        // The register that stands for no index makes a constant address a 32-bit one.
        None => (",%riz", rest),
    };
    let narrow = |part: &str| match part.strip_prefix("%r") {
        Some("sp" | "ip") => None,
        Some(number) if number.parse::<u8>().is_ok() => Some(format!("%r{number}d")),
        Some(name) => Some(format!("%e{name}")),
        None => (!part.contains('%')).then(|| part.to_owned()),
    };
    let parts = parts.split(',').map(narrow).collect::<Option<Vec<_>>>()?.join(",");
    Some(format!("{}({parts}){rest}", displacement as i32))
}
