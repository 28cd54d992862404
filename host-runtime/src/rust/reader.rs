//! Reads the guest's messages, and holds the bounds on their size and depth.

use std::cell::Cell;

use bytemuck::Pod;

use super::arena::{BorrowArena, BorrowSources, Charge};
use super::call::{Lent, as_corruption, message_at};
use super::wire::Update;
use super::{Domain, Lift, Lower, malformed};
use crate::memory::Owner;
use crate::{Context, Error, Result};

/// The deepest nesting of boxes and collections. It also bounds the host's recursion when it
/// drops or prints the value.
pub(super) const MAX_DEPTH: u32 = 1024;
/// The values of one message may take this many times the memory limit on the host, since a
/// message packs them more tightly.
pub(super) const GROWTH: usize = 4;
const STACK_RESERVE: usize = 128 << 10;
const STACK_SEGMENT: usize = 1 << 20;

/// Takes values that may borrow for `'a` out of a message in the guest's memory.
pub struct Reader<'m, 'a> {
    pub(super) cx: &'m Context,
    pub(super) domain: &'static Domain,
    rest: &'m [u8],
    sources: BorrowSources<'a>,
    /// The region of `sources` in which the last borrowed result was found.
    last_found: usize,
    depth: u32,
    /// The bytes that the host may still allocate.
    budget: usize,
    /// Tells the call that the guest has sent something that no working guest would.
    corruption: &'m Cell<Option<String>>,
}

