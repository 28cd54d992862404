//! Numbers, `bool` and `char`.

use std::num::NonZero;

use super::{Lift, Lower, Reader, Update, Writer, malformed};
use crate::Result;

/// A type that a call can pass as one number, with no message.
pub trait Bits: Sized {
    /// The number.
    fn into_bits(self) -> Result<u64>;
    /// Validates the number.
    fn from_bits(bits: u64) -> Result<Self>;
}

/// Types for which any bytes are a value, laid out alike on both sides.
macro_rules! plain {
    ($($ty:ty)*) => {$(
        impl<S> Lower<S> for $ty {
            #[inline]
            fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
                to.bytes(&self.to_le_bytes());
                Ok(())
            }

            fn lower_all<'a>(items: &'a [Self], to: &mut Writer<'_, 'a>) -> Result<()> {
                to.plain(items)
            }

            #[inline]
            fn lower_slice<'a>(items: &'a [Self], to: &mut Writer<'_, 'a>) -> Result<()> {
                to.plain(items)
            }

            fn give_all(items: Vec<Self>, to: &mut Writer<'_, '_>) -> Result<()> {
                to.give_plain(items)
            }
        }

        impl<'a, S> Lift<'a, S> for $ty {
            #[inline]
            fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
                from.array().map(Self::from_le_bytes)
            }

            #[inline]
            fn lift_all(from: &mut Reader<'_, 'a>) -> Result<Vec<Self>> {
                from.plain()
            }

            fn lift_slice(from: &mut Reader<'_, 'a>) -> Result<&'a [Self]> {
                from.plain_slice()
            }

            fn lift_update<'m>(from: &mut Reader<'m, 'a>) -> Result<Update<'m, Self>> {
                let copy = |new: &[u8], old: &mut [Self]| {
                    bytemuck::cast_slice_mut(old).copy_from_slice(new);
                };
                Ok(Update::Bytes(from.plain_bytes::<Self>()?.1, copy))
            }
        }
    )*};
}

plain!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64);

macro_rules! bits {
    ($($ty:ty: $into:expr, $from:expr;)*) => {$(
        impl Bits for $ty {
            #[inline]
            fn into_bits(self) -> Result<u64> {
                let into: fn(Self) -> Result<u64> = $into;
                into(self)
            }

            #[inline]
            fn from_bits(bits: u64) -> Result<Self> {
                let from: fn(u64) -> Option<Self> = $from;
                from(bits).ok_or_else(|| malformed(stringify!($ty)))
            }
        }
    )*};
    ($($ty:ty),*) => { bits! { $($ty: |n| Ok(n as u64), |bits| Some(bits as $ty);)* } };
}

bits!(u8, u16, u32, u64, i8, i16, i32, i64);
bits! {
    (): |()| Ok(0), |_| Some(());
    f32: |n| Ok(n.to_bits().into()), |bits| Some(f32::from_bits(bits as u32));
    f64: |n| Ok(n.to_bits()), |bits| Some(f64::from_bits(bits));
    bool: |flag| Ok(flag.into()), |bits| (bits < 2).then_some(bits == 1);
    char: |letter| Ok(letter.into()), |bits| char::from_u32(bits as u32);
    usize: |n| Ok(n as u64), |bits| bits.try_into().ok();
    isize: |n| Ok(n as u64), |bits| bits.cast_signed().try_into().ok();
}

/// Types that are checked, and the number that carries each.
macro_rules! checked {
    ($($ty:ty as $carrier:ty),*) => {$(
        impl<S> Lower<S> for $ty {
            #[inline]
            fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
                to.bytes(&(self.into_bits()? as $carrier).to_le_bytes());
                Ok(())
            }
        }

        impl<'a, S> Lift<'a, S> for $ty {
            #[inline]
            fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
                Self::from_bits(<$carrier>::from_le_bytes(from.array()?).into())
            }
        }
    )*};
}

checked!(bool as u8, char as u32, usize as u64, isize as u64);

macro_rules! non_zero {
    ($($ty:ty)*) => {$(
        super::standard::converted!(
            NonZero<$ty> as $ty, |number| number.get(), NonZero::new
        );
    )*};
}

non_zero!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
