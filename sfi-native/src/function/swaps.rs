//! Finds byte swaps. Wasm has no such instruction, so compilers spell one out in up to 21 shifts,
//! masks and ors, and the LLVM pass that would find it again is one that we leave out.

use std::collections::HashMap;

use crate::ir::Value;

/// An integer each of whose bytes is zero, or one of the bytes of `source`.
#[derive(Clone, Copy)]
struct Shuffle {
    source: Value,
    /// The same for all copies of `source` that a local has given.
    name: Value,
    /// Lowest first.
    bytes: [Option<u8>; 8],
}

#[derive(Default)]
pub struct Swaps(HashMap<Value, Shuffle>);

impl Swaps {
    /// Notes that `result` is `left OP right`, in `width` bytes. Gives the value whose bytes it has
    /// in reverse, if there is one.
    pub fn note(
        &mut self,
        result: Value,
        op: &str,
        [left, right]: [Value; 2],
        width: usize,
    ) -> Option<Value> {
        let from = self.of(left);
        let byte = |at: usize| match (op, right) {
            ("and", Value::Integer(mask)) => match (mask >> (8 * at)) as u8 {
                0 => Some(None),
                0xff => Some(from.bytes[at]),
                _ => None,
            },
            ("shl" | "lshr" | "rotl" | "rotr", Value::Integer(count)) if count % 8 == 0 => {
                let by = (count / 8).rem_euclid(width as i64) as usize;
                let index = match op {
                    "shl" => at.checked_sub(by),
                    "lshr" => Some(at + by).filter(|index| *index < width),
                    "rotl" => Some((at + width - by) % width),
                    _ => Some((at + by) % width),
                };
                Some(index.and_then(|index| from.bytes[index]))
            }
            ("or", _) => match (
                from.bytes[at],
                Some(self.of(right)).filter(|it| it.name == from.name)?.bytes[at],
            ) {
                (Some(_), Some(_)) => None,
                (one, other) => Some(one.or(other)),
            },
            _ => None,
        };
        let mut bytes = [None; 8];
        for (at, place) in bytes[..width].iter_mut().enumerate() {
            *place = byte(at)?;
        }
        self.0.insert(result, Shuffle { bytes, ..from });
        bytes[..width].iter().rev().copied().eq((0..width as u8).map(Some)).then_some(from.source)
    }

    /// Notes that a local's slot holds the `i32` `narrow` as `wide`.
    pub fn widened(&mut self, narrow: Value, wide: Value) {
        self.0.insert(wide, self.of(narrow));
    }

    /// Notes that `narrow` is the `i32` which a local's slot holds as `wide`.
    pub fn narrowed(&mut self, wide: Value, narrow: Value) {
        let loaded = Shuffle { name: wide, ..self.of(narrow) };
        self.0.insert(narrow, self.0.get(&wide).copied().unwrap_or(loaded));
    }

    fn of(&self, value: Value) -> Shuffle {
        let bytes = std::array::from_fn(|at| Some(at as u8));
        self.0.get(&value).copied().unwrap_or(Shuffle { source: value, name: value, bytes })
    }
}
