//! A struct of the caller's that owns its arrays. They are a mirror, and the header of the array
//! that its `state` points to leads to that.

#![allow(unsafe_code)]

use crate::drop_in::caller::Region;
use crate::drop_in::family::state::{HEADER, Mirror};
use crate::drop_in::family::table::{Layout, Owned};

/// Takes the struct's mirror, if it has one.
///
/// # Safety
///
/// The struct must be valid for the library, so that its `state` is null or as [`keep`] has left it.
/// The result must go back to `keep`, unless the struct is cleared.
pub unsafe fn take(owned: &Owned, at: Region) -> Option<Box<Mirror>> {
    let array = Some(at.after(owned.state).pointer()).filter(|it| !it.is_null())?;
    // SAFETY: each array of a mirror has a header, which is zero or holds a leaked box.
    unsafe {
        let mirror = Region::new(array.wrapping_sub(HEADER), HEADER).pointer().cast::<Mirror>();
        (!mirror.is_null()).then(|| Box::from_raw(mirror))
    }
}

/// Leaves the mirror to its struct. A mirror that has never been delivered is dropped.
pub fn keep(layout: &Layout, owned: &Owned, at: Region, mut mirror: Box<Mirror>) {
    let (array, own) = (at.after(owned.state).pointer().addr(), &raw mut *mirror);
    let field = layout.pointers.iter().position(|it| it.0 == owned.state);
    let part = field.and_then(|at| mirror.parts.first()?.children.get(at).copied());
    let Some(part) = part.map(|at| &mut mirror.parts[at]) else { return };
    if let Some(block) =
        part.block.iter_mut().chain(&mut part.outgrown).find(|it| it.address() == array)
    {
        block.set_header(own.expose_provenance());
        let _ = Box::into_raw(mirror);
    }
}
