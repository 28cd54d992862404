//! The part of a member's memory in which objects appear.
//!
//! The rules:
//! 1. Every page of a window can be read and written at all times, or its instance has been ended.
//! 2. With mutual trust, a window shows the whole store, and nothing here has work to do.
//! 3. Otherwise a window is the member's private memory. A small object is copied in and zeroed when
//!    it leaves. A large one is mapped from the store, and replaced by zeros when it leaves.
//! 4. The host touches a window only through `&mut Context`, so its guest is not running.

#![allow(unsafe_code)]

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;
use std::sync::Arc;
use std::{io, ptr};

use wasmify_mpk::__private::{Claim, Store, Stripe, map_zeros};

use super::heap::{Heap, Region, Trust};
use super::member::member_of;
use crate::instance::mark_remapped;
use crate::memory::WASM_PAGE;
use crate::{Context, Error, ErrorKind, Fault, FaultKind, Result};

pub(super) struct Window {
    stripe: Option<Stripe>,
    /// Every offset at which the kernel may have split the window's mapping. It does not always join
    /// the pieces again, and a guest must not be able to use up the process's mappings.
    splits: BTreeMap<usize, Claim>,
}

/// Grows the instance's memory by a window.
pub(super) fn open(cx: &mut Context, heap: &Heap) -> Result<Window> {
    let mut window = Window { stripe: cx.machine().stripe(), splits: BTreeMap::new() };
    window.split(0..heap.capacity)?;
    let end = cx.machine().memory().0.as_ptr_range().end.addr();
    let aligned = heap.capacity >= Store::span() && matches!(heap.trust, Trust::None);
    let gap = if aligned { end.next_multiple_of(Store::span()) - end } else { 0 };
    let (start, growth) = (cx.machine().memory().0.len() + gap, gap + heap.capacity);

    cx.state_mut().allocating = true;
    let grown = cx.machine_mut().grow(growth.next_multiple_of(WASM_PAGE));
    cx.state_mut().allocating = false;
    if !grown {
        return Err(Error::limit(format_args!(
            "no room for the exchange's {growth} bytes: the sandbox's memory limit is {}",
            cx.state().limits.memory
        )));
    }
    cx.state_mut().window = start..start + heap.capacity;
    if let Trust::Mutual(_) = heap.trust {
        // SAFETY: the window is new, and ordinary views exclude it from now on.
        remap(cx, 0..heap.capacity, |to| unsafe {
            heap.store.show(0..heap.capacity, to, window.stripe)
        })?;
    }
    Ok(window)
}

/// Shows a member an object that has been the host's, or is new.
#[inline]
pub(super) fn give(to: &mut Context, heap: &Arc<Heap>, region: &Region) -> Result<()> {
    match heap.trust {
        Trust::Mutual(_) => Ok(()),
        // SAFETY: the caller owns the object, so nothing refers to its range of the store.
        Trust::None => unsafe {
            show(to, heap, region.range(), heap.store.at(region.range().start), true)
        },
    }
}

/// Shows `to` an object of `from`, which still sees it too. The two must not trust each other.
#[inline]
pub(super) fn pass(
    from: &mut Context,
    to: &mut Context,
    heap: &Arc<Heap>,
    range: Range<usize>,
) -> Result<()> {
    let (plain, source) = (member_of(from, heap)?.window.stripe.is_none(), bytes(from, &range));
    // SAFETY: no view shows a window, and the mutable context means that its guest is not running.
    unsafe { show(to, heap, range, source.as_mut_ptr(), plain) }
}

/// Brings an object from a member back to the store.
#[inline]
pub(super) fn take(from: &mut Context, heap: &Arc<Heap>, region: Region) -> Result<Region> {
    if let Trust::Mutual(_) = heap.trust {
        return Ok(region);
    }
    let (range, plain) = (region.range(), member_of(from, heap)?.window.stripe.is_none());
    let (source, home) = (bytes(from, &range).as_mut_ptr(), heap.store.at(range.start));
    // SAFETY: the caller has the object, and the member has shown it at `source` until now.
    let moved = unsafe {
        match heap.is_mapped(&range) {
            false => {
                home.copy_from_nonoverlapping(source, range.len());
                Ok(())
            }
            true if plain => heap.store.move_pages(range.clone(), source, home),
            true => Ok(()),
        }
    };
    // If this fails it ends the member, and the object has moved all the same.
    let _ = hide(from, heap, range);
    if let Err(error) = moved {
        // The host may no longer see these pages, so they are never used again.
        std::mem::forget(region);
        return Err(error.into());
    }
    Ok(region)
}

