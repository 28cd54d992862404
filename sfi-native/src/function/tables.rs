//! References and tables, and the instructions that the runtime carries out.

use std::mem::offset_of;

use wasmify_sfi_runtime::abi::{Function as Record, Header, STOP, Service};
use wasmify_sfi_runtime::{Trap, ValType};
use wasmparser::{AbstractHeapType, HeapType, Operator};

use super::Function;
use crate::ir::{IN_STATE, Value, line, value};

/// As many as [`Header::service`] takes.
const OPERANDS: usize = 5;

impl Function<'_, '_> {
    /// Says whether this is an instruction on references or tables.
    pub(super) fn table(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            Operator::RefNull {
                hty: HeapType::Abstract { ty: AbstractHeapType::Exn | AbstractHeapType::NoExn, .. },
            } => self.push(ValType::ExnRef, Value::Zero),
            // Both other kinds of reference are plain words here.
            Operator::RefNull { .. } => self.push(ValType::FuncRef, Value::Zero),
            Operator::RefIsNull => {
                let (ty, reference) = self.pop_typed();
                let null = value!(self.ir, "icmp eq {ty} {reference}, 0");
                self.push_condition(null);
            }
            Operator::RefFunc { function_index } => {
                self.constant(ValType::FuncRef, u128::from(function_index) + 1);
            }
            Operator::TableGet { table } => {
                let entry = self.table_entry(table);
                let reference = value!(self.ir, "load i64, ptr {entry}, {IN_STATE}");
                self.push(ValType::FuncRef, reference);
            }
            Operator::TableSet { table } => {
                let (reference, entry) = (self.pop(), self.table_entry(table));
                line!(self.ir, "store volatile i64 {reference}, ptr {entry}, {IN_STATE}");
            }
            Operator::TableSize { table } => {
                let len = self.table_len(table);
                self.push_word(len);
            }
            Operator::TableGrow { table } => {
                let old = self.service(Service::TableGrow, &[table], 2);
                self.push_word(old);
            }
            Operator::TableFill { table } => _ = self.service(Service::TableFill, &[table], 3),
            Operator::TableCopy { dst_table, src_table } => {
                self.service(Service::TableCopy, &[dst_table, src_table], 3);
            }
            Operator::TableInit { elem_index, table } => {
                self.service(Service::TableInit, &[table, elem_index], 3);
            }
            Operator::ElemDrop { elem_index } => {
                _ = self.service(Service::ElemDrop, &[elem_index], 0)
            }
            _ => return false,
        }
        true
    }

    pub(super) fn reference(&mut self, function: u32) -> Value {
        let (records, offset) =
            (self.unit.array("records"), function as usize * size_of::<Record>());
        let record = self.ir.byte_at(records, offset);
        value!(self.ir, "ptrtoint ptr {record} to i64")
    }

    /// The address of the entry whose index is on the stack, if that is in bounds.
    pub(super) fn table_entry(&mut self, table: u32) -> Value {
        let (index, len) = (self.pop(), self.table_len(table));
        let index = value!(self.ir, "zext i32 {index} to i64");
        let outside = value!(self.ir, "icmp uge i64 {index}, {len}");
        self.ir.trap_if(outside, Trap::TableOutOfBounds);
        let entries = self.ir.load_state("ptr", self.plan.layout.table(table));
        self.ir.word_at(entries, index)
    }

    fn table_len(&mut self, table: u32) -> Value {
        self.ir.load_state("i64", self.plan.layout.table(table) + size_of::<u64>())
    }

    /// Pushes a word that fits in 32 bits.
    pub(super) fn push_word(&mut self, word: Value) {
        let narrow = value!(self.ir, "trunc i64 {word} to i32");
        self.push(ValType::I32, narrow);
    }

    /// Hands an instruction to the runtime, with its immediates and so many operands.
    pub(super) fn service(
        &mut self,
        service: Service,
        immediates: &[u32],
        operands: usize,
    ) -> Value {
        let mut words: Vec<_> = immediates.iter().map(|it| Value::Integer((*it).into())).collect();
        for (ty, value) in self.stack.split_off(self.stack.len() - operands) {
            words.push(match ty {
                ValType::I32 => value!(self.ir, "zext i32 {value} to i64"),
                _ => value,
            });
        }
        words.resize(OPERANDS, Value::Zero);
        let ir = &mut self.ir;
        let list =
            *self.operand_slot.get_or_insert_with(|| ir.slot(format_args!("[{OPERANDS} x i64]")));
        for (index, word) in words.into_iter().enumerate() {
            let at = ir.word_at(list, index);
            line!(ir, "store i64 {word}, ptr {at}");
        }
        let serve = ir.load_state("ptr", offset_of!(Header, service));
        let result =
            value!(ir, "notail call i64 {serve}(ptr %vm, i32 {}, ptr {list})", service as u32);
        let stop = value!(ir, "icmp eq i64 {result}, {}", STOP.cast_signed());
        ir.trap_if(stop, Trap::Host);
        result
    }
}
