//! Multiplies 128-bit numbers in place, with a wide instruction.
//!
//! Code that is compiled without wide arithmetic, as all Rust is, calls `__multi3` for each such
//! product and for each 64-bit one whose overflow it checks. Hash tables do that for every key.

use walrus::ir::{
    self, BinaryOp, Binop, I64MulWideU, Instr, InstrSeq, LocalGet, LocalSet, MemArg, Store,
    StoreKind, VisitorMut,
};
use walrus::{FunctionId, Module, ValType};

pub fn inline(module: &mut Module) {
    // It takes the address for the product, and the low and high half of each factor.
    let fits = |id: &FunctionId| {
        module.types.params_results(module.funcs.get(*id).ty()) == (&[ValType::I64; 5], &[])
    };
    let multiply = module.funcs.by_name("__multi3").filter(fits);
    let (Some(multiply), Ok(memory)) = (multiply, module.get_memory_id()) else { return };

    let [to, a_low, a_high, b_low, b_high, high] =
        [(); 6].map(|()| module.locals.add(ValType::I64));
    let get = |local| Instr::from(LocalGet { local });
    let set = |local| Instr::from(LocalSet { local });
    let [times, plus] = [BinaryOp::I64Mul, BinaryOp::I64Add].map(|op| Instr::from(Binop { op }));
    let kind = StoreKind::I64 { atomic: false };
    let store = |offset| Instr::from(Store { memory, kind, arg: MemArg { align: 8, offset } });
    let code = [
        vec![set(b_high), set(b_low), set(a_high), set(a_low), set(to)],
        vec![get(to), get(a_low), get(b_low), I64MulWideU {}.into(), set(high), store(0)],
        vec![get(to), get(high), get(a_low), get(b_high), times.clone(), plus.clone()],
        vec![get(a_high), get(b_low), times, plus, store(8)],
    ];

    let mut inliner = Inliner { callee: multiply, code: code.concat() };
    for (_, function) in module.funcs.iter_local_mut() {
        let entry = function.entry_block();
        ir::dfs_pre_order_mut(&mut inliner, function, entry);
    }
}

/// Puts `code` in the place of each call of `callee`.
struct Inliner {
    callee: FunctionId,
    code: Vec<Instr>,
}

impl VisitorMut for Inliner {
    fn start_instr_seq_mut(&mut self, sequence: &mut InstrSeq) {
        for (instruction, at) in std::mem::take(&mut sequence.instrs) {
            match instruction {
                Instr::Call(call) if call.func == self.callee => {
                    sequence.instrs.extend(self.code.iter().map(|it| (it.clone(), at)));
                }
                other => sequence.instrs.push((other, at)),
            }
        }
    }
}