/// Shows a member a copy of the host's object, or pages that are copied if it writes to them.
pub(super) fn lend(to: &mut Context, heap: &Arc<Heap>, region: &Region) -> Result<()> {
    let range = region.range();
    if !heap.is_mapped(&range) || matches!(heap.trust, Trust::Mutual(_)) {
        return give(to, heap, region);
    }
    let stripe = member_of(to, heap)?.window.split(range.clone())?;
    // SAFETY: no view shows a window, and the mutable context means that its guest is not running.
    remap(to, range.clone(), |to| unsafe { heap.store.lend(range, to, stripe) })
}

/// Leaves zeros where a member has seen an object. An error ends the member.
#[inline]
pub(super) fn hide(from: &mut Context, heap: &Arc<Heap>, range: Range<usize>) -> Result<()> {
    match heap.trust {
        Trust::Mutual(_) => Ok(()),
        Trust::None if !heap.is_mapped(&range) => {
            bytes(from, &range).fill(0);
            Ok(())
        }
        Trust::None => {
            let (stripe, len) = (member_of(from, heap)?.window.stripe, range.len());
            // SAFETY: no view shows a window, and the mutable context means that its guest is not
            // running.
            remap(from, range, |at| unsafe {
                map_zeros(ptr::slice_from_raw_parts_mut(at, len), stripe)
            })
        }
    }
}

/// # Safety
///
/// `source` must show the object, and nothing may write to it. If the object is large and `plain`
/// says that those pages have no colour, nothing may refer to them.
unsafe fn show(
    to: &mut Context,
    heap: &Arc<Heap>,
    range: Range<usize>,
    source: *mut u8,
    plain: bool,
) -> Result<()> {
    if !heap.is_mapped(&range) {
        // SAFETY: the caller guarantees that `source` shows the object, and that nothing writes to
        // it.
        bytes(to, &range)
            .copy_from_slice(unsafe { std::slice::from_raw_parts(source, range.len()) });
        return Ok(());
    }
    let stripe = member_of(to, heap)?.window.split(range.clone())?;
    // SAFETY: the caller guarantees that `source` shows the object. Moved pages keep their colour,
    // which would open them to the neighbours of a striped slot, so only pages without one move.
    remap(to, range.clone(), |to| unsafe {
        match plain && stripe.is_none() {
            true => heap.store.move_pages(range, source, to),
            false => heap.store.show(range, to, stripe),
        }
    })
}

/// Lets `map` replace the pages of a range of the window. If that fails, the instance ends.
fn remap(
    cx: &mut Context,
    range: Range<usize>,
    map: impl FnOnce(*mut u8) -> io::Result<()>,
) -> Result<()> {
    mark_remapped(cx, cx.state().window.clone());
    map(bytes(cx, &range).as_mut_ptr()).map_err(|error| {
        let message = format!("the system refused to map an object of the exchange: {error}");
        cx.state_mut().end(Fault::new(FaultKind::MemoryLimit, message)).into()
    })
}

#[inline]
fn bytes<'a>(cx: &'a mut Context, range: &Range<usize>) -> &'a mut [u8] {
    let (memory, state) = cx.machine_mut().memory_mut();
    &mut memory[state.window.clone()][range.clone()]
}

impl Window {
    /// Charges the budget for the mappings that showing this range may add, and gives the colour
    /// that its pages need.
    fn split(&mut self, range: Range<usize>) -> Result<Option<Stripe>> {
        for offset in [range.start, range.end] {
            if let Entry::Vacant(split) = self.splits.entry(offset) {
                let claim = Claim::new(0, 1);
                split.insert(claim.map_err(|error| Error::new(ErrorKind::Full, None, error))?);
            }
        }
        Ok(self.stripe)
    }
}
