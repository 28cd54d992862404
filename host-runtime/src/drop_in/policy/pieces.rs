//! A step with far more input than room for output takes little of the input, and copying all of
//! it for each call would take quadratic time. So the input is offered in pieces, which grow for as
//! long as the library takes each whole.

use std::sync::atomic::Ordering;

use crate::drop_in::caller::Value;
use crate::drop_in::marshal::{Checked, GuestCall, end_instance};
use crate::drop_in::objects::Object;
use crate::drop_in::table::Pieces;
use crate::{Context, Result};

const MIN_PIECE: usize = 4 << 10;
const MAX_PIECE: usize = 16 << 20;

/// Whether a call with this much input and room for output needs only one piece.
#[inline(always)]
pub(crate) fn is_one(input: usize, room: usize) -> bool {
    input <= room.max(MIN_PIECE)
}

/// Whether to offer this call's input in pieces. An object that reads ahead would take less from
/// them than from the whole, so it gets the whole for as long as that is no longer than a piece.
pub(crate) fn apply(pieces: &Pieces, object: Option<&Object>, values: &[Value]) -> bool {
    let reads_ahead = object.is_some_and(|it| it.reads_ahead.load(Ordering::Relaxed));
    pieces.when.holds(values) && !(reads_ahead && lengths(values).all(|len| len <= MAX_PIECE))
}

/// Calls the guest once for each piece, and gives one answer for all of them.
pub(crate) fn run(
    cx: &mut Context,
    call: &mut GuestCall,
    pieces: &Pieces,
    object: Option<&Object>,
    values: Vec<Value>,
) -> Result<Checked> {
    let known = object.map(|it| it.next_piece.load(Ordering::Relaxed)).filter(|size| *size > 0);
    let mut size = known.unwrap_or_else(|| room(&values)).clamp(MIN_PIECE, MAX_PIECE);
    let mut answer = call.run(cx, values, Some(size))?;
    while answer.moved.withheld > 0
        && !answer.moved.has_unread
        && pieces.wants_more.holds(answer.values())
    {
        let (status, consumed) = (answer.status(), answer.moved.consumed);
        size = (4 * size).min(MAX_PIECE);
        let next = call.run(cx, answer.into_values(), Some(size));
        answer = next.map_err(|error| end_instance(cx, error))?;
        // If this piece had no room and consumed nothing, report the status of the piece before it.
        let is_idle = answer.moved.blocked && answer.moved.consumed == 0 && !answer.failed();
        if let Some(status) = status.filter(|_| is_idle) {
            answer.set_status(status);
        }
        // A library that reports no progress beside an error would have reported none for the whole.
        if answer.failed() && answer.moved.consumed + answer.moved.produced == 0 {
            answer.take_back();
        }
        answer.moved.consumed += consumed;
    }
    // A call that leaves input unread shows about how much the next one is going to take.
    let taken = answer.moved.consumed;
    let next = if answer.moved.has_unread { MIN_PIECE.max(taken + taken / 2) } else { 0 };
    object.inspect(|it| it.next_piece.store(next, Ordering::Relaxed));
    Ok(answer)
}

/// The length of the shorter of a call's two arrays. Wherever pieces matter, that is the room for
/// output.
fn room(values: &[Value]) -> usize {
    let mut lengths = lengths(values);
    lengths.next().min(lengths.min()).unwrap_or(0)
}

fn lengths(values: &[Value]) -> impl Iterator<Item = usize> {
    let all = values.iter().flat_map(|value| value.items().iter().chain([value]));
    all.filter_map(|value| match value {
        Value::Transfer(array) => Some(array.region.len()),
        _ => None,
    })
}
