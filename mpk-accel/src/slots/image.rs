//! The contents of a memory, in a form that many slots can share.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::{io, ptr, slice};

use rustix::fs::{SealFlags, fcntl_add_seals};

use super::pages::{self, Backing, Mapping};
use crate::keys::Stripe;
use crate::system::page_size;

/// A memory's size, and a sealed file with its pages from the first to the last that is not zero.
#[derive(Debug)]
pub struct Image {
    size: usize,
    stored: Range<usize>,
    /// For each stored page, whether it holds anything. The others are holes in the file.
    filled: Vec<bool>,
    file: Option<(File, Mapping)>,
}

impl Image {
    /// A copy of `memory`, which must be whole pages.
    pub fn new(memory: &[u8]) -> io::Result<Self> {
        let page = page_size();
        assert!(memory.len().is_multiple_of(page), "a memory has whole pages");
        let filled: Vec<_> = memory.chunks(page).map(|bytes| !is_zero(bytes)).collect();
        let first = filled.iter().position(|filled| *filled).unwrap_or(0);
        let end = filled.iter().rposition(|filled| *filled).map_or(0, |last| last + 1);
        let (stored, filled) = (first * page..end * page, filled[first..end].to_vec());
        let file = (first < end).then(|| store(&memory[stored.clone()], &filled)).transpose()?;
        Ok(Self { size: memory.len(), stored, filled, file })
    }

    /// The size of the memory, in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Maps the stored pages, copy on write, into a memory of zeros that starts at `base`.
    ///
    /// # Safety
    ///
    /// The caller must own [`size`](Self::size) bytes at `base`, and nothing may refer to them.
    /// After an error they may be closed.
    pub unsafe fn map(&self, base: *mut u8, stripe: Option<Stripe>) -> io::Result<()> {
        let Some((file, _)) = &self.file else { return Ok(()) };
        // SAFETY: the stored pages lie within the size.
        unsafe {
            let place =
                ptr::slice_from_raw_parts_mut(base.add(self.stored.start), self.stored.len());
            pages::map(place, Backing::Private(file.as_fd(), 0), stripe)
        }
    }

    /// The page at this offset, or `None` if it is zeros.
    #[inline]
    pub(super) fn page(&self, offset: usize) -> Option<&[u8]> {
        let (at, page) = (offset.checked_sub(self.stored.start)?, page_size());
        let index = at >> page.trailing_zeros();
        let (_, mapping) = self.file.as_ref().filter(|_| self.filled.get(index) == Some(&true))?;
        // SAFETY: the mapping has a page for each entry of `filled`, and its file is sealed.
        Some(unsafe { slice::from_raw_parts(mapping.start().add(index * page), page) })
    }
}

pub(super) fn is_zero(page: &[u8]) -> bool {
    const ZEROS: &[u8] = &[0; 4096];
    page.chunks(ZEROS.len()).all(|chunk| chunk == ZEROS)
}

fn store(bytes: &[u8], filled: &[bool]) -> io::Result<(File, Mapping)> {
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
    Ok((file, mapping))
}
