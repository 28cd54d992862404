//! Callers go on for as long as a library asks for another call, so it must not ask in vain for
//! ever. A *stall* is a call that asks for another, had room for output, moved no cursor, and
//! gave no array.

use std::sync::atomic::Ordering;

use crate::drop_in::marshal::{Checked, end_instance};
use crate::drop_in::objects::Object;
use crate::drop_in::table::{Function, Pieces};
use crate::{Context, Error, Result};

/// The most stalls in a row.
pub(super) const MAX_STALLS: u32 = 1000;

/// The short way for flat functions does not ask what a call's answer means. It counts each call
/// without progress as a stall, and leaves those after this many to the usual way.
const MAX_PRESUMED: u32 = 16;

#[inline(always)]
pub(crate) fn allows_flat(object: &Object, function: &Function) -> bool {
    !is_counted(function) || object.stalls.load(Ordering::Relaxed) < MAX_PRESUMED
}

#[inline(always)]
pub(crate) fn count_flat(object: &Object, function: &Function, has_moved: bool) {
    if has_moved {
        object.stalls.store(0, Ordering::Relaxed);
    } else if is_counted(function) {
        object.stalls.fetch_add(1, Ordering::Relaxed);
    }
}

#[inline(always)]
fn is_counted(function: &Function) -> bool {
    function.retried.is_some() || function.pieces.is_some()
}

/// Ends the instance after too many stalls. `pieces` is set if the input was offered in pieces.
pub(crate) fn count(
    cx: &mut Context,
    object: &Object,
    pieces: Option<&Pieces>,
    answer: &Checked,
) -> Result<()> {
    let moved = &answer.moved;
    // To want more input while some is unread is to ask for another call too.
    let wants_more = pieces.filter(|_| moved.has_unread).map(|it| &it.wants_more);
    let mut asks = wants_more.into_iter().chain(&answer.function().retried);
    if moved.consumed + moved.produced > 0 || !answer.lent.is_empty() {
        object.stalls.store(0, Ordering::Relaxed);
    } else if !moved.blocked
        && asks.any(|it| it.holds(answer.values()))
        && object.stalls.fetch_add(1, Ordering::Relaxed) >= MAX_STALLS
    {
        let error = Error::invalid("it is called again and again, and does nothing");
        return Err(end_instance(cx, error));
    }
    Ok(())
}
