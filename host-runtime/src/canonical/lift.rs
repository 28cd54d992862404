//! Values out of the guest. Nothing that it says is trusted.
//!
//! A malformed value is an error of the kind `Invalid`, and one that is too large or too deep is of
//! the kind `Limit`. The caller decides whether that ends the instance.

use super::{Layout, Type, flags_size, tag_size};
use crate::access::locate;
use crate::instance::State;
use crate::memory::{Owner, Scalar};
use crate::{Buffer, Context, Error, Plain, Ptr, Result};

/// How deep values may nest, which bounds the host's stack.
const MAX_DEPTH: u32 = 128;

/// A type that can come out of the guest.
pub trait Lift: Type + Sized {
    /// Reads the parts of the value in order.
    fn lift(from: &mut Lifter<'_>) -> Result<Self>;

    /// Reads `len` values in a row.
    fn lift_all(from: &mut Lifter<'_>, len: usize) -> Result<Vec<Self>> {
        let mut values = Vec::with_capacity(len);
        for _ in 0..len {
            values.push(from.get()?);
        }
        Ok(values)
    }
}

/// A position in what the guest has handed over.
pub struct Lifter<'a> {
    memory: &'a [u8],
    pub(super) state: &'a mut State,
    source: Source<'a>,
    /// An index into the source.
    at: usize,
    /// The bytes that the host may still allocate for this value. Lists may alias each other, so
    /// the size of the guest's memory does not bound their sum.
    budget: usize,
    depth: u32,
    /// Whether a [`Buffer`] has taken over the one block that the value had.
    pub(super) adopted: bool,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Numbers(&'a [u64]),
    /// Bytes of memory, which start at an address that is aligned for what they hold.
    Bytes(&'a [u8]),
}

impl<'a> Lifter<'a> {
    /// Reads `numbers`, or if `spilled` is given, the area that the first of them points to.
    #[inline]
    pub(super) fn new(
        cx: &'a mut Context,
        numbers: &'a [u64],
        spilled: Option<Layout>,
    ) -> Result<Self> {
        let (memory, state) = cx.machine_mut().memory_mut();
        let (source, budget) = (Source::Numbers(numbers), state.limits.memory);
        let mut from = Self { memory, state, source, at: 0, budget, depth: 0, adopted: false };
        if let Some(layout) = spilled {
            let address = from.number(8)?;
            (from.source, from.at) = (Source::Bytes(from.block(address, 1, layout)?), 0);
        }
        Ok(from)
    }

    /// The next field, element or parameter.
    #[inline]
    pub fn get<T: Lift>(&mut self) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Error::limit(format_args!("a value nests more than {MAX_DEPTH} deep")));
        }
        let end = match self.source {
            Source::Numbers(_) => self.at + T::LAYOUT.flat as usize,
            Source::Bytes(_) => self.align(T::LAYOUT) + T::LAYOUT.size as usize,
        };
        self.depth += 1;
        let value = T::lift(self);
        self.depth -= 1;
        self.at = end;
        value
    }

    /// The case of a `T`, which is below `cases`. Its payload is next.
    #[inline]
    pub fn case<T: Type>(&mut self, cases: u32) -> Result<u32> {
        let case = self.number(tag_size(cases))? as u32;
        if case >= cases {
            return Err(Error::invalid(format_args!("{case} is not one of {cases} cases")));
        }
        self.align(T::LAYOUT);
        Ok(case)
    }

    /// A set of `count` flags, from 1 to 32.
    #[inline]
    pub fn flags(&mut self, count: u32) -> Result<u32> {
        let bits = self.number(flags_size(count))? as u32;
        if u64::from(bits) >> count != 0 {
            return Err(Error::invalid(format_args!("{bits:#b} is not a set of {count} flags")));
        }
        Ok(bits)
    }

    /// A number that has `size` bytes in memory. In a call, it may have more bits than that.
    #[inline]
    pub(super) fn number(&mut self, size: usize) -> Result<u64> {
        if let Source::Numbers(numbers) = self.source {
            self.at += 1;
            return numbers.get(self.at - 1).copied().ok_or_else(cut_short);
        }
        let mut bits = [0; 8];
        bits[..size].copy_from_slice(self.bytes(size)?);
        Ok(u64::from_le_bytes(bits))
    }

    #[inline]
    pub(super) fn word(&mut self) -> Result<u32> {
        Ok(self.number(4)? as u32)
    }

    /// The address and the length of a list.
    #[inline]
    fn sequence(&mut self) -> Result<(u64, usize)> {
        Ok((self.number(8)?, Scalar::lift(self.number(8)?, Owner::ANY)?))
    }

    /// The next bytes of a list or an area.
    #[inline]
    pub(super) fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        let Source::Bytes(bytes) = self.source else { return Err(cut_short()) };
        self.at += len;
        bytes.get(self.at - len..self.at).ok_or_else(cut_short)
    }

    pub(super) fn list<T: Lift>(&mut self) -> Result<Vec<T>> {
        let (address, len) = self.sequence()?;
        let block = self.block(address, len, T::LAYOUT)?;
        // An element without bytes still takes time to lift, so it counts as one byte.
        self.spend(len.saturating_mul(size_of::<T>().max(T::LAYOUT.size as usize).max(1)))?;
        let outer = (self.source, self.at);
        (self.source, self.at) = (Source::Bytes(block), 0);
        let values = T::lift_all(self, len);
        (self.source, self.at) = outer;
        values
    }

    /// Takes a list over where it is. The guest must not free it afterwards.
    pub(super) fn adopt<T: Plain + Type>(&mut self) -> Result<Buffer<T>> {
        let (address, len) = self.sequence()?;
        self.block(address, len, T::LAYOUT)?;
        self.adopted = true;
        // An empty list has no block, whatever its address is.
        let ptr = if len == 0 { Ptr::NULL } else { Ptr::new(address, self.state.owner) };
        Ok(Buffer::new(ptr.span(len), self.state.releases.clone(), None))
    }

    /// Accounts for host memory that the value is about to take.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        self.budget = self.budget.checked_sub(bytes).ok_or_else(|| {
            let limit = self.state.limits.memory;
            Error::limit(format_args!(
                "a value from the guest is larger than the sandbox's memory limit of {limit} bytes"
            ))
        })?;
        Ok(())
    }

    fn block(&self, address: u64, len: usize, of: Layout) -> Result<&'a [u8]> {
        Ok(&self.memory[area(address, len, of, self.state, self.memory.len())?])
    }

    #[inline]
    fn align(&mut self, to: Layout) -> usize {
        if let Source::Bytes(_) = self.source {
            self.at = self.at.next_multiple_of(to.align as usize);
        }
        self.at
    }
}

/// Where `len` values at `address` are, in a memory of `size` bytes.
pub(super) fn area(
    address: u64,
    len: usize,
    of: Layout,
    state: &State,
    size: usize,
) -> Result<std::ops::Range<usize>> {
    if !address.is_multiple_of(of.align.into()) {
        let align = of.align;
        return Err(Error::invalid(format_args!(
            "the pointer {address:#x} is not aligned to {align} bytes"
        )));
    }
    let bytes = Ptr::<u8>::from_bits(address).span(len.saturating_mul(of.size as usize));
    locate(bytes, state, size)
}

#[cold]
fn cut_short() -> Error {
    Error::invalid("a value is shorter than its type")
}
