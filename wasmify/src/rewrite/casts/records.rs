//! A record of four bytes for each entry of the table, in pages at the end of the guest's memory.
//!
//! The guest can change them. That only leads to a call which wasm checks like any other.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use walrus::ir::{BinaryOp, ExtendedLoad, LoadKind, MemArg, Value};
use walrus::{
    ConstExpr, DataKind, ElementItems, ElementKind, FunctionId, InstrSeqBuilder, LocalId, MemoryId,
    Module, TypeId, ValType,
};

use crate::rewrite::registers;

const SIZE: u32 = 4;
const PAGE: u64 = 1 << 16;
/// Entries that the host's callbacks can take before their indices share records with others.
const SPARE_ENTRIES: u32 = 1024;

#[derive(Clone, Copy)]
pub enum Field {
    /// The position of the function's type in [`Records::types`], plus 1. It is 0 for an entry
    /// whose calls are not adapted.
    Tag,
    /// How many integer arguments, and how many floating-point ones, a caller has to pass.
    Integers,
    Floats,
    /// A bit for each of the first eight integer parameters that has only 32 bits.
    Narrow,
}

#[derive(Default)]
pub struct Records {
    pub types: Vec<TypeId>,
    bytes: Vec<u8>,
    address: u32,
    /// Keeps any index within the records.
    mask: u32,
}

impl Records {
    pub fn of(module: &Module, foreign: &BTreeSet<FunctionId>) -> Records {
        let mut records = Records::default();
        for element in module.elements.iter() {
            let (
                ElementKind::Active { offset: ConstExpr::Value(Value::I32(offset)), .. },
                ElementItems::Functions(functions),
            ) = (&element.kind, &element.items)
            else {
                continue;
            };
            for (index, function) in (offset.cast_unsigned() as usize..).zip(functions) {
                if foreign.contains(function)
                    && let Some(record) = records.describe(module, *function)
                {
                    let at = index * SIZE as usize;
                    records.bytes.resize(records.bytes.len().max(at + record.len()), 0);
                    records.bytes[at..at + record.len()].copy_from_slice(&record);
                }
            }
        }
        records
    }

    fn describe(&mut self, module: &Module, function: FunctionId) -> Option<[u8; SIZE as usize]> {
        let function = module.funcs.get(function);
        let ty = Some(function.ty()).filter(|ty| super::is_plain(module, *ty))?;
        if self.tag(ty) == 0 && self.types.len() < u8::MAX.into() {
            self.types.push(ty);
        }
        let params = module.types.params(ty);
        let mut record = [self.tag(ty), 0, 0, 0];
        for (at, (is_integer, position)) in registers::assign(params).into_iter().enumerate().rev()
        {
            let field = if is_integer { Field::Integers } else { Field::Floats } as usize;
            if record[field] == 0 && registers::reads(function, at) {
                record[field] = u8::try_from(position + 1).ok()?;
            }
            if params[at] == ValType::I32 && position < 8 {
                record[Field::Narrow as usize] |= 1 << position;
            }
        }
        Some(record)
    }

    pub fn tag(&self, ty: TypeId) -> u8 {
        self.types.iter().position(|it| *it == ty).map_or(0, |at| at as u8 + 1)
    }

    /// Puts the records for a table of this size into the module.
    pub fn store(&mut self, module: &mut Module, entries: u32) -> Result<()> {
        let memory = module.get_memory_id()?;
        let start = module.memories.get(memory).initial * PAGE;
        self.mask = (entries + SPARE_ENTRIES).next_power_of_two() - 1;
        let end = start + u64::from(self.mask + 1) * u64::from(SIZE);
        ensure!(end < 1 << 32, "the module's data and stack do not fit in 4 GiB");
        self.address = start as u32;
        let offset = ConstExpr::Value(Value::I32(self.address.cast_signed()));
        let data = module.data.add(DataKind::Active { memory, offset }, self.bytes.clone());
        let memory = module.memories.get_mut(memory);
        memory.initial = end.div_ceil(PAGE);
        memory.data_segments.insert(data);
        Ok(())
    }

    /// Pushes a field of the entry whose index is in a local.
    pub fn load(
        &self,
        code: &mut InstrSeqBuilder<'_>,
        memory: MemoryId,
        index: LocalId,
        field: Field,
    ) {
        code.local_get(index).i32_const(self.mask.cast_signed()).binop(BinaryOp::I32And);
        code.i32_const(SIZE.ilog2().cast_signed()).binop(BinaryOp::I32Shl);
        let place = MemArg { align: 1, offset: u64::from(self.address) + field as u64 };
        code.load(memory, LoadKind::I32_8 { kind: ExtendedLoad::ZeroExtend }, place);
    }
}
