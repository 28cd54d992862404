//! A recipe's expressions. The host evaluates them, so no guest has a say in a length.
//!
//! Arithmetic is exact. An overflow of `i128` or a division by zero leaves an expression without
//! a value, and a check without a value fails.

use super::{Number, Operator, bits_of};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub enum Expr {
    Int(i128),
    /// A slot, and then fields of it.
    At(&'static [usize]),
    /// The sum of the array in a slot.
    Sum(usize, &'static Number),
    /// A value that an earlier call has given under this name, in its `tells`.
    Told(&'static str),
    Op(&'static Expr, Operator, &'static Expr),
}

/// The values that earlier calls have given in their `tells`, by name.
pub(crate) type Observed = [(&'static str, i128)];

/// Why an expression has no value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unevaluable {
    /// It reads through a pointer for which the caller has passed null. No guest can cause this.
    Null,
    /// It overflows, divides by zero, or names something that is not a known number.
    Undefined,
}

impl Unevaluable {
    /// As [`Expr::for_check`], for an expression that has been evaluated.
    #[inline(always)]
    pub(crate) fn in_check(value: Result<i128, Self>) -> Result<Option<i128>> {
        match value {
            Err(Self::Undefined) => Err(Error::invalid("a check of its recipe has no value")),
            value => Ok(value.ok()),
        }
    }
}

/// What a slot holds during a call.
pub(crate) trait Operand: Sized {
    /// The number that these fields lead to, through any pointers.
    fn number_at(&self, fields: &[usize]) -> Result<i128, Unevaluable>;
    /// The bytes of an input array.
    fn input(&self) -> Option<&[u8]>;
}

impl Expr {
    pub(crate) fn value(
        &self,
        scope: &[impl Operand],
        observed: &Observed,
    ) -> Result<i128, Unevaluable> {
        let value = match *self {
            Expr::Int(value) => Some(value),
            Expr::At(path) => return scope[path[0]].number_at(&path[1..]),
            Expr::Sum(slot, of) => {
                let elements = scope[slot].input().unwrap_or_default().chunks_exact(of.size);
                Some(elements.map(|bytes| of.decode(bits_of(bytes))).sum())
            }
            Expr::Told(name) => observed.iter().find(|it| it.0 == name).map(|it| it.1),
            Expr::Op(left, op, right) => match (op, left.value(scope, observed)?) {
                (Operator::Or, left) if left != 0 => Some(1),
                (Operator::And, 0) => Some(0),
                (_, left) => op.apply(left, right.value(scope, observed)?),
            },
        };
        value.ok_or(Unevaluable::Undefined)
    }

    /// Whether a condition is known to be true.
    pub(crate) fn holds(&self, scope: &[impl Operand]) -> bool {
        self.value(scope, &[]).is_ok_and(|value| value != 0)
    }

    /// The value for a check of the guest's answer. It is `None` if the check is about an output
    /// that the caller has declined by passing null.
    pub(crate) fn for_check(
        &self,
        scope: &[impl Operand],
        observed: &Observed,
    ) -> Result<Option<i128>> {
        Unevaluable::in_check(self.value(scope, observed))
    }

    /// The size in bytes of this many elements of `size` bytes.
    pub(crate) fn bytes(
        &self,
        size: usize,
        scope: &[impl Operand],
        observed: &Observed,
    ) -> Result<usize> {
        let Ok(count) = self.value(scope, observed) else {
            return Err(Error::invalid("the length of an array is not known"));
        };
        let bytes = usize::try_from(count).ok().and_then(|count| count.checked_mul(size));
        let bytes = bytes.filter(|bytes| isize::try_from(*bytes).is_ok());
        bytes.ok_or_else(|| Error::invalid(format_args!("an array cannot have the length {count}")))
    }

    pub(crate) const fn has_sum(&self) -> bool {
        match *self {
            Expr::Op(left, _, right) => left.has_sum() || right.has_sum(),
            other => matches!(other, Expr::Sum(..)),
        }
    }

    pub(crate) const fn has_fields(&self) -> bool {
        match *self {
            Expr::Op(left, _, right) => left.has_fields() || right.has_fields(),
            other => matches!(other, Expr::At([_, _, ..])),
        }
    }

    /// Calls `visit` with each slot that this names as a whole.
    pub(crate) fn slots(&self, visit: &mut impl FnMut(usize)) {
        match *self {
            Expr::At(&[slot]) => visit(slot),
            Expr::Op(left, _, right) => [left, right].iter().for_each(|it| it.slots(visit)),
            _ => {}
        }
    }
}
