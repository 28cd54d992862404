//! The subject of a flat call, where that is a struct of the caller's with numbers and cursors.

use super::cursor;
use crate::drop_in::caller::{Stream, static_copy};
use crate::drop_in::table::{MAX_FIELDS, Shape, Usage, bits_of, each_field};
use crate::{Context, Ptr, Result};

/// Where the guest has the struct, and the copies of its input and its output.
#[derive(Clone, Copy)]
pub(super) struct Places {
    pub object: u64,
    pub arrays: [u64; 2],
}

/// What the caller is to find in each field, and how far the input and the output have moved.
pub(super) struct Answer {
    fields: [u64; MAX_FIELDS],
    pub used: [usize; 2],
}

/// Writes the fields. The input must have been copied.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn lower(cx: &mut Context, stream: &Stream, places: Places) -> Result<()> {
    if stream.usage == Usage::Init {
        return Ok(());
    }
    let guest = cx.view_at_mut(places.object, stream.region.len())?;
    each_field!(_index, field in stream.fields => {
        let (to, width) = (&mut guest[field.at..], field.shape.width());
        match &field.shape {
            Shape::Number(_) | Shape::Total(_) => to[..width].copy_from_slice(stream.region.after(field.at).bytes(width)),
            Shape::Idle(_) => to[..width].fill(0),
            Shape::Cursor(it) => to[..width].copy_from_slice(&places.arrays[usize::from(it.output)].to_le_bytes()),
            _ => {}
        }
    });
    Ok(())
}

/// Reads the fields, and checks them as `check.rs` does. The totals have to advance if the call `counts`,
/// and `input` is the bytes of its other arrays.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn check(
    cx: &Context,
    stream: &Stream,
    places: Places,
    counts: bool,
    input: usize,
    answer: &mut Answer,
) -> Result<()> {
    if stream.usage == Usage::Read {
        return Ok(());
    }
    let (guest, slots) = (cx.view_at(places.object, stream.region.len())?, stream.fields);
    let theirs = |index: usize| bits_of(&guest[slots[index].at..][..slots[index].shape.width()]);
    let ours = |index: usize| {
        bits_of(stream.region.after(slots[index].at).bytes(slots[index].shape.width()))
    };
    each_field!(index, field in slots => match &field.shape {
        Shape::Number(_) | Shape::Total(_) => answer.fields[index] = theirs(index),
        Shape::Text { optional: true, .. } if theirs(index) == 0 => {}
        Shape::Text { .. } => answer.fields[index] = message(cx, theirs(index))?,
        _ => {}
    });
    each_field!(index, field in slots => match &field.shape {
        Shape::Cursor(it) if it.active => {
            let side = usize::from(it.output);
            let (array, start) = (stream.arrays[side], places.arrays[side]);
            let used = usize::try_from(theirs(it.len)).ok().and_then(|left| array.len().checked_sub(left));
            let used = used.filter(|used| theirs(index) == start + *used as u64);
            answer.used[side] = used.ok_or_else(cursor::astray)?;
            answer.fields[index] = array.after(answer.used[side]).address() as u64;
            let counts = counts || it.total.iter().any(|part| theirs(*part) != ours(*part));
            let mut carry = if counts { answer.used[side] as u128 } else { 0 };
            for part in it.total {
                carry += u128::from(ours(*part));
                answer.fields[*part] = carry as u64;
                carry >>= 8 * slots[*part].shape.width();
            }
        }
        Shape::Cursor(it) => {
            let (mut before, mut after, mut shift) = (0, 0, 0);
            for part in it.total {
                before |= if stream.usage == Usage::Init { 0 } else { ours(*part) << shift };
                after |= theirs(*part) << shift;
                shift += 8 * slots[*part].shape.width();
            }
            cursor::check_idle_total(before, after, input)?;
        }
        _ => {}
    });
    Ok(())
}

/// Writes the fields. The output must have been copied.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn deliver(stream: &Stream, answer: &Answer) {
    if stream.usage == Usage::Read {
        return;
    }
    each_field!(index, field in stream.fields => {
        let (to, bits) = (stream.region.after(field.at), answer.fields[index]);
        match &field.shape {
            Shape::Number(it) | Shape::Total(it) => to.set_number(it, bits.into()),
            Shape::Cursor(it) if !it.active => {}
            Shape::Cursor(_) | Shape::Text { .. } => to.set_pointer(bits as usize),
            _ => {}
        }
    });
}

fn message(cx: &Context, at: u64) -> Result<u64> {
    static_copy(cx.view_c_str(Ptr::from_bits(at))?).map(|it| it as u64)
}

impl Answer {
    pub const EMPTY: Self = Self { fields: [0; MAX_FIELDS], used: [0; 2] };
}
