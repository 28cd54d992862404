//! References and tables, and the instructions that the runtime carries out.

use std::mem::offset_of;

use wasmify_sfi_runtime::ValType;
use wasmify_sfi_runtime::abi::{Header, Service};
use wasmparser::{AbstractHeapType, HeapType, Operator};

use super::Function;
use crate::ir::{Ty, Value, value};
use crate::layout::Offset;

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
                let reference = self.service(Service::TableGet, &[table], 1);
                self.push(ValType::FuncRef, reference);
            }
            Operator::TableSet { table } => {
                self.push(ValType::I32, Value::Integer(1));
                self.service(Service::TableFill, &[table], 3);
            }
            Operator::TableSize { table } => {
                let len = self.service(Service::TableSize, &[table], 0);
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
        let words: String = words.iter().map(|word| format!(", i64 {word}")).collect();
        let serve = self.unit.runtime(offset_of!(Header, service));
        self.ir.call_runtime(&serve, format_args!("i32 {}{words}", service as u32));
        self.ir.load_state(Ty::I64, Offset::of_word(0))
    }
}
