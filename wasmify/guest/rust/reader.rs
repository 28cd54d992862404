//! Reads a message of the host's, or one that the host has passed on from another sandbox.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::frame::{Frame, Frames};
use super::protocol::INLINE_ALIGN;
use super::wire::Update;
use super::{Lift, Lower, Writer};
use crate::{Error, Result};

const MAX_DEPTH: u32 = 1024;

pub struct Reader<'m, 'a> {
    rest: &'m [u8],
    /// Whether another sandbox wrote it, so that it may name nothing in this one's memory.
    pub(super) relayed: bool,
    depth: u32,
    /// Whether what is read is never freed.
    is_static: bool,
    /// Whether borrowed arguments may stay in the message.
    pub(super) is_in_place: bool,
    pub(super) frame: Frame,
    /// The frames of the objects that were passed.
    pub(super) inherited: Frames,
    /// The objects that were passed as `&mut`, and may come to point into the arguments.
    pub(super) changed: Vec<usize>,
    /// How many bitwise copies of objects have been read.
    pub(super) copied: usize,
    lifetime: PhantomData<&'a ()>,
}

/// The same text comes with call after call, such as an error's, and is kept once.
#[cold]
fn interned(bytes: &[u8]) -> &'static [u8] {
    static mut KNOWN: BTreeSet<&[u8]> = BTreeSet::new();
    unsafe {
        if !KNOWN.contains(bytes) {
            KNOWN.insert(bytes.to_vec().leak());
        }
        KNOWN.get(bytes).copied().unwrap_or_default()
    }
}

impl<'m, 'a> Reader<'m, 'a> {
    #[inline]
    pub(super) fn new(rest: &'m [u8], relayed: bool, frame: Frame) -> Self {
        let (inherited, changed, lifetime) = Default::default();
        Self {
            rest,
            relayed,
            depth: 0,
            is_static: false,
            is_in_place: false,
            frame,
            inherited,
            changed,
            copied: 0,
            lifetime,
        }
    }

    #[inline]
    pub(super) fn starts_at(&self, address: *const u8) -> bool {
        self.rest.as_ptr() == address
    }

    #[inline]
    pub fn get<S, T: Lift<'a, S>>(&mut self) -> Result<T> {
        T::lift(self)
    }

    /// Reads an argument that the function may keep for ever.
    pub fn get_static<S, T: Lift<'static, S>>(&mut self) -> Result<T> {
        let this: &mut Reader<'m, 'static> = unsafe { &mut *std::ptr::from_mut(self).cast() };
        let outer = (std::mem::take(&mut this.frame), std::mem::replace(&mut this.is_static, true));
        let value = T::lift(this);
        std::mem::forget(std::mem::replace(&mut this.frame, outer.0));
        this.is_static = outer.1;
        value
    }

    /// Reads bytes that the function may change. The host reads them back from where they are.
    pub fn lent_bytes(&mut self) -> Result<&'a mut [u8]> {
        let (len, address) = (self.number()? as usize, self.number()? as usize as *mut u8);
        Ok(self.frame.keep_plain(unsafe { Vec::from_raw_parts(address, len, len.max(1)) }))
    }

    pub fn update<S, T: Lift<'a, S>>(&mut self, len: usize) -> Result<Update<'m, T>> {
        T::lift_update(self)?.of_length(len)
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'m [u8]> {
        self.rest.split_off(..len).ok_or_else(|| Error::invalid("the message ends too soon"))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| super::malformed("array"))
    }

    #[inline]
    pub fn number(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// The memory limit bounds what is allocated here.
    #[inline]
    pub(super) fn count<T>(&mut self) -> Result<usize> {
        Ok(self.number()? as usize)
    }

    #[inline]
    pub(super) fn charge(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.relayed && self.depth == MAX_DEPTH {
            return Err(Error::invalid("the message is nested too deeply"));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    #[inline]
    pub(super) fn plain_bytes<T: Pod>(&mut self) -> Result<(u32, &'m [u8])> {
        let (len, address) = (self.count::<T>()?.saturating_mul(size_of::<T>()), self.number()?);
        match (address, self.relayed) {
            (padding, _) if (padding as usize) < INLINE_ALIGN => {
                self.take(padding as usize)?;
                Ok((0, self.take(len)?))
            }
            (_, true) => Err(Error::invalid("another sandbox has named an address")),
            _ => Ok((address, unsafe {
                std::slice::from_raw_parts(address as usize as *const u8, len)
            })),
        }
    }

    pub(super) fn plain<T: Pod>(&mut self) -> Result<Vec<T>> {
        self.plain_bytes::<T>().map(|(address, bytes)| Self::owned(address, bytes))
    }

    fn owned<T: Pod>(address: u32, bytes: &[u8]) -> Vec<T> {
        let len = bytes.len() / size_of::<T>();
        if address != 0 {
            // The host's blocks come from `malloc`, as those of Rust's allocator do.
            return unsafe { Vec::from_raw_parts(address as usize as *mut T, len, len) };
        }
        let mut items = Vec::<T>::with_capacity(len);
        unsafe {
            items.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            items.set_len(len);
        }
        items
    }

    #[inline]
    pub(super) fn plain_slice<T: Pod>(&mut self) -> Result<&'a [T]> {
        let (address, bytes) = self.plain_bytes::<T>()?;
        if address == 0 && self.is_in_place && !self.is_static {
            let len = bytes.len() / size_of::<T>();
            return Ok(unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), len) });
        }
        Ok(self.keep_plain(address, bytes))
    }

    #[inline(never)]
    fn keep_plain<T: Pod>(&mut self, address: u32, bytes: &[u8]) -> &'a [T] {
        let items = Self::owned(address, bytes);
        if self.is_static && size_of::<T>() == 1 {
            return bytemuck::cast_slice(interned(bytemuck::cast_slice(&items)));
        }
        self.frame.keep_plain(items)
    }

    pub(super) fn kept<S, T: Lift<'a, S> + Lower<S> + 'a>(&mut self) -> Result<&'a T> {
        unsafe fn disown<S, T: Lower<S>>(value: *mut u8) {
            _ = Box::from_raw(value.cast::<T>()).give(&mut Writer::discarding());
        }

        let before = self.copied;
        let value = self.nested(T::lift)?;
        Ok(match std::mem::replace(&mut self.copied, before) == before {
            true => self.frame.keep(value),
            false => self.frame.keep_with(value, disown::<S, T>),
        })
    }

    pub(super) fn kept_slice<S, T: Lift<'a, S> + Lower<S> + 'a>(&mut self) -> Result<&'a [T]> {
        self.kept::<S, Vec<T>>().map(Vec::as_slice)
    }

    #[inline]
    pub(super) fn trusted(&self) -> bool {
        !self.relayed
    }

    pub(super) fn str(bytes: &[u8], trusted: bool) -> Option<&str> {
        if trusted {
            Some(unsafe { str::from_utf8_unchecked(bytes) })
        } else {
            str::from_utf8(bytes).ok()
        }
    }

    pub(super) fn string(bytes: Vec<u8>, trusted: bool) -> Option<String> {
        Self::str(&bytes, trusted)?;
        Some(unsafe { String::from_utf8_unchecked(bytes) })
    }
}
