//! One memory, and how it is wiped.
//!
//! The rules:
//! 1. The first `size` bytes are open, under the slot's colour, and the rest is closed.
//! 2. A closed page holds zeros.
//! 3. A wipe rewrites or discards every open page unless the kernel reports it as unwritten.
//! 4. After a wipe, a write to any page but the `written` is a page fault. So a count of faults that
//!    has not moved is such a report.

use std::ops::Range;
use std::sync::Arc;
use std::{io, ptr, slice};

use rustix::mm::ProtFlags;

use super::arena::SlotRange;
use super::pages::Backing;
use super::{FaultCount, Image, dirty, faults, pages};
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
    /// The runs of pages that the last wipe has rewritten, in order, and their bytes in all.
    written: Vec<Range<usize>>,
    kept: usize,
    /// Memory for the next such list.
    spare_runs: Vec<Range<usize>>,
    /// The count of faults at the last wipe, if it had one.
    faults: Option<FaultCount>,
}

impl Slot {
    pub(super) fn new(range: SlotRange, image: Arc<Image>) -> io::Result<Self> {
        let (size, extent, wipes, remapped, is_copy, written, kept, spare_runs, faults) =
            Default::default();
        let mut slot = Self {
            range,
            image,
            size,
            extent,
            wipes,
            remapped,
            is_copy,
            written,
            kept,
            spare_runs,
            faults,
        };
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

    /// About how many bytes stay resident after a wipe, going by the last one.
    #[inline]
    pub fn footprint(&self) -> usize {
        self.kept + (self.extent - self.image.size())
    }

    /// Brings back the image and its size. Up to `keep` bytes of written pages are rewritten and
    /// stay resident. After an error the slot holds anything, and must be dropped or wiped again.
    ///
    /// # Safety
    ///
    /// Nothing may refer to the memory. With `faults`, only this thread may have written to the
    /// memory since its last wipe, and the count must be from after the last of those writes.
    pub unsafe fn wipe(&mut self, keep: usize, faults: Option<FaultCount>) -> io::Result<()> {
        self.wipes = self.wipes.wrapping_add(1);
        let review = self.wipes.is_multiple_of(REVIEW);
        // Pages that a copy of the image or growth has brought in are not among the `written`.
        let is_plain = !self.remapped && !self.is_copy && self.size == self.image.size();
        let faults = faults.filter(|it| is_plain && it.covers(self.base().addr()));
        if faults.is_some() && faults == self.faults && !review {
            // SAFETY: the runs are open, and nothing refers to them.
            self.written.iter().for_each(|run| unsafe { self.rewrite(run.clone()) });
            return Ok(());
        }
        // SAFETY: nothing refers to the memory.
        let outcome = unsafe { self.wipe_all(keep, review, faults.is_some()) };
        self.remapped |= outcome.is_err();
        self.faults = faults.filter(|_| outcome.is_ok());
        self.kept = self.written.iter().map(Range::len).sum();
        outcome
    }

    /// A wipe that knows nothing of the pages, and finds the `written` anew. If `is_counted`, later
    /// wipes may rely on those, so that it pays to find them even where that is slow.
    ///
    /// # Safety
    ///
    /// Nothing may refer to the memory.
    unsafe fn wipe_all(&mut self, keep: usize, review: bool, is_counted: bool) -> io::Result<()> {
        if self.remapped {
            self.clear()?;
            return self.show_image();
        }
        let (base, earlier) = (self.base().addr(), std::mem::take(&mut self.written));
        let mut runs = std::mem::take(&mut self.spare_runs);
        runs.clear();
        let known = dirty::scan(base..base + self.size, keep / page_size(), |run| {
            runs.push(run.start - base..run.end - base);
        }) - base;
        // SAFETY: the pages are this slot's, the runs are open, and nothing refers to them.
        unsafe {
            if known == 0 && is_counted {
                self.written = faults::excusing(|| self.survey(&earlier, keep, review))?;
            } else {
                self.written = if review { self.review(&runs)? } else { runs };
                self.written.iter().for_each(|run| self.rewrite(run.clone()));
                if known < self.size || (review && known < self.extent) {
                    pages::discard(self.pages(known..self.extent))?;
                    self.extent = self.size;
                }
            }
            pages::protect(self.pages(self.image.size()..self.size), false, self.stripe())?;
            (self.size, self.spare_runs) = (self.image.size(), earlier);
            let size = self.size;
            self.written.retain_mut(|run| {
                run.end = run.end.min(size);
                run.start < size
            });
            if self.is_copy {
                self.image.copy_to(self.base());
            }
        }
        Ok(())
    }

    /// Wipes where the kernel does not say which pages are written. It guesses them, rewrites those
    /// and discards all others, so a wrong guess costs only time. Gives the pages that it has kept.
    ///
    /// # Safety
    ///
    /// Nothing may refer to the memory.
    #[cold]
    unsafe fn survey(
        &mut self,
        earlier: &[Range<usize>],
        keep: usize,
        review: bool,
    ) -> io::Result<Vec<Range<usize>>> {
        let (page, stored) = (page_size(), self.image.stored());
        let resident = pages::residency(self.pages(0..self.size))?;
        let resident = resident.iter().enumerate().filter(|(_, state)| *state & 1 != 0);
        let was_written = |at: &usize| {
            let run = earlier.partition_point(|run| run.end <= *at);
            earlier.get(run).is_some_and(|run| run.contains(at))
        };
        // SAFETY: the pages are this slot's, those below its size are open, and nothing refers to them.
        unsafe {
            // The image's pages count as resident whether or not this slot has a copy of them.
            let written = resident.map(|(index, _)| index * page).filter(|at| {
                !review && (!stored.contains(at) || was_written(at)) || !self.is_unchanged(*at)
            });
            let (written, mut from) = (runs_of(written.take(keep / page)), 0);
            for run in written.iter().cloned().chain(std::iter::once(self.extent..self.extent)) {
                pages::discard(self.pages(from..run.start))?;
                from = run.end;
                self.rewrite(run);
            }
            // Otherwise the next tenant would have a fault where it only reads.
            stored.step_by(page).for_each(|at| _ = self.base().add(at).read_volatile());
            self.extent = self.size;
            Ok(written)
        }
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

    /// Discards those of the pages that equal the image's, and gives the others.
    ///
    /// # Safety
    ///
    /// As for [`rewrite`](Self::rewrite).
    #[cold]
    unsafe fn review(&self, runs: &[Range<usize>]) -> io::Result<Vec<Range<usize>>> {
        let all = runs.iter().flat_map(|run| run.clone().step_by(page_size()));
        // SAFETY: the caller guarantees that the pages are open, and that nothing refers to them.
        unsafe {
            let (unchanged, changed): (Vec<_>, Vec<_>) = all.partition(|at| self.is_unchanged(*at));
            runs_of(unchanged).into_iter().try_for_each(|run| pages::discard(self.pages(run)))?;
            Ok(runs_of(changed))
        }
    }

    /// # Safety
    ///
    /// As for [`rewrite`](Self::rewrite).
    unsafe fn is_unchanged(&self, offset: usize) -> bool {
        // SAFETY: the caller guarantees that the page is open, and that nothing refers to it.
        let bytes = unsafe { slice::from_raw_parts(self.base().add(offset), page_size()) };
        self.image.page(offset).map_or_else(|| is_zero(bytes), |original| bytes == original)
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
        self.written.clear();
        Ok(())
    }

    fn pages(&self, range: Range<usize>) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.base().wrapping_add(range.start), range.len())
    }
}

/// The runs of neighbours among pages at these rising offsets.
fn runs_of(offsets: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    let mut runs = Vec::<Range<usize>>::new();
    for at in offsets {
        match runs.last_mut() {
            Some(last) if last.end == at => last.end += page_size(),
            _ => runs.push(at..at + page_size()),
        }
    }
    runs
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
