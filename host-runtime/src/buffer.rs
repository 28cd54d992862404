//! Owned blocks of guest memory.

use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use crate::instance::{Free, Release, Releases};
use crate::{Ptr, Result, Span, Value};

/// Values in a sandbox's memory that the host owns. It borrows nothing, and dropping it frees
/// the memory in the sandbox's next call.
///
/// [`Context::view`](crate::Context::view) shows its contents. The guest can change them during
/// any call.
pub struct Buffer<T = u8> {
    pub(crate) ptr: Ptr<T>,
    pub(crate) len: usize,
    /// The queue that the block goes to when this is dropped. It is `None` once the guest owns the
    /// block.
    releases: Option<Arc<Releases>>,
    /// The function that frees the block, if the library has allocated it in its own way.
    free: Option<Free>,
}

impl<T> Buffer<T> {
    pub(crate) fn new(span: Span<'_, T>, releases: Arc<Releases>, free: Option<Free>) -> Self {
        Self { ptr: span.ptr(), len: span.len(), releases: Some(releases), free }
    }

    /// A pointer to the first value, which dangles once the buffer is dropped.
    pub fn ptr(&self) -> Ptr<T> {
        self.ptr
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Shortens the buffer to at most `len` values. Its memory stays allocated.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Gives the memory up, to C code that takes it over and frees it.
    #[must_use = "the memory is never freed unless the guest gets this pointer"]
    pub fn into_ptr(mut self) -> Ptr<T> {
        self.releases = None;
        self.ptr
    }
}

impl<T: Value> Buffer<T> {
    /// A part of this buffer. Fails if the range reaches outside it.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Span<'_, T>> {
        Span::from(self).slice(range)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if let Some(releases) = &self.releases {
            releases.push(match self.free {
                Some(free) => Release::With(free, self.ptr.cast()),
                None => Release::Block(self.ptr.bits()),
            });
        }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("ptr", &self.ptr).field("len", &self.len).finish()
    }
}

impl<'a, T> From<&'a Buffer<T>> for Span<'a, T> {
    #[inline]
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::new(buffer.ptr(), buffer.len())
    }
}

impl<'a, T> From<&'a mut Buffer<T>> for Span<'a, T> {
    #[inline]
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self::from(&*buffer)
    }
}
