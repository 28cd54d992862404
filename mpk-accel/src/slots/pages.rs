//! The system calls on ranges of whole pages.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::{io, ptr};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};

use crate::keys::Stripe;
use crate::system::{DISCARD, OPEN, check, page_size};

/// The address space that one page table covers.
pub fn table_span() -> usize {
    page_size() * page_size() / size_of::<u64>()
}

/// An empty file that lives in memory.
pub fn memory_file(name: &CStr) -> io::Result<File> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?.into())
}

/// Pages that are unmapped when this is dropped.
#[derive(Debug)]
pub struct Mapping(*mut [u8]);

// SAFETY: this is only an address range. Whoever touches its pages answers for that.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Address space with no access.
    pub fn reserve(len: usize) -> io::Result<Self> {
        let mapping = Self::new(len, Backing::Zeros, ProtFlags::empty())?;
        // SAFETY: the pages are new.
        unsafe { keep_small(mapping.0) };
        Ok(mapping)
    }

    /// The start of a file, for reading.
    pub fn of_file(file: BorrowedFd<'_>, len: usize) -> io::Result<Self> {
        Self::new(len, Backing::Private(file, 0), ProtFlags::READ)
    }

    fn new(len: usize, backing: Backing<'_>, access: ProtFlags) -> io::Result<Self> {
        // SAFETY: without `FIXED`, the kernel picks an address that is free.
        let start = unsafe { backing.map(ptr::null_mut(), len, access, MapFlags::empty()) }?;
        Ok(Self(ptr::slice_from_raw_parts_mut(start.cast(), len)))
    }

    pub fn start(&self) -> *mut u8 {
        self.0.cast()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this owns the range.
        let _ = unsafe { mm::munmap(self.0.cast(), self.0.len()) };
    }
}

/// What pages show: zeros, or a file from some offset on.
#[derive(Clone, Copy)]
pub enum Backing<'a> {
    Zeros,
    /// Copy on write.
    Private(BorrowedFd<'a>, usize),
    Shared(BorrowedFd<'a>, usize),
}

impl Backing<'_> {
    /// # Safety
    ///
    /// With `FIXED` among the flags, the caller must own the pages, and nothing may refer to them.
    pub unsafe fn map(
        self,
        at: *mut c_void,
        len: usize,
        access: ProtFlags,
        flags: MapFlags,
    ) -> io::Result<*mut c_void> {
        let (private, shared) =
            (flags | MapFlags::PRIVATE | MapFlags::NORESERVE, flags | MapFlags::SHARED);
        // SAFETY: only `FIXED` replaces pages, and the caller then owns them.
        Ok(unsafe {
            match self {
                Self::Zeros => mm::mmap_anonymous(at, len, access, private),
                Self::Private(file, from) => mm::mmap(at, len, access, private, file, from as u64),
                Self::Shared(file, from) => mm::mmap(at, len, access, shared, file, from as u64),
            }
        }?)
    }
}

/// Puts open pages in place of whatever is mapped there.
///
/// # Safety
///
/// The caller must own the pages, and nothing may refer to them. After an error they may be closed.
pub unsafe fn map(
    pages: *mut [u8],
    backing: Backing<'_>,
    stripe: Option<Stripe>,
) -> io::Result<()> {
    // SAFETY: the caller owns the pages, and nothing refers to them.
    unsafe {
        match stripe {
            None => replace(pages, backing, ProtFlags::READ | ProtFlags::WRITE),
            // A new mapping has no colour, so it must not be open for even a moment.
            Some(stripe) => replace(pages, backing, ProtFlags::empty())
                .and_then(|()| stripe.protect(pages, true)),
        }
    }
}

/// Replaces pages by ones with this access and no colour.
///
/// # Safety
///
/// The caller must own the pages, and nothing may refer to them.
pub unsafe fn replace(pages: *mut [u8], backing: Backing<'_>, access: ProtFlags) -> io::Result<()> {
    // SAFETY: the caller owns the pages, and nothing refers to them.
    unsafe { backing.map(pages.cast(), pages.len(), access, MapFlags::FIXED) }.map(drop)
}

/// Rules out huge pages, with which one store would cost 2 MiB. A kernel without them refuses.
///
/// # Safety
///
/// The caller must own the pages.
pub unsafe fn keep_small(pages: *mut [u8]) {
    // SAFETY: the caller owns the pages, and their contents stay.
    let _ = unsafe { mm::madvise(pages.cast(), pages.len(), Advice::LinuxNoHugepage) };
}

/// Makes pages readable and writable, or closes them.
///
/// # Safety
///
/// The caller must own the pages, and nothing may refer to pages that this closes.
pub unsafe fn protect(pages: *mut [u8], open: bool, stripe: Option<Stripe>) -> io::Result<()> {
    let access = if open { OPEN } else { MprotectFlags::empty() };
    // SAFETY: the caller owns the pages, and nothing refers to them.
    unsafe {
        match stripe {
            _ if pages.is_empty() => Ok(()),
            Some(stripe) => stripe.protect(pages, open),
            None => Ok(mm::mprotect(pages.cast(), pages.len(), access)?),
        }
    }
}

/// Gives private pages back to the system, swapped ones too. They read as their file or as zeros.
///
/// # Safety
///
/// The caller must own the pages, and nothing may refer to them.
pub unsafe fn discard(pages: *mut [u8]) -> io::Result<()> {
    // SAFETY: the caller owns the pages, and nothing refers to them.
    Ok(unsafe { mm::madvise(pages.cast(), pages.len(), DISCARD) }?)
}

/// For each page, a byte whose lowest bit says whether the page or its file's is in memory.
pub fn residency(pages: *mut [u8]) -> io::Result<Vec<u8>> {
    let mut states = vec![0; pages.len() / page_size()];
    // SAFETY: the kernel touches none of the pages, and writes one byte for each.
    check(unsafe { libc::mincore(pages.cast(), pages.len(), states.as_mut_ptr()) })?;
    Ok(states)
}

/// Puts open pages of zeros in place of whatever is mapped there.
///
/// # Safety
///
/// The caller must own the pages, and nothing may refer to them. After an error they may be closed.
pub unsafe fn map_zeros(pages: *mut [u8], stripe: Option<Stripe>) -> io::Result<()> {
    // SAFETY: the caller owns the pages, and nothing refers to them.
    unsafe { map(pages, Backing::Zeros, stripe) }
}
