//! The only place where a guest address becomes a reference.
//!
//! The rules:
//! 1. [`locate`] checks every address for its instance, null, alignment, overflow and bounds,
//!    against the size that memory has now. All 64 bits of it count.
//! 2. A reference borrows the [`Context`], and guest code runs only through `&mut Context`, so
//!    memory neither changes nor grows while one is alive.
//! 3. References are only to [`Plain`] types and checked strings. Any other value is copied out
//!    and validated.
//! 4. Mutable references that are taken together are checked for overlap.
//! 5. The memory of a faulted instance is not shown at all.
//! 6. Nor is the window of an exchange, which other instances may share.

use std::ffi::CStr;
use std::ops::Range;
use std::str::Utf8Error;

use crate::instance::State;
use crate::memory::{ORIGIN, Owner, Plain, Ptr, Span, Value, offset_of};
use crate::{Context, Error, Result};

/// Checks `span` against an instance's state and the `size` of its memory, and gives its offsets.
#[inline(always)]
pub(crate) fn locate<T: Value>(
    span: Span<'_, T>,
    state: &State,
    size: usize,
) -> Result<Range<usize>> {
    let address = span.ptr().address_in(state.owner)?;
    let (start, is_aligned) = (offset_of(address), address.is_multiple_of(T::ALIGN.into()));
    let end = span.len().checked_mul(T::SIZE as usize).and_then(|bytes| bytes.checked_add(start));
    match end {
        Some(end) if end <= size && is_aligned => {
            match start < state.window.end && end > state.window.start {
                false => Ok(start..end),
                true => Err(in_window(address)),
            }
        }
        // For an empty array C passes null, and Rust a pointer that is only aligned.
        _ if span.is_empty() && address < ORIGIN.into() && is_aligned => Ok(0..0),
        _ => Err(refusal(address, span.len(), T::SIZE, T::ALIGN, size)),
    }
}

#[cold]
pub(crate) fn not_utf8(error: Utf8Error) -> Error {
    Error::invalid(format_args!("a string is not UTF-8: {error}"))
}

#[cold]
fn in_window(start: u64) -> Error {
    Error::invalid(format_args!("the bytes at {start:#x} reach into an exchange: take the object"))
}

#[cold]
fn refusal(start: u64, len: usize, size: u32, align: u32, memory: usize) -> Error {
    Error::invalid(if start == 0 {
        "the pointer is null".to_owned()
    } else if !start.is_multiple_of(align.into()) {
        format!("the pointer {start:#x} is not aligned to {align} bytes")
    } else {
        let bytes = len as u128 * u128::from(size);
        format!("{bytes} bytes at {start:#x} lie outside the sandbox's {memory} bytes of memory")
    })
}

impl Context {
    #[inline(always)]
    pub(crate) fn bytes<T: Value>(&self, span: Span<'_, T>) -> Result<(&[u8], Owner)> {
        let (memory, state) = self.machine().memory();
        state.alive()?;
        Ok((&memory[locate(span, state, memory.len())?], state.owner))
    }

    #[inline(always)]
    pub(crate) fn bytes_mut<T: Value>(&mut self, span: Span<'_, T>) -> Result<(&mut [u8], Owner)> {
        let (memory, state) = self.machine_mut().memory_mut();
        state.alive()?;
        let range = locate(span, state, memory.len())?;
        Ok((&mut memory[range], state.owner))
    }

    /// A buffer or a span as a slice, without a copy.
    #[inline]
    pub fn view<'a, T: Plain>(&self, span: impl Into<Span<'a, T>>) -> Result<&[T]> {
        // Memory starts on a page, so what is aligned for the guest is aligned for the host.
        Ok(bytemuck::cast_slice(self.bytes(span.into())?.0))
    }

    /// A buffer or a span as a mutable slice, without a copy.
    #[inline]
    pub fn view_mut<'a, T: Plain>(&mut self, span: impl Into<Span<'a, T>>) -> Result<&mut [T]> {
        Ok(bytemuck::cast_slice_mut(self.bytes_mut(span.into())?.0))
    }

    /// A view of `len` bytes at an address that has come from this instance.
    #[inline(always)]
    pub(crate) fn view_at(&self, address: u64, len: usize) -> Result<&[u8]> {
        Ok(self.bytes(Ptr::<u8>::from_bits(address).span(len))?.0)
    }

    #[inline(always)]
    pub(crate) fn view_at_mut(&mut self, address: u64, len: usize) -> Result<&mut [u8]> {
        Ok(self.bytes_mut(Ptr::<u8>::from_bits(address).span(len))?.0)
    }

    /// Several mutable views at once. Fails if any two overlap.
    pub fn views_mut<'a, T: Plain, const N: usize>(
        &mut self,
        spans: [impl Into<Span<'a, T>>; N],
    ) -> Result<[&mut [T]; N]> {
        let spans = spans.map(Into::into);
        let (memory, state) = self.machine_mut().memory_mut();
        state.alive()?;
        let mut ranges = [const { 0..0 }; N];
        for (range, span) in ranges.iter_mut().zip(spans) {
            let located = locate(span, state, memory.len())?;
            // An empty span overlaps nothing, wherever it points.
            if !located.is_empty() {
                *range = located;
            }
        }
        let views = memory.get_disjoint_mut(ranges);
        Ok(views.map_err(|_| Error::invalid("the views overlap"))?.map(bytemuck::cast_slice_mut))
    }

    /// The C string at `ptr`, without a copy.
    pub fn view_c_str(&self, ptr: Ptr<u8>) -> Result<&CStr> {
        let (memory, state) = self.machine().memory();
        state.alive()?;
        let start = locate(ptr.span(1), state, memory.len())?.start;
        let end = if start < state.window.start { state.window.start } else { memory.len() };
        CStr::from_bytes_until_nul(&memory[start..end])
            .map_err(|_| Error::invalid(format_args!("the string at {:#x} never ends", ptr.bits())))
    }

    /// The C string at `ptr`, without a copy. Fails if it is not UTF-8.
    pub fn view_str(&self, ptr: Ptr<u8>) -> Result<&str> {
        self.view_c_str(ptr)?.to_str().map_err(not_utf8)
    }

    /// Reads the value at `ptr`, and validates it.
    #[inline]
    pub fn get<T: Value>(&self, ptr: Ptr<T>) -> Result<T> {
        let (bytes, owner) = self.bytes(ptr.span(1))?;
        T::load(bytes, owner)
    }

    /// Writes a value at `ptr`. Padding stays as it is.
    #[inline]
    pub fn set<T: Value>(&mut self, ptr: Ptr<T>, value: T) -> Result<()> {
        let (bytes, mut owner) = self.bytes_mut(ptr.span(1))?;
        value.store(bytes, &mut owner)
    }

    /// Copies the values of a buffer or a span out of the sandbox, and validates them.
    pub fn copy_out<'a, T: Value>(&self, span: impl Into<Span<'a, T>>) -> Result<Vec<T>> {
        let (bytes, owner) = self.bytes(span.into())?;
        T::load_all(bytes, owner)
    }
}
