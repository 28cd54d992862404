//! Typed guest pointers.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Core, Scalar, Span, Value};
use crate::{Error, Result};

/// The bits of an [`Owner`] that number the instance. The bits above them number the snapshot. The
/// two wrap around after 10^12 instances and 10^7 snapshots. At worst a stale pointer is then
/// accepted, and its bounds are checked like those of any other.
const INSTANCE: u64 = (1 << 40) - 1;

/// A `u32` of at least this value stands for a negative pointer.
pub(super) const NEGATIVE: u32 = 0u32.wrapping_sub(1 << 25);

/// Identifies the instance that a pointer belongs to, and the snapshot that this instance started
/// from. A pointer that was made before a snapshot has only the snapshot's part, and is valid in
/// all of its instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner(u64);

impl Owner {
    /// The owner of null and of other constant addresses, which are valid in every instance.
    pub(crate) const ANY: Self = Self(0);

    pub(crate) fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed) % INSTANCE + 1)
    }

    pub(crate) fn of_snapshot() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self((NEXT.fetch_add(1, Ordering::Relaxed) % (u64::MAX / (INSTANCE + 1)) + 1) << 40)
    }

    pub(crate) fn descended_from(self, snapshot: Self) -> Self {
        Self(self.0 | snapshot.0)
    }

    /// Whether a pointer with the owner `other` is valid in the instance that this identifies.
    #[inline]
    pub(crate) fn inherits(self, other: Self) -> bool {
        self == other || other == Self::ANY || other.0 == self.0 & !INSTANCE
    }

    /// Checks that a pointer with the owner `other` may be stored in a value with this owner. A
    /// value that belongs to no instance yet takes the pointer's owner.
    #[inline]
    pub(crate) fn admit(&mut self, other: Self) -> Result<()> {
        if self.inherits(other) {
            Ok(())
        } else if other.inherits(*self) {
            *self = other;
            Ok(())
        } else {
            Err(Error::invalid(
                "the pointer belongs to another sandbox, or to this one before a reset",
            ))
        }
    }
}

/// C's `void`, which is only ever behind a [`Ptr`].
#[derive(Debug)]
pub enum Void {}

/// A C pointer inside a sandbox. It may be null or dangle, as in C, but using it is safe: every
/// access is checked, and it works only with the instance that it came from.
pub struct Ptr<T> {
    /// All 64 bits of the guest's pointer, so that the bounds check sees every one of them.
    address: u64,
    owner: Owner,
    to: PhantomData<fn() -> T>,
}

/// The offset of a field of type `T` in the struct or union `S`, for [`Ptr::field`]. Generated
/// types have one as a constant for each field.
pub struct Field<S, T> {
    pub(super) offset: u32,
    types: PhantomData<fn(S) -> T>,
}

impl<S, T> Field<S, T> {
    #[doc(hidden)]
    pub const fn at(offset: u32) -> Self {
        Self { offset, types: PhantomData }
    }
}

impl<T> Ptr<T> {
    /// The null pointer.
    pub const NULL: Self = Self::from_address(0);

    #[inline]
    pub(crate) const fn new(address: u64, owner: Owner) -> Self {
        Self { address, owner: if address == 0 { Owner::ANY } else { owner }, to: PhantomData }
    }

    /// A pointer that is valid in any instance, for a special value or an integer that C passes
    /// as `void *`. The highest 2^25 numbers, which are never addresses, count as negative: so
    /// `u32::MAX` is `(void *) -1`.
    pub const fn from_address(address: u32) -> Self {
        Self::from_bits(if address < NEGATIVE { address as u64 } else { address as i32 as u64 })
    }

    /// A pointer of these 64 bits that is valid in any instance.
    #[doc(hidden)]
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self::new(bits, Owner::ANY)
    }

    /// The address in the guest's memory, or the number that [`from_address`](Self::from_address)
    /// was given. A pointer that is neither gives `u32::MAX`, which is never in bounds.
    pub const fn address(self) -> u32 {
        let low = self.address as u32;
        let fits = self.address == low as u64 || self.address == Self::from_address(low).address;
        if fits { low } else { u32::MAX }
    }

    #[inline]
    pub(crate) const fn bits(self) -> u64 {
        self.address
    }

    #[inline]
    pub(crate) fn address_in(self, mut owner: Owner) -> Result<u64> {
        owner.admit(self.owner)?;
        Ok(self.address)
    }

    /// Whether this is the null pointer.
    pub const fn is_null(self) -> bool {
        self.address == 0
    }

    /// The same address as a pointer to another type.
    pub const fn cast<U>(self) -> Ptr<U> {
        Ptr { address: self.address, owner: self.owner, to: PhantomData }
    }

    /// A pointer to a field: `stream.field(z_stream::avail_in)`.
    pub fn field<U>(self, field: Field<T, U>) -> Ptr<U> {
        self.skip(field.offset as usize).cast()
    }

    /// The `len` values that start here.
    pub fn span(self, len: usize) -> Span<'static, T> {
        Span::new(self, len)
    }

    /// Null stays null, and an address that overflows becomes one that is never in bounds.
    #[inline]
    fn skip(self, bytes: usize) -> Self {
        let address = self.address.saturating_add(bytes as u64);
        if self.is_null() { self } else { Self { address, ..self } }
    }
}

impl<T: Value> Ptr<T> {
    /// A pointer to the value `count` places further on, as in C's `ptr + count`.
    #[inline]
    pub fn at(self, count: usize) -> Self {
        self.skip(count.saturating_mul(T::SIZE as usize))
    }
}

impl<T, const N: usize> Ptr<[T; N]> {
    /// A pointer to the array's first element. This is the way into a flexible array member.
    pub const fn first(self) -> Ptr<T> {
        self.cast()
    }
}

impl<T> Scalar for Ptr<T> {
    const CORE: Core = Core::I64;

    #[inline]
    fn lower(self, owner: &mut Owner) -> Result<u64> {
        owner.admit(self.owner)?;
        Ok(self.address)
    }

    #[inline]
    fn lift(bits: u64, owner: Owner) -> Result<Self> {
        Ok(Self::new(bits, owner))
    }
}

impl<T> Value for Ptr<T> {
    crate::__scalar_value!(8);
}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> Default for Ptr<T> {
    fn default() -> Self {
        Self::NULL
    }
}

/// Only addresses are compared, so that a constant address equals that address in any instance.
impl<T> PartialEq for Ptr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<T> Eq for Ptr<T> {}

impl<T> Hash for Ptr<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address.hash(state);
    }
}

impl<T> fmt::Debug for Ptr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ptr({:#x})", self.address)
    }
}

impl<S, T> Clone for Field<S, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, T> Copy for Field<S, T> {}

impl<S, T> fmt::Debug for Field<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Field(+{})", self.offset)
    }
}
