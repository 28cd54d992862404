//! The host's own memory: the caller's, which a shim trusts as C would, and blocks for the caller.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};

use super::table::Number;
use crate::{Error, Result};

unsafe extern "C" {
    safe fn malloc(size: usize) -> *mut c_void;
    fn realloc(block: *mut c_void, size: usize) -> *mut c_void;
    fn free(block: *mut c_void);
}

/// Stands for an empty array of the library's, since callers make slices without looking for null.
static EMPTY: u128 = 0;

/// A place in the caller's memory, or null.
///
/// Whoever makes one vouches for it: it is valid for what the table says that the C function does
/// there, as are the pointers that it holds, until the shim returns. A journal keeps none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place(usize);

impl Place {
    pub const NULL: Self = Self(0);

    /// # Safety
    ///
    /// See the type.
    pub unsafe fn new(pointer: *const u8) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn address(self) -> usize {
        self.0
    }

    /// `offset` must stay within what the table describes.
    pub fn at(self, offset: usize) -> Self {
        Self(self.0 + offset)
    }

    fn pointer<T>(self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.0)
    }

    /// The place that the pointer here points to.
    #[inline]
    pub fn follow(self) -> Self {
        // SAFETY: the table has a pointer here.
        unsafe { Self::new(self.pointer::<*const u8>().read_unaligned()) }
    }

    #[inline]
    pub fn set_pointer(self, address: usize) {
        // SAFETY: the table has a pointer here that the function writes.
        unsafe { self.pointer::<*mut u8>().write_unaligned(Self(address).pointer()) }
    }

    #[inline]
    pub fn number(self, number: &Number) -> i128 {
        // SAFETY: the table has a number of this size here.
        let bits = unsafe {
            match number.size {
                8 => self.pointer::<u64>().read_unaligned(),
                4 => self.pointer::<u32>().read_unaligned().into(),
                2 => self.pointer::<u16>().read_unaligned().into(),
                _ => self.pointer::<u8>().read().into(),
            }
        };
        number.decode(bits)
    }

    #[inline]
    pub fn set_number(self, number: &Number, value: i128) {
        // SAFETY: the table has a number of this size here that the function writes.
        unsafe {
            match number.size {
                8 => self.pointer::<u64>().write_unaligned(value as u64),
                4 => self.pointer::<u32>().write_unaligned(value as u32),
                2 => self.pointer::<u16>().write_unaligned(value as u16),
                _ => self.pointer::<u8>().write(value as u8),
            }
        }
    }

    /// `len` is the caller's own word for how much input is here.
    #[inline]
    pub fn bytes(&self, len: usize) -> &[u8] {
        if len == 0 {
            return &[];
        }
        // SAFETY: `capture` has refused null with a length, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts(self.pointer(), len) }
    }

    /// `bytes` has been checked against the capacity that the caller gave.
    #[inline]
    pub fn set_bytes(self, bytes: &[u8]) {
        // SAFETY: there is room, and the guest's memory is none of the caller's.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.pointer(), bytes.len()) }
    }

    /// The length of the string here, with its NUL.
    pub fn string_size(self) -> usize {
        // SAFETY: the table has a string here.
        unsafe { CStr::from_ptr(self.pointer()) }.count_bytes() + 1
    }

    /// Frees the [`Block`] that the caller was given here.
    pub fn release(self) {
        if self.0 != empty() {
            // SAFETY: the caller hands back null or what `malloc` made.
            unsafe { free(self.pointer()) }
        }
    }

    /// Gives the [`Block`] here another size. If that fails, it stays as it is.
    pub fn resize(self, size: usize) -> Option<Self> {
        let old = if self.0 == empty() { Self::NULL } else { self };
        // SAFETY: as in `release`. The new block has `size` bytes, and is the caller's.
        let new = unsafe { Self::new(realloc(old.pointer(), size.max(1)).cast()) };
        (!new.is_null()).then_some(new)
    }
}

pub(super) fn empty() -> usize {
    ptr::from_ref(&EMPTY).expose_provenance()
}

/// A copy of something of the guest's. It comes from `malloc`, because a caller may `free` it.
pub(super) struct Block {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a block owns its bytes.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

impl Block {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let len = bytes.len();
        let start = NonNull::new(malloc(len.max(1)).cast::<u8>());
        let start =
            start.ok_or_else(|| Error::limit(format_args!("the host has no {len} bytes left")))?;
        // SAFETY: the new block has room for them.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start.as_ptr(), len) };
        Ok(Self { start, len })
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `new` has written them.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }

    pub fn address(&self) -> usize {
        self.start.as_ptr().expose_provenance()
    }

    /// Makes it the caller's to free.
    pub fn leak(self) -> usize {
        std::mem::ManuallyDrop::new(self).address()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it came from `malloc`, and nobody else frees it.
        unsafe { free(self.start.as_ptr().cast()) }
    }
}