impl<'m, 'a> Reader<'m, 'a> {
    /// `message` is as for [`message_at`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new(
        cx: &'m Context,
        domain: &'static Domain,
        message: u64,
        sources: BorrowSources<'a>,
        corruption: &'m Cell<Option<String>>,
    ) -> Result<Self> {
        let budget = cx.state().limits.memory.saturating_mul(GROWTH);
        let rest = message_at(cx, message).map_err(|error| as_corruption(error, corruption))?;
        Ok(Self { cx, domain, rest, sources, last_found: 0, depth: 0, budget, corruption })
    }

    /// Reads a result, or the new value of a `&mut` argument.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn get<S, T: Lift<'a, S>>(&mut self) -> Result<T> {
        self.checked(T::lift)
    }

    /// Reads a value whose references are `'static`.
    pub fn get_static<S, T: Lift<'static, S>>(&mut self) -> Result<T> {
        let mut inner = Reader {
            sources: BorrowSources::default(),
            last_found: 0,
            cx: self.cx,
            domain: self.domain,
            rest: self.rest,
            depth: self.depth,
            budget: self.budget,
            corruption: self.corruption,
        };
        let value = T::lift(&mut inner);
        (self.rest, self.budget) = (inner.rest, inner.budget);
        value
    }

    /// Reads the new contents of a `&mut [T]` argument.
    pub fn update<S, T: Lift<'a, S>>(&mut self, len: usize) -> Result<Update<'m, T>> {
        self.checked(|from| T::lift_update(from)?.of_length(len))
    }

    /// Writes back bytes that [`Call::lend_bytes`](super::Call::lend_bytes) has passed.
    pub fn settle(&mut self, lent: &Lent<'a>) -> Result<()> {
        self.checked(|from| lent.settle(from.cx, &mut from.sources))
    }

    /// Reads the bounds of a part of a slice that has this length.
    pub fn part(&mut self, len: usize) -> Result<std::ops::Range<usize>> {
        self.checked(|from| {
            let (start, end) = (from.number()? as usize, from.number()? as usize);
            (start <= end && end <= len).then_some(start..end).ok_or_else(|| malformed("range"))
        })
    }

    /// Checks that these bytes lie in the guest's memory.
    pub(super) fn check_bounds(&mut self, address: u64, len: usize) -> Result<(u64, usize)> {
        self.checked(|from| from.cx.view_at(address, len).map(|_| (address, len)))
    }

    /// Checks that a result is the handle at this address.
    pub fn same(&mut self, address: u32) -> Result<()> {
        match self.get::<(), u64>()? == u64::from(address) {
            true => Ok(()),
            false => Err(Error::invalid("a method that returns `&mut Self` gave another value")),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn checked<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        read(self).map_err(|error| as_corruption(error, self.corruption))
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'m [u8]> {
        self.rest.split_off(..len).ok_or_else(|| Error::invalid("the message ends too soon"))
    }

    /// Reads bytes as they are.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| malformed("array"))
    }

    /// Reads an address, or the number of a variant.
    #[inline]
    pub fn number(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// Reads the length of a sequence that is about to be allocated.
    #[inline]
    pub(super) fn count<T>(&mut self) -> Result<usize> {
        let count = self.number()? as usize;
        self.charge(count.saturating_mul(size_of::<T>().max(1)))?;
        Ok(count)
    }

    #[inline]
    pub(super) fn charge(&mut self, bytes: usize) -> Result<()> {
        self.budget = self.budget.checked_sub(bytes).ok_or_else(|| {
            Error::limit(format_args!("the result is over {GROWTH} times the memory limit"))
        })?;
        Ok(())
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Error::limit(format_args!(
                "the result nests over {MAX_DEPTH} levels deep"
            )));
        }
        self.depth += 1;
        let value = with_stack(|| read(self));
        self.depth -= 1;
        value
    }

    /// The address and the bytes of a sequence of numbers. The address 0 means that they follow.
    #[inline]
    pub(super) fn plain_bytes<T: Pod>(&mut self) -> Result<(u32, &'m [u8])> {
        let (len, address) = (self.count::<T>()? * size_of::<T>(), self.number()?);
        let bytes =
            if address == 0 { self.take(len) } else { self.cx.view_at(address.into(), len) };
        Ok((address, bytes?))
    }

    #[inline]
    pub(super) fn plain<T: Pod>(&mut self) -> Result<Vec<T>> {
        self.plain_bytes::<T>().map(|(_, bytes)| copy_of(bytes))
    }

    pub(super) fn plain_slice<T: Pod + Send + Sync>(&mut self) -> Result<&'a [T]> {
        let (address, bytes) = self.plain_bytes::<T>()?;
        // No deadline covers the host's search, so the budget does.
        let mut work = 0;
        let found = self.sources.find(bytes, address, &mut self.last_found, &mut work);
        self.charge(work)?;
        match found.map(bytemuck::try_cast_slice) {
            Some(Ok(part)) => Ok(part),
            _ if bytes.is_empty() => Ok(&[]),
            _ => Ok(self.keep::<Vec<T>>((Owner::ANY, bytes), |_| Ok(copy_of(bytes)))?),
        }
    }

    pub(super) fn kept<S, T: Lift<'a, S> + Send + Sync + 'a>(&mut self) -> Result<&'a T> {
        let message = self.enclosed()?;
        self.keep((self.cx.state().owner, message), T::lift)
    }

    pub(super) fn kept_slice<S, T: Lift<'a, S> + Send + Sync + 'a>(&mut self) -> Result<&'a [T]> {
        self.kept::<S, Vec<T>>().map(Vec::as_slice)
    }

    /// Reads the nested message of a borrowed value. It holds all bytes of the value, and so
    /// identifies it.
    fn enclosed(&mut self) -> Result<&'m [u8]> {
        let len = self.count::<u8>()?;
        self.take(len)
    }

    /// Reads a borrowed value into an arena. `owner` is the instance if the value can hold handles,
    /// and otherwise `Owner::ANY`.
    fn keep<T: Send + Sync + 'a>(
        &mut self,
        (owner, message): (Owner, &'m [u8]),
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<&'a T> {
        let (domain, limit) = (self.domain, self.cx.state().limits.memory);
        let (arena, total) = match self.sources.arena() {
            Some(arena) => (arena, &domain.kept),
            None => (domain.statics.get_or_init(BorrowArena::default), &domain.kept_static),
        };
        arena.keep((owner, message), |sources| {
            let mut inner = Reader { rest: message, sources, ..*self };
            inner.charge(size_of::<T>() + message.len())?;
            let value = inner.nested(read)?;
            let size = std::mem::replace(&mut self.budget, inner.budget) - inner.budget;
            Ok((value, Charge::new(total, size, limit)?))
        })
    }

    /// Reads a `&mut` result, whose copy lasts as long as the handle that it borrows from.
    fn keep_mutable<S, T: Lift<'a, S> + Lower<S> + Send + Sync + 'static>(
        &mut self,
    ) -> Result<&'a mut T> {
        let (place, mut sources, budget) = (self.array()?, BorrowSources::default(), self.budget);
        self.sources.arena().into_iter().for_each(|arena| sources.add_arena(arena));
        let outer = std::mem::replace(&mut self.sources, sources);
        let value = <Box<T>>::lift(self);
        self.sources = outer;
        let charge =
            Charge::new(&self.domain.kept, budget - self.budget, self.cx.state().limits.memory);
        self.sources.keep_mutable::<S, T>(place, *value?, charge?)
    }

    pub(super) fn trusted(&self) -> bool {
        false
    }

    pub(super) fn str(bytes: &[u8], _trusted: bool) -> Option<&str> {
        str::from_utf8(bytes).ok()
    }

    pub(super) fn string(bytes: Vec<u8>, _trusted: bool) -> Option<String> {
        String::from_utf8(bytes).ok()
    }

    pub(super) fn sources(&self) -> &BorrowSources<'a> {
        &self.sources
    }
}

/// Runs one level of a recursion whose depth the guest decides.
pub(super) fn with_stack<R>(level: impl FnOnce() -> R) -> R {
    crate::stack::ensure(STACK_RESERVE, STACK_SEGMENT, level)
}

#[inline]
fn copy_of<T: Pod>(bytes: &[u8]) -> Vec<T> {
    match bytemuck::try_cast_slice(bytes) {
        Ok(aligned) => aligned.to_vec(),
        Err(_) => bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect(),
    }
}

impl<'a: 'r, 'r, S, T: Lift<'a, S> + Lower<S> + Send + Sync + 'static> Lift<'a, S> for &'r mut T {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        from.keep_mutable::<S, T>()
    }
}

impl<'a: 'r, 'r, S, T: Lift<'a, S> + Lower<S> + Send + Sync + 'static> Lift<'a, S>
    for &'r mut [T]
{
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        from.keep_mutable::<S, Vec<T>>().map(Vec::as_mut_slice)
    }
}
