//! Translates one function. Its code has been validated, so operands have the right types.
//!
//! No instruction that is written here has undefined behaviour or gives poison in LLVM's terms,
//! whatever its operands are. LLVM would be free to drop the checks around it otherwise.

mod address;
mod calls;
mod control;
mod exceptions;
mod float;
mod instruction;
mod integer;
mod memory;
mod swaps;
mod tables;
mod vector;

use std::collections::HashMap;

use wasmify_sfi_runtime::ValType;
use wasmparser::Operator;

use crate::error::{Result, unsupported};
use crate::ir::{Ir, Label, Ty, Value, line, value};
use crate::module::{Signature, val_type};
use crate::unit::{Plan, Unit};
use address::Indices;
use control::Block;
use instruction::Instruction;
use swaps::Swaps;

struct Function<'a, 'u> {
    unit: &'u mut Unit<'a>,
    plan: &'a Plan<'a>,
    index: u32,
    signature: &'a Signature,
    ir: Ir,
    /// The type and the slot of each local.
    locals: Vec<(ValType, Value)>,
    /// What the slots of locals are known to hold, since the last place where paths met.
    known: HashMap<u32, Value>,
    indices: Indices,
    swaps: Swaps,
    stack: Vec<(ValType, Value)>,
    blocks: Vec<Block>,
    /// After a branch that is always taken: how many blocks have been opened since.
    skipping: Option<usize>,
    /// The block that returns with an exception, once one needs it.
    unwind: Option<Label>,
}

/// Adds a function to the unit, unless it is an import.
pub fn define(unit: &mut Unit<'_>, index: u32) -> Result<()> {
    let (plan, level) = (unit.plan, unit.level);
    let Some(body) = plan.module.body(index) else { return Ok(()) };
    let signature = plan.module.signature(index);
    let mut function = Function {
        unit,
        plan,
        index,
        signature,
        ir: Ir::default(),
        locals: Vec::new(),
        known: HashMap::new(),
        indices: Indices::default(),
        swaps: Swaps::default(),
        stack: Vec::new(),
        blocks: Vec::new(),
        skipping: None,
        unwind: None,
    };
    let (list, params) = plan.receive(&mut function.ir, signature);
    signature.params.iter().zip(&params).for_each(|(ty, value)| function.add_local(*ty, *value));
    for locals in body.get_locals_reader()? {
        let (count, ty) = locals?;
        (0..count).for_each(|_| function.add_local(val_type(ty), Value::Zero));
    }
    function.open_body();
    for operator in body.get_operators_reader()? {
        function.translate(operator?)?;
    }
    let ir = function.finish();
    let symbol = plan.symbols.function(index, level);
    unit.define(symbol, &plan.returns(signature), &list, ir);
    Ok(())
}

