//! The adapters, and the one *dispatcher* that they share.
//!
//! An adapter spreads its arguments over two rows of 64-bit registers. The dispatcher has a call for
//! each type of callee, which takes its arguments from those. So the code grows with the number of
//! types, and not with the number of their pairs.

use anyhow::{Context, Result};
use walrus::ir::{BinaryOp, UnaryOp};
use walrus::{FunctionBuilder, FunctionId, InstrSeqBuilder, LocalId, Module, TypeId, ValType};

use super::Casts;
use super::records::Field;
use crate::rewrite::{layout, registers};

/// A variadic call passes the address of its further arguments, which lie this near the stack pointer.
const NEAR: i64 = 4096;

/// The registers of the dispatcher, each with whether it is an integer's and its place in that row.
type Registers = Vec<(bool, usize)>;

/// Returns an adapter for each of `casts.adapted`.
pub fn write(module: &mut Module, casts: &Casts) -> Result<Vec<FunctionId>> {
    let of_type = |ty: &TypeId| registers::assign(module.types.params(*ty));
    let mut all: Registers = casts.records.types.iter().flat_map(of_type).collect();
    all.sort_unstable();
    all.dedup();
    let dispatcher = dispatcher(module, casts, &all)?;
    casts.adapted.iter().map(|ty| adapter(module, casts, *ty, dispatcher, &all)).collect()
}

/// Takes the registers and a table index, and returns the bits of the result.
fn dispatcher(module: &mut Module, casts: &Casts, all: &Registers) -> Result<FunctionId> {
    let memory = module.get_memory_id()?;
    let params = [vec![ValType::I64; all.len()], vec![ValType::I32]].concat();
    let args: Vec<LocalId> = params.iter().map(|ty| module.locals.add(*ty)).collect();
    let (index, tag) = (args[all.len()], module.locals.add(ValType::I32));
    let mut function = FunctionBuilder::new(&mut module.types, &params, &[ValType::I64]);
    let mut body = function.name("wasmify:dispatch".to_owned()).func_body();
    casts.records.load(&mut body, memory, index, Field::Tag);
    body.local_set(tag);
    for &ty in &casts.records.types {
        let (params, results) = module.types.params_results(ty);
        let call = |code: &mut InstrSeqBuilder<'_>| {
            for (register, param) in registers::assign(params).into_iter().zip(params) {
                code.local_get(args[all.partition_point(|it| *it < register)]);
                from_bits(code, *param);
            }
            code.local_get(index).call_indirect(ty, casts.table);
            match results {
                [result] => to_bits(code, *result),
                _ => _ = code.i64_const(0),
            }
            code.return_();
        };
        body.local_get(tag).i32_const(casts.records.tag(ty).into()).binop(BinaryOp::I32Eq);
        body.if_else(None, call, |_| {});
    }
    body.unreachable();
    Ok(function.finish(args, &mut module.funcs))
}

fn adapter(
    module: &mut Module,
    casts: &Casts,
    ty: TypeId,
    dispatcher: FunctionId,
    all: &Registers,
) -> Result<FunctionId> {
    let memory = module.get_memory_id()?;
    let stack = layout::stack_pointer(module).context("the module has no stack pointer")?.id();
    let (params, results) = module.types.params_results(ty);
    let (params, results) = (params.to_vec(), results.to_vec());
    let args: Vec<LocalId> = params.iter().map(|ty| module.locals.add(*ty)).collect();
    let (passed, index) = (registers::assign(&params), module.locals.add(ValType::I32));
    let mut function = FunctionBuilder::new(&mut module.types, &params, &results);
    let mut body = function.name("wasmify:adapt".to_owned()).func_body();
    body.global_get(casts.callee).local_set(index).block(None, |code| {
        let unfit = code.id();
        code.local_get(index).i32_const(casts.first_entry.cast_signed());
        code.binop(BinaryOp::I32GeU).br_if(unfit);
        casts.records.load(code, memory, index, Field::Tag);
        code.unop(UnaryOp::I32Eqz).br_if(unfit);
        for (field, is_integer) in [(Field::Integers, true), (Field::Floats, false)] {
            casts.records.load(code, memory, index, field);
            code.i32_const(passed.iter().filter(|it| it.0 == is_integer).count() as i32);
            code.binop(BinaryOp::I32GtU).br_if(unfit);
        }
        // A callee that takes an `int` would get that address, where natively it gets the argument.
        if let (Some(ValType::I64), Some(&(_, position @ ..8))) = (params.last(), passed.last()) {
            casts.records.load(code, memory, index, Field::Narrow);
            code.i32_const(position as i32).binop(BinaryOp::I32ShrU);
            code.local_get(args[args.len() - 1]).global_get(stack).binop(BinaryOp::I64Sub);
            code.i64_const(NEAR).binop(BinaryOp::I64LtU).binop(BinaryOp::I32And).br_if(unfit);
        }
        for register in all {
            match passed.iter().position(|it| it == register) {
                Some(at) => to_bits(code.local_get(args[at]), params[at]),
                None => _ = code.i64_const(0),
            }
        }
        code.local_get(index).call(dispatcher);
        match results[..] {
            [result] => from_bits(code, result),
            _ => _ = code.drop(),
        }
        code.return_();
    });
    // The call as it was written, which traps unless the entry is a callback of this type.
    args.iter().for_each(|arg| _ = body.local_get(*arg));
    body.local_get(index).call_indirect(ty, casts.table);
    Ok(function.finish(args, &mut module.funcs))
}

fn to_bits(code: &mut InstrSeqBuilder<'_>, ty: ValType) {
    match ty {
        ValType::F32 => _ = code.unop(UnaryOp::I32ReinterpretF32).unop(UnaryOp::I64ExtendUI32),
        ValType::F64 => _ = code.unop(UnaryOp::I64ReinterpretF64),
        _ => registers::convert(code, [ty, ValType::I64]),
    }
}

fn from_bits(code: &mut InstrSeqBuilder<'_>, ty: ValType) {
    match ty {
        ValType::F32 => _ = code.unop(UnaryOp::I32WrapI64).unop(UnaryOp::F32ReinterpretI32),
        ValType::F64 => _ = code.unop(UnaryOp::F64ReinterpretI64),
        _ => registers::convert(code, [ValType::I64, ty]),
    }
}
