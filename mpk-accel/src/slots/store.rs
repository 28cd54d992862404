//! Pages that can be shown in the host and in any sandbox: the memory of an exchange heap.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsFd;
use std::{io, ptr};

use rustix::fs::{FallocateFlags, fallocate};
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};

use super::pages::{self, Backing, Mapping};
use crate::budget::Claim;
use crate::keys::Stripe;
use crate::system::page_size;

/// Moves pages, and leaves their old addresses mapped.
const LEAVING_MAPPED: MremapFlags = MremapFlags::MAYMOVE.union(MremapFlags::DONTUNMAP);

/// A file in memory, and the host's view of all of it.
#[derive(Debug)]
pub struct Store {
    file: File,
    base: usize,
    /// Whether `mremap` can move these pages and leave them mapped. It is tried once at the start,
    /// because Linux before 5.13 refuses only after it has unmapped the destination.
    can_move: bool,
    _mapping: Mapping,
    _claim: Claim,
}

impl Store {
    /// The alignment at which a move takes whole page tables along, so that its time does not grow
    /// with the number of pages.
    pub fn span() -> usize {
        pages::table_span()
    }

    /// `len` bytes of zeros, in whole pages.
    pub fn new(len: usize) -> io::Result<Self> {
        let reserved = len + Self::span();
        let claim = Claim::new(reserved as u64, 3)?;
        let (file, mapping) =
            (pages::memory_file(c"wasmify-exchange")?, Mapping::reserve(reserved)?);
        file.set_len(len as u64)?;
        let base = mapping.start().expose_provenance().next_multiple_of(Self::span());
        let mut store = Self { file, base, can_move: false, _mapping: mapping, _claim: claim };
        // SAFETY: the pages are new, and the kernel picks a free address for the trial.
        unsafe {
            store.show(0..len, store.at(0), None)?;
            let page = page_size();
            // With these flags the kernel reads the new address too, and rustix leaves that unset.
            let (flags, anywhere) = (LEAVING_MAPPED.bits() as libc::c_int, ptr::null_mut::<u8>());
            let trial = libc::mremap(store.at(0).cast(), page, page, flags, anywhere);
            store.can_move = trial != libc::MAP_FAILED && mm::munmap(trial, page).is_ok();
        }
        Ok(store)
    }

    /// Where the host sees the byte at this offset.
    #[inline]
    pub fn at(&self, offset: usize) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.base + offset)
    }

    /// Turns whole pages into zeros wherever they are shown, and gives their memory back.
    ///
    /// # Safety
    ///
    /// Nothing may refer to them.
    pub unsafe fn discard(&self, part: Range<usize>) -> io::Result<()> {
        let mode = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        Ok(fallocate(&self.file, mode, part.start as u64, part.len() as u64)?)
    }

    /// Shows whole pages at `to`, where a write changes them for everyone.
    ///
    /// # Safety
    ///
    /// The caller must own as many bytes at `to`, and nothing may refer to them. After an error
    /// they may be closed.
    pub unsafe fn show(
        &self,
        part: Range<usize>,
        to: *mut u8,
        stripe: Option<Stripe>,
    ) -> io::Result<()> {
        let backing = Backing::Shared(self.file.as_fd(), part.start);
        // SAFETY: the caller owns the pages that this replaces, and nothing refers to them.
        unsafe { pages::map(ptr::slice_from_raw_parts_mut(to, part.len()), backing, stripe) }
    }

    /// The same, except that a write goes to a private copy of its page.
    ///
    /// # Safety
    ///
    /// As for [`show`](Self::show).
    pub unsafe fn lend(
        &self,
        part: Range<usize>,
        to: *mut u8,
        stripe: Option<Stripe>,
    ) -> io::Result<()> {
        let backing = Backing::Private(self.file.as_fd(), part.start);
        // SAFETY: the caller owns the pages that this replaces, and nothing refers to them.
        unsafe { pages::map(ptr::slice_from_raw_parts_mut(to, part.len()), backing, stripe) }
    }

    /// As [`show`](Self::show) without a colour. It takes the page tables along from `from`, so that
    /// the first use has no page faults. `from` goes on showing the pages: a hole there could be
    /// filled by any thread's next mapping.
    ///
    /// # Safety
    ///
    /// As for `show`. `from` must show this part, without a colour, and nothing may refer to it.
    pub unsafe fn move_pages(
        &self,
        part: Range<usize>,
        from: *mut u8,
        to: *mut u8,
    ) -> io::Result<()> {
        // SAFETY: the caller owns the pages that this replaces, and nothing refers to them.
        unsafe {
            if !self.can_move {
                return self.show(part, to, None);
            }
            let (to, len) = (to.cast(), part.len());
            let Err(error) = mm::mremap_fixed(from.cast(), len, len, LEAVING_MAPPED, to) else {
                return Ok(());
            };
            // The kernel may have unmapped `to` first. This fills such a hole, and replaces nothing.
            let _ = Backing::Zeros.map(to, len, ProtFlags::empty(), MapFlags::FIXED_NOREPLACE);
            Err(error.into())
        }
    }
}
