//! Addresses in linear memory, to which the CPU adds `gs`.
//!
//! With 32-bit registers in an operand, the CPU computes the address in 32 bits, just as a guest's
//! `i32.add` does, and only then adds `gs`. LLVM has no pointers like that. Those that it takes to
//! be relative to `fs` stand in for them, and [`finish`] rewrites these operands in the assembly.

use std::fmt::{self, Display};

use crate::error::{Error, Result};
use crate::ir::{Ir, Value, value};

const GS: u32 = 256;
const FS: u32 = 257;

/// A pointer with its address space. It prints with its type.
pub struct Pointer(Value, u32);

impl Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ptr addrspace({}) {}", self.1, self.0)
    }
}

impl Pointer {
    /// `index + offset`, in 64 bits. The upper half of the index must be 0.
    pub fn exact(ir: &mut Ir, index: Value, offset: u64) -> Self {
        Self::at(ir, GS, index).plus(ir, 1, offset)
    }

    /// The low 32 bits of `base + (index << shift) + constant`.
    pub fn wrapping(ir: &mut Ir, base: Value, (index, shift): (Value, u32), constant: i32) -> Self {
        Self::at(ir, FS, base).plus(ir, 1 << shift, index).plus(ir, 1, constant)
    }

    fn at(ir: &mut Ir, space: u32, address: Value) -> Self {
        Self(value!(ir, "inttoptr i64 {address} to ptr addrspace({space})"), space)
    }

    fn plus(self, ir: &mut Ir, size: u32, count: impl Display) -> Self {
        Self(value!(ir, "getelementptr [{size} x i8], {self}, i64 {count}"), self.1)
    }
}

/// Completes LLVM's assembly. It refuses a reference to a library too: code there would use guest
/// addresses without `gs`, and no fault or deadline could stop it.
pub fn finish(assembly: &str) -> Result<String> {
    let mut finished = String::with_capacity(assembly.len());
    for line in assembly.lines() {
        let unexpected = || Error::Compiler(format!("unexpected instruction: {}", line.trim()));
        // A directive may hold any bytes, and names hold neither `%` nor `@`.
        let is_directive = line.trim_start().starts_with('.');
        match line.split_once("%fs:") {
            _ if is_directive => finished.push_str(line),
            _ if line.contains('@') => return Err(unexpected()),
            Some((before, rest)) => {
                finished.push_str(&before.replace("movabs", "mov"));
                finished.push_str(&in_32_bits(rest).ok_or_else(unexpected)?);
            }
            None => finished.push_str(line),
        }
        finished.push('\n');
    }
    Ok(finished)
}

/// Rewrites the operand `displacement(base,index,scale)` at the start of `text`.
fn in_32_bits(text: &str) -> Option<String> {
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
    (!rest.contains("%fs")).then(|| format!("%gs:{}({parts}){rest}", displacement as i32))
}

#[cfg(test)]
mod tests {
    use super::finish;

    #[test]
    fn only_marked_operands_become_32_bits_wide() {
        for (before, after) in [
            ("movl %fs:-8(%rax,%r9,4), %ecx", "movl %gs:-8(%eax,%r9d,4), %ecx"),
            ("addq %rdx, %fs:(,%rbp,8)", "addq %rdx, %gs:0(,%ebp,8)"),
            ("movabsl %fs:4294967300, %eax", "movl %gs:4(,%eiz), %eax"),
            ("incb %fs:-1", "incb %gs:-1(,%eiz)"),
            ("movl %gs:8(%rax), %ecx", "movl %gs:8(%rax), %ecx"),
            (r#".ascii "%fs:(%rax) @""#, r#".ascii "%fs:(%rax) @""#),
        ] {
            assert_eq!(finish(before).unwrap().trim_end(), after);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for line in
            ["callq memcpy@PLT", "movl %fs:name(%rip), %eax", "incl %fs:(%rsp)", "incl %fs:(%eax)"]
        {
            assert!(finish(line).is_err(), "{line}");
        }
    }
}
