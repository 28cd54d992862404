//! The instructions that send a call of the wrong type to its adapter. They have no branch.

use anyhow::Result;
use walrus::ir::{BinaryOp, Instr, InstrLocId, InstrSeq, VisitorMut, dfs_pre_order_mut};
use walrus::{FunctionBuilder, Module, TypeId, ValType};

use super::Casts;
use super::records::Field;

type Code = Vec<(Instr, InstrLocId)>;

pub fn insert(module: &mut Module, casts: &Casts) -> Result<()> {
    let memory = module.get_memory_id()?;
    let [index, tag] = [(); 2].map(|()| module.locals.add(ValType::I32));
    let mut scratch = FunctionBuilder::new(&mut module.types, &[], &[]);
    let guards = (casts.first_entry..).zip(&casts.adapted).map(|(entry, &ty)| {
        let mut code = scratch.dangling_instr_seq(None);
        code.local_tee(index)
            .global_set(casts.callee)
            .i32_const(entry.cast_signed())
            .local_get(index);
        // The product is 0 if the tag is 0 or is this type's.
        casts.records.load(&mut code, memory, index, Field::Tag);
        code.local_tee(tag).local_get(tag).i32_const(casts.records.tag(ty).into());
        code.binop(BinaryOp::I32Xor).binop(BinaryOp::I32Mul).select(None);
        (ty, code.instrs().to_vec())
    });
    let guards: Vec<(TypeId, Code)> = guards.collect();
    edit(module, casts, |done, ty| {
        done.extend(guards.iter().filter(|it| it.0 == ty).flat_map(|it| it.1.iter().cloned()));
    });
    Ok(())
}

pub fn remove(module: &mut Module, casts: &Casts) {
    edit(module, casts, |done, ty| {
        let sets_callee =
            |it: &(Instr, _)| matches!(&it.0, Instr::GlobalSet(it) if it.global == casts.callee);
        if let Some(second) =
            done.iter().rposition(sets_callee).filter(|_| casts.adapted.contains(&ty))
        {
            done.truncate(second - 1);
        }
    });
}

/// Lets `change` work on the code before each indirect call, whose type it is given.
fn edit(module: &mut Module, casts: &Casts, change: impl FnMut(&mut Code, TypeId)) {
    struct Editor<F>(F);
    impl<F: FnMut(&mut Code, TypeId)> VisitorMut for Editor<F> {
        fn start_instr_seq_mut(&mut self, sequence: &mut InstrSeq) {
            if !sequence.iter().any(|it| it.0.is_call_indirect()) {
                return;
            }
            for instruction in std::mem::take(&mut sequence.instrs) {
                if let Instr::CallIndirect(call) = &instruction.0 {
                    self.0(&mut sequence.instrs, call.ty);
                }
                sequence.instrs.push(instruction);
            }
        }
    }
    let mut editor = Editor(change);
    for (_, code) in module.funcs.iter_local_mut().filter(|it| casts.callers.contains(&it.0)) {
        let entry = code.entry_block();
        dfs_pre_order_mut(&mut editor, code, entry);
    }
}
