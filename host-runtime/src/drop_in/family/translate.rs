//! Gives the caller a pointer of the host's for each of the guest's in an answer.

use std::cell::Cell;
use std::sync::Arc;

use super::contexts::{Registered, Tag};
use super::loans::{Key, cost};
use super::members::Holder;
use super::shared::{Family, Subject};
use crate::drop_in::caller::{Block, Frame, Value, static_copy};
use crate::drop_in::marshal::Checked;
use crate::drop_in::table::{Kept, Label, Lasts, Operand, Shape, Translated};
use crate::module::own_export;
use crate::{Context, Error, Ptr, Result};

/// The key of the blocks that a member only keeps alive.
pub(super) const UNLISTED: Key = (u32::MAX, 0);

/// What is known of the call whose answer is translated.
pub(super) struct Translator<'a> {
    pub family: &'a Arc<Family>,
    pub frame: Frame<'a>,
    /// The subject, and the guest's address for it.
    pub subject: Option<(Subject, u64)>,
    /// The call's first number.
    pub number: Option<i64>,
    /// The address of the context that the call has replaced.
    pub replaced: Option<usize>,
    /// What a member that the call makes has to keep.
    pub peers: Cell<Vec<Kept>>,
}

impl Translator<'_> {
    pub fn answer(&self, cx: &mut Context, answer: &mut Checked) -> Result<()> {
        for slot in 0..answer.values().len() {
            if let Some((shape, at)) = answer.guest_pointer(slot) {
                let address = self.pointer(cx, answer, (slot, shape), at)?;
                answer.set_pointer(slot, address);
            }
        }
        Ok(())
    }

    fn pointer(
        &self,
        cx: &mut Context,
        answer: &Checked,
        (slot, shape): (usize, &Translated),
        at: u64,
    ) -> Result<usize> {
        let family = self.family;
        match (shape, self.subject) {
            (Translated::Context, _) => self.own_context(),
            (&Translated::Measured { measure, free }, Some(subject)) => {
                let len = family.measure(cx, subject, measure, self.number)?;
                self.measured(cx, subject.0, (at, len), free)
            }
            (Translated::Text { optional: false, .. }, _) if at == 0 => {
                Err(Error::invalid("a string is null"))
            }
            (Translated::Borrowed(_), _)
                if at == 0 && slot + 1 < answer.values().len() && !answer.failed() =>
            {
                Err(Error::invalid("a handle is null"))
            }
            _ if at == 0 => Ok(0),
            // Only a root is made by a call that fails, so that its caller can ask what went wrong.
            (Translated::Owned(_), Some(_)) if answer.failed() => Ok(0),
            (Translated::Owned(kind), subject) => {
                let mut state = family.state();
                let root = subject.map(|_| state.root);
                state.this = Some(family.clone());
                let token = state.members.add(kind, at, root, Holder::Caller)?;
                state.members.get(token, kind)?.peers = self.peers.take();
                Ok(token)
            }
            (Translated::Borrowed(kind), Some((subject, _))) => {
                family.state().members.borrow(subject.token, kind, at)
            }
            (Translated::Text { .. }, None) => static_copy(cx.view_c_str(Ptr::from_bits(at))?),
            (Translated::Text { lasts, .. }, Some((subject, _))) => {
                let (text, mut state) = (cx.view_c_str(Ptr::from_bits(at))?, family.state());
                state.check_room(cx, text.count_bytes())?;
                let key = (self.frame.function().export, self.number.unwrap_or(slot as i64));
                state.members.with_loans(subject.token, *lasts != Lasts::Expiry, |loans| {
                    loans.lend(key, text.to_bytes(), *lasts == Lasts::Replacement)
                })
            }
            (Translated::Within(slot), _) => match offset(&answer.values()[*slot], at) {
                Some(offset) => Ok(self.frame.address(*slot) + offset),
                None if answer.failed() => Ok(self.frame.address(*slot)),
                None => Err(Error::invalid("it pointed outside its input, or into a character")),
            },
            (Translated::Stored(label), _) => {
                let state = &mut *family.state();
                let Registered { address, tag: ref found, .. } =
                    *state.contexts.usable(at, state.root)?;
                if *found != tag(*label, answer.values()) {
                    return Err(Error::invalid("it gave a context of another type"));
                }
                state.contexts.pin(at);
                Ok(address)
            }
            (Translated::Annex(slot), Some((subject, _))) => {
                self.annex(cx, subject, at, answer.values()[*slot].count().unwrap_or(0))
            }
            _ => Err(Error::invalid("the handle is null")),
        }
    }

    fn own_context(&self) -> Result<usize> {
        if let Some(address) = self.replaced {
            return Ok(address);
        }
        let (subject, _) = self.subject.ok_or_else(|| Error::invalid("the handle is null"))?;
        match self.family.state().members.get(subject.token, subject.kind)?.holder {
            Holder::Callback { address, .. } => Ok(address),
            _ => Err(Error::invalid("the handle is not the argument of a callback")),
        }
    }

    fn measured(
        &self,
        cx: &mut Context,
        subject: Subject,
        (at, len): (u64, usize),
        free: Option<u32>,
    ) -> Result<usize> {
        if (at, len) == (0, 0) {
            return Ok(0);
        }
        let (bytes, mut state) = (cx.view_at(at, len)?, self.family.state());
        let Some(free) = free else {
            state.check_room(cx, len)?;
            let key = (self.frame.function().export, self.number.unwrap_or(0));
            return state.members.with_loans(subject.token, false, |it| it.lend(key, bytes, false));
        };
        drop(state);
        let copy = Block::terminated(bytes)?;
        cx.machine_mut().call(own_export(free), &[at]).map(|_| copy.leak())
    }

    /// The library zeroes new memory, so a mark in its own copy tells that from memory in use.
    fn annex(&self, cx: &mut Context, subject: Subject, at: u64, len: usize) -> Result<usize> {
        let is_new = std::mem::replace(&mut cx.view_at_mut(at, 1)?[0], 1) == 0;
        let state = &mut *self.family.state();
        state.check_room(cx, len)?;
        let holder = &mut state.members.get(subject.token, subject.kind)?.holder;
        let Holder::Callback { context, annex, .. } = holder else {
            return Err(Error::invalid("the handle is not the argument of a callback"));
        };
        let context = state.contexts.any(*context).filter(|_| *annex.get_or_insert(at) == at);
        let annexes = &mut context.ok_or_else(|| Error::invalid("its memory has moved"))?.annexes;
        // The callback may still point to the old one.
        if is_new && let Some(old) = annexes.remove(&at) {
            state.members.bytes -= cost(&old);
            state.members.with_loans(subject.token, true, |it| Ok(it.keep(UNLISTED, old)))?;
        }
        match annexes.get(&at) {
            Some(known) if known.len >= len => Ok(known.address()),
            Some(_) => Err(Error::invalid("its memory is smaller than the caller expects")),
            None if len == 0 => Ok(0),
            None => {
                let block = Block::zeroed(len)?;
                state.members.bytes += cost(&block);
                Ok(annexes.entry(at).or_insert(block).address())
            }
        }
    }
}

/// How far into a string the guest's address is, unless that is inside a character.
fn offset(string: &Value, at: u64) -> Option<usize> {
    let Value::Rows(copy) = string else { return None };
    let offset = usize::try_from(at.checked_sub(copy.guest)?).ok()?;
    match string.input()?.split_at_checked(offset)? {
        ([.., 0x80..=0xFF], [0x80..0xC0, ..]) => None,
        _ => Some(offset),
    }
}

pub(super) fn tag(Label(name, slot): Label, values: &[Value]) -> Tag {
    let bytes = slot.map(|slot| match &values[slot] {
        Value::Number(number) => number.to_le_bytes().to_vec(),
        other => other.input().unwrap_or_default().to_vec(),
    });
    (name, bytes.unwrap_or_default())
}

/// The export that gives the length of a function's result, if there is one.
pub(super) fn measure_of(result: &Shape) -> Option<u32> {
    match result {
        Shape::Translated(Translated::Measured { measure, .. }) => Some(*measure),
        _ => None,
    }
}
