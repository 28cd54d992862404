//! 128-bit SIMD. A vector is a `<2 x i64>` between instructions.

use std::fmt::{self, Display};

use wasmify_sfi_runtime::ValType;

use super::instruction::{extension, integer_predicate, sign};
use super::integer::shift_name;
use super::{Function, Instruction, float};
use crate::cpu::simd;
use crate::ir::{Value, value};

/// LLVM's type for some lanes.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    count: u32,
    bits: u32,
    float: bool,
}

impl Shape {
    /// From a name like `i16x8`.
    fn named(name: &str) -> Option<Self> {
        let (bits, count) = name.get(1..)?.split_once('x')?;
        Some(Self {
            count: count.parse().ok()?,
            bits: bits.parse().ok()?,
            float: name.starts_with('f'),
        })
    }

    pub fn integers(bits: u32) -> Self {
        Self { count: 128 / bits, bits, float: false }
    }

    pub fn bytes(count: u32) -> Self {
        Self { count, bits: 8, float: false }
    }

    pub fn half(self) -> Self {
        Self { count: self.count / 2, ..self }
    }

    pub fn widened(self) -> Self {
        Self { bits: self.bits * 2, ..self }
    }

    fn mask(self) -> Self {
        Self { bits: 1, float: false, ..self }
    }

    pub fn lane(self) -> String {
        match (self.float, self.bits) {
            (true, 32) => "float".to_owned(),
            (true, _) => "double".to_owned(),
            (false, bits) => format!("i{bits}"),
        }
    }

    /// The wasm type that holds one lane.
    fn scalar(self) -> ValType {
        match (self.float, self.bits) {
            (true, 32) => ValType::F32,
            (true, _) => ValType::F64,
            (false, 64) => ValType::I64,
            (false, _) => ValType::I32,
        }
    }
}

impl Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} x {}>", self.count, self.lane())
    }
}

impl Function<'_, '_> {
    pub(super) fn vector(&mut self, instruction: &Instruction) -> Option<()> {
        let (stem, signed) = instruction.stem();
        if instruction.shape == "v128" {
            return self.bitwise(stem);
        }
        let shape = Shape::named(instruction.shape)?;
        let predicate = match shape.float {
            true => float::predicate(stem).map(|it| format!("fcmp {it}")),
            false => integer_predicate(stem, signed).map(|it| format!("icmp {it}")),
        };
        if let Some(compare) = predicate {
            let ([left, right], ones) = (self.pop_vectors(shape), Shape::integers(shape.bits));
            let holds = value!(self.ir, "{compare} {shape} {left}, {right}");
            let lanes = value!(self.ir, "sext {} {holds} to {ones}", shape.mask());
            self.push_vector(ones, lanes);
            return Some(());
        }
        let lanes = match stem {
            "extract_lane" => return self.extract(shape, instruction.lane?, signed),
            "all_true" | "bitmask" => return self.summarise(shape, stem),
            "splat" => {
                let value = self.pop_lane(shape);
                self.splat(shape, value)
            }
            "replace_lane" => {
                let (value, lanes) = (self.pop_lane(shape), self.pop_vector(shape));
                self.with_lane(shape, lanes, instruction.lane?, value)
            }
            // The name of a conversion has the shape that it starts from.
            _ => match instruction.name.split('_').find_map(Shape::named) {
                Some(from) => self.convert(from, shape, instruction.name)?,
                None if shape.float => {
                    let last = self.pop_vector(shape);
                    self.arithmetic(stem, shape, shape.mask(), last, |it| it.pop_vector(shape))?
                }
                None => self.integer_lanes(shape, stem, signed)?,
            },
        };
        self.push_vector(shape, lanes);
        Some(())
    }

    pub(super) fn shuffle(&mut self, indices: [u8; 16]) {
        let shape = Shape::integers(8);
        let [left, right] = self.pop_vectors(shape);
        let lanes = self.pick(shape, left, right, indices.into_iter().map(u32::from));
        self.push_vector(shape, lanes);
    }

