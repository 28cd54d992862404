//! An object that the host owns.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::{fmt, ptr};

use wasmify_exchange::__private::{contents, contents_mut};
use wasmify_exchange::{Contents, Data};

use super::heap::{Region, Trust};
use crate::borrow_lock::Side;
use crate::{Error, Result};

/// An object with the root `T` that the host owns. Dropping it frees it, with all of its parts.
pub struct Object<T> {
    pub(super) region: Region,
    root: PhantomData<fn() -> T>,
}

/// Why an object has not moved, and the object. `?` turns it into the error.
#[non_exhaustive]
pub struct Refused<T> {
    /// The sandbox has had a fault, is no member, or has no room in its quota.
    pub error: Error,
    /// It is unchanged.
    pub object: Object<T>,
}

impl<T: Data> Object<T> {
    /// The region's root must have the size of `T`.
    pub(super) fn new(region: Region) -> Self {
        Self { region, root: PhantomData }
    }

    /// Shows `read` the object, in place.
    ///
    /// With mutual trust this waits until no member is running, and holds their calls back. It is an
    /// error there to borrow in a member's callback, or to call a member from `read`.
    #[inline]
    pub fn read<R>(&self, read: impl FnOnce(&Contents<T>) -> Result<R>) -> Result<R> {
        // SAFETY: no guest can write to the bytes meanwhile, and the host only through `&mut self`.
        self.borrow(|bytes| read(contents(unsafe { &*bytes })))
    }

    /// The same, to change it.
    #[inline]
    pub fn write<R>(&mut self, write: impl FnOnce(&mut Contents<T>) -> Result<R>) -> Result<R> {
        // SAFETY: no guest can touch the bytes meanwhile, since a loan borrows the object.
        self.borrow(|bytes| write(contents_mut(unsafe { &mut *bytes })))
    }

    #[inline]
    fn borrow<R>(&self, action: impl FnOnce(*mut [u8]) -> Result<R>) -> Result<R> {
        let (heap, range) = (self.region.heap(), self.region.range());
        let bytes = ptr::slice_from_raw_parts_mut(heap.store.at(range.start), range.len());
        match &heap.trust {
            Trust::None => action(bytes),
            Trust::Mutual(lock) => lock.0.hold(Side::Host, || action(bytes)),
        }
    }
}

impl<T> fmt::Debug for Object<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object").field("bytes", &self.region.range().len()).finish()
    }
}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}

impl<T> fmt::Display for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl<T> std::error::Error for Refused<T> {}
