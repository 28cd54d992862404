//! Values that cross the boundary in one register.

use super::{Owner, Value};
use crate::{Error, Result};

/// A WebAssembly number type. A value of any of them travels in the low bits of a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Core {
    I32,
    I64,
    F32,
    F64,
}

/// A value that is one WebAssembly number in a call.
pub trait Scalar: Copy {
    /// The type of that number.
    const CORE: Core;
    /// Whether it may hold a pointer, and so has an owner.
    const OWNED: bool = true;

    /// Fails if the guest cannot hold the value, or it belongs to another instance.
    fn lower(self, owner: &mut Owner) -> Result<u64>;

    /// Fails if the bits are no valid value. Those above the type's width are ignored.
    fn lift(bits: u64, owner: Owner) -> Result<Self>;
}

/// [`Scalar::lower`] for a struct of one scalar, which C passes as that scalar.
pub fn lower_struct<T: Value>(value: T, owner: &mut Owner) -> Result<u64> {
    let mut bytes = [0; 8];
    value.store(&mut bytes, owner)?;
    Ok(u64::from_le_bytes(bytes))
}

/// Implements [`Value`] for a [`Scalar`] of this many bytes.
#[doc(hidden)]
#[macro_export]
macro_rules! __scalar_value {
    ($size:expr) => {
        const SIZE: u32 = $size;
        const ALIGN: u32 = $size;

        #[inline]
        fn load(bytes: &[u8], owner: $crate::__private::Owner) -> $crate::Result<Self> {
            let mut bits = [0; 8];
            bits[..$size].copy_from_slice(&bytes[..$size]);
            <Self as $crate::__private::Scalar>::lift(u64::from_le_bytes(bits), owner)
        }

        #[inline]
        fn store(
            &self,
            bytes: &mut [u8],
            owner: &mut $crate::__private::Owner,
        ) -> $crate::Result<()> {
            let bits = $crate::__private::Scalar::lower(*self, owner)?;
            bytes[..$size].copy_from_slice(&bits.to_le_bytes()[..$size]);
            Ok(())
        }

        fn zero() -> Self {
            ::core::default::Default::default()
        }
    };
}

/// Implements the bulk copies of [`Value`] for a type that has the same bytes in host and guest.
macro_rules! plain {
    () => {
        fn load_all(bytes: &[u8], _: Owner) -> Result<Vec<Self>> {
            Ok(bytemuck::cast_slice(bytes).to_vec())
        }

        fn store_all(values: &[Self], bytes: &mut [u8], _: &mut Owner) -> Result<()> {
            bytes.copy_from_slice(bytemuck::cast_slice(values));
            Ok(())
        }
    };
}

macro_rules! scalar {
    ($ty:ty, $core:ident, $size:expr, |$value:ident| $lower:expr, |$bits:ident| $lift:expr $(, $plain:ident)?) => {
        impl Scalar for $ty {
            const CORE: Core = Core::$core;
            const OWNED: bool = false;

            #[inline]
            fn lower(self, _: &mut Owner) -> Result<u64> {
                let $value = self;
                Ok($lower)
            }

            #[inline]
            fn lift($bits: u64, _: Owner) -> Result<Self> {
                Ok($lift)
            }
        }

        impl Value for $ty {
            __scalar_value!($size);
            $($plain!();)?
        }
    };
}

scalar!(u8, I32, 1, |value| value.into(), |bits| bits as u8, plain);
scalar!(i8, I32, 1, |value| value as u64, |bits| bits as i8, plain);
scalar!(u16, I32, 2, |value| value.into(), |bits| bits as u16, plain);
scalar!(i16, I32, 2, |value| value as u64, |bits| bits as i16, plain);
scalar!(u32, I32, 4, |value| value.into(), |bits| bits as u32, plain);
scalar!(i32, I32, 4, |value| value as u64, |bits| bits as i32, plain);
scalar!(u64, I64, 8, |value| value, |bits| bits, plain);
scalar!(i64, I64, 8, |value| value as u64, |bits| bits as i64, plain);
scalar!(f32, F32, 4, |value| value.to_bits().into(), |bits| f32::from_bits(bits as u32), plain);
scalar!(f64, F64, 8, |value| value.to_bits(), |bits| f64::from_bits(bits), plain);
scalar!(usize, I64, 8, |value| value as u64, |bits| narrow(bits)?);
scalar!(isize, I64, 8, |value| value as u64, |bits| narrow(bits as i64)?);
scalar!(bool, I32, 1, |value| value.into(), |bits| match bits as u8 {
    0 => false,
    1 => true,
    other => return Err(Error::invalid(format_args!("{other} is not a valid bool"))),
});
scalar!(char, I32, 4, |value| u32::from(value).into(), |bits| char::from_u32(bits as u32)
    .ok_or_else(|| Error::invalid(format_args!("{:#x} is not a valid char", bits as u32)))?);

/// Converts a 64-bit number to the host's word, which can fail only on a 32-bit host.
#[inline]
fn narrow<T: Copy + std::fmt::Display, U: TryFrom<T>>(value: T) -> Result<U> {
    U::try_from(value)
        .map_err(|_| Error::invalid(format_args!("{value} does not fit in the word of this host")))
}
