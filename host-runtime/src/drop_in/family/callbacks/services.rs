//! The host's own functions that a guest gets pointers to.

use crate::drop_in::caller::Region;
use crate::drop_in::family::state::{Family, Held};
use crate::drop_in::marshal::install;
use crate::drop_in::table::{Body, Kept};
use crate::{Context, Error, Ptr, Result};

/// An input that is fetched on demand has this many bytes before it. The last of them are a pointer
/// to a `void (const void *part, size_t len)`, which is null if all of the input is there.
pub const ON_DEMAND_HEADER: usize = 16;
/// Up to this size, copying all of it is quicker than a call.
const SHORT: usize = 4096;

/// The guest's pointer to a function that destroys any of its contexts.
pub fn destroyer(cx: &mut Context, family: &Family) -> Result<u64> {
    service(cx, family, "destroy", install::<(u64,), ()>, |_, family, bits| {
        family.state().contexts.destroy(bits[0]);
        Ok(())
    })
}

/// The same for an array of contexts that wait for a notification.
pub fn notifier(cx: &mut Context, family: &Family) -> Result<u64> {
    service(cx, family, "notify", install::<(u64, i32), ()>, |cx, family, bits| {
        let numbers = cx.copy_out(Ptr::<u64>::from_bits(bits[0]).span(bits[1] as u32 as usize))?;
        numbers.into_iter().for_each(|it| family.state().contexts.destroy(it));
        Ok(())
    })
}

/// Lets the guest fetch `input`, for which it has `room` with a header, and gives its address there.
#[inline]
pub fn offer(cx: &mut Context, family: &Family, input: Region, room: u64) -> Result<u64> {
    let (start, is_short) = (room + ON_DEMAND_HEADER as u64, input.len() <= SHORT);
    let fetch =
        if is_short { 0 } else { service(cx, family, "fetch", install::<(u64, u64), ()>, fetch)? };
    let len = if is_short { input.len() } else { 0 };
    let (header, bytes) =
        cx.view_at_mut(room, ON_DEMAND_HEADER + len)?.split_at_mut(ON_DEMAND_HEADER);
    header[8..].copy_from_slice(&fetch.to_le_bytes());
    bytes.copy_from_slice(input.bytes(len));
    family.on_demand.set((input, start));
    Ok(start)
}

/// A part may reach past the input's end.
fn fetch(cx: &mut Context, family: &Family, bits: &[u64]) -> Result<()> {
    let (input, start) = family.on_demand.get();
    let offset = bits[0].checked_sub(start).filter(|it| *it <= input.len() as u64);
    let rest = input
        .after(offset.ok_or_else(|| Error::invalid("it fetched what is not its input"))? as usize);
    let len = rest.len().min(bits[1] as usize);
    cx.view_at_mut(bits[0], len)?.copy_from_slice(rest.bytes(len));
    Ok(())
}

#[inline(never)]
fn service(
    cx: &mut Context,
    family: &Family,
    name: &'static str,
    install: fn(&mut Context, Body) -> Result<(u64, Kept)>,
    serve: fn(&mut Context, &Family, &[u64]) -> Result<()>,
) -> Result<u64> {
    if let Some((_, index)) = family.state().functions.iter().find(|it| it.0 == name) {
        return Ok(*index);
    }
    let stamp = family.stamp;
    let (index, kept) =
        install(cx, Box::new(move |cx, bits| serve(cx, &*Held::of(stamp)?, bits).map(|()| 0)))?;
    let mut state = family.state();
    state.functions.push((name, index));
    state.kept.push(kept);
    Ok(index)
}