    fn bitwise(&mut self, name: &str) -> Option<()> {
        let (shape, last) = (Shape::integers(64), self.pop());
        let value = match name {
            "any_true" => {
                let bits = value!(self.ir, "bitcast {shape} {last} to i128");
                let any = value!(self.ir, "icmp ne i128 {bits}, 0");
                self.push_condition(any);
                return Some(());
            }
            "and" | "or" | "xor" => {
                let first = self.pop();
                value!(self.ir, "{name} {shape} {first}, {last}")
            }
            "not" => value!(self.ir, "xor {shape} {last}, splat (i64 -1)"),
            "andnot" => self.and_not(last),
            "bitselect" => {
                let (cleared, chosen) = (self.and_not(last), self.pop());
                let chosen = value!(self.ir, "and {shape} {chosen}, {last}");
                value!(self.ir, "or {shape} {chosen}, {cleared}")
            }
            _ => return None,
        };
        self.push(ValType::V128, value);
        Some(())
    }

    /// Pops a vector, and clears the bits that `mask` has.
    fn and_not(&mut self, mask: Value) -> Value {
        let (shape, vector) = (Shape::integers(64), self.pop());
        let inverse = value!(self.ir, "xor {shape} {mask}, splat (i64 -1)");
        value!(self.ir, "and {shape} {vector}, {inverse}")
    }

    fn integer_lanes(&mut self, shape: Shape, stem: &str, signed: bool) -> Option<Value> {
        if let "shl" | "shr" = stem {
            let (count, lanes) = (self.pop(), self.pop_vector(shape));
            let mut count = value!(self.ir, "and i32 {count}, {}", shape.bits - 1);
            if shape.bits != 32 {
                let cast = if shape.bits < 32 { "trunc" } else { "zext" };
                count = value!(self.ir, "{cast} i32 {count} to {}", shape.lane());
            }
            let counts = self.splat(shape, count);
            return Some(value!(self.ir, "{} {shape} {lanes}, {counts}", shift_name(stem, signed)));
        }
        let last = self.pop_vector(shape);
        match stem {
            "neg" => return Some(value!(self.ir, "sub {shape} zeroinitializer, {last}")),
            "abs" => {
                return Some(value!(self.ir, "call {shape} @llvm.abs({shape} {last}, i1 false)"));
            }
            "popcnt" => return Some(value!(self.ir, "call {shape} @llvm.ctpop({shape} {last})")),
            _ => {}
        }
        let first = self.pop_vector(shape);
        Some(match stem {
            "add" | "sub" | "mul" => value!(self.ir, "{stem} {shape} {first}, {last}"),
            "add_sat" | "sub_sat" | "min" | "max" => {
                let function = format!("{}{}", sign(signed), stem.replace('_', "."));
                value!(self.ir, "call {shape} @llvm.{function}({shape} {first}, {shape} {last})")
            }
            "avgr" => {
                let wide = shape.widened();
                let [left, right] =
                    [first, last].map(|it| value!(self.ir, "zext {shape} {it} to {wide}"));
                let (sum, one) = (value!(self.ir, "add {wide} {left}, {right}"), wide.lane());
                let rounded = value!(self.ir, "add {wide} {sum}, splat ({one} 1)");
                let mean = value!(self.ir, "lshr {wide} {rounded}, splat ({one} 1)");
                value!(self.ir, "trunc {wide} {mean} to {shape}")
            }
            "q15mulr_sat" => simd::q15_multiply(&mut self.ir, first, last),
            "swizzle" => simd::swizzle(&mut self.ir, first, last),
            _ => return None,
        })
    }

    fn convert(&mut self, from: Shape, to: Shape, name: &str) -> Option<Value> {
        let has = |word| name.split('_').any(|part| part == word);
        let (signed, last, half) = (has("s"), self.pop_vector(from), from.half());
        let side = |function: &mut Self, lanes| {
            let start = if has("high") { half.count } else { 0 };
            function.pick(from, lanes, lanes, start..start + half.count)
        };
        let extend = |function: &mut Self, lanes| {
            value!(function.ir, "{} {half} {lanes} to {to}", extension(signed))
        };
        let lanes = match name.split('_').next()? {
            "extend" => {
                let lanes = side(self, last);
                extend(self, lanes)
            }
            "extmul" => {
                let [left, right] = [self.pop_vector(from), last].map(|lanes| {
                    let lanes = side(self, lanes);
                    extend(self, lanes)
                });
                value!(self.ir, "mul {to} {left}, {right}")
            }
            "extadd" if from.bits == 8 => simd::add_byte_pairs(&mut self.ir, last, signed),
            "extadd" => {
                let [even, odd] = [0, 1].map(|first| {
                    let lanes = self.pick(from, last, last, (first..from.count).step_by(2));
                    extend(self, lanes)
                });
                value!(self.ir, "add {to} {even}, {odd}")
            }
            "narrow" => {
                let first = self.pop_vector(from);
                simd::narrow(&mut self.ir, from.bits, signed, first, last)
            }
            "dot" => {
                let first = self.pop_vector(from);
                simd::dot(&mut self.ir, first, last)
            }
            "convert" => {
                let (from, lanes) =
                    if has("low") { (half, side(self, last)) } else { (from, last) };
                value!(self.ir, "{}itofp {from} {lanes} to {to}", sign(signed))
            }
            "promote" => {
                let lanes = side(self, last);
                self.promote(half, lanes, to)
            }
            "demote" => self.demote(from, last, to.half()),
            "trunc" => {
                let to = Shape { count: from.count, ..to };
                value!(self.ir, "call {to} @llvm.fpto{}i.sat({from} {last})", sign(signed))
            }
            _ => return None,
        };
        Some(if has("zero") {
            self.pick(to.half(), lanes, Value::Zero, 0..to.count)
        } else {
            lanes
        })
    }

