//! Data on its way into a call.

use crate::{Buffer, Context, Error, Result, Span, Value};

/// Data for a library to read. A [`Buffer`] or a [`Span`] is passed where it is, and a slice from
/// the host is copied in for the call.
///
/// A WIT guest frees the lists that it is given, so it gets a copy of all but an owned `Buffer`.
pub trait Input<T = u8> {
    #[doc(hidden)]
    fn stage(self, cx: &mut Context) -> Result<Staged<T>>;
}

/// Input that is in the sandbox, and known to lie within its memory.
pub struct Staged<T> {
    /// Where it is, for as long as this lives.
    pub span: Span<'static, T>,
    pub(crate) owned: Option<Buffer<T>>,
}

impl<T: Value> Input<T> for Buffer<T> {
    #[inline]
    fn stage(self, cx: &mut Context) -> Result<Staged<T>> {
        Ok(Staged { span: Span::from(&self).stage(cx)?.span, owned: Some(self) })
    }
}

impl<T: Value> Input<T> for Span<'_, T> {
    #[inline]
    fn stage(self, cx: &mut Context) -> Result<Staged<T>> {
        cx.bytes(self)?;
        Ok(Staged { span: self.ptr().span(self.len()), owned: None })
    }
}

impl<T: Value> Input<T> for &Buffer<T> {
    #[inline]
    fn stage(self, _: &mut Context) -> Result<Staged<T>> {
        // Its bounds were checked when it was made, and the call checks its instance.
        Ok(Staged { span: self.ptr().span(self.len()), owned: None })
    }
}

impl<T: Value> Input<T> for &[T] {
    fn stage(self, cx: &mut Context) -> Result<Staged<T>> {
        let copy = cx.copy_in(self)?;
        Ok(Staged { span: copy.ptr().span(copy.len()), owned: Some(copy) })
    }
}

impl<T: Value, const N: usize> Input<T> for &[T; N] {
    fn stage(self, cx: &mut Context) -> Result<Staged<T>> {
        self.as_slice().stage(cx)
    }
}

impl<T: Value> Input<T> for &Vec<T> {
    fn stage(self, cx: &mut Context) -> Result<Staged<T>> {
        self.as_slice().stage(cx)
    }
}

impl Input for &str {
    fn stage(self, cx: &mut Context) -> Result<Staged<u8>> {
        self.as_bytes().stage(cx)
    }
}

/// Checks that a buffer of `len` values is as long as the other arguments say it is.
pub fn at_least(name: &str, len: usize, needed: i128) -> Result<()> {
    if (0..=len as i128).contains(&needed) {
        return Ok(());
    }
    Err(Error::invalid(format_args!("`{name}` has the length {len}, and the call needs {needed}")))
}

/// One value in the sandbox, for a parameter that points to it.
pub fn cell<T: Value>(cx: &mut Context, value: &T) -> Result<Buffer<T>> {
    cx.copy_in(std::slice::from_ref(value))
}
