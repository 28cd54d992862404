//! Writes the guest's messages. The host reads long sequences of numbers where they are.

use std::marker::PhantomData;
use std::rc::Rc;

use bytemuck::Pod;

use super::frame::{Frame, Frames};
use super::{Lift, Lower, Reader};
use crate::{Error, Result};

/// A sequence of at most this many bytes, if it is given away, is part of the message.
const INLINE: usize = 128;

#[derive(Default)]
pub struct Outgoing {
    pub(super) bytes: Vec<u8>,
    /// Whether it is for another sandbox, which can read nothing but the message.
    pub(super) relayed: bool,
    /// Whether values are only being taken apart, to leave the objects in them alone.
    pub(super) discarding: bool,
    /// What is being written will be gone before the host reads, or has to identify itself.
    inline: bool,
    /// What the message points to.
    pub(super) given: Frame,
    pub(super) arguments: Frame,
    pub(super) frames: Frames,
}

#[repr(transparent)]
pub struct Writer<'m, 'a>(pub(super) Outgoing, PhantomData<(&'m (), &'a ())>);

impl std::ops::Deref for Writer<'_, '_> {
    type Target = Outgoing;

    fn deref(&self) -> &Outgoing {
        &self.0
    }
}

impl<'a> Writer<'_, 'a> {
    #[inline]
    pub(super) fn new(bytes: Vec<u8>, relayed: bool) -> Self {
        Self(Outgoing { bytes, relayed, inline: relayed, ..Outgoing::default() }, PhantomData)
    }

    pub(super) fn discarding() -> Self {
        Self(Outgoing { discarding: true, ..Outgoing::default() }, PhantomData)
    }

    /// The frames of the call, which an object in its result is to keep.
    pub(super) fn frames(&mut self) -> &Frames {
        if !self.0.arguments.is_empty() {
            self.0.frames.push(Rc::new(std::mem::take(&mut self.0.arguments)));
        }
        &self.0.frames
    }

    #[inline]
    pub fn give<S, T: Lower<S>>(&mut self, value: T) -> Result<()> {
        value.give(self)
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.0.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn length(&mut self, count: usize) -> Result<()> {
        let count = u32::try_from(count).map_err(|_| Error::limit("a collection is too long"))?;
        self.bytes(&count.to_le_bytes());
        Ok(())
    }

    pub fn temporary<S, T: Lower<S>>(&mut self, value: T) -> Result<()> {
        value.give(self)
    }

    /// A writer for a value that is about to be dropped.
    #[inline]
    pub(super) fn briefly<'b>(&mut self) -> Inline<'_, 'b> {
        let writer = self.lasting();
        writer.0.0.inline = true;
        writer
    }

    /// A writer for what a reference points to, which outlasts the message.
    #[inline]
    pub(super) fn lasting<'b>(&mut self) -> Inline<'_, 'b> {
        let outer = self.inline;
        Inline(unsafe { &mut *std::ptr::from_mut(self).cast() }, outer)
    }

    /// Writes the target of a shared reference that is a part of a value.
    #[inline]
    pub(super) fn target(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        write(self)
    }

    #[inline]
    pub(super) fn plain<T: Pod>(&mut self, items: &[T]) -> Result<()> {
        self.length(items.len())?;
        if self.inline || items.is_empty() {
            self.length(0)?;
            self.bytes(bytemuck::cast_slice(items));
            return Ok(());
        }
        self.length(items.as_ptr().expose_provenance())
    }

    #[inline]
    pub(super) fn give_plain<T: Pod>(&mut self, items: Vec<T>) -> Result<()> {
        if size_of_val(&*items) <= INLINE {
            return self.briefly().plain(&items);
        }
        let items = self.0.given.keep_plain(items);
        self.plain(items)
    }

    /// Writes a value for the host to keep a copy of: its length, and then all of its bytes.
    pub(super) fn reference(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.discarding {
            return Ok(());
        } else if self.relayed {
            return write(self);
        }
        self.length(0)?;
        let (start, outer) = (self.0.bytes.len(), std::mem::replace(&mut self.0.inline, true));
        write(self)?;
        let len = self.0.bytes.len() - start;
        self.0.bytes[start - 4..start].copy_from_slice(&(len as u32).to_le_bytes());
        self.0.inline = outer;
        Ok(())
    }

    /// Writes the place of a `&mut` result, the function that is to fill it, and a copy.
    fn loan<S, T: Lower<S>>(&mut self, place: usize, restore: Restore, copy: T) -> Result<()> {
        self.length(place)?;
        self.length(restore as usize)?;
        copy.give(self)
    }
}

pub(super) type Restore = unsafe fn(usize, &mut Reader<'_, 'static>) -> Result<()>;

pub struct Inline<'w, 'a>(&'w mut Writer<'w, 'a>, bool);

impl<'w, 'a> std::ops::Deref for Inline<'w, 'a> {
    type Target = Writer<'w, 'a>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl std::ops::DerefMut for Inline<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

impl Drop for Inline<'_, '_> {
    fn drop(&mut self) {
        self.0.0.inline = self.1;
    }
}

impl<S, T: Clone + Lower<S> + Lift<'static, S>> Lower<S> for &mut T {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        let restore: Restore = |place, from| Ok(unsafe { *(place as *mut T) = T::lift(from)? });
        to.loan(std::ptr::from_ref::<T>(self).expose_provenance(), restore, T::clone(self))
    }
}

impl<S, T: Clone + Lower<S> + Lift<'static, S>> Lower<S> for &mut [T] {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        let restore: Restore = |place, from| {
            for (index, new) in T::lift_all(from)?.into_iter().enumerate() {
                unsafe { *(place as *mut T).add(index) = new };
            }
            Ok(())
        };
        to.loan(self.as_ptr().expose_provenance(), restore, self.to_vec())
    }
}