impl Function<'_, '_> {
    fn translate(&mut self, operator: Operator<'_>) -> Result<()> {
        use Operator::*;
        if self.skip(&operator) {
            return Ok(());
        }
        match operator {
            Nop => {}
            Drop => {
                if self.pop() == Value::Integer(crate::UNLIKELY.into()) {
                    line!(self.ir, r#"call void asm sideeffect "", ""() cold"#);
                }
            }
            Select | TypedSelect { .. } => self.select(),
            LocalGet { local_index } => self.get_local(local_index),
            LocalSet { local_index } => self.set_local(local_index),
            LocalTee { local_index } => {
                self.set_local(local_index);
                self.get_local(local_index);
            }
            GlobalGet { global_index } => self.get_global(global_index),
            GlobalSet { global_index } => {
                let (ty, value) = self.pop_typed();
                self.ir.store_state(ty, value, self.plan.layout.global(global_index));
            }
            I32Const { value } => self.constant(ValType::I32, value.cast_unsigned().into()),
            I64Const { value } => self.constant(ValType::I64, value.cast_unsigned().into()),
            F32Const { value } => self.constant(ValType::F32, value.bits().into()),
            F64Const { value } => self.constant(ValType::F64, value.bits().into()),
            V128Const { value } => self.constant(ValType::V128, value.i128().cast_unsigned()),
            I8x16Shuffle { lanes } => self.shuffle(lanes),
            _ => {
                let instruction = Instruction::of(&operator);
                let done = self.control(&operator)?
                    || self.call(&operator)
                    || self.throw(&operator)
                    || self.table(&operator)
                    || self.bulk_memory(&operator)
                    || self.computation(&instruction).is_some();
                if !done {
                    let Instruction { shape, name, .. } = instruction;
                    return unsupported(format_args!("the instruction `{shape}.{name}`"));
                }
            }
        }
        Ok(())
    }

    /// `None` if there is no such instruction.
    fn computation(&mut self, instruction: &Instruction) -> Option<()> {
        match instruction.shape {
            _ if instruction.memory.is_some() => return self.access(instruction),
            "i32" => self.integer(ValType::I32, instruction),
            "i64" => self.integer(ValType::I64, instruction),
            "f32" => self.float(ValType::F32, instruction),
            "f64" => self.float(ValType::F64, instruction),
            _ => self.vector(instruction),
        }?;
        self.hide_float();
        Some(())
    }

    fn ty(&self, ty: ValType) -> Ty {
        self.plan.layout.ty(ty)
    }

    fn push(&mut self, ty: ValType, value: Value) {
        self.stack.push((ty, value));
    }

    fn push_condition(&mut self, condition: Value) {
        let number = value!(self.ir, "zext i1 {condition} to i32");
        self.push(ValType::I32, number);
    }

    fn pop_typed(&mut self) -> (Ty, Value) {
        let (ty, value) = self.stack.pop().expect("the code is valid");
        (self.ty(ty), value)
    }

    fn pop(&mut self) -> Value {
        self.pop_typed().1
    }

    /// The top of the stack, deepest first.
    fn pop_many(&mut self, count: usize) -> Vec<Value> {
        self.stack.drain(self.stack.len() - count..).map(|(_, value)| value).collect()
    }

    fn operands<const N: usize>(&mut self) -> [Value; N] {
        let values = self.pop_many(N);
        std::array::from_fn(|index| values[index])
    }

    fn pop_condition(&mut self) -> Value {
        let number = self.pop();
        value!(self.ir, "icmp ne i32 {number}, 0")
    }

    fn select(&mut self) {
        let condition = self.pop_condition();
        let ((ty, otherwise), then) = (self.pop_typed(), self.pop());
        let chosen = value!(self.ir, "select i1 {condition}, {ty} {then}, {ty} {otherwise}");
        self.push(ty.0, chosen);
    }

    /// Pushes the value with these bits. Those of a function reference are its index plus one.
    fn constant(&mut self, ty: ValType, bits: u128) {
        let (low, high) = (bits as u64 as i64, (bits >> 64) as i64);
        let value = match ty {
            ValType::I32 => Value::Integer((low as i32).into()),
            ValType::F32 => value!(self.ir, "bitcast i32 {} to float", low as i32),
            ValType::F64 => value!(self.ir, "bitcast i64 {low} to double"),
            ValType::V128 => {
                value!(self.ir, "bitcast <2 x i64> <i64 {low}, i64 {high}> to <2 x i64>")
            }
            _ => Value::Integer(low),
        };
        self.push(ty, value);
        self.hide_float();
    }

    fn add_local(&mut self, ty: ValType, first: Value) {
        let slot = self.ir.slot(self.slot_type(ty));
        self.locals.push((ty, slot));
        self.push(ty, first);
        self.set_local(self.locals.len() as u32 - 1);
    }

    /// [`address`] says why an `i32` is kept wide.
    fn slot_type(&self, ty: ValType) -> Ty {
        self.ty(if ty == ValType::I32 { ValType::I64 } else { ty })
    }

    fn get_local(&mut self, index: u32) {
        let (ty, slot) = self.locals[index as usize];
        let (slot_type, known) = (self.slot_type(ty), self.known.entry(index));
        let held = *known.or_insert_with(|| value!(self.ir, "load {slot_type}, ptr {slot}"));
        let value = if ty == ValType::I32 { self.narrow(held) } else { held };
        self.push(ty, value);
    }

    fn set_local(&mut self, index: u32) {
        let (value, (ty, slot)) = (self.pop(), self.locals[index as usize]);
        let slot_type = self.slot_type(ty);
        let held = if ty == ValType::I32 { self.widen(value) } else { value };
        line!(self.ir, "store {slot_type} {held}, ptr {slot}");
        self.known.insert(index, held);
    }

    fn get_global(&mut self, index: u32) {
        let global = &self.plan.module.globals[index as usize];
        if !global.mutable {
            return self.constant(global.ty, global.first);
        }
        let value = self.ir.load_state(self.ty(global.ty), self.plan.layout.global(index));
        self.push(global.ty, value);
    }

    fn finish(mut self) -> Ir {
        let results = self.pop_many(self.signature.results.len());
        self.plan.ret(&mut self.ir, self.signature, &results);
        if let Some(unwind) = self.unwind {
            self.ir.begin(unwind);
            self.plan.ret(&mut self.ir, self.signature, &vec![Value::Zero; results.len()]);
        }
        self.ir
    }
}
