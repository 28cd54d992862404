//! A pointer with a length.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use super::{Ptr, Value};
use crate::{Error, Result};

/// A run of values in a sandbox: a [`Buffer`](crate::Buffer), a part of one, or whatever a [`Ptr`]
/// points to. It borrows its buffer, if it has one, but not the sandbox.
pub struct Span<'a, T = u8> {
    ptr: Ptr<T>,
    len: usize,
    buffer: PhantomData<&'a ()>,
}

impl<T> Span<'_, T> {
    #[inline]
    pub(crate) fn new(ptr: Ptr<T>, len: usize) -> Self {
        Self { ptr, len, buffer: PhantomData }
    }

    /// A pointer to the first value.
    pub fn ptr(self) -> Ptr<T> {
        self.ptr
    }

    /// The number of values.
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

impl<T: Value> Span<'_, T> {
    /// A part of this span. Fails if the range reaches outside it.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(end) => end.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            let len = self.len;
            return Err(Error::invalid(format_args!("{start}..{end} is not a part of 0..{len}")));
        }
        Ok(Self::new(self.ptr.at(start), end - start))
    }
}

impl<T> Clone for Span<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Span<'_, T> {}

impl<T> fmt::Debug for Span<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Span").field("ptr", &self.ptr).field("len", &self.len).finish()
    }
}
