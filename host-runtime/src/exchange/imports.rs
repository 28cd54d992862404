//! What a guest can ask of its exchange. A request that is refused gives 0.

use wasmify_exchange::__private::IMPORTS;

use super::member::{Member, member_of};
use super::window;
use crate::instance::{Import, ImportFn};
use crate::memory::address_of;
use crate::{Context, Result};

pub(crate) fn find(module: &str, name: &str) -> Option<Import> {
    let description = "use objects of an exchange: only its own, and only if the host admits it";
    let run: ImportFn = match (module, name) {
        (IMPORTS, "create") => |cx, args| answer(create(cx, args), cx),
        (IMPORTS, "open") => |cx, args| Ok(open(cx, args).unwrap_or(0)),
        (IMPORTS, "release") => |cx, args| answer(release(cx, args), cx),
        _ => return None,
    };
    Some(Import { description, run })
}

/// The result for the guest, or the fault if the request has ended the instance.
fn answer(outcome: Option<u64>, cx: &Context) -> Result<u64> {
    cx.state().alive().map(|()| outcome.unwrap_or(0))
}

fn create(cx: &mut Context, args: &[u64]) -> Option<u64> {
    let [root, room] = *args else { return None };
    let (root, room) = (root as u32 as usize, room as u32 as usize);
    let member = cx.state().extensions.get::<Member>()?;
    let heap = member.heap.clone();
    member.has_room(heap.size_for(root, room)).ok()?;
    let region = heap.allocate(root, room).ok()?;
    window::give(cx, &heap, &region).ok()?;
    Some(member_of(cx, &heap).ok()?.insert(region))
}

/// The object's size in the high half, and its address in the low half.
#[inline]
fn open(cx: &Context, args: &[u64]) -> Option<u64> {
    let [handle, root, lent] = *args else { return None };
    let (root, lent) = (root as u32, lent as u32 != 0);
    let (member, window) = (cx.state().extensions.get::<Member>()?, cx.state().window.start);
    let extent = if lent { member.borrowed(handle)? } else { **member.owned(handle).ok()? };
    extent.check_root(root as usize).ok()?;
    let range = extent.range();
    Some((range.len() as u64) << 32 | address_of(window + range.start))
}

fn release(cx: &mut Context, args: &[u64]) -> Option<u64> {
    let [handle] = *args else { return None };
    let member = cx.state_mut().extensions.get_mut::<Member>()?;
    let (heap, region) = (member.heap.clone(), member.remove(handle).ok()?);
    window::hide(cx, &heap, region.range()).ok().map(|()| 1)
}
