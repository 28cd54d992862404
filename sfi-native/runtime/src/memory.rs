//! An instance's linear memory. Every address that its code can form is in it or faults.

use std::io;
use std::ops::Range;
use std::ptr::null_mut;

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};
use wasmify_mpk::__private::{FRONT_GUARD, FaultCount, Slot, Stripe};

use crate::abi;

const REACH: usize = abi::REACH as usize;

pub(crate) struct Memory {
    base: *mut u8,
    /// The pool's slot that the memory lies in. Without one, this owns its whole reservation.
    slot: Option<Slot>,
    len: usize,
}

impl Memory {
    /// An empty memory with [`REACH`] bytes of inaccessible address space above its start.
    pub fn reserve() -> io::Result<Self> {
        let (closed, flags) = (ProtFlags::empty(), MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: the kernel chooses an unused range.
        let start = unsafe { mm::mmap_anonymous(null_mut(), FRONT_GUARD + REACH, closed, flags) }?;
        Ok(Self { base: start.wrapping_add(FRONT_GUARD).cast(), slot: None, len: 0 })
    }

    /// A pool's memory. What lies within [`REACH`] of it must be closed, or of another colour.
    pub fn in_slot(slot: Slot) -> Self {
        Self { base: slot.base(), len: slot.size(), slot: Some(slot) }
    }

    pub fn base(&self) -> *mut u8 {
        self.base
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The colour that guest code must run under.
    #[inline]
    pub fn stripe(&self) -> Option<Stripe> {
        self.slot.as_ref()?.stripe()
    }

    /// The addresses at which a fault is this memory's.
    pub fn reservation(&self) -> Range<usize> {
        self.base.addr() - FRONT_GUARD..self.base.addr() + REACH
    }

    /// Makes the first `len` bytes accessible. That is a whole number of pages, and no less than
    /// before.
    pub fn grow_to(&mut self, len: usize) -> io::Result<()> {
        assert!(self.len <= len && len <= REACH);
        let (added, access) =
            (self.base.wrapping_add(self.len), MprotectFlags::READ | MprotectFlags::WRITE);
        match &mut self.slot {
            Some(slot) => slot.grow(len)?,
            // SAFETY: the range lies in the reservation, as asserted.
            None => unsafe { mm::mprotect(added.cast(), len - self.len, access) }?,
        }
        self.len = len;
        Ok(())
    }

    pub fn mark_remapped(&mut self) {
        self.slot.iter_mut().for_each(Slot::mark_remapped);
    }

    #[inline]
    pub fn footprint(&self) -> Option<usize> {
        self.slot.as_ref().map(Slot::footprint)
    }

    /// Brings a pool's memory back to its image.
    ///
    /// # Safety
    ///
    /// As for [`Slot::wipe`].
    pub unsafe fn wipe(&mut self, keep: usize, faults: Option<FaultCount>) -> io::Result<()> {
        let slot = self.slot.as_mut().ok_or(io::ErrorKind::Unsupported)?;
        // SAFETY: this function has the same requirements.
        let outcome = unsafe { slot.wipe(keep, faults) };
        self.len = slot.size();
        outcome
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.slot.is_none() {
            let start = self.base.wrapping_sub(FRONT_GUARD);
            // SAFETY: this owns the mapping, and views of it borrow the instance.
            let _ = unsafe { mm::munmap(start.cast(), FRONT_GUARD + REACH) };
        }
    }
}
