//! The inside of an object.
//!
//! It is a header, the root, and then the parts, each at a multiple of [`ALIGN`]. The header's first
//! word says where the last part ends, or is 0. Any of this may have been written by a hostile
//! guest, so every access is checked against the object's size, which only the host decides.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Range};

use crate::{Array, Child, Data, ObjectError, Queue};

/// The size of the header, and the alignment of the root and of every part.
pub const ALIGN: usize = 16;

type Result<T> = core::result::Result<T, ObjectError>;

/// An object with the root `T`, to which it dereferences, and all of its parts.
///
/// A new object is all zeros. Parts are never freed one by one: they go with their object, or with
/// [`clear`](Self::clear). A part's name means nothing in another object.
#[repr(transparent)]
pub struct Contents<T> {
    root: PhantomData<T>,
    bytes: [u8],
}

crate::data! {
    /// The header that precedes a queue's values.
    struct Ring {
        first: u32,
        len: u32,
        capacity: u32,
        unused: u32,
    }
}

/// `bytes` must be aligned, and hold the header and the root. Otherwise its use panics.
pub fn contents<T>(bytes: &[u8]) -> &Contents<T> {
    // SAFETY: `Contents` is a transparent wrapper.
    unsafe { &*(core::ptr::from_ref(bytes) as *const Contents<T>) }
}

/// As [`contents`].
pub fn contents_mut<T>(bytes: &mut [u8]) -> &mut Contents<T> {
    // SAFETY: `Contents` is a transparent wrapper.
    unsafe { &mut *(core::ptr::from_mut(bytes) as *mut Contents<T>) }
}

/// Where an array lies in an object of `size` bytes.
#[inline]
pub fn place_of<U>(array: Array<U>, size: usize) -> Result<Range<usize>> {
    let start = if array.is_empty() { ALIGN } else { array.at as usize };
    let end = array.len().checked_mul(size_of::<U>()).and_then(|bytes| bytes.checked_add(start));
    let fits = |end: &usize| *end <= size && start >= ALIGN && start.is_multiple_of(ALIGN);
    Ok(start..end.filter(fits).ok_or(ObjectError::BadPart)?)
}

fn array<U>(at: u32, len: u32) -> Array<U> {
    Array { at, len, of: PhantomData }
}

impl<T: Data> Contents<T> {
    /// Adds one value.
    pub fn new_child<U: Data>(&mut self, value: U) -> Result<Child<U>> {
        let child = Child { at: self.reserve(size_of::<U>() as u64)?, of: PhantomData };
        *self.get_mut(child)? = value;
        Ok(child)
    }

    /// Adds `len` values. They are zeros, unless an earlier owner has written to the free room.
    pub fn new_array<U: Data>(&mut self, len: usize) -> Result<Array<U>> {
        let len = u32::try_from(len).map_err(|_| ObjectError::Full)?;
        Ok(array(self.reserve(u64::from(len).saturating_mul(size_of::<U>() as u64))?, len))
    }

    /// Adds an empty queue that can hold `capacity` values.
    pub fn new_queue<U: Data>(&mut self, capacity: usize) -> Result<Queue<U>> {
        let capacity = u32::try_from(capacity).map_err(|_| ObjectError::Full)?;
        if capacity == 0 {
            return Ok(Queue::default());
        }
        let values = u64::from(capacity).saturating_mul(size_of::<U>() as u64);
        let at = self.reserve(values.saturating_add(size_of::<Ring>() as u64))?;
        self.slice_mut(array(at, 1))?[0] = Ring { first: 0, len: 0, capacity, unused: 0 };
        Ok(Queue { at, of: PhantomData })
    }

    /// A child's value.
    #[inline]
    pub fn get<U: Data>(&self, child: Child<U>) -> Result<&U> {
        self.slice(array(child.at, 1))?.first().ok_or(ObjectError::BadPart)
    }

    /// A child's value, to change.
    #[inline]
    pub fn get_mut<U: Data>(&mut self, child: Child<U>) -> Result<&mut U> {
        self.slice_mut(array(child.at, 1))?.first_mut().ok_or(ObjectError::BadPart)
    }

