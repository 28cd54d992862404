//! The counts that say how much of a cursor's array a call has used.
//!
//! The guest only ever says how many bytes it has used of those that it was offered. Every
//! pointer, length and total that the caller sees is computed from that count.

use crate::drop_in::caller::{Transfer, Value};
use crate::drop_in::table::{Counts, Cursor, Shape, Slot};
use crate::{Error, Result};

/// Tells the guest, through the cursor's counts, that it has `offered` bytes.
pub(super) fn offer(cursor: &Cursor, offered: usize, scope: &mut [Value]) {
    scope[cursor.len].set(offered);
    if let Counts::Position(slot) = cursor.counts {
        scope[slot].set(0);
    }
}

/// How much the guest says that it has used, if that can be true.
pub(super) fn used(cursor: &Cursor, array: &Transfer, scope: &[Value]) -> Option<usize> {
    let used = match cursor.counts {
        Counts::Down => {
            let used = array.offered.checked_sub(scope[cursor.len].count()?)?;
            (array.moved_to == array.guest + used as u64).then_some(used)?
        }
        Counts::Used => scope[cursor.len].count()?,
        Counts::Position(slot) => scope[slot].count()?,
    };
    (used <= array.offered).then_some(used)
}

/// The error for a count that cannot be true.
#[cold]
pub(super) fn astray() -> Error {
    Error::invalid("it moved a cursor backwards, or out of its buffer")
}

/// Checks a total after a call that has not moved its cursor. The library may have reset it, or have
/// counted other `input` of the call, such as a dictionary.
#[inline]
pub(super) fn check_idle_total(before: u64, after: u64, input: usize) -> Result<()> {
    let is_possible = after == 0 || after.checked_sub(before).is_some_and(|it| it <= input as u64);
    if is_possible { Ok(()) } else { Err(astray()) }
}

/// Replaces the guest's counts with those that the caller is to see. The cursor must be active.
pub(super) fn recount(cursor: &Cursor, array: &Transfer, slots: &[Slot], scope: &mut [Value]) {
    let mut total = u128::from(array.total.wrapping_add(array.done as u64));
    for slot in cursor.total {
        let bits = 8 * slots[*slot].shape.width();
        scope[*slot] = Value::Number((total & ((1 << bits) - 1)) as i128);
        total >>= bits;
    }
    match cursor.counts {
        Counts::Down => scope[cursor.len].set(array.region.len() - array.done),
        Counts::Used => scope[cursor.len].set(array.done),
        Counts::Position(slot) => {
            scope[cursor.len].set(array.position + array.region.len());
            scope[slot].set(array.position + array.done);
        }
    }
}

/// Makes it seem that no cursor has moved, unless the library has advanced its pointer.
pub(super) fn take_back(slots: &[Slot], scope: &mut [Value]) {
    for (index, slot) in slots.iter().enumerate() {
        let mut value = std::mem::take(&mut scope[index]);
        match (&slot.shape, &mut value) {
            (Shape::Cursor(cursor), Value::Transfer(array))
                if cursor.active && cursor.counts != Counts::Down =>
            {
                array.done = 0;
                recount(cursor, array, slots, scope);
            }
            (Shape::Cell { to, .. }, Value::Pointee(it)) => {
                if let (Shape::Struct(fields, _), Value::Items(values)) = (&to.shape, &mut it.value)
                {
                    take_back(fields, values);
                }
            }
            _ => {}
        }
        scope[index] = value;
    }
}
