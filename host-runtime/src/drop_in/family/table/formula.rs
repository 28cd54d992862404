//! A recipe's expressions are compiled to functions of a [`Scope`]. The host evaluates them, so no
//! guest has a say in a length. Arithmetic is exact, as in [`Expr`](crate::drop_in::table::Expr).

use std::cell::Cell;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use crate::drop_in::caller::Region;
use crate::drop_in::table::{Number, Unevaluable, bits_of};
use crate::{Context, Error, Result};

type Value = Result<i128, Unevaluable>;
pub type Formula = fn(&Scope<'_>) -> Value;

/// How many facts one recipe can name.
pub const MAX_FACTS: usize = 8;
const UNKNOWN: i64 = i64::MIN;

/// One slot of a call.
#[derive(Clone, Copy)]
pub struct Arg {
    /// The number, the caller's pointer or a member's token. For the result, it is the guest's.
    pub bits: u64,
    /// What the caller's pointer points to.
    pub region: Region,
    /// What the guest is passed.
    pub guest: u64,
}

impl Arg {
    pub const NONE: Self = Self { bits: 0, region: Region::NULL, guest: 0 };
}

/// The numbers on which all calls on one described member must agree.
pub struct Facts([AtomicI64; MAX_FACTS]);

/// The struct whose fields a formula names without a parameter.
#[derive(Clone, Copy)]
pub enum This<'a> {
    Caller(Region),
    Guest(&'a [u8]),
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub(crate) args: &'a [Cell<Arg>],
    /// The instance, once it has answered.
    pub(crate) cx: Option<&'a Context>,
    pub(crate) facts: Option<&'a Facts>,
    pub(crate) this: This<'a>,
    /// An element of an array, its position, and the element before it or else -1.
    pub it: i128,
    pub index: i128,
    pub before: i128,
}

#[inline(always)]
pub fn exact(value: Option<i128>) -> Value {
    value.ok_or(Unevaluable::Undefined)
}

impl<'a> Scope<'a> {
    #[inline(always)]
    pub(crate) fn new(args: &'a [Cell<Arg>]) -> Self {
        Self { args, cx: None, facts: None, this: This::Guest(&[]), it: 0, index: 0, before: 0 }
    }

    #[inline(always)]
    pub fn number(&self, slot: usize, number: &Number) -> Value {
        Ok(number.decode(self.args[slot].get().bits))
    }

    /// A number that the caller has at this offset of what a parameter points to.
    #[inline(always)]
    pub fn given(&self, slot: usize, offset: usize, number: &Number) -> Value {
        match self.args[slot].get().region {
            region if region.is_null() => Err(Unevaluable::Null),
            region => Ok(region.after(offset).number(number)),
        }
    }

    /// The same as the guest has left it.
    #[inline(always)]
    pub fn answered(&self, slot: usize, offset: usize, number: &Number) -> Value {
        let arg = self.args[slot].get();
        if arg.region.is_null() {
            return Err(Unevaluable::Null);
        }
        let bytes = self.cx.and_then(|cx| cx.view_at(arg.guest + offset as u64, number.size).ok());
        exact(bytes.map(|bytes| number.decode(bits_of(bytes))))
    }

    #[inline(always)]
    pub fn own(&self, offset: usize, number: &Number) -> Value {
        Ok(match self.this {
            This::Caller(region) => region.after(offset).number(number),
            This::Guest(bytes) => number.decode(bits_of(&bytes[offset..][..number.size])),
        })
    }

    #[inline(always)]
    pub fn told(&self, fact: usize) -> Value {
        exact(self.facts.and_then(|it| it.get(fact)).map(i128::from))
    }

    /// Whether an offset lies inside a character, of the UTF-8 in this slot.
    #[inline(always)]
    pub fn splits(&self, slot: usize, offset: i128) -> Value {
        let region = self.args[slot].get().region;
        Ok(usize::try_from(offset).is_ok_and(|it| splits(region.bytes(region.len()), it)).into())
    }

    #[inline(always)]
    pub(crate) fn holds(&self, formula: Formula) -> bool {
        formula(self).is_ok_and(|it| it != 0)
    }

    /// The value for a check of the guest's answer. It is `None` if the check is about an output
    /// that the caller has declined by passing null.
    #[inline(always)]
    pub(crate) fn for_check(&self, formula: Option<Formula>) -> Result<Option<i128>> {
        let Some(formula) = formula else { return Ok(None) };
        Unevaluable::in_check(formula(self))
    }

    #[inline(always)]
    pub(crate) fn ensure(&self, formula: Option<Formula>) -> Result<()> {
        match self.for_check(formula)? {
            Some(0) => Err(crate::drop_in::table::Function::ruled_out()),
            _ => Ok(()),
        }
    }

    /// The size in bytes of this many elements of `size` bytes.
    #[inline(always)]
    pub(crate) fn bytes(&self, len: Formula, size: usize) -> Result<usize> {
        #[cold]
        fn impossible() -> Error {
            Error::invalid("the length of an array is negative, too large or not known")
        }
        let bytes = len(self).ok().and_then(|it| usize::try_from(it).ok()?.checked_mul(size));
        bytes.filter(|it| isize::try_from(*it).is_ok()).ok_or_else(impossible)
    }
}

#[inline]
fn splits(text: &[u8], offset: usize) -> bool {
    let is_later_byte = |at: &usize| matches!(text.get(*at), Some(0x80..0xC0));
    if !is_later_byte(&offset) {
        return false;
    }
    let start = (offset.saturating_sub(3)..offset).rfind(|at| !is_later_byte(at));
    start.is_some_and(|start| {
        let first = text[start..text.len().min(start + 4)].utf8_chunks().next();
        first
            .and_then(|it| it.valid().chars().next())
            .is_some_and(|it| start + it.len_utf8() > offset)
    })
}

impl Facts {
    #[inline]
    pub fn new() -> Self {
        Self([const { AtomicI64::new(UNKNOWN) }; MAX_FACTS])
    }

    #[inline(always)]
    pub fn get(&self, fact: usize) -> Option<i64> {
        Some(self.0[fact].load(Relaxed)).filter(|it| *it != UNKNOWN)
    }

    /// Fails unless this is the fact's first value, or the same.
    pub fn agree(&self, fact: usize, value: i128) -> Result<()> {
        let value = i64::try_from(value).ok().filter(|it| *it != UNKNOWN);
        let agrees = |value: &i64| {
            let earlier = self.0[fact].compare_exchange(UNKNOWN, *value, Relaxed, Relaxed);
            earlier.is_ok() || earlier == Err(*value)
        };
        value.filter(agrees).map(drop).ok_or_else(|| Error::invalid("it contradicted itself"))
    }

    pub fn set(&self, fact: usize, value: i128) {
        self.0[fact].store(value.try_into().unwrap_or(UNKNOWN), Relaxed);
    }

    pub fn copy_from(&self, other: &Self) {
        self.0.iter().zip(&other.0).for_each(|(it, other)| it.store(other.load(Relaxed), Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::splits;

    #[test]
    fn only_a_valid_character_can_be_split() {
        let inside =
            |text: &[u8]| (0..=text.len()).filter(|at| splits(text, *at)).collect::<Vec<_>>();
        assert_eq!(inside("aé€🦀".as_bytes()), [2, 4, 5, 7, 8, 9]);
        assert_eq!(inside(b"\x80\x80a\x80\xC3\xA9\xA9\xE2\x82"), [5]);
    }
}