    /// An array's values.
    #[inline]
    pub fn slice<U: Data>(&self, array: Array<U>) -> Result<&[U]> {
        let bytes = &self.bytes[place_of(array, self.bytes.len())?];
        bytemuck::try_cast_slice(bytes).map_err(|_| ObjectError::BadPart)
    }

    /// An array's values, to change.
    #[inline]
    pub fn slice_mut<U: Data>(&mut self, array: Array<U>) -> Result<&mut [U]> {
        let place = place_of(array, self.bytes.len())?;
        bytemuck::try_cast_slice_mut(&mut self.bytes[place]).map_err(|_| ObjectError::BadPart)
    }

    /// Puts a value at the back of a queue.
    pub fn push<U: Data>(&mut self, queue: Queue<U>, value: U) -> Result<()> {
        let open = self.ring(queue)?.filter(|(ring, _)| ring.len < ring.capacity);
        let (ring, values) = open.ok_or(ObjectError::Full)?;
        let index = (u64::from(ring.first) + u64::from(ring.len)) % u64::from(ring.capacity);
        *self.slice_mut(values)?.get_mut(index as usize).ok_or(ObjectError::BadPart)? = value;
        self.slice_mut(array(queue.at, 1))?[0] = Ring { len: ring.len + 1, ..ring };
        Ok(())
    }

    /// Takes the value at the front of a queue, if there is one.
    pub fn pop<U: Data>(&mut self, queue: Queue<U>) -> Result<Option<U>> {
        let Some((ring, values)) = self.ring(queue)?.filter(|(ring, _)| ring.len > 0) else {
            return Ok(None);
        };
        let value = *self.slice(values)?.get(ring.first as usize).ok_or(ObjectError::BadPart)?;
        let (first, len) = ((ring.first + 1) % ring.capacity, ring.len - 1);
        self.slice_mut(array(queue.at, 1))?[0] = Ring { first, len, ..ring };
        Ok(Some(value))
    }

    /// A queue's values, from the front to the back.
    pub fn queued<U: Data>(&self, queue: Queue<U>) -> Result<impl Iterator<Item = &U>> {
        let (ring, values) =
            self.ring(queue)?.unwrap_or((bytemuck::Zeroable::zeroed(), array(0, 0)));
        let split = self.slice(values)?.split_at_checked(ring.first as usize);
        let (wrapped, front) = split.ok_or(ObjectError::BadPart)?;
        Ok(front.iter().chain(wrapped).take(ring.len as usize))
    }

    /// Makes the object as new: the root is zeros, and all of the room is free.
    pub fn clear(&mut self) {
        self.bytes[ALIGN..].fill(0);
        self.bytes[..4].fill(0);
    }

    /// `None` for a queue with no capacity.
    fn ring<U: Data>(&self, queue: Queue<U>) -> Result<Option<(Ring, Array<U>)>> {
        if queue.at == 0 {
            return Ok(None);
        }
        let ring: Ring = self.slice(array(queue.at, 1))?[0];
        if ring.first >= ring.capacity || ring.len > ring.capacity {
            return Err(ObjectError::BadPart);
        }
        Ok(Some((ring, array(queue.at.saturating_add(size_of::<Ring>() as u32), ring.capacity))))
    }

    fn reserve(&mut self, bytes: u64) -> Result<u32> {
        let start = match bytemuck::pod_read_unaligned::<u32>(&self.bytes[..4]) {
            0 => (ALIGN + size_of::<T>()) as u64,
            used => used.into(),
        };
        let start = start.next_multiple_of(ALIGN as u64);
        let end = u32::try_from(start.saturating_add(bytes)).ok();
        let end = end.filter(|end| *end as usize <= self.bytes.len()).ok_or(ObjectError::Full)?;
        self.bytes[..4].copy_from_slice(&end.to_le_bytes());
        Ok(start as u32)
    }
}

impl<T: Data> Deref for Contents<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        bytemuck::from_bytes(&self.bytes[ALIGN..][..size_of::<T>()])
    }
}

impl<T: Data> DerefMut for Contents<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        bytemuck::from_bytes_mut(&mut self.bytes[ALIGN..][..size_of::<T>()])
    }
}
