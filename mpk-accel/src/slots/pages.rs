//! The system calls on ranges of whole pages.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd};
use std::{io, ptr};

use crate::keys::Stripe;
use crate::system::{check, page_size};

const PRIVATE: c_int = libc::MAP_PRIVATE | libc::MAP_NORESERVE;

/// The address space that one page table covers.
pub fn table_span() -> usize {
    page_size() * page_size() / size_of::<u64>()
}

/// An empty file that lives in memory.
pub fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that this gives is new.
    unsafe {
        match libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(File::from_raw_fd(fd)),
        }
    }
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
        let mapping = Self::new(len, libc::PROT_NONE, PRIVATE | libc::MAP_ANONYMOUS, -1)?;
        // SAFETY: the pages are new.
        unsafe { keep_small(mapping.0) };
        Ok(mapping)
    }

    /// The start of a file, for reading.
    pub fn of_file(file: BorrowedFd<'_>, len: usize) -> io::Result<Self> {
        Self::new(len, libc::PROT_READ, PRIVATE, file.as_raw_fd())
    }

    fn new(len: usize, access: c_int, flags: c_int, file: c_int) -> io::Result<Self> {
        // SAFETY: the kernel picks an address that is free.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, access, flags, file, 0) };
        check((start == libc::MAP_FAILED).into())?;
        Ok(Self(ptr::slice_from_raw_parts_mut(start.cast(), len)))
    }

    pub fn start(&self) -> *mut u8 {
        self.0.cast()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this owns the range.
        unsafe { libc::munmap(self.0.cast(), self.0.len()) };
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
    // SAFETY: the caller's promise.
    unsafe {
        match stripe {
            None => replace(pages, backing, libc::PROT_READ | libc::PROT_WRITE),
            // A new mapping has no colour, so it must not be open for even a moment.
            Some(stripe) => {
                replace(pages, backing, libc::PROT_NONE).and_then(|()| stripe.protect(pages, true))
            }
        }
    }
}

/// Replaces pages by ones with this access and no colour.
///
/// # Safety
///
/// The caller must own the pages, and nothing may refer to them.
pub unsafe fn replace(pages: *mut [u8], backing: Backing<'_>, access: c_int) -> io::Result<()> {
    let (kind, fd, offset) = match backing {
        Backing::Zeros => (PRIVATE | libc::MAP_ANONYMOUS, -1, 0),
        Backing::Private(file, offset) => (PRIVATE, file.as_raw_fd(), offset),
        Backing::Shared(file, offset) => (libc::MAP_SHARED, file.as_raw_fd(), offset),
    };
    let flags = kind | libc::MAP_FIXED;
    // SAFETY: the caller's promise.
    let start = unsafe { libc::mmap(pages.cast(), pages.len(), access, flags, fd, offset as _) };
    check((start == libc::MAP_FAILED).into())
}

/// Rules out huge pages, with which one store would cost 2 MiB. A kernel without them refuses.
///
/// # Safety
///
/// The caller must own the pages.
pub unsafe fn keep_small(pages: *mut [u8]) {
    // SAFETY: the caller's promise. The contents stay.
    unsafe { libc::madvise(pages.cast(), pages.len(), libc::MADV_NOHUGEPAGE) };
}

/// Makes pages readable and writable, or closes them.
///
/// # Safety
///
/// The caller must own the pages, and nothing may refer to pages that this closes.
pub unsafe fn protect(pages: *mut [u8], open: bool, stripe: Option<Stripe>) -> io::Result<()> {
    let access = if open { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_NONE };
    // SAFETY: the caller's promise.
    unsafe {
        match stripe {
            _ if pages.is_empty() => Ok(()),
            Some(stripe) => stripe.protect(pages, open),
            None => check(libc::mprotect(pages.cast(), pages.len(), access)),
        }
    }
}

/// Gives private pages back to the system, swapped ones too. They read as their file or as zeros.
///
/// # Safety
///
/// The caller must own the pages, and nothing may refer to them.
pub unsafe fn discard(pages: *mut [u8]) -> io::Result<()> {
    // SAFETY: the caller's promise.
    check(unsafe { libc::madvise(pages.cast(), pages.len(), libc::MADV_DONTNEED) })
}

/// Puts open pages of zeros in place of whatever is mapped there.
///
/// # Safety
///
/// The caller must own the pages, and nothing may refer to them. After an error they may be closed.
pub unsafe fn map_zeros(pages: *mut [u8], stripe: Option<Stripe>) -> io::Result<()> {
    // SAFETY: the caller's promise.
    unsafe { map(pages, Backing::Zeros, stripe) }
}
