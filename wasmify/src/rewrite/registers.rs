//! How x86-64 passes arguments, which decides what a call of the wrong type does natively.
//!
//! Integers and pointers take one row of registers in turn, whatever their widths are, and
//! floating-point numbers take another. So a callee does not notice arguments that it has no
//! parameter for, nor the lack of one that it never reads.

use walrus::ir::{Instr, InstrSeq, LocalGet, LocalSet, LocalTee, UnaryOp, Visitor, dfs_in_order};
use walrus::{Function, FunctionKind, InstrSeqBuilder, LocalId, ValType};

pub fn is_integer(ty: ValType) -> bool {
    matches!(ty, ValType::I32 | ValType::I64)
}

/// For each parameter: whether its register is an integer's, and its position in that row.
pub fn assign(params: &[ValType]) -> Vec<(bool, usize)> {
    let before = |at: usize| {
        params[..at].iter().filter(move |it| is_integer(**it) == is_integer(params[at]))
    };
    (0..params.len()).map(|at| (is_integer(params[at]), before(at).count())).collect()
}

/// Turns the integer on the stack into one of the second type. Writing 32 bits of a register clears
/// the rest.
pub fn convert(body: &mut InstrSeqBuilder<'_>, types: [ValType; 2]) {
    match types {
        [ValType::I32, ValType::I64] => _ = body.unop(UnaryOp::I64ExtendUI32),
        [ValType::I64, ValType::I32] => _ = body.unop(UnaryOp::I32WrapI64),
        _ => {}
    }
}

pub fn push_zero(body: &mut InstrSeqBuilder<'_>, ty: ValType) {
    match ty {
        ValType::I32 => body.i32_const(0),
        ValType::I64 => body.i64_const(0),
        ValType::F32 => body.f32_const(0.0),
        ValType::F64 => body.f64_const(0.0),
        _ => body.unreachable(),
    };
}

/// Whether a function may read the argument at this position.
pub fn reads(function: &Function, position: usize) -> bool {
    let FunctionKind::Local(code) = &function.kind else { return true };
    let mut search = Reads { local: code.args[position], written: vec![false], found: false };
    dfs_in_order(&mut search, code, code.entry_block());
    search.found
}

/// The compiler may use a parameter's local for other values, so only a read before a write counts.
struct Reads {
    local: LocalId,
    /// For each open block: whether every way to the present place has written the local.
    written: Vec<bool>,
    found: bool,
}

impl Visitor<'_> for Reads {
    fn start_instr_seq(&mut self, _: &InstrSeq) {
        self.written.extend(self.written.last().copied());
    }

    fn end_instr_seq(&mut self, _: &InstrSeq) {
        self.written.pop();
    }

    fn visit_instr(&mut self, instruction: &Instr, _: &walrus::InstrLocId) {
        let Some(written) = self.written.last_mut() else { return };
        match instruction {
            Instr::LocalGet(LocalGet { local }) if *local == self.local => self.found |= !*written,
            Instr::LocalSet(LocalSet { local }) | Instr::LocalTee(LocalTee { local }) => {
                *written |= *local == self.local;
            }
            _ => {}
        }
    }
}
