//! Instructions that give an `i32` or an `i64`, other than comparisons of floats.

use wasmify_sfi_runtime::{Trap, ValType};

use super::instruction::{extension, integer_predicate, sign};
use super::{Function, Instruction};
use crate::ir::{Value, value};

impl Function<'_, '_> {
    pub(super) fn integer(&mut self, result: ValType, instruction: &Instruction) -> Option<()> {
        let (ty, (stem, signed)) = (self.ty(result), instruction.stem());
        let bits = if result == ValType::I32 { 32 } else { 64 };
        let width = bits as usize / 8;
        if let Some(predicate) = integer_predicate(stem, signed) {
            let [left, right] = self.operands();
            let holds = value!(self.ir, "icmp {predicate} {ty} {left}, {right}");
            self.push_condition(holds);
            return Some(());
        }
        let (from, last) = self.pop_typed();
        let value = match stem {
            "eqz" => {
                let holds = value!(self.ir, "icmp eq {ty} {last}, 0");
                self.push_condition(holds);
                return Some(());
            }
            "add" | "sub" | "mul" | "and" | "or" | "xor" => {
                let first = self.pop();
                let value = value!(self.ir, "{stem} {ty} {first}, {last}");
                if stem == "add" && result == ValType::I32 {
                    self.indices.added(value, first, last);
                }
                match self.swaps.note(value, stem, [first, last], width) {
                    Some(source) => value!(self.ir, "call {ty} @llvm.bswap({ty} {source})"),
                    None => value,
                }
            }
            "shl" | "shr" => {
                let (first, shift) = (self.pop(), shift_name(stem, signed));
                let count = value!(self.ir, "and {ty} {last}, {}", bits - 1);
                let value = value!(self.ir, "{shift} {ty} {first}, {count}");
                if stem == "shl" && result == ValType::I32 {
                    self.indices.shifted(value, first, last);
                }
                self.swaps.note(value, shift, [first, last], width);
                value
            }
            "rotl" | "rotr" => {
                let (first, side) = (self.pop(), &stem[3..]);
                let value = value!(
                    self.ir,
                    "call {ty} @llvm.fsh{side}({ty} {first}, {ty} {first}, {ty} {last})"
                );
                self.swaps.note(value, stem, [first, last], width);
                value
            }
            "div" | "rem" => self.divide(result, stem, signed, last),
            "clz" => value!(self.ir, "call {ty} @llvm.ctlz({ty} {last}, i1 false)"),
            "ctz" => value!(self.ir, "call {ty} @llvm.cttz({ty} {last}, i1 false)"),
            "popcnt" => value!(self.ir, "call {ty} @llvm.ctpop({ty} {last})"),
            "wrap_i64" => {
                let value = value!(self.ir, "trunc i64 {last} to i32");
                self.indices.wrapped(value, last);
                value
            }
            "extend_i32" => value!(self.ir, "{} i32 {last} to i64", extension(signed)),
            "extend8" | "extend16" | "extend32" => {
                let part = &stem["extend".len()..];
                let low = value!(self.ir, "trunc {ty} {last} to i{part}");
                value!(self.ir, "sext i{part} {low} to {ty}")
            }
            "reinterpret_f32" | "reinterpret_f64" => {
                value!(self.ir, "bitcast {from} {last} to {ty}")
            }
            "trunc_f32" | "trunc_f64" | "trunc_sat_f32" | "trunc_sat_f64" => {
                if !stem.contains("sat") {
                    self.check_truncation(from.0, last, bits, signed);
                }
                value!(self.ir, "call {ty} @llvm.fpto{}i.sat({from} {last})", sign(signed))
            }
            "add128" | "sub128" => {
                let [left_low, left_high, right_low] = self.operands();
                let (left, right) = (self.join(left_low, left_high), self.join(right_low, last));
                let whole = value!(self.ir, "{} i128 {left}, {right}", &stem[..3]);
                self.split(whole)
            }
            "mul_wide" => {
                let [left, right] = [self.pop(), last]
                    .map(|factor| value!(self.ir, "{} i64 {factor} to i128", extension(signed)));
                let whole = value!(self.ir, "mul i128 {left}, {right}");
                self.split(whole)
            }
            _ => return None,
        };
        self.push(result, value);
        Some(())
    }

    fn divide(&mut self, result: ValType, stem: &str, signed: bool, mut by: Value) -> Value {
        let (ty, number) = (self.ty(result), self.pop());
        let zero = value!(self.ir, "icmp eq {ty} {by}, 0");
        self.ir.trap_if(zero, Trap::DivisionByZero);
        if signed {
            let minus_one = value!(self.ir, "icmp eq {ty} {by}, -1");
            if stem == "div" {
                let min = if result == ValType::I32 { i64::from(i32::MIN) } else { i64::MIN };
                let least = value!(self.ir, "icmp eq {ty} {number}, {min}");
                let overflows = value!(self.ir, "and i1 {minus_one}, {least}");
                self.ir.trap_if(overflows, Trap::IntegerOverflow);
            } else {
                // The remainder is 0 either way, and the CPU faults on the least number by -1.
                by = value!(self.ir, "select i1 {minus_one}, {ty} 1, {ty} {by}");
            }
        }
        value!(self.ir, "{}{stem} {ty} {number}, {by}", sign(signed))
    }

    /// Traps unless the float's whole part fits an integer. The bounds are exact in either width.
    fn check_truncation(&mut self, from: ValType, float: Value, bits: u32, signed: bool) {
        let ty = self.ty(from);
        let nan = value!(self.ir, "fcmp uno {ty} {float}, {float}");
        self.ir.trap_if(nan, Trap::BadConversion);
        let end = (1u128 << (bits - u32::from(signed))) as f64;
        let [least, end] = [if signed { -end } else { 0.0 }, end].map(f64::to_bits);
        let whole = value!(self.ir, "call {ty} @llvm.trunc({ty} {float})");
        let below = value!(self.ir, "fcmp olt {ty} {whole}, 0x{least:016X}");
        let above = value!(self.ir, "fcmp oge {ty} {whole}, 0x{end:016X}");
        let outside = value!(self.ir, "or i1 {below}, {above}");
        self.ir.trap_if(outside, Trap::IntegerOverflow);
    }

    fn join(&mut self, low: Value, high: Value) -> Value {
        let [low, high] = [low, high].map(|half| value!(self.ir, "zext i64 {half} to i128"));
        let high = value!(self.ir, "shl i128 {high}, 64");
        value!(self.ir, "or i128 {low}, {high}")
    }

    /// Pushes the low half, and gives the high one.
    fn split(&mut self, whole: Value) -> Value {
        let low = value!(self.ir, "trunc i128 {whole} to i64");
        self.push(ValType::I64, low);
        let high = value!(self.ir, "lshr i128 {whole}, 64");
        value!(self.ir, "trunc i128 {high} to i64")
    }
}

pub(super) fn shift_name(stem: &str, signed: bool) -> &'static str {
    match (stem, signed) {
        ("shl", _) => "shl",
        (_, true) => "ashr",
        (_, false) => "lshr",
    }
}
