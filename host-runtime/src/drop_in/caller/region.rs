//! An address in the caller's memory, with its length.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr;

use crate::drop_in::table::Number;

/// Some bytes of the caller's memory. The default is null, which has none.
///
/// An access that does not fit is a bug in the engine, and panics before it touches memory.
/// Making a region is the `unsafe` step:
///
/// ```
/// # use wasmify_runtime::__private::drop_in::Region;
/// let region = unsafe { Region::new(b"text".as_ptr(), 4) };
/// ```
///
/// ```compile_fail,E0133
/// # use wasmify_runtime::__private::drop_in::Region;
/// let region = Region::new(b"text".as_ptr(), 4);
/// ```
#[derive(Clone, Copy, Default)]
pub struct Region {
    address: usize,
    len: usize,
}

impl Region {
    pub(crate) const NULL: Self = Self { address: 0, len: 0 };

    /// The `len` bytes at `pointer`, or none if that is null.
    ///
    /// # Safety
    ///
    /// For as long as the region is used, the bytes must be valid for the reads and writes that
    /// the function's table describes. No region may be used after its shim has returned.
    #[inline]
    pub unsafe fn new(pointer: *const u8, len: usize) -> Self {
        Self { address: pointer.expose_provenance(), len: if pointer.is_null() { 0 } else { len } }
    }

    /// The `len` bytes that the pointer here points to.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new).
    #[inline]
    pub(crate) unsafe fn follow(self, len: usize) -> Self {
        // SAFETY: this function has the same requirements.
        unsafe { Self::new(self.pointer(), len) }
    }

    /// The string that the pointer here points to, with its NUL.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new), and the pointer must be null or lead to a terminated string.
    pub(crate) unsafe fn follow_string(self) -> Self {
        // SAFETY: this function has the same requirements.
        unsafe { Self::of_string(self.pointer().expose_provenance()) }
    }

    /// The string at an address, with its NUL.
    ///
    /// # Safety
    ///
    /// As for [`follow_string`](Self::follow_string).
    #[inline]
    pub(crate) unsafe fn of_string(address: usize) -> Self {
        let text: *const u8 = ptr::with_exposed_provenance(address);
        // SAFETY: a string that is not null ends, and the region ends where it does.
        unsafe {
            let len = if text.is_null() { 0 } else { CStr::from_ptr(text.cast()).count_bytes() };
            Self::new(text, len + 1)
        }
    }

    /// Lets `write` change a word of the host's own.
    pub(crate) fn with_word<T>(word: &mut u64, write: impl FnOnce(Self) -> T) -> T {
        // SAFETY: the word outlives the closure.
        write(unsafe { Self::new(ptr::from_mut(word).cast(), size_of::<u64>()) })
    }

    #[inline]
    pub(crate) fn is_null(self) -> bool {
        self.address == 0
    }

    #[inline]
    pub(crate) fn address(self) -> usize {
        self.address
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.len
    }

    /// The part from `offset` on.
    #[inline]
    pub(crate) fn after(self, offset: usize) -> Self {
        self.start(offset);
        Self { address: self.address + offset, len: self.len - offset }
    }

    /// The part before `len`.
    pub(crate) fn first(self, len: usize) -> Self {
        self.start(len);
        Self { len, ..self }
    }

    /// The first `len` bytes.
    #[inline]
    pub(crate) fn bytes(&self, len: usize) -> &[u8] {
        if len == 0 {
            return &[];
        }
        // SAFETY: `start` checks that the bytes are in the region, which is then not null.
        unsafe { std::slice::from_raw_parts(self.start(len), len) }
    }

    /// Overwrites the first bytes.
    #[inline]
    pub(crate) fn write(self, bytes: &[u8]) {
        // SAFETY: `start` checks that there is room.
        unsafe { ptr::copy(bytes.as_ptr(), self.start(bytes.len()), bytes.len()) }
    }

    /// Overwrites the first bytes with those of `source`, which need not be initialised.
    pub(crate) fn copy_from(self, source: Self) {
        if !source.is_null() {
            // SAFETY: `start` checks that both have that many bytes.
            unsafe { ptr::copy(source.start(source.len), self.start(source.len), source.len) }
        }
    }

    #[inline]
    pub(crate) fn zero(self) {
        // SAFETY: these are exactly the bytes of the region.
        unsafe { self.start(self.len).write_bytes(0, self.len) }
    }

    #[inline]
    pub(crate) fn pointer(self) -> *mut u8 {
        // SAFETY: `start` checks that a pointer fits.
        unsafe { self.start(size_of::<usize>()).cast::<*mut u8>().read_unaligned() }
    }

    #[inline]
    pub(crate) fn set_pointer(self, address: usize) {
        let pointer = ptr::with_exposed_provenance_mut(address);
        // SAFETY: `start` checks that a pointer fits.
        unsafe { self.start(size_of::<usize>()).cast::<*mut u8>().write_unaligned(pointer) }
    }

    #[inline(always)]
    pub(crate) fn number(self, number: &Number) -> i128 {
        // SAFETY: `start` checks that the integer fits.
        let bits = unsafe {
            match number.size {
                8 => self.start(8).cast::<u64>().read_unaligned(),
                4 => self.start(4).cast::<u32>().read_unaligned().into(),
                2 => self.start(2).cast::<u16>().read_unaligned().into(),
                _ => self.start(1).read().into(),
            }
        };
        number.decode(bits)
    }

    #[inline(always)]
    pub(crate) fn set_number(self, number: &Number, value: i128) {
        match number.size {
            8 => self.write(&(value as u64).to_le_bytes()),
            4 => self.write(&(value as u32).to_le_bytes()),
            2 => self.write(&(value as u16).to_le_bytes()),
            _ => self.write(&[value as u8]),
        }
    }

    /// A pointer to the first `len` bytes. This is the check that every access goes through.
    #[inline]
    fn start(self, len: usize) -> *mut u8 {
        assert!(len <= self.len, "a shim has reached beyond the memory that its caller gave it");
        ptr::with_exposed_provenance_mut(self.address)
    }
}
