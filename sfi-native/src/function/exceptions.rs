//! Exceptions, without an unwinder. `throw` leaves one in the instance's state and returns, and
//! each call that may have thrown is followed by a look there.

use wasmify_sfi_runtime::{Trap, ValType};
use wasmparser::{Catch, Operator};

use super::Function;
use crate::cpu::state;
use crate::ir::{Label, Ty, UNLIKELY, Value, value};
use crate::layout::{TAG_BITS, payload_bits};

impl Function<'_, '_> {
    /// Says whether this instruction throws.
    pub(super) fn throw(&mut self, operator: &Operator<'_>) -> bool {
        let ty = self.ty(ValType::ExnRef);
        let exception = match *operator {
            Operator::Throw { tag_index } => self.pack(tag_index),
            Operator::ThrowRef => {
                let exception = self.pop();
                let null = value!(self.ir, "icmp eq {ty} {exception}, 0");
                self.ir.trap_if(null, Trap::NullException);
                exception
            }
            _ => return false,
        };
        self.ir.store_state(ty, exception, self.plan.layout.exception);
        let handler = self.handler();
        self.leave_for(handler);
        true
    }

    pub(super) fn check_exception(&mut self) {
        let (thrown, handler) =
            (state::is_set(&mut self.ir, self.plan.layout.exception), self.handler());
        self.ir.jump_if(thrown, handler, UNLIKELY);
    }

    /// Writes the code that picks one of these clauses, off the present path.
    pub(super) fn handler_for(&mut self, clauses: &[Catch]) -> Label {
        let (handler, body, height) = (self.ir.label(), self.ir.label(), self.stack.len());
        let (ty, place) = (self.ty(ValType::ExnRef), self.plan.layout.exception);
        self.ir.jump(body);
        self.ir.begin(handler);
        let exception = self.ir.load_state(ty, place);
        let thrown = value!(self.ir, "trunc {ty} {exception} to i32");
        for clause in clauses {
            let (Catch::One { label, .. }
            | Catch::OneRef { label, .. }
            | Catch::All { label }
            | Catch::AllRef { label }) = *clause;
            let next = self.ir.label();
            if let Catch::One { tag, .. } | Catch::OneRef { tag, .. } = *clause {
                let other = value!(self.ir, "icmp ne i32 {thrown}, {}", tag + 1);
                self.ir.jump_if(other, next, "");
                self.unpack(tag, exception);
            }
            if matches!(clause, Catch::OneRef { .. } | Catch::AllRef { .. }) {
                self.push(ValType::ExnRef, exception);
            }
            self.ir.store_state(Ty::I32, Value::Zero, place);
            let target = self.branch(label);
            self.ir.jump(target);
            self.stack.truncate(height);
            self.ir.begin(next);
        }
        let outer = self.handler();
        self.ir.jump(outer);
        self.ir.begin(body);
        handler
    }

    /// Where an exception goes from here.
    fn handler(&mut self) -> Label {
        let enclosing = self.blocks.iter().rev().find_map(|block| block.handler);
        enclosing.unwrap_or_else(|| *self.unwind.get_or_insert_with(|| self.ir.label()))
    }

    fn pack(&mut self, tag: u32) -> Value {
        let (payload, whole) = (self.plan.module.payload(tag), self.ty(ValType::ExnRef));
        let (mut exception, mut shift) = (Value::Integer(i64::from(tag) + 1), TAG_BITS);
        for (ty, value) in payload.iter().zip(self.pop_many(payload.len())) {
            let (own, bits) = (self.ty(*ty), payload_bits(*ty));
            let number = value!(self.ir, "bitcast {own} {value} to i{bits}");
            let wide = value!(self.ir, "zext i{bits} {number} to {whole}");
            let moved = value!(self.ir, "shl {whole} {wide}, {shift}");
            exception = value!(self.ir, "or {whole} {exception}, {moved}");
            shift += bits;
        }
        exception
    }

    fn unpack(&mut self, tag: u32, exception: Value) {
        let (whole, mut shift) = (self.ty(ValType::ExnRef), TAG_BITS);
        for ty in self.plan.module.payload(tag) {
            let (own, bits) = (self.ty(*ty), payload_bits(*ty));
            let moved = value!(self.ir, "lshr {whole} {exception}, {shift}");
            let number = value!(self.ir, "trunc {whole} {moved} to i{bits}");
            let value = value!(self.ir, "bitcast i{bits} {number} to {own}");
            self.push(*ty, value);
            shift += bits;
        }
    }
}
