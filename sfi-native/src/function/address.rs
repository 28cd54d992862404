//! How a 32-bit index becomes an address, in as few instructions as can be.
//!
//! A 32-bit instruction clears the upper half of its register. LLVM forgets that at the end of a
//! block and would clear it again before each access, so locals hold their `i32` widened.
//!
//! An index that is a sum is added up by the access itself, which wraps as `i32.add` does. It adds
//! its offset in the same way. That must not wrap, so a check comes first.
//!
//! In a [lowered](crate::LOWERED) module it may. An index there is the low half of a 64-bit address
//! less the origin, and the base lies that far below memory. So an access takes the address as it is,
//! with its offset, and the cut to 32 bits and the subtraction cost nothing.

use std::collections::HashMap;

use wasmify_sfi_runtime::Trap;

use super::Function;
use crate::cpu::Pointer;
use crate::ir::{Value, value};

/// `base + (index << shift) + constant`, in 32 bits.
#[derive(Clone, Copy, Default)]
struct Sum {
    base: Option<Value>,
    index: Option<(Value, u32)>,
    constant: i32,
}

/// What is known about a function's `i32` values.
#[derive(Default)]
pub struct Indices {
    wide: HashMap<Value, Value>,
    sums: HashMap<Value, Sum>,
    /// The `i64` that each is the low half of.
    whole: HashMap<Value, Value>,
}

impl Indices {
    /// Notes that `result` is `left + right`.
    pub fn added(&mut self, result: Value, left: Value, right: Value) {
        let [left, right] = [left, right].map(|value| [self.parts(value), Sum::of(value)]);
        let mut ways = right.into_iter().flat_map(|right| left.map(|left| left.plus(right)));
        self.sums.extend(ways.find_map(|sum| Some((result, sum?))));
    }

    /// Notes that `result` is `value << count`.
    pub fn shifted(&mut self, result: Value, value: Value, count: Value) {
        if let Value::Integer(shift @ 1..=3) = count {
            self.sums.insert(result, Sum { index: Some((value, shift as u32)), ..Sum::default() });
        }
    }

    /// Notes that `result` is the low half of `whole`.
    pub fn wrapped(&mut self, result: Value, whole: Value) {
        self.whole.insert(result, whole);
    }

    fn parts(&self, value: Value) -> Sum {
        self.sums.get(&value).copied().unwrap_or(Sum::of(value))
    }
}

impl Sum {
    fn of(value: Value) -> Self {
        match value {
            Value::Integer(constant) => Self { constant: constant as i32, ..Self::default() },
            _ => Self { base: Some(value), ..Self::default() },
        }
    }

    /// `None` if that has too many parts.
    fn plus(self, other: Self) -> Option<Self> {
        let (base, index) = match ((self.base, other.base), (self.index, other.index)) {
            ((Some(a), Some(b)), (None, None)) => (Some(a), Some((b, 0))),
            ((Some(_), Some(_)), _) | (_, (Some(_), Some(_))) => return None,
            ((a, b), (i, j)) => (a.or(b), i.or(j)),
        };
        Some(Self { base, index, constant: self.constant.wrapping_add(other.constant) })
    }
}

impl Function<'_, '_> {
    /// An `i32` as an `i64` whose upper half is 0.
    pub(super) fn widen(&mut self, narrow: Value) -> Value {
        let known = self.indices.wide.get(&narrow).copied();
        known.unwrap_or_else(|| {
            let wide = value!(self.ir, "zext i32 {narrow} to i64");
            self.swaps.widened(narrow, wide);
            wide
        })
    }

    /// The `i32` that `wide` holds, which must have come from [`widen`](Self::widen).
    pub(super) fn narrow(&mut self, wide: Value) -> Value {
        let narrow = value!(self.ir, "trunc i64 {wide} to i32");
        self.indices.wide.insert(narrow, wide);
        self.swaps.narrowed(wide, narrow);
        narrow
    }

    pub(super) fn address(&mut self, index: Value, offset: u64) -> Pointer {
        let (origin, offset) = (self.plan.module.origin, offset as u32);
        if origin.is_none() && offset != 0 {
            let wraps = value!(self.ir, "icmp ugt i32 {index}, {}", (!offset).cast_signed());
            self.ir.trap_if(wraps, Trap::OutOfBounds);
        }
        let mut sum = self.indices.parts(index);
        sum.constant = sum.constant.wrapping_add_unsigned(origin.unwrap_or(0).wrapping_add(offset));
        let base = sum.base.map_or(Value::Zero, |base| self.register(base));
        let index = sum.index.map_or((Value::Zero, 0), |(index, by)| (self.register(index), by));
        Pointer::wrapping(&mut self.ir, base, index, sum.constant)
    }

    /// An `i64` whose low half is this `i32`.
    fn register(&mut self, narrow: Value) -> Value {
        self.indices.whole.get(&narrow).copied().unwrap_or_else(|| self.widen(narrow))
    }
}
