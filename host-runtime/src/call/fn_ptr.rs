//! C function pointers.

use std::fmt;
use std::marker::PhantomData;

use super::arguments::{Arguments, Returned, call_target};
use crate::instance::{Signature, Target};
use crate::memory::{Core, Owner, Scalar};
use crate::{Context, Error, Ptr, Result, Value, Void};

/// A pointer to a function in the guest, or to a [`Callback`](crate::Callback), that takes the
/// tuple `A` and returns `R`. It may be null.
pub struct FnPtr<A, R> {
    /// Its address is an index into the guest's function table.
    index: Ptr<Void>,
    signature: PhantomData<fn(A) -> R>,
}

/// A [`FnPtr`] that the host can call, and can make from a closure.
pub trait Function: Copy + 'static {
    /// The arguments, as a tuple.
    type Args: Arguments;
    /// The result.
    type Output: Returned;

    #[doc(hidden)]
    const SIGNATURE: &'static Signature =
        &Signature { params: Self::Args::CORE, result: Self::Output::CORE };

    #[doc(hidden)]
    fn from_index(index: Ptr<Void>) -> Self;
}

impl<A: Arguments + 'static, R: Returned + 'static> Function for FnPtr<A, R> {
    type Args = A;
    type Output = R;

    fn from_index(index: Ptr<Void>) -> Self {
        Self { index, signature: PhantomData }
    }
}

impl<A, R> FnPtr<A, R> {
    /// The null pointer.
    pub const NULL: Self = Self::from_address(0);

    /// A pointer that is valid in any instance, for a special value such as `(destructor) -1`.
    pub const fn from_address(address: u32) -> Self {
        Self { index: Ptr::from_address(address), signature: PhantomData }
    }

    /// As [`Ptr::from_bits`].
    #[doc(hidden)]
    pub const fn from_bits(bits: u64) -> Self {
        Self { index: Ptr::from_bits(bits), signature: PhantomData }
    }

    /// Whether this is the null pointer.
    pub const fn is_null(self) -> bool {
        self.index.is_null()
    }

    /// The same pointer with another type. Calling it with the wrong one is a fault.
    pub const fn cast<B, S>(self) -> FnPtr<B, S> {
        FnPtr { index: self.index, signature: PhantomData }
    }
}

impl Context {
    /// Calls a function through a pointer that the guest handed out.
    pub fn call_ptr<A, R>(&mut self, function: FnPtr<A, R>, args: A) -> Result<R>
    where
        A: Arguments + 'static,
        R: Returned + 'static,
    {
        if function.is_null() {
            return Err(Error::invalid("the function pointer is null"));
        }
        let index = function.index.address_in(self.state().owner)?;
        // An index beyond 32 bits becomes `u32::MAX`, which lies outside every table.
        let index = index.try_into().unwrap_or(u32::MAX);
        call_target(self, Target::Table(index, <FnPtr<A, R>>::SIGNATURE), args)
    }
}

impl<A, R> Scalar for FnPtr<A, R> {
    const CORE: Core = Core::I64;

    #[inline]
    fn lower(self, owner: &mut Owner) -> Result<u64> {
        Scalar::lower(self.index, owner)
    }

    #[inline]
    fn lift(bits: u64, owner: Owner) -> Result<Self> {
        Ok(Self { index: Scalar::lift(bits, owner)?, signature: PhantomData })
    }
}

impl<A, R> Value for FnPtr<A, R> {
    crate::__scalar_value!(8);
}

impl<A, R> Clone for FnPtr<A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, R> Copy for FnPtr<A, R> {}

impl<A, R> Default for FnPtr<A, R> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<A, R> PartialEq for FnPtr<A, R> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<A, R> Eq for FnPtr<A, R> {}

impl<A, R> fmt::Debug for FnPtr<A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FnPtr({})", self.index.bits())
    }
}
