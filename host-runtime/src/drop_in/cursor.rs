//! The caller's arrays of which a call uses a part, and the counts that say how much.
//!
//! The guest only ever says how many bytes it has used of those that it was offered. Every
//! pointer, length and total that the caller sees is computed here from that count.

use super::host::Place;
use super::table::{Counts, Cursor, Shape, Slot};
use super::value::Value;
use crate::{Error, Result};

/// The most room for output that a guest is offered, so that every count fits a C `int`.
pub(super) const MAX_ROOM: usize = i32::MAX as usize;

pub(super) struct Span {
    pub host: Place,
    pub len: usize,
    /// How much has been read or written so far.
    pub done: usize,
    /// Where the guest has the part that it is offered now, and its length.
    pub guest: u64,
    pub offered: usize,
    /// The guest's own cursor after the call.
    pub moved_to: u64,
    /// The caller's position and total before the call.
    position: usize,
    total: u64,
}

impl Span {
    pub const EMPTY: Self = Self {
        host: Place::NULL,
        len: 0,
        done: 0,
        guest: 0,
        offered: 0,
        moved_to: 0,
        position: 0,
        total: 0,
    };

    pub fn new(host: Place, len: usize) -> Result<Self> {
        if host.is_null() && len > 0 {
            return Err(Error::invalid("an array with a length is null"));
        }
        Ok(Self { host, len, ..Self::EMPTY })
    }

    /// `at` holds the cursor's pointer. That of a cursor which is not in use may be stale.
    pub fn of_cursor(cursor: &Cursor, at: Place, slots: &[Slot], scope: &[Value]) -> Result<Self> {
        let total = total(cursor, slots, scope);
        if !cursor.active {
            return Ok(Self { total, ..Self::EMPTY });
        }
        let position = match cursor.counts {
            Counts::Position(slot) => count(&scope[slot]),
            _ => Some(0),
        };
        let (len, position) = count(&scope[cursor.len]).zip(position).unzip();
        let (Some(len), Some(position)) = (len, position.filter(|it| Some(*it) <= len)) else {
            return Err(Error::invalid("a cursor lies outside its buffer"));
        };
        let whole = Self::new(at.follow(), len)?;
        Ok(Self { host: whole.host.at(position), len: len - position, position, total, ..whole })
    }

    /// Where the part that is offered now starts.
    pub fn next(&self) -> Place {
        self.host.at(self.done)
    }
}

/// Tells the guest, through the cursor's neighbours, that it has `offered` bytes.
pub(super) fn offer(cursor: &Cursor, offered: usize, scope: &mut [Value]) {
    scope[cursor.len].set(offered);
    if let Counts::Position(slot) = cursor.counts {
        scope[slot].set(0);
    }
}

/// How much the guest says that it has used, if that can be true.
pub(super) fn used(cursor: &Cursor, span: &Span, scope: &[Value]) -> Option<usize> {
    let used = match cursor.counts {
        Counts::Down => {
            let used = span.offered.checked_sub(count(&scope[cursor.len])?)?;
            (span.moved_to == span.guest + used as u64).then_some(used)?
        }
        Counts::Used => count(&scope[cursor.len])?,
        Counts::Position(slot) => count(&scope[slot])?,
    };
    (used <= span.offered).then_some(used)
}

/// Gives the cursor's neighbours the values that the caller is to see.
pub(super) fn settle(cursor: &Cursor, span: &Span, slots: &[Slot], scope: &mut [Value]) {
    // A call that moves no cursor can still reset the stream.
    let was_reset = !cursor.active && total(cursor, slots, scope) == 0;
    let mut total = if was_reset { 0 } else { u128::from(span.total) + span.done as u128 };
    for slot in cursor.total {
        let bits = width(&slots[*slot]);
        scope[*slot] = Value::Number((total & ((1 << bits) - 1)) as i128);
        total >>= bits;
    }
    match cursor.counts {
        _ if !cursor.active => {}
        Counts::Down => scope[cursor.len].set(span.len - span.done),
        Counts::Used => scope[cursor.len].set(span.done),
        Counts::Position(slot) => {
            scope[cursor.len].set(span.position + span.len);
            scope[slot].set(span.position + span.done);
        }
    }
}

fn total(cursor: &Cursor, slots: &[Slot], scope: &[Value]) -> u64 {
    let join = |high: i128, slot: &usize| {
        high << width(&slots[*slot]) | scope[*slot].number().unwrap_or(0)
    };
    cursor.total.iter().rev().fold(0, join) as u64
}

fn width(slot: &Slot) -> usize {
    match slot.shape {
        Shape::Total(number) => 8 * number.size,
        _ => 0,
    }
}

fn count(value: &Value) -> Option<usize> {
    usize::try_from(isize::try_from(value.number()?).ok()?).ok()
}
