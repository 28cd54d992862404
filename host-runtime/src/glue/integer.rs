//! Arithmetic in recipes, which is done in `i128` so that no C integer overflows it.

use crate::{Error, Result};

/// An integer, a `bool` or a generated enum.
pub trait Integer: Copy {
    /// Its value.
    fn widen(self) -> i128;
    /// `None` if the type has no such value.
    fn from_wide(value: i128) -> Option<Self>;
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Integer for $ty {
            #[inline]
            fn widen(self) -> i128 {
                self as i128
            }

            #[inline]
            fn from_wide(value: i128) -> Option<Self> {
                value.try_into().ok()
            }
        }
    )*};
}

integers!(u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, bool);

/// Fails where a cast would truncate.
#[inline]
pub fn narrow<T: Integer>(value: i128) -> Result<T> {
    T::from_wide(value).ok_or_else(|| {
        let ty = std::any::type_name::<T>();
        Error::invalid(format_args!("{value} is out of range for the library's `{ty}`"))
    })
}

/// Fails if an operation in a recipe's expression has overflowed.
#[inline]
pub fn exact(value: Option<i128>) -> Result<i128> {
    value.ok_or_else(|| Error::invalid("an expression in the library's recipe overflows"))
}

/// The error for a number that the enum `name` does not have.
#[cold]
pub fn not_a_variant(name: &str, value: i128) -> Error {
    Error::invalid(format_args!("{value} is not a valid `{name}`"))
}
