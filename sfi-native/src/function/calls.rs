//! Direct, indirect and tail calls.

use std::mem::offset_of;

use wasmify_sfi_runtime::abi::{Function as Record, Header};
use wasmify_sfi_runtime::{Trap, ValType};
use wasmparser::Operator;

use super::Function;
use crate::ir::{IN_STATE, UNLIKELY, Value, line, value};
use crate::module::Signature;

impl Function<'_, '_> {
    /// Says whether this is a call.
    pub(super) fn call(&mut self, operator: &Operator<'_>) -> bool {
        let (module, throws) = (&self.plan.module, &self.plan.throws);
        let (callee, signature, throws) = match *operator {
            Operator::Call { function_index: index }
            | Operator::ReturnCall { function_index: index } => {
                (self.unit.function(index), module.signature(index), throws.function(index))
            }
            Operator::CallIndirect { type_index, table_index }
            | Operator::ReturnCallIndirect { type_index, table_index } => {
                let ty = module.types[type_index as usize];
                let code = self.checked_callee(table_index, ty);
                (code.to_string(), &module.signatures[ty], throws.indirect(ty))
            }
            _ => return false,
        };
        let args = self.pop_many(signature.params.len());
        if matches!(operator, Operator::Call { .. } | Operator::CallIndirect { .. }) {
            let results = self.plan.call(&mut self.ir, &callee, signature, &args);
            if throws {
                self.check_exception();
            }
            self.stack.extend(signature.results.iter().copied().zip(results));
        } else {
            self.tail_call(&callee, signature, &args);
        }
        true
    }

    /// The code of the table entry that the stack names, which must have this signature.
    fn checked_callee(&mut self, table: u32, signature: usize) -> Value {
        let fixed = self.plan.fixed_table.len();
        if table != 0 || fixed == 0 {
            return self.callee_of_instance(table, signature);
        }
        let (array, index) = (self.unit.array("fixed_table"), self.pop());
        let ir = &mut self.ir;
        let (code, other, found) = (ir.slot("ptr"), ir.label(), ir.label());
        let wide = value!(ir, "zext i32 {index} to i64");
        let outside = value!(ir, "icmp uge i64 {wide}, {fixed}");
        ir.jump_if(outside, other, UNLIKELY);
        let entry = value!(ir, "getelementptr [2 x i64], ptr {array}, i64 {wide}");
        let ty = ir.word_at(entry, 1);
        let ty = value!(ir, "load i64, ptr {ty}");
        let wrong = value!(ir, "icmp ne i64 {ty}, {signature}");
        ir.jump_if(wrong, other, UNLIKELY);
        let callee = value!(ir, "load ptr, ptr {entry}");
        line!(ir, "store ptr {callee}, ptr {code}");
        ir.jump(found);

        ir.begin(other);
        if let Some(adapter) = self.plan.adapters.find(self.index, signature) {
            let (adapter, adapters) = (self.unit.function(adapter), &self.plan.adapters);
            let ir = &mut self.ir;
            let usual = ir.label();
            let beyond = value!(ir, "icmp uge i32 {index}, {}", adapters.first_entry);
            ir.jump_if(beyond, usual, "");
            ir.store_state("i32", index, self.plan.layout.global(adapters.global));
            line!(ir, "store ptr {adapter}, ptr {code}");
            ir.jump(found);
            ir.begin(usual);
        }
        self.push(ValType::I32, index);
        let callee = self.callee_of_instance(table, signature);
        line!(self.ir, "store ptr {callee}, ptr {code}");
        self.ir.jump(found);
        self.ir.begin(found);
        value!(self.ir, "load ptr, ptr {code}")
    }

    /// The same from the instance's own table, which also has the host's callbacks.
    fn callee_of_instance(&mut self, table: u32, signature: usize) -> Value {
        let entry = self.table_entry(table);
        let record = value!(self.ir, "load ptr, ptr {entry}, {IN_STATE}");
        let null = value!(self.ir, "icmp eq ptr {record}, null");
        self.ir.trap_if(null, Trap::NullCall);
        let ty = self.ir.byte_at(record, offset_of!(Record, ty));
        let ty = value!(self.ir, "load i64, ptr {ty}, {IN_STATE}");
        let wrong = value!(self.ir, "icmp ne i64 {ty}, {signature}");
        self.ir.trap_if(wrong, Trap::BadSignature);
        self.ir.store_state("ptr", record, offset_of!(Header, callee));
        let code = self.ir.byte_at(record, offset_of!(Record, code));
        value!(self.ir, "load ptr, ptr {code}, {IN_STATE}")
    }

    fn tail_call(&mut self, callee: &str, signature: &Signature, args: &[Value]) {
        let (returns, args) = (self.plan.returns(signature), self.plan.list(signature, args));
        let (ir, types) = (&mut self.ir, &signature.results);
        let first = ir.call(format_args!("musttail call {returns} {callee}({args})"), types);
        // The callee has left its other results in their places.
        self.plan.ret(ir, signature, first.as_slice());
        self.skipping = Some(0);
    }
}
