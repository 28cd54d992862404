//! *Flat* functions: those whose slots are numbers, arrays of numbers, pointers to numbers and their
//! subject, which may be a struct of numbers and cursors. The engine has a second, short way for these, which is inlined into each shim, so that
//! the compiler reads the table and leaves only the work.

use super::{Action, Counts, Expr, Function, Operand, Owner, Shape, Slot, Unevaluable};

/// What an expression sees of a slot of a flat function.
#[derive(Clone, Copy, Default)]
pub enum Word {
    #[default]
    Unknown,
    /// The caller's null, in place of a pointer to a number.
    Null,
    Number(i128),
}

/// Runs a statement for each slot below a constant. The compiler would not unroll such a loop.
macro_rules! each_slot {
    ($at:ident < $count:expr => $body:expr) => {
        each_slot!($at < $count => $body; 0 1 2 3 4 5 6 7)
    };
    ($at:ident < $count:expr => $body:expr; $($index:literal)*) => {$(
        if const { $index < $count } {
            let $at: usize = std::convert::identity($index);
            $body
        }
    )*};
}
pub(crate) use each_slot;

/// The same for each field of a struct.
macro_rules! each_field {
    ($index:ident, $field:ident in $fields:expr => $body:expr) => {
        each_field!($index, $field in $fields => $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19)
    };
    ($index:ident, $field:ident in $fields:expr => $body:expr; $($at:literal)*) => {$(
        if let Some($field) = $fields.get($at) {
            let $index: usize = $at;
            $body
        }
    )*};
}
pub(crate) use each_field;

/// How many parameters [`each_slot`] reaches, and how many fields [`each_field`] does.
const MAX_FLAT: usize = 8;
pub(crate) const MAX_FIELDS: usize = 20;

/// The ways through the engine.
pub mod way {
    pub const USUAL: u8 = 0;
    pub const FLAT: u8 = 1;
    /// The function is flat, and its subject is a struct.
    pub const FLAT_STREAM: u8 = 2;
}

impl Function {
    pub const fn way(&self) -> u8 {
        match self.subject {
            _ if !self.is_flat() => way::USUAL,
            Some(at) if matches!(self.slots[at].shape, Shape::Handle { fields: [_, ..], .. }) => {
                way::FLAT_STREAM
            }
            _ => way::FLAT,
        }
    }

    const fn is_flat(&self) -> bool {
        let (result, params) = self.slots.split_last().expect("a function has a result");
        let (mut at, mut is_flat) = (0, params.len() <= MAX_FLAT);
        while at < params.len() {
            is_flat &= match &params[at].shape {
                Shape::Number(_) | Shape::Ignored | Shape::Null => true,
                Shape::String { kept } => !*kept,
                Shape::Input { len, kept, .. } => !*kept && is_of_words(&Some(*len)),
                Shape::Output { len, written, kept, .. } => {
                    !*kept && is_of_words(&Some(*len)) && is_of_words(written)
                }
                Shape::Cell { .. } if matches!(self.action, Action::Answer(_)) => false,
                Shape::Cell { to, .. } => {
                    matches!(&to.shape, Shape::Number(it) if it.valid.is_empty() && !it.fixed)
                }
                Shape::Handle { fields, .. } => {
                    are_flat(fields) && matches!(self.subject, Some(it) if it == at)
                }
                _ => false,
            };
            at += 1;
        }
        is_flat
            && matches!(result.shape, Shape::Void | Shape::Number(_) | Shape::NewHandle)
            && !matches!(self.action, Action::Allocate | Action::Release | Action::Append(_))
            && is_of_words(&self.requires)
            && is_of_words(&self.ensures)
            && is_of_words(&self.failed)
            && is_of_words(&self.uncounted)
            && self.tells.is_empty()
    }
}

const fn is_of_words(expression: &Option<Expr>) -> bool {
    !matches!(expression, Some(it) if it.has_fields() || it.has_sum())
}

const fn are_flat(fields: &[Slot]) -> bool {
    let (mut at, mut are_flat) = (0, fields.len() <= MAX_FIELDS);
    while at < fields.len() {
        are_flat &= match &fields[at].shape {
            Shape::Number(it) => it.valid.is_empty() && !it.fixed,
            Shape::Cursor(it) => matches!(it.counts, Counts::Down),
            shape => matches!(
                shape,
                Shape::Total(_)
                    | Shape::Idle(_)
                    | Shape::Ignored
                    | Shape::Text { owner: Owner::Forever, .. }
            ),
        };
        at += 1;
    }
    are_flat
}

impl Expr {
    /// As [`value`](Self::value), for the parameters and the result of a flat function. It is quick
    /// for the usual expressions, and has no value for those that need more than numbers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn of_words<const N: usize>(
        &self,
        params: &[Word; N],
        result: Word,
    ) -> Result<i128, Unevaluable> {
        match self {
            Expr::Op(
                left @ (Expr::Int(_) | Expr::At([_])),
                op,
                right @ (Expr::Int(_) | Expr::At([_])),
            ) if !op.is_logical() => {
                let (left, right) = (left.leaf(params, result)?, right.leaf(params, result)?);
                op.apply(left, right).ok_or(Unevaluable::Undefined)
            }
            Expr::Int(_) | Expr::At([_]) => self.leaf(params, result),
            _ => self.of_any_words(&{ *params }, result),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leaf<const N: usize>(&self, params: &[Word; N], result: Word) -> Result<i128, Unevaluable> {
        match self {
            Expr::Int(value) => Ok(*value),
            Expr::At([slot]) => params.get(*slot).unwrap_or(&result).number_at(&[]),
            _ => Err(Unevaluable::Undefined),
        }
    }

    #[inline(never)]
    fn of_any_words(&self, params: &[Word], result: Word) -> Result<i128, Unevaluable> {
        let mut scope = [result; MAX_FLAT + 1];
        scope[..params.len()].copy_from_slice(params);
        self.value(&scope, &[])
    }
}

impl Operand for Word {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn number_at(&self, _: &[usize]) -> Result<i128, Unevaluable> {
        match self {
            Word::Number(number) => Ok(*number),
            Word::Null => Err(Unevaluable::Null),
            Word::Unknown => Err(Unevaluable::Undefined),
        }
    }

    fn input(&self) -> Option<&[u8]> {
        None
    }
}
