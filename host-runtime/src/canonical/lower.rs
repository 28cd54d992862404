//! Values into the guest.
//!
//! They are assembled field by field on zeroed bytes, so no padding and no address of the host's
//! goes with them. The guest owns every block and handle once it has been given the whole value.
//! Until then, a failure takes them back.

use super::lift::area;
use super::{Layout, MAX_FLAT, Type, flags_size, table, tag_size};
use crate::glue::narrow;
use crate::instance::Release;
use crate::{Buffer, Context, Input, Plain, Result};

/// A type that can go into the guest.
pub trait Lower: Type {
    /// Writes the parts of the value in order.
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()>;

    /// Writes a `&Self`, which for a resource is a borrow.
    #[inline]
    fn lower_ref(&self, to: &mut Lowerer<'_>) -> Result<()> {
        self.lower(to)
    }

    /// Writes a list.
    fn lower_all(values: &[Self], to: &mut Lowerer<'_>) -> Result<()>
    where
        Self: Sized,
    {
        to.list(values)
    }
}

/// A position in what the guest is about to get.
pub struct Lowerer<'a> {
    pub(super) cx: &'a mut Context,
    pub(super) numbers: [u64; MAX_FLAT],
    /// The areas that are being assembled, outermost first. Each starts at a multiple of 8.
    bytes: Vec<u8>,
    in_memory: bool,
    /// An index into `bytes` or `numbers`.
    at: usize,
    blocks: Vec<u64>,
    pub(super) handles: Vec<table::HandleId>,
}

impl<'a> Lowerer<'a> {
    #[inline]
    pub(super) fn new(cx: &'a mut Context) -> Self {
        let (bytes, blocks, handles) = Default::default();
        Self { cx, numbers: [0; MAX_FLAT], bytes, in_memory: false, at: 0, blocks, handles }
    }

    /// The next field, element or parameter.
    #[inline]
    pub fn put<T: Lower + ?Sized>(&mut self, value: &T) -> Result<()> {
        let end = match self.in_memory {
            true => self.align(T::LAYOUT) + T::LAYOUT.size as usize,
            false => self.at + T::LAYOUT.flat as usize,
        };
        value.lower(self)?;
        self.at = end;
        Ok(())
    }

    /// The next parameter, a list. The guest frees it, so what the caller keeps is copied.
    pub fn input<T: Plain + Type>(&mut self, input: impl Input<T>) -> Result<()> {
        self.align(<[T]>::LAYOUT);
        let staged = input.stage(self.cx)?;
        let span = staged.span;
        let owned = match staged.owned {
            Some(owned) => owned,
            None => {
                let copy = self.cx.alloc_unset(span.len())?;
                let [from, to] = self.cx.views_mut([span, (&copy).into()])?;
                to.copy_from_slice(from);
                copy
            }
        };
        let len = owned.len();
        self.give(owned, len, T::LAYOUT);
        Ok(())
    }

    /// The case of a `T`, out of `cases`. Its payload is next.
    #[inline]
    pub fn case<T: Type>(&mut self, case: u32, cases: u32) -> &mut Self {
        self.number(case.into(), tag_size(cases));
        self.align(T::LAYOUT);
        self
    }

    /// A set of `count` flags.
    #[inline]
    pub fn flags(&mut self, bits: u32, count: u32) {
        self.number(bits.into(), flags_size(count));
    }

    /// A number that has `size` bytes in memory.
    #[inline]
    pub(super) fn number(&mut self, bits: u64, size: usize) {
        if self.in_memory {
            self.bytes[self.at..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            self.at += size;
        } else {
            // The slot may be 64 bits wide, for the sake of another case of a variant.
            self.numbers[self.at] = if size == 8 { bits } else { (bits as u32).into() };
            self.at += 1;
        }
    }

    fn list<T: Lower>(&mut self, values: &[T]) -> Result<()> {
        let size = values.len().saturating_mul(T::LAYOUT.size as usize);
        let len = narrow::<u32>(values.len() as i128)? as usize;
        let block = self.cx.alloc_unset::<u64>(size.div_ceil(8))?;
        self.fill(block.ptr().bits(), len, T::LAYOUT, |to| {
            values.iter().try_for_each(|value| to.put(value))
        })?;
        self.give(block, len, T::LAYOUT);
        Ok(())
    }

    pub(super) fn plain_list<T: Plain + Type>(&mut self, values: &[T]) -> Result<()> {
        let copy = self.cx.copy_in(values)?;
        self.give(copy, values.len(), T::LAYOUT);
        Ok(())
    }

    /// Has `write` fill a new area, and writes its address.
    pub(super) fn spill(
        &mut self,
        layout: Layout,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let block = self.cx.alloc_unset::<u64>(layout.size.div_ceil(8) as usize)?;
        self.fill(block.ptr().bits(), 1, layout, write)?;
        let address = block.into_ptr().bits();
        self.blocks.push(address);
        self.number(address, 8);
        Ok(())
    }

    /// Has `write` fill the area of `len` values at `address`.
    pub(super) fn fill(
        &mut self,
        address: u64,
        len: usize,
        of: Layout,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (memory, state) = self.cx.machine().memory();
        // Memory never shrinks, so the range stays within it.
        let range = area(address, len, of, state, memory.len())?;
        let (outer, used) = ((self.in_memory, self.at), self.bytes.len());
        let start = used.next_multiple_of(8);
        self.bytes.resize(start + range.len(), 0);
        (self.in_memory, self.at) = (true, start);
        write(self)?;
        self.cx.machine_mut().memory_mut().0[range].copy_from_slice(&self.bytes[start..]);
        self.bytes.truncate(used);
        (self.in_memory, self.at) = outer;
        Ok(())
    }

    /// Makes everything the guest's, and returns the handles among it.
    #[inline]
    pub(super) fn commit(&mut self) -> Vec<table::HandleId> {
        self.blocks.clear();
        std::mem::take(&mut self.handles)
    }

    /// Writes the address and the length of a list.
    fn give<T>(&mut self, block: Buffer<T>, len: usize, of: Layout) {
        // The guest never frees an empty list, and only needs its address to be aligned.
        let mut address = of.align.into();
        if !block.is_empty() {
            address = block.into_ptr().bits();
            self.blocks.push(address);
        }
        self.number(address, 8);
        self.number(len as u64, 8);
    }

    #[inline]
    fn align(&mut self, to: Layout) -> usize {
        if self.in_memory {
            self.at = self.at.next_multiple_of(to.align as usize);
        }
        self.at
    }

    #[cold]
    fn take_back(&mut self) {
        for address in self.blocks.drain(..) {
            self.cx.state().releases.push(Release::Block(address));
        }
        for id in self.handles.drain(..) {
            table::take_back(self.cx.state_mut(), id);
        }
    }
}

impl Drop for Lowerer<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.blocks.is_empty() || !self.handles.is_empty() {
            self.take_back();
        }
    }
}
