//! A guest's side of the exchange heap. Outside a sandbox, every function here gives an error.
//!
//! ```no_run
//! use wasmify_exchange::{Array, ObjectError, guest::Object};
//!
//! fn sort(handle: u64) -> Result<u64, ObjectError> {
//!     let mut object = Object::<Array<u32>>::open(handle)?;
//!     let numbers = **object;
//!     object.slice_mut(numbers)?.sort_unstable();
//!     Ok(object.into_handle())
//! }
//! ```

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr;

use crate::contents::{contents, contents_mut};
use crate::{Contents, Data, ObjectError};

#[cfg(target_arch = "wasm32")]
#[link(wasm_import_module = "wasmify:guest/exchange")]
unsafe extern "C" {
    safe fn create(root_size: u32, room: u32) -> u64;
    safe fn open(handle: u64, root_size: u32, lent: u32) -> u64;
    fn release(handle: u64) -> u32;
}

#[cfg(not(target_arch = "wasm32"))]
use outside::{create, open, release};

#[cfg(not(target_arch = "wasm32"))]
mod outside {
    pub fn create(_: u32, _: u32) -> u64 {
        0
    }

    pub fn open(_: u64, _: u32, _: u32) -> u64 {
        0
    }

    pub unsafe fn release(_: u64) -> u32 {
        0
    }
}

/// An object that this sandbox owns. Dropping it frees the object, with all of its parts.
///
/// It can be kept between calls, until the host takes the object away.
#[derive(Debug)]
pub struct Object<T> {
    handle: u64,
    bytes: *mut [u8],
    root: PhantomData<T>,
}

impl<T: Data> Object<T> {
    /// A new object of zeros, with at least `room` bytes for its parts.
    pub fn new(room: usize) -> Result<Self, ObjectError> {
        match create(size_of::<T>() as u32, room.try_into().unwrap_or(u32::MAX)) {
            0 => Err(ObjectError::Refused),
            handle => Self::open(handle),
        }
    }

    /// The object that the host has given under this handle.
    #[inline]
    pub fn open(handle: u64) -> Result<Self, ObjectError> {
        let bytes = find::<T>(handle, false)?;
        // SAFETY: the host has checked that the object is this sandbox's, and it has a header.
        if unsafe { opener(bytes).read() == handle } {
            return Err(ObjectError::BadHandle);
        }
        // SAFETY: as above, and no other `Object` has it.
        unsafe { opener(bytes).write(handle) };
        Ok(Self { handle, bytes, root: PhantomData })
    }

    /// The handle under which the host can take the object, or this sandbox can open it again.
    #[inline]
    #[must_use = "the object is freed only with the sandbox unless someone gets this handle"]
    pub fn into_handle(self) -> u64 {
        let this = core::mem::ManuallyDrop::new(self);
        // SAFETY: this has the object.
        unsafe { opener(this.bytes).write(0) };
        this.handle
    }
}

/// Shows `read` the object that the host has lent under this handle.
pub fn borrow<T: Data, R>(
    handle: u64,
    read: impl FnOnce(&Contents<T>) -> R,
) -> Result<R, ObjectError> {
    // SAFETY: a loan outlasts the call that it is made for, and nothing here writes to one.
    Ok(read(contents(unsafe { &*find::<T>(handle, true)? })))
}

#[inline]
fn find<T>(handle: u64, lent: bool) -> Result<*mut [u8], ObjectError> {
    match open(handle, size_of::<T>() as u32, lent.into()) {
        0 => Err(ObjectError::BadHandle),
        place => {
            let start = ptr::with_exposed_provenance_mut(place as u32 as usize);
            Ok(ptr::slice_from_raw_parts_mut(start, (place >> 32) as usize))
        }
    }
}

/// The header's second half holds the handle while an [`Object`] has it open. Each owner has
/// another handle, so what an earlier one has left there means nothing.
fn opener(bytes: *mut [u8]) -> *mut u64 {
    bytes.cast::<u64>().wrapping_add(1)
}

impl<T> Deref for Object<T> {
    type Target = Contents<T>;

    #[inline]
    fn deref(&self) -> &Contents<T> {
        // SAFETY: this is the only `Object` with these bytes.
        contents(unsafe { &*self.bytes })
    }
}

impl<T> DerefMut for Object<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Contents<T> {
        // SAFETY: this is the only `Object` with these bytes.
        contents_mut(unsafe { &mut *self.bytes })
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: nothing else refers to the object.
        unsafe { release(self.handle) };
    }
}
