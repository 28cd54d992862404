//! Data on its way out of a call.

use crate::entry::call_builtin;
use crate::instance::Free;
use crate::module::Builtin;
use crate::{Buffer, Context, Error, Ptr, Result, Span, Value, Void};

/// Where a call writes its output.
pub struct Room<T> {
    buffer: Buffer<T>,
    max: usize,
}

impl<T: Value> Room<T> {
    /// For output whose size the library has bounded.
    pub fn exactly(cx: &mut Context, len: i128) -> Result<Self> {
        let max = usize::try_from(len.max(0)).unwrap_or(usize::MAX);
        Ok(Self { buffer: cx.alloc_unset(max)?, max })
    }

    /// For output whose size the library has read from its input.
    pub fn within(cx: &mut Context, len: i128, max: usize) -> Result<Self> {
        if len > max as i128 {
            return Err(Error::limit(format_args!(
                "the output has the length {len}, and the maximum is {max}"
            )));
        }
        Self::exactly(cx, len)
    }

    /// For output whose size only the caller bounds. `countable` is the largest capacity that the
    /// library's integer type can hold.
    pub fn up_to(cx: &mut Context, max: usize, countable: usize) -> Result<Self> {
        Ok(Self { buffer: cx.reserve(max.min(countable))?, max })
    }

    /// All of the room.
    pub fn span(&self) -> Span<'_, T> {
        Span::from(&self.buffer)
    }

    /// Keeps the first `written` values.
    pub fn finish(self, cx: &mut Context, written: usize) -> Result<Buffer<T>> {
        cx.shrink(self.buffer, written)
    }

    /// If the call has failed because the output did not fit, gives an error that names the limit.
    pub fn explain(&self, cx: &Context, error: Error) -> Error {
        match error.code() {
            Some(_) if error.kind() == crate::ErrorKind::Limit => self.full(cx),
            _ => error,
        }
    }

    pub(super) fn full(&self, cx: &Context) -> Error {
        cx.too_large("the output", self.buffer.len(), self.max)
    }
}

/// Checks a count of values that the guest claims to have read or written.
#[inline]
pub fn count(cx: &mut Context, claimed: i128, capacity: usize) -> Result<usize> {
    match usize::try_from(claimed) {
        Ok(count) if count <= capacity => Ok(count),
        _ => Err(cx.state_mut().corrupt(format_args!(
            "the library reports a count of {claimed} for a buffer of {capacity}"
        ))),
    }
}

/// Takes over `len` values that the library allocated and `free` releases. More than `max` are
/// released at once.
pub fn adopt<T: Value>(
    cx: &mut Context,
    ptr: Ptr<T>,
    len: i128,
    max: i128,
    free: Free,
) -> Result<Buffer<T>> {
    let span = ptr.span(usize::try_from(len).unwrap_or(usize::MAX));
    if let Err(error) = cx.bytes(span) {
        return Err(cx.state_mut().corrupt(format_args!("the library gave a bad buffer: {error}")));
    }
    let buffer = Buffer::new(span, cx.state().releases.clone(), Some(free));
    if len > max {
        return Err(Error::limit(format_args!("the output is longer than the maximum of {max}")));
    }
    Ok(buffer)
}

/// The C library's `free`.
pub fn free(cx: &mut Context, ptr: Ptr<Void>) -> Result<()> {
    let address = ptr.address_in(cx.state().owner)?;
    call_builtin(cx, Builtin::Release, &[address]).map(drop)
}

/// A copy of a C string, or `None` for null. It is then released if there is a `free`.
pub fn string(cx: &mut Context, ptr: Ptr<u8>, free: Option<Free>) -> Result<Option<String>> {
    if ptr.is_null() {
        return Ok(None);
    }
    let _owned = free.map(|free| adopt(cx, ptr, 0, 0, free)).transpose()?;
    super::text(cx, ptr, None, false)
}
