//! One memory, and how it is wiped.
//!
//! The rules:
//! 1. The first `size` bytes are open, under the slot's colour, and the rest is closed.
//! 2. A closed page holds zeros.
//! 3. A wipe rewrites or discards every open page unless the kernel reports it as unwritten.

use std::ops::Range;
use std::sync::Arc;
use std::{io, ptr, slice};

use rustix::mm::ProtFlags;

use super::arena::SlotRange;
use super::pages::Backing;
use super::{Image, dirty, pages};
use crate::keys::Stripe;
use crate::system::{is_zero, page_size};

/// A page that stays resident counts as written from then on, so every wipe rewrites it. One wipe
/// in this many therefore compares such pages with the image, and discards those that have not
/// changed.
const REVIEW: u32 = 256;

/// A linear memory that never moves. Dropping it gives its pages back to the system.
#[derive(Debug)]
pub struct Slot {
    range: SlotRange,
    image: Arc<Image>,
    size: usize,
    /// No page beyond this is resident.
    extent: usize,
    wipes: u32,
    remapped: bool,
    /// The image is copied and not mapped, so a page of it that is discarded holds zeros.
    is_copy: bool,
}

impl Slot {
    pub(super) fn new(range: SlotRange, image: Arc<Image>) -> io::Result<Self> {
        let mut slot =
            Self { range, image, size: 0, extent: 0, wipes: 0, remapped: false, is_copy: false };
        slot.show_image()?;
        Ok(slot)
    }

    /// Where the memory starts.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.range.base()
    }

    /// How many bytes are open.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The colour that its guest must run under.
    #[inline]
    pub fn stripe(&self) -> Option<Stripe> {
        self.range.stripe
    }

    /// Opens pages of zeros until there are `size` bytes.
    pub fn grow(&mut self, size: usize) -> io::Result<()> {
        if size < self.size || size > self.range.max_size || !size.is_multiple_of(page_size()) {
            return Err(io::Error::other(format!("a slot cannot have {size} bytes")));
        }
        // SAFETY: the pages are this slot's.
        let opened = unsafe { pages::protect(self.pages(self.size..size), true, self.stripe()) };
        // A failure may have opened some pages beyond `size`, so the next wipe must map the slot
        // anew.
        opened.inspect_err(|_| self.remapped = true)?;
        (self.size, self.extent) = (size, self.extent.max(size));
        Ok(())
    }

    /// Records that something else has been mapped into the memory. The next wipe then builds all
    /// of its mappings anew.
    pub fn mark_remapped(&mut self) {
        self.remapped = true;
    }

    /// Brings back the image and its size. Up to `keep` bytes of written pages are rewritten and
    /// stay resident. After an error the slot holds anything, and must be dropped.
    ///
    /// # Safety
    ///
    /// Nothing may refer to the memory.
    pub unsafe fn wipe(&mut self, keep: usize) -> io::Result<()> {
        if self.remapped {
            self.clear()?;
            return self.show_image();
        }
        self.wipes = self.wipes.wrapping_add(1);
        let review = self.wipes.is_multiple_of(REVIEW);
        let (base, page) = (self.base().addr(), page_size());
        let mut outcome = Ok(());
        let known = dirty::scan(base..base + self.size, keep / page, |run| {
            let run = run.start - base..run.end - base;
            if review {
                // SAFETY: the run is open, and nothing refers to it.
                if let Err(error) = unsafe { self.review(run) } {
                    outcome = Err(error);
                }
            } else {
                // SAFETY: as above.
                unsafe { self.rewrite(run) };
            }
        }) - base;
        outcome?;
        if known < self.size || (review && known < self.extent) {
            // SAFETY: the pages are this slot's, and nothing refers to them.
            unsafe { pages::discard(self.pages(known..self.extent)) }?;
            self.extent = self.size;
        }
        // SAFETY: as above.
        unsafe { pages::protect(self.pages(self.image.size()..self.size), false, self.stripe()) }?;
        self.size = self.image.size();
        if self.is_copy {
            // SAFETY: as above.
            unsafe { self.image.copy_to(self.base()) };
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The pages must be open, and nothing may refer to them.
    #[inline]
    unsafe fn rewrite(&self, run: Range<usize>) {
        let (base, page) = (self.base(), page_size());
        let mut zeros_from = run.start;
        // SAFETY: the caller's pages are open and unused. An image's pages lie in another mapping.
        unsafe {
            for offset in run.clone().step_by(page) {
                if let Some(original) = self.image.page(offset) {
                    base.add(zeros_from).write_bytes(0, offset - zeros_from);
                    base.add(offset).copy_from_nonoverlapping(original.as_ptr(), page);
                    zeros_from = offset + page;
                }
            }
            base.add(zeros_from).write_bytes(0, run.end - zeros_from);
        }
    }

    /// Discards the pages that equal the image's, and rewrites the others.
    ///
    /// # Safety
    ///
    /// As for [`rewrite`](Self::rewrite).
    #[cold]
    unsafe fn review(&self, run: Range<usize>) -> io::Result<()> {
        let page = page_size();
        let unchanged = |offset: usize| {
            // SAFETY: the caller guarantees that the pages are open, and that nothing refers to them.
            let bytes = unsafe { slice::from_raw_parts(self.base().add(offset), page) };
            self.image.page(offset).map_or_else(|| is_zero(bytes), |original| bytes == original)
        };
        let verdicts: Vec<_> = run.clone().step_by(page).map(unchanged).collect();
        let mut start = run.start;
        for alike in verdicts.chunk_by(|one, next| one == next) {
            let part = start..start + alike.len() * page;
            start = part.end;
            // SAFETY: the caller guarantees that the pages are open, and that nothing refers to them.
            unsafe {
                match alike[0] {
                    true => pages::discard(self.pages(part))?,
                    false => self.rewrite(part),
                }
            }
        }
        Ok(())
    }

    /// Opens the pages of the image, and maps it. The slot must be closed and empty.
    fn show_image(&mut self) -> io::Result<()> {
        self.grow(self.image.size())?;
        // SAFETY: that many bytes are this slot's, and they are new.
        self.is_copy = !unsafe { self.image.map(self.base(), self.stripe()) }?;
        Ok(())
    }

    /// Leaves the slot closed and empty, whatever was mapped there.
    fn clear(&mut self) -> io::Result<()> {
        let all = self.pages(0..self.range.max_size);
        // SAFETY: the pages are this slot's, and both callers end its use.
        unsafe {
            pages::replace(all, Backing::Zeros, ProtFlags::empty())?;
            pages::keep_small(all);
        }
        (self.size, self.extent, self.remapped) = (0, 0, false);
        Ok(())
    }

    fn pages(&self, range: Range<usize>) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.base().wrapping_add(range.start), range.len())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // A range that cannot be emptied is never used again. It keeps its colour, so that it stays
        // out of its neighbours' reach.
        if self.clear().is_ok() {
            self.range.give_back();
        }
    }
}
