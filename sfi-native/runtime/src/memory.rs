//! An instance's linear memory, inside a reservation that holds every address its code can form.

use std::io;
use std::ops::Range;
use std::ptr::null_mut;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_PRIVATE, PROT_NONE};

use crate::abi::PAGE;

/// No guest address leads below memory. This catches a miscompiled one, which would have been
/// extended by its sign.
const FRONT_GUARD: usize = 2 << 30;

pub(crate) struct Memory {
    start: *mut u8,
    size: usize,
    len: usize,
}

impl Memory {
    /// An empty memory with `reach` bytes of inaccessible address space above its start.
    pub fn reserve(reach: usize) -> io::Result<Self> {
        let size = FRONT_GUARD + reach.next_multiple_of(PAGE);
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        // SAFETY: the kernel chooses an unused range.
        match unsafe { libc::mmap(null_mut(), size, PROT_NONE, flags, -1, 0) } {
            MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start: start.cast(), size, len: 0 }),
        }
    }

    pub fn base(&self) -> *mut u8 {
        self.start.wrapping_add(FRONT_GUARD)
    }

    pub fn reservation(&self) -> Range<usize> {
        self.start.addr()..self.start.addr() + self.size
    }

    /// Makes the first `len` bytes accessible. That is a whole number of pages, and no less than
    /// before.
    pub fn grow_to(&mut self, len: usize) -> io::Result<()> {
        assert!(self.len <= len && len <= self.size - FRONT_GUARD);
        let (added, access) = (self.base().wrapping_add(self.len), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the range lies in the reservation, as asserted.
        if unsafe { libc::mprotect(added.cast(), len - self.len, access) } != 0 {
            return Err(io::Error::last_os_error());
        }
        self.len = len;
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this owns the mapping, and views of it borrow the instance.
        unsafe { libc::munmap(self.start.cast(), self.size) };
    }
}
