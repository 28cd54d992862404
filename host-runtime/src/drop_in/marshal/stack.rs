//! Room on the guest's C stack for the small arguments of one call. That needs no call of the
//! guest's allocator, and uses pages that the call writes anyway.

use crate::memory::offset_of;
use crate::{Context, Result};

/// The library keeps at least this much of the stack for itself.
const RESERVE: usize = 512 << 10;
const ALIGN: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct GuestStack {
    /// The guest's stack pointer, and what that is to be during the call.
    top: u64,
    bottom: u64,
}

impl GuestStack {
    /// The most bytes that one call takes.
    pub const ROOM: usize = 64 << 10;

    /// `None` if the stack is short. The pointer is the guest's, so every use goes through a view.
    #[inline]
    pub fn new(cx: &mut Context) -> Option<Self> {
        let top = cx.machine_mut().stack_pointer()?;
        let fits = (RESERVE + Self::ROOM..u32::MAX as usize).contains(&offset_of(top));
        fits.then_some(Self { top, bottom: top })
    }

    /// The bytes that a block takes. No two blocks touch, or a library could take them for one.
    #[inline]
    pub fn padded(len: usize) -> usize {
        (len + 1).next_multiple_of(ALIGN)
    }

    /// The address of `len` more bytes, which must be [padded](Self::padded), if they fit.
    #[inline]
    pub fn take(&mut self, len: usize) -> Option<u64> {
        let fits = len <= Self::ROOM - (self.top - self.bottom) as usize;
        self.bottom = fits.then(|| self.bottom - len as u64)?;
        Some(self.bottom)
    }

    /// Calls an export with its frames below the blocks. They last until the guest is next called.
    #[inline]
    pub fn call(self, cx: &mut Context, export: u32, args: &[u64]) -> Result<u64> {
        self.protect(cx);
        let result = cx.machine_mut().call(export, args);
        self.release(cx);
        result
    }

    /// Keeps the guest's frames away from the blocks that have been taken so far.
    #[inline]
    pub fn protect(self, cx: &mut Context) {
        cx.machine_mut().set_stack_pointer(self.bottom);
    }

    #[inline]
    pub fn release(self, cx: &mut Context) {
        cx.machine_mut().set_stack_pointer(self.top);
    }
}
