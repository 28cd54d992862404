//! The contents of a memory, in a form that many slots can share.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::{io, ptr, slice};

use rustix::fs::{SealFlags, fcntl_add_seals};
use rustix::process::{Resource, getrlimit};

use super::pages::{self, Backing, Mapping};
use crate::keys::Stripe;
use crate::system::{is_zero, page_size};

/// A memory's size, and its pages from the first to the last that is not zero.
#[derive(Debug)]
pub struct Image {
    size: usize,
    stored: Range<usize>,
    /// For each stored page, whether it holds anything. The others are holes in the file.
    filled: Vec<bool>,
    contents: Contents,
}

#[derive(Debug)]
enum Contents {
    /// A sealed file, whose pages slots share until they write to them.
    File(Descriptor, Mapping),
    /// For a process that may not make such a file. Each slot gets a copy.
    Bytes(Box<[u8]>),
}

/// A file of ours whose descriptor the program may close, as daemons do with all of theirs. The
/// number may then name another file, which must be neither mapped nor closed.
#[derive(Debug)]
struct Descriptor {
    file: ManuallyDrop<File>,
    /// The device and the inode.
    identity: (u64, u64),
}

impl Image {
    /// A copy of `memory`, which must be whole pages.
    pub fn new(memory: &[u8]) -> Self {
        let page = page_size();
        assert!(memory.len().is_multiple_of(page), "a memory has whole pages");
        let filled: Vec<_> = memory.chunks(page).map(|bytes| !is_zero(bytes)).collect();
        let first = filled.iter().position(|filled| *filled).unwrap_or(0);
        let end = filled.iter().rposition(|filled| *filled).map_or(0, |last| last + 1);
        let (stored, filled) = (first * page..end * page, filled[first..end].to_vec());
        let bytes = &memory[stored.clone()];
        let contents = store(bytes, &filled).unwrap_or_else(|_| Contents::Bytes(bytes.into()));
        Self { size: memory.len(), stored, filled, contents }
    }

    /// The size of the memory, in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The offsets from the first page that is not zeros to the last.
    pub(super) fn stored(&self) -> Range<usize> {
        self.stored.clone()
    }

    /// Puts the stored pages into a memory of zeros that starts at `base`. Says whether they are
    /// mapped, so that discarding a page brings back the image's, or else only copied.
    ///
    /// # Safety
    ///
    /// The caller must own [`size`](Self::size) open bytes at `base`, and nothing may refer to
    /// them. After an error they may be closed.
    pub unsafe fn map(&self, base: *mut u8, stripe: Option<Stripe>) -> io::Result<bool> {
        // SAFETY: the stored pages lie within the size.
        unsafe {
            let place =
                ptr::slice_from_raw_parts_mut(base.add(self.stored.start), self.stored.len());
            if let Contents::File(descriptor, _) = &self.contents
                && let Some(file) = descriptor.file()
            {
                return pages::map(place, Backing::Private(file.as_fd(), 0), stripe).map(|()| true);
            }
            self.copy_to(base);
        }
        Ok(false)
    }

    /// Writes the pages that are not zeros.
    ///
    /// # Safety
    ///
    /// As for [`map`](Self::map).
    pub(super) unsafe fn copy_to(&self, base: *mut u8) {
        for offset in self.stored.clone().step_by(page_size()) {
            if let Some(page) = self.page(offset) {
                // SAFETY: the stored pages lie within the size.
                unsafe { base.add(offset).copy_from_nonoverlapping(page.as_ptr(), page.len()) };
            }
        }
    }

    /// The page at this offset, or `None` if it is zeros.
    #[inline]
    pub(super) fn page(&self, offset: usize) -> Option<&[u8]> {
        let (at, page) = (offset.checked_sub(self.stored.start)?, page_size());
        let is_filled = self.filled.get(at >> page.trailing_zeros()) == Some(&true);
        is_filled.then(|| &self.bytes()[at..at + page])
    }

    fn bytes(&self) -> &[u8] {
        match &self.contents {
            // SAFETY: the mapping has all the stored pages, and its file is sealed.
            Contents::File(_, it) => unsafe {
                slice::from_raw_parts(it.start(), self.stored.len())
            },
            Contents::Bytes(bytes) => bytes,
        }
    }
}

impl Descriptor {
    /// `None` if the program has closed it.
    fn file(&self) -> Option<&File> {
        identity(&self.file).is_ok_and(|it| it == self.identity).then_some(&self.file)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if self.file().is_some() {
            // SAFETY: this is the file's last use.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|it| (it.dev(), it.ino()))
}

fn store(bytes: &[u8], filled: &[bool]) -> io::Result<Contents> {
    if bytes.is_empty() {
        return Ok(Contents::Bytes(Box::default()));
    }
    // A write beyond this limit would kill the process.
    if getrlimit(Resource::Fsize).current.is_some_and(|most| most < bytes.len() as u64) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = pages::memory_file(c"wasmify-snapshot")?;
    let mut at = 0;
    for run in filled.chunk_by(|one, next| one == next) {
        let end = at + run.len() * page_size();
        if run[0] {
            file.write_all_at(&bytes[at..end], at as u64)?;
        }
        at = end;
    }
    let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
    fcntl_add_seals(&file, seals)?;
    let mapping = Mapping::of_file(file.as_fd(), bytes.len())?;
    let descriptor = Descriptor { identity: identity(&file)?, file: ManuallyDrop::new(file) };
    Ok(Contents::File(descriptor, mapping))
}
