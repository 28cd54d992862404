//! Copies of the library's arrays. They come from `malloc`, because a caller may `free` them.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use super::{Frame, MAX_ROOM, Region, Value};
use crate::drop_in::table::{Append, Number, Shape};
use crate::{Error, Result};

unsafe extern "C" {
    safe fn malloc(size: usize) -> *mut c_void;
    safe fn calloc(count: usize, size: usize) -> *mut c_void;
    fn realloc(block: *mut c_void, size: usize) -> *mut c_void;
    /// The C library's `free`.
    pub fn free(block: *mut c_void);
}

/// An address for an empty array, since callers make slices without looking for null.
pub fn empty_array() -> usize {
    static EMPTY: u128 = 0;
    ptr::from_ref(&EMPTY).expose_provenance()
}

/// A copy of something of the guest's.
pub struct Block {
    start: NonNull<u8>,
    pub len: usize,
}

// SAFETY: a block owns its bytes.
unsafe impl Send for Block {}
// SAFETY: nothing changes a block through a shared reference.
unsafe impl Sync for Block {}

impl Block {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let block = Self::of(malloc(bytes.len().max(1)), bytes.len())?;
        // SAFETY: `malloc` has succeeded, so the new block has room for them.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), block.start.as_ptr(), block.len) };
        Ok(block)
    }

    /// A copy with a zero after it.
    pub fn terminated(bytes: &[u8]) -> Result<Self> {
        let block = Self::of(malloc(bytes.len() + 1), bytes.len() + 1)?;
        // SAFETY: the new block has room for the bytes and for one more.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), block.start.as_ptr(), bytes.len());
            block.start.add(bytes.len()).write(0);
        }
        Ok(block)
    }

    pub fn zeroed(len: usize) -> Result<Self> {
        Self::of(calloc(len.max(1), 1), len)
    }

    fn of(allocation: *mut c_void, len: usize) -> Result<Self> {
        let start = NonNull::new(allocation.cast::<u8>());
        let start =
            start.ok_or_else(|| Error::limit(format_args!("the host has no {len} bytes left")))?;
        Ok(Self { start, len })
    }

    /// The caller must not be writing to it.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the block owns that many bytes, and each constructor initialises them.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.start.as_ptr().expose_provenance()
    }

    /// Lets `write` change the bytes.
    pub fn with_region<T>(&mut self, write: impl FnOnce(Region) -> T) -> T {
        // SAFETY: the block owns that many bytes, and outlives the closure.
        write(unsafe { Region::new(self.start.as_ptr(), self.len) })
    }

    /// Overwrites the first bytes of `to` with its own, which need not be initialised.
    pub fn copy_to(&self, to: Region) {
        // SAFETY: the block owns that many bytes, and they are only read.
        to.copy_from(unsafe { Region::new(self.start.as_ptr(), self.len) });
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

impl Frame<'_> {
    /// For a function whose action is `Allocate`. There is no block of no bytes.
    pub fn allocate(&self) {
        let len = self.first_number().and_then(|it| usize::try_from(it).ok()).filter(|it| *it > 0);
        self.result.set_pointer(len.map_or(0, |len| malloc(len).expose_provenance()));
    }

    /// For a function whose action is `Release`: frees the block that the caller hands back.
    pub fn release(&self) {
        // SAFETY: C requires null or an array that the library gave out, which is a leaked block.
        unsafe { free(allocation(self.args[0])) }
    }

    /// For a function whose action is `ReleaseEach`. `array` is the value of that slot. If its last
    /// element marks the end, all others become like it.
    pub fn release_each(&self, slot: usize, offset: usize, array: &Value) {
        let Shape::Elements { of, ends, .. } = self.function.slots[slot].shape else { return };
        let count = array.items().len().saturating_sub(ends.into());
        // SAFETY: `capture` has found that many elements, and C requires that the field of each is
        // null or a leaked block.
        unsafe {
            let elements = self.args[slot].follow(array.items().len() * of.size);
            for element in (0..count).map(|index| elements.after(index * of.size)) {
                free(allocation(element.after(offset)));
                element.copy_from(elements.after(count * of.size));
                element.after(offset).set_pointer(0);
            }
        }
    }

    /// For a function whose action is `Append`: adds `input` to a block that the caller holds.
    pub fn append(&self, append: &Append, input: &[u8]) -> Result<()> {
        const SIZE: Number = Number::new(size_of::<usize>(), false);
        let follow = |at: Region, last_field: usize| match at.is_null() {
            true => at,
            // SAFETY: the table has a pointer here, to a struct with a word at this offset.
            false => unsafe { at.follow(last_field + SIZE.size) },
        };
        let mut at = self.args[append.param];
        for offset in append.through {
            at = follow(at, *offset);
            at = if at.is_null() { at } else { at.after(*offset) };
        }
        let to = follow(at, append.ptr.max(append.len).max(append.capacity.unwrap_or(0)));
        if to.is_null() || input.is_empty() {
            return Ok(());
        }
        let len = to.after(append.len).number(&SIZE) as usize;
        let size = len.saturating_add(input.len());
        // A guest may call this for ever, through a callback.
        let block = (size <= MAX_ROOM).then(|| {
            // SAFETY: the field holds null or a leaked block. The new block has `size` bytes.
            unsafe { Region::new(realloc(allocation(to.after(append.ptr)), size).cast(), size) }
        });
        let block = block.filter(|block| !block.is_null());
        let block = block.ok_or_else(|| Error::limit("the output is too large"))?;
        block.after(len).write(input);
        to.after(append.ptr).set_pointer(block.address());
        for offset in [append.len].into_iter().chain(append.capacity) {
            to.after(offset).set_number(&SIZE, size as i128);
        }
        Ok(())
    }
}

/// The pointer that is stored at `at`, or null in place of [`empty_array`].
fn allocation(at: Region) -> *mut c_void {
    if at.pointer().addr() == empty_array() { ptr::null_mut() } else { at.pointer().cast() }
}
