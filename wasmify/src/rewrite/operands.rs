//! Finds an operand in the code before its instruction.

use walrus::ir::Instr;

/// The search ends this many instructions back, so that a pass over a function stays linear.
const FARTHEST: usize = 64;

/// Where the instructions start that compute the top of the stack at the end of `code`, if they are
/// simple ones. The operand below it is complete just before that.
pub fn start_of_operand<'a>(
    code: impl DoubleEndedIterator<Item = &'a Instr> + ExactSizeIterator,
) -> Option<usize> {
    let mut needed = 1;
    for (at, instruction) in code.enumerate().rev().take(FARTHEST) {
        needed += match instruction {
            Instr::Const(_) | Instr::LocalGet(_) | Instr::GlobalGet(_) => -1,
            Instr::Unop(_) | Instr::Load(_) | Instr::LocalTee(_) => 0,
            Instr::Binop(_) => 1,
            Instr::Select(_) => 2,
            _ => return None,
        };
        if needed == 0 {
            return Some(at);
        }
    }
    None
}
