//! Allocation through the guest's own allocator, whose answers are checked like any other.

use std::io::{self, Read};

use crate::access::locate;
use crate::entry::call_builtin;
use crate::module::Builtin;
use crate::{Buffer, Context, Error, Ptr, Result, Value};

/// The alignment that `realloc` keeps.
const HEAP_ALIGN: u32 = 16;

impl Context {
    /// A buffer of `len` values whose bytes are all zero.
    pub fn alloc<T: Value>(&mut self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.alloc_unset(len)?;
        self.bytes_mut((&buffer).into())?.0.fill(0);
        Ok(buffer)
    }

    /// A buffer with a copy of `values`.
    pub fn copy_in<T: Value>(&mut self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.alloc_unset(values.len())?;
        let (bytes, mut owner) = self.bytes_mut((&buffer).into())?;
        T::store_all(values, bytes, &mut owner)?;
        Ok(buffer)
    }

    /// A buffer with a copy of `text` and a terminating NUL. Fails if `text` holds a NUL itself.
    pub fn copy_in_str(&mut self, text: impl AsRef<[u8]>) -> Result<Buffer> {
        let text = text.as_ref();
        if let Some(at) = text.iter().position(|byte| *byte == 0) {
            return Err(Error::invalid(format_args!(
                "a C string cannot hold the NUL at byte {at}"
            )));
        }
        let buffer = self.alloc_unset(text.len() + 1)?;
        let (copy, end) = self.view_mut(&buffer)?.split_at_mut(text.len());
        copy.copy_from_slice(text);
        end.fill(0);
        Ok(buffer)
    }

    /// Reads `reader` to its end, straight into a new buffer. More than `max` bytes are an error.
    pub fn read_from(&mut self, mut reader: impl Read, max: usize) -> Result<Buffer> {
        let buffer = self.reserve(max)?;
        let room = self.view_mut(&buffer)?;
        let len = fill(&mut reader, room)?;
        if len == room.len() && fill(&mut reader, &mut [0])? != 0 {
            return Err(self.too_large("the input", len, max));
        }
        self.shrink(buffer, len)
    }

    /// The guest's `errno`.
    pub fn errno(&mut self) -> Result<Ptr<i32>> {
        let address = call_builtin(self, Builtin::ErrnoAddress, &[])?;
        Ok(Ptr::new(address, self.state().owner))
    }

    /// A buffer that is not cleared, and so holds whatever the guest has left there.
    pub(crate) fn alloc_unset<T: Value>(&mut self, len: usize) -> Result<Buffer<T>> {
        self.try_alloc(len)?.ok_or_else(|| {
            let (bytes, limit) = (len as u128 * u128::from(T::SIZE), self.state().limits.memory);
            Error::limit(format_args!(
                "no room for a buffer of {bytes} bytes: the sandbox's memory limit is {limit}"
            ))
        })
    }

    /// A buffer of `max` values. If the memory limit has no room for that, it is as long as
    /// possible while the library keeps some memory to work in. Pages cost nothing until they are
    /// written.
    pub(crate) fn reserve<T: Value>(&mut self, max: usize) -> Result<Buffer<T>> {
        let limit = self.state().limits.memory / T::SIZE.max(1) as usize;
        if max <= limit / 8
            && let Some(buffer) = self.try_alloc(max)?
        {
            return Ok(buffer);
        }
        let mut len = max.min(limit);
        while len > 0 {
            if let Some(buffer) = self.try_alloc(len + len.min(limit / 8))? {
                return self.shrink(buffer, len);
            }
            len -= len.div_ceil(8);
        }
        self.alloc_unset(0)
    }

    /// Shortens a buffer that the runtime has allocated to `len` values, and frees the rest.
    pub(crate) fn shrink<T: Value>(
        &mut self,
        mut buffer: Buffer<T>,
        len: usize,
    ) -> Result<Buffer<T>> {
        if len < buffer.len && T::ALIGN <= HEAP_ALIGN {
            let args = [buffer.ptr.bits(), len as u64 * u64::from(T::SIZE)];
            // If the allocator fails, the block stays as it is.
            if let Some(ptr) = self.ask_allocator(Builtin::Resize, &args, len)? {
                buffer.ptr = ptr;
            }
        }
        buffer.truncate(len);
        Ok(buffer)
    }

    /// The error for data that does not fit in the `room` values that [`reserve`](Self::reserve)
    /// gave when it was asked for `max`.
    pub(crate) fn too_large(&self, what: &str, room: usize, max: usize) -> Error {
        Error::limit(if room < max {
            let limit = self.state().limits.memory;
            format!("{what} does not fit in the sandbox's memory limit of {limit} bytes")
        } else {
            format!("{what} is longer than the maximum of {max}")
        })
    }

    fn try_alloc<T: Value>(&mut self, len: usize) -> Result<Option<Buffer<T>>> {
        let bytes = len.saturating_mul(T::SIZE as usize);
        if bytes > self.state().limits.memory {
            return self.state().alive().map(|()| None);
        }
        let ptr = self.ask_allocator(Builtin::Allocate, &[bytes as u64, T::ALIGN.into()], len)?;
        Ok(ptr.map(|ptr| Buffer::new(ptr.span(len), self.state().releases.clone(), None)))
    }

    /// Calls the guest's allocator, and checks that the block holds `len` values. `None` means that
    /// it has no room.
    fn ask_allocator<T: Value>(
        &mut self,
        builtin: Builtin,
        args: &[u64],
        len: usize,
    ) -> Result<Option<Ptr<T>>> {
        self.release_pending()?;
        let outer = std::mem::replace(&mut self.state_mut().allocating, true);
        let address = call_builtin(self, builtin, args);
        let (memory, state) = self.machine_mut().memory_mut();
        state.allocating = outer;
        let ptr = Ptr::new(address?, state.owner);
        if ptr.is_null() {
            return Ok(None);
        }
        locate(ptr.span(len), state, memory.len())
            .map_err(|why| state.corrupt(format_args!("the allocator gave a bad block: {why}")))?;
        Ok(Some(ptr))
    }
}

/// Reads until `room` is full or the input ends.
fn fill(reader: &mut impl Read, room: &mut [u8]) -> io::Result<usize> {
    let mut len = 0;
    while len < room.len() {
        match reader.read(&mut room[len..]) {
            Ok(0) => break,
            Ok(count) => len += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(len)
}
