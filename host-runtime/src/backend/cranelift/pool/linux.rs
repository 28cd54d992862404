//! Changes to the mappings of a memory that Wasmtime manages.

#![allow(unsafe_code)]

use std::{io, ptr};

use wasmify_mpk::__private::{Image, Stripe, discard, map_zeros, page_size};

/// Pages to map over a part of a memory.
pub struct Overlay(Image);

impl Overlay {
    /// An overlay with these bytes. The version for other systems gives `None`, and the bytes are
    /// then copied.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        Some(Self(Image::new(bytes)))
    }

    /// Maps the overlay over `zeros`, which must be passed to [`clear`] before Wasmtime gets the
    /// slot back. After an error, the instance must not be used.
    pub fn map(&self, zeros: &mut [u8], stripe: Option<Stripe>) -> io::Result<()> {
        assert_eq!(zeros.len(), self.0.size());
        // SAFETY: the pages are borrowed mutably, so nothing else refers to them.
        unsafe { self.0.map(zeros.as_mut_ptr(), stripe) }.map(drop)
    }
}

/// Makes a part of a memory plain zeros again, as Wasmtime takes it to be. After an error, the
/// slot must not be used.
pub fn clear(pages: &mut [u8], stripe: Option<Stripe>) -> io::Result<()> {
    if !pages.len().is_multiple_of(page_size()) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // SAFETY: the pages are borrowed mutably, so nothing else refers to them.
    unsafe { map_zeros(pages, stripe) }
}

/// Gives a slot's resident pages back to the system, those beyond its memory's present size too.
///
/// # Safety
///
/// The memory must lie in a slot of at least `slot_size` bytes.
pub unsafe fn release(memory: &mut [u8], slot_size: usize) {
    // SAFETY: this has the slot mutably. If it fails, the pages only stay.
    let _ = unsafe { discard(ptr::slice_from_raw_parts_mut(memory.as_mut_ptr(), slot_size)) };
}
