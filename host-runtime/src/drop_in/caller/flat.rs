//! Reads the arguments of a flat function, without a tree of values.

#![allow(unsafe_code)]

use super::{Frame, Region};
use crate::drop_in::table::{Expr, Shape, Slot, Usage, Word, each_field, each_slot};

/// One parameter.
#[derive(Clone, Copy, Default)]
pub struct Argument {
    /// The number that it is, or points to.
    pub word: Word,
    /// What it points to.
    pub region: Region,
}

/// A subject that is a struct of the caller's.
#[derive(Clone, Copy)]
pub struct Stream {
    pub fields: &'static [Slot],
    pub usage: Usage,
    pub region: Region,
    /// What is left of its input and of its room for output, if the call moves its cursors.
    pub arrays: [Region; 2],
}

impl Stream {
    /// The value of a field, if it is a number that the library is given.
    pub fn number(&self, index: usize) -> Option<i128> {
        let Slot { at, shape: Shape::Number(number) } = &self.fields[index] else { return None };
        Some(self.region.after(*at).number(number))
    }
}

impl Frame<'_> {
    /// The subject, or `None` if it is no struct or not as the table requires.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn capture_stream(&self) -> Option<Stream> {
        let subject = self.function.subject?;
        let Shape::Handle { fields, usage, .. } = self.function.slots[subject].shape else {
            return None;
        };
        let (region, mut arrays) = (self.pointee(subject), [Region::default(); 2]);
        if region.is_null() {
            return None;
        }
        each_field!(_index, field in fields => {
            if let Shape::Cursor(cursor) = &field.shape
                && let (Slot { at, shape: Shape::Number(count) }, true) = (&fields[cursor.len], cursor.active)
            {
                let len = usize::try_from(region.after(*at).number(count)).ok()?;
                arrays[usize::from(cursor.output)] = array(region.after(field.at), len)?;
            }
        });
        Some(Stream { fields, usage, region, arrays })
    }

    /// The arguments, or `None` if any is not as the table requires. [`capture`](Self::capture)
    /// says what is wrong then.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn capture_flat<const N: usize>(&self) -> Option<[Argument; N]> {
        let (slots, mut all) = (self.function.slots, [Argument::default(); N]);
        each_slot!(at < N => match &slots[at].shape {
            Shape::Number(number) => all[at].word = Word::Number(self.args[at].number(number)),
            Shape::Null if !self.args[at].pointer().is_null() => return None,
            // SAFETY: the table has a pointer to a string here.
            Shape::String { .. } => all[at].region = unsafe { self.args[at].follow_string() },
            Shape::Cell { to, read, .. } => {
                let region = self.pointee(at);
                let word = match &to.shape {
                    _ if region.is_null() => Word::Null,
                    Shape::Number(number) if *read => Word::Number(region.number(number)),
                    _ => Word::Unknown,
                };
                all[at] = Argument { word, region };
            }
            _ => {}
        });
        let words = all.map(|it| it.word);
        each_slot!(at < N => {
            if let Shape::Input { size, len, .. } | Shape::Output { size, len, .. } = &slots[at].shape {
                let len = usize::try_from(len.of_words(&words, Word::Unknown).ok()?).ok()?;
                all[at].region = array(self.args[at], len.checked_mul(*size)?)?;
            }
        });
        let holds = |it: &Expr| it.of_words(&words, Word::Unknown).is_ok_and(|it| it != 0);
        self.function.requires.as_ref().is_none_or(holds).then_some(all)
    }
}

/// The array behind the pointer at `at`. `len` is what the table computes from the caller's numbers.
#[cfg_attr(not(debug_assertions), inline(always))]
fn array(at: Region, len: usize) -> Option<Region> {
    let is_valid = isize::try_from(len).is_ok() && (len == 0 || !at.pointer().is_null());
    // SAFETY: the C function requires an array of this many bytes here.
    is_valid.then(|| unsafe { at.follow(len) })
}