    fn extract(&mut self, shape: Shape, index: u8, signed: bool) -> Option<()> {
        let vector = self.pop();
        let mut value = self.lane_of(vector, shape, index);
        if shape.bits < 32 {
            value = value!(self.ir, "{} {} {value} to i32", extension(signed), shape.lane());
        }
        self.push(shape.scalar(), value);
        Some(())
    }

    /// `all_true` and `bitmask`, which give one number for all lanes.
    fn summarise(&mut self, shape: Shape, name: &str) -> Option<()> {
        let (lanes, count) = (self.pop_vector(shape), shape.count);
        let predicate = if name == "bitmask" { "slt" } else { "eq" };
        let holds = value!(self.ir, "icmp {predicate} {shape} {lanes}, zeroinitializer");
        let bits = value!(self.ir, "bitcast {} {holds} to i{count}", shape.mask());
        let bits = value!(self.ir, "zext i{count} {bits} to i32");
        if name == "bitmask" {
            self.push(ValType::I32, bits);
        } else {
            let none_is_zero = value!(self.ir, "icmp eq i32 {bits}, 0");
            self.push_condition(none_is_zero);
        }
        Some(())
    }

    fn pick(
        &mut self,
        shape: Shape,
        left: Value,
        right: Value,
        indices: impl Iterator<Item = u32>,
    ) -> Value {
        let indices: Vec<_> = indices.map(|index| format!("i32 {index}")).collect();
        let (count, indices) = (indices.len(), indices.join(", "));
        value!(
            self.ir,
            "shufflevector {shape} {left}, {shape} {right}, <{count} x i32> <{indices}>"
        )
    }

    pub(super) fn splat(&mut self, shape: Shape, value: Value) -> Value {
        let first = self.with_lane(shape, Value::Zero, 0, value);
        self.pick(shape, first, first, (0..shape.count).map(|_| 0))
    }

    /// These lanes, with the one at `index` replaced.
    pub(super) fn with_lane(&mut self, shape: Shape, lanes: Value, index: u8, new: Value) -> Value {
        value!(self.ir, "insertelement {shape} {lanes}, {} {new}, i32 {index}", shape.lane())
    }

    pub(super) fn lane_of(&mut self, vector: Value, shape: Shape, index: u8) -> Value {
        let lanes = self.as_shape(vector, shape);
        value!(self.ir, "extractelement {shape} {lanes}, i32 {index}")
    }

    fn pop_lane(&mut self, shape: Shape) -> Value {
        let value = self.pop();
        if shape.bits < 32 {
            value!(self.ir, "trunc i32 {value} to {}", shape.lane())
        } else {
            value
        }
    }

    fn as_shape(&mut self, vector: Value, shape: Shape) -> Value {
        value!(self.ir, "bitcast <2 x i64> {vector} to {shape}")
    }

    pub(super) fn pop_vector(&mut self, shape: Shape) -> Value {
        let vector = self.pop();
        self.as_shape(vector, shape)
    }

    fn pop_vectors(&mut self, shape: Shape) -> [Value; 2] {
        self.operands().map(|vector| self.as_shape(vector, shape))
    }

    pub(super) fn push_vector(&mut self, shape: Shape, lanes: Value) {
        let vector = value!(self.ir, "bitcast {shape} {lanes} to <2 x i64>");
        self.push(ValType::V128, vector);
    }
}
