//! A recipe's expressions. The host evaluates them, so no guest has a say in a length.

#![allow(missing_docs)]

use super::table::Number;
use super::value::Value;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub enum Expr {
    Int(i128),
    /// A slot, and then fields of it.
    At(&'static [usize]),
    /// The sum of the array in a slot.
    Sum(usize, &'static Number),
    /// What an earlier call on the handle has told.
    Told(&'static str),
    Op(&'static Expr, Op, &'static Expr),
}

#[derive(Clone, Copy)]
pub enum Op {
    Or,
    And,
    Equal,
    NotEqual,
    LessOrEqual,
    GreaterOrEqual,
    Less,
    Greater,
    Add,
    Subtract,
    Multiply,
    Divide,
}

pub(super) type Told = Vec<(&'static str, i128)>;

impl Expr {
    /// `None` if it reads through a null pointer, or overflows.
    pub(super) fn value(&self, scope: &[Value], told: &[(&str, i128)]) -> Option<i128> {
        match *self {
            Expr::Int(value) => Some(value),
            Expr::At(path) => {
                let (first, fields) = path.split_first()?;
                let mut value = scope.get(*first)?;
                for at in fields {
                    value = value.items().get(*at)?;
                }
                value.number()
            }
            Expr::Sum(slot, of) => {
                let elements = scope[slot].input().unwrap_or_default().chunks_exact(of.size);
                Some(elements.map(|bytes| of.read(bytes)).sum())
            }
            Expr::Told(name) => told.iter().find(|(other, _)| *other == name).map(|(_, n)| *n),
            Expr::Op(left, op, right) => {
                let left = left.value(scope, told)?;
                match (op, left != 0) {
                    (Op::Or, true) => Some(1),
                    (Op::And, false) => Some(0),
                    _ => op.apply(left, right.value(scope, told)?),
                }
            }
        }
    }

    pub(super) fn holds(&self, scope: &[Value]) -> bool {
        self.value(scope, &[]).is_some_and(|value| value != 0)
    }

    pub(super) fn has_sum(&self) -> bool {
        match *self {
            Expr::Op(left, _, right) => left.has_sum() || right.has_sum(),
            other => matches!(other, Expr::Sum(..)),
        }
    }

    /// Calls `visit` with each slot that this names as a whole.
    pub(super) fn slots(&self, visit: &mut impl FnMut(usize)) {
        match *self {
            Expr::At(&[slot]) => visit(slot),
            Expr::Op(left, _, right) => [left, right].iter().for_each(|it| it.slots(visit)),
            _ => {}
        }
    }

    /// The bytes of this many elements of `size` bytes.
    pub(super) fn bytes(
        &self,
        size: usize,
        scope: &[Value],
        told: &[(&str, i128)],
    ) -> Result<usize> {
        let Some(count) = self.value(scope, told) else {
            return Err(Error::invalid("the length of an array is not known"));
        };
        let bytes = usize::try_from(count).ok().and_then(|count| count.checked_mul(size));
        let bytes = bytes.filter(|bytes| isize::try_from(*bytes).is_ok());
        bytes.ok_or_else(|| Error::invalid(format_args!("an array cannot have the length {count}")))
    }
}

impl Op {
    fn apply(self, left: i128, right: i128) -> Option<i128> {
        let truth = match self {
            Op::Add => return left.checked_add(right),
            Op::Subtract => return left.checked_sub(right),
            Op::Multiply => return left.checked_mul(right),
            Op::Divide => return left.checked_div(right),
            Op::Or | Op::And => right != 0,
            Op::Equal => left == right,
            Op::NotEqual => left != right,
            Op::LessOrEqual => left <= right,
            Op::GreaterOrEqual => left >= right,
            Op::Less => left < right,
            Op::Greater => left > right,
        };
        Some(truth.into())
    }
}
