//! Floating point, for single numbers and for lanes.
//!
//! LLVM would turn `x * 1.0` into `x`, which leaves a signalling NaN as it is. So it is not told
//! what the operands of an arithmetic instruction are.

use std::fmt::Display;

use wasmify_sfi_runtime::ValType;

use super::instruction::sign;
use super::{Function, Instruction};
use crate::cpu::simd;
use crate::ir::{Value, value};

pub(super) fn predicate(name: &str) -> Option<String> {
    match name {
        "ne" => Some("une".to_owned()),
        "eq" | "lt" | "gt" | "le" | "ge" => Some(format!("o{name}")),
        _ => None,
    }
}

impl Function<'_, '_> {
    pub(super) fn float(&mut self, result: ValType, instruction: &Instruction) -> Option<()> {
        let (ty, (stem, signed), (from, last)) =
            (self.ty(result), instruction.stem(), self.pop_typed());
        if let Some(predicate) = predicate(stem) {
            let first = self.pop();
            let holds = value!(self.ir, "fcmp {predicate} {ty} {first}, {last}");
            self.push_condition(holds);
            return Some(());
        }
        let value = match stem {
            "convert_i32" | "convert_i64" => {
                value!(self.ir, "{}itofp {from} {last} to {ty}", sign(signed))
            }
            "reinterpret_i32" | "reinterpret_i64" => {
                value!(self.ir, "bitcast {from} {last} to {ty}")
            }
            "demote_f64" => self.demote(from, last, ty),
            "promote_f32" => self.promote(from, last, ty),
            _ => self.arithmetic(stem, ty, "i1", last, Self::pop)?,
        };
        self.push(result, value);
        Some(())
    }

    /// An operation within one type. `mask` is the type of a comparison, and `first` gives the
    /// other operand if there are two.
    pub(super) fn arithmetic(
        &mut self,
        name: &str,
        ty: impl Display + Copy,
        mask: impl Display,
        last: Value,
        first: impl FnOnce(&mut Self) -> Value,
    ) -> Option<Value> {
        let unary = match name {
            "neg" => return Some(value!(self.ir, "fneg {ty} {last}")),
            "abs" => Some("fabs"),
            "nearest" => Some("roundeven"),
            "sqrt" | "ceil" | "floor" | "trunc" => Some(name),
            _ => None,
        };
        if let Some(function) = unary {
            return Some(value!(self.ir, "call {ty} @llvm.{function}({ty} {last})"));
        }
        let first = first(self);
        Some(match name {
            "add" | "sub" | "mul" | "div" => self.exact(name, ty, first, last),
            "copysign" => value!(self.ir, "call {ty} @llvm.copysign({ty} {first}, {ty} {last})"),
            "min" | "max" => {
                let chosen =
                    value!(self.ir, "call {ty} @llvm.{name}imum({ty} {first}, {ty} {last})");
                let nan = value!(self.ir, "fcmp uno {ty} {first}, {last}");
                let quiet = self.exact("add", ty, first, last);
                value!(self.ir, "select {mask} {nan}, {ty} {quiet}, {ty} {chosen}")
            }
            "pmin" | "pmax" => {
                let predicate = if name == "pmin" { "olt" } else { "ogt" };
                let beats = value!(self.ir, "fcmp {predicate} {ty} {last}, {first}");
                value!(self.ir, "select {mask} {beats}, {ty} {last}, {ty} {first}")
            }
            _ => return None,
        })
    }

    fn exact(&mut self, name: &str, ty: impl Display, left: Value, right: Value) -> Value {
        let [left, right] = [left, right].map(|operand| self.opaque(&ty, operand));
        value!(self.ir, "f{name} {ty} {left}, {right}")
    }

    pub(super) fn demote(&mut self, from: impl Display, value: Value, to: impl Display) -> Value {
        let value = self.opaque(&from, value);
        value!(self.ir, "fptrunc {from} {value} to {to}")
    }

    pub(super) fn promote(&mut self, from: impl Display, value: Value, to: impl Display) -> Value {
        let value = self.opaque(&from, value);
        value!(self.ir, "fpext {from} {value} to {to}")
    }

    /// The same float or lanes of floats, which no rule of LLVM's looks into. It takes no instruction.
    fn opaque(&mut self, ty: impl Display, value: Value) -> Value {
        value!(self.ir, "call {ty} @llvm.arithmetic.fence({ty} {value})")
    }

    /// Keeps LLVM from knowing a float that has just been pushed. It would turn a choice between two
    /// constants into a load from a table of its own, which the verifier refuses.
    pub(super) fn hide_float(&mut self) {
        if let Some((ty @ (ValType::F32 | ValType::F64), value)) = self.stack.last_mut() {
            *value = simd::unknown(&mut self.ir, self.plan.layout.ty(*ty), *value);
        }
    }
}
