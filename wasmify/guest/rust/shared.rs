//! The guest's form of `Shared`: a block of the C heap, which it owns or has been lent.

use bytemuck::Pod;

use super::{Lift, Lower, Reader, Writer};
use crate::{Error, Result, libc};

pub struct Shared<T = u8> {
    values: *mut [T],
    owned: bool,
}

unsafe impl<T> Send for Shared<T> {}
unsafe impl<T> Sync for Shared<T> {}

impl<T: Pod> Shared<T> {
    pub fn zeroed(len: usize) -> Self {
        vec![T::zeroed(); len].into()
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn view<R>(&self, read: impl FnOnce(&[T]) -> R) -> R {
        read(unsafe { &*self.values })
    }

    pub fn view_mut<R>(&mut self, write: impl FnOnce(&mut [T]) -> R) -> R {
        write(unsafe { &mut *self.values })
    }
}

impl<T: Pod> From<Vec<T>> for Shared<T> {
    fn from(mut values: Vec<T>) -> Self {
        // Without a capacity there would be no block to free.
        values.reserve(usize::from(values.is_empty()));
        Self { values: values.leak(), owned: true }
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        if self.owned {
            unsafe { libc::free(self.values.cast()) }
        }
    }
}

impl<T> std::fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Shared").field("len", &self.values.len()).finish_non_exhaustive()
    }
}

impl<S, T: Pod> Lower<S> for Shared<T> {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        Lower::<S>::give(Self::from(self.view(<[T]>::to_vec)), to)
    }

    fn give(mut self, to: &mut Writer<'_, '_>) -> Result<()> {
        self.owned = false;
        to.length(self.len())?;
        to.length(self.values.expose_provenance())
    }
}

impl<'a, S, T: Pod> Lift<'a, S> for Shared<T> {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        if !from.trusted() {
            return Err(Error::invalid("a `Shared` cannot go to another sandbox"));
        }
        let (len, address, block) = (from.number()?, from.number()?, from.number()?);
        let values = std::ptr::slice_from_raw_parts_mut(address as usize as *mut T, len as usize);
        Ok(Self { values, owned: block != 0 })
    }
}
