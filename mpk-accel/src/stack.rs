//! Memory for a stack, above a guard page.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::{io, ptr};

use rustix::mm::{self, MapFlags, ProtFlags};

use crate::system::{OPEN, page_size};

/// A stack that is unmapped when this is dropped.
pub struct Stack {
    mapping: *mut c_void,
    size: usize,
}

impl Stack {
    /// A stack of at least `size` bytes, at the address `near` if that is free and not 0.
    pub fn new(near: usize, size: usize) -> io::Result<Self> {
        let size = size.next_multiple_of(page_size());
        // SAFETY: the kernel picks an address that is free, and only that mapping is changed.
        unsafe {
            let mapping = mm::mmap_anonymous(
                ptr::without_provenance_mut(near / page_size() * page_size()),
                page_size() + size,
                ProtFlags::empty(),
                MapFlags::PRIVATE,
            )?;
            let stack = Self { mapping, size };
            mm::mprotect(stack.base().cast(), size, OPEN)?;
            Ok(stack)
        }
    }

    /// Its lowest address.
    pub fn base(&self) -> *mut u8 {
        self.mapping.wrapping_byte_add(page_size()).cast()
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: this owns the mapping, and whoever runs on it keeps it alive.
        let _ = unsafe { mm::munmap(self.mapping, page_size() + self.size) };
    }
}
