//! Linear memory.
//!
//! Every access is volatile, so LLVM neither drops, moves, splits nor invents one, and a trap
//! finds memory as the program left it. None is checked: whatever its 32-bit index is, it lies in
//! the instance's reservation, and the CPU stops it if it is out of bounds.

use std::fmt::Display;
use std::mem::offset_of;

use wasmify_sfi_runtime::ValType;
use wasmify_sfi_runtime::abi::{Header, PAGE, Service};
use wasmparser::Operator;

use super::instruction::extension;
use super::vector::Shape;
use super::{Function, Instruction};
use crate::ir::{Ty, Value, line, value};
use crate::layout::Offset;

/// A copy or fill of a constant length up to this is done in place.
const SHORT: u64 = 64;

impl Function<'_, '_> {
    /// A load or a store.
    pub(super) fn access(&mut self, instruction: &Instruction) -> Option<()> {
        let (offset, (stem, signed)) = (instruction.memory?.offset, instruction.stem());
        let ty = match instruction.shape {
            "i32" => ValType::I32,
            "i64" => ValType::I64,
            "f32" => ValType::F32,
            "f64" => ValType::F64,
            "v128" => ValType::V128,
            _ => return None,
        };
        let own = self.ty(ty);
        if let Some(part) = stem.strip_prefix("store") {
            let [index, value] = self.operands();
            match part.strip_suffix("_lane") {
                _ if part.is_empty() => self.store(own, value, index, offset),
                Some(bits) => {
                    let shape = Shape::integers(bits.parse().ok()?);
                    let lane = self.lane_of(value, shape, instruction.lane?);
                    self.store(shape.lane(), lane, index, offset);
                }
                None => {
                    let low = value!(self.ir, "trunc {own} {value} to i{part}");
                    self.store(format_args!("i{part}"), low, index, offset);
                }
            }
            return Some(());
        }
        let part = stem.strip_prefix("load")?;
        if ty == ValType::V128 && !part.is_empty() {
            return self.load_part_of_vector(part, instruction);
        }
        let index = self.pop();
        let value = if part.is_empty() {
            self.load(own, index, offset)
        } else {
            let low = self.load(format_args!("i{part}"), index, offset);
            value!(self.ir, "{} i{part} {low} to {own}", extension(signed))
        };
        self.push(ty, value);
        Some(())
    }

    /// `part` is like `8x8`, `16_splat`, `32_zero` or `64_lane`.
    fn load_part_of_vector(&mut self, part: &str, instruction: &Instruction) -> Option<()> {
        let (offset, (_, signed)) = (instruction.memory?.offset, instruction.stem());
        let (bits, how) = part.split_once(['x', '_'])?;
        let shape = Shape::integers(bits.parse().ok()?);
        let into = if how == "lane" { self.pop_vector(shape) } else { Value::Zero };
        let index = self.pop();
        if part.contains('x') {
            let (half, wide) = (shape.half(), shape.widened().half());
            let lanes = self.load(half, index, offset);
            let lanes = value!(self.ir, "{} {half} {lanes} to {wide}", extension(signed));
            self.push_vector(wide, lanes);
            return Some(());
        }
        let value = self.load(shape.lane(), index, offset);
        let lanes = match how {
            "splat" => self.splat(shape, value),
            _ => self.with_lane(shape, into, instruction.lane.unwrap_or(0), value),
        };
        self.push_vector(shape, lanes);
        Some(())
    }

    fn load(&mut self, ty: impl Display, index: Value, offset: u64) -> Value {
        let at = self.address(index, offset);
        value!(self.ir, "load volatile {ty}, {at}, align 1")
    }

    fn store(&mut self, ty: impl Display, value: Value, index: Value, offset: u64) {
        let at = self.address(index, offset);
        line!(self.ir, "store volatile {ty} {value}, {at}, align 1");
    }

    /// Says whether this is an instruction on memory as a whole.
    pub(super) fn bulk_memory(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            Operator::MemorySize { .. } => {
                let bytes =
                    self.ir.load_state(Ty::I64, Offset::of_field(offset_of!(Header, memory_len)));
                let pages = value!(self.ir, "lshr i64 {bytes}, {}", PAGE.ilog2());
                self.push_word(pages);
            }
            Operator::MemoryGrow { .. } => {
                let old = self.service(Service::MemoryGrow, &[], 1);
                self.push_word(old);
            }
            Operator::MemoryInit { data_index, .. } => {
                _ = self.service(Service::MemoryInit, &[data_index], 3)
            }
            Operator::DataDrop { data_index } => {
                _ = self.service(Service::DataDrop, &[data_index], 0)
            }
            Operator::MemoryCopy { .. } => {
                let [to, from, len] = self.operands();
                let Some((piece, _, offsets)) = pieces(len) else {
                    self.bulk(offset_of!(Header, copy), [to, from, len]);
                    return true;
                };
                let values: Vec<_> =
                    offsets.iter().map(|at| self.load(&piece, from, *at)).collect();
                for (at, value) in offsets.into_iter().zip(values) {
                    self.store(&piece, value, to, at);
                }
            }
            Operator::MemoryFill { .. } => {
                let [to, byte, len] = self.operands();
                let Some((piece, size, offsets)) = pieces(len) else {
                    self.bulk(offset_of!(Header, fill), [to, byte, len]);
                    return true;
                };
                let bytes = Shape::bytes(size);
                let byte = value!(self.ir, "trunc i32 {byte} to i8");
                let lanes = self.splat(bytes, byte);
                let value = value!(self.ir, "bitcast {bytes} {lanes} to {piece}");
                offsets.iter().for_each(|at| self.store(&piece, value, to, *at));
            }
            _ => return false,
        }
        true
    }

    fn bulk(&mut self, function: usize, [to, source, len]: [Value; 3]) {
        let function = self.unit.runtime(function);
        self.ir.call_runtime(&function, format_args!("i32 {to}, i32 {source}, i32 {len}"));
    }
}

/// The type, size and offsets of accesses that cover a short, constant length. The last bytes come
/// first: if those are in bounds all are, so a trap leaves nothing half written.
fn pieces(len: Value) -> Option<(String, u32, Vec<u64>)> {
    let Value::Integer(len) = len else { return None };
    let len = u64::try_from(len).ok().filter(|len| (1..=SHORT).contains(len))?;
    let size = 1 << len.min(16).ilog2();
    let offsets = (0..len.div_ceil(size)).rev().map(|index| (index * size).min(len - size));
    let ty = if size == 16 { "<2 x i64>".to_owned() } else { format!("i{}", size * 8) };
    Some((ty, size as u32, offsets.collect()))
}
