//! Types that have a layout in guest memory.

use super::Owner;
use crate::Result;

/// A type that can be read from and written to guest memory. The host's value is a validated
/// copy, with a layout of its own. Only the runtime and generated code implement this.
///
/// `usize` and `isize` stand for `size_t` and `long`, which have 64 bits in the guest.
pub trait Value: Sized {
    /// The size in the guest, in bytes: C's `sizeof`.
    const SIZE: u32;
    /// The alignment in the guest, in bytes.
    const ALIGN: u32;

    /// Reads and validates the value at the start of `bytes`.
    #[doc(hidden)]
    fn load(bytes: &[u8], owner: Owner) -> Result<Self>;

    #[doc(hidden)]
    fn store(&self, bytes: &mut [u8], owner: &mut Owner) -> Result<()>;

    /// What `= {0}` gives in C, or the nearest valid value.
    #[doc(hidden)]
    fn zero() -> Self;

    #[doc(hidden)]
    fn load_all(bytes: &[u8], owner: Owner) -> Result<Vec<Self>> {
        bytes.chunks_exact(Self::SIZE.max(1) as usize).map(|one| Self::load(one, owner)).collect()
    }

    /// Writes values one after the other, with zeros for their padding.
    #[doc(hidden)]
    fn store_all(values: &[Self], bytes: &mut [u8], owner: &mut Owner) -> Result<()> {
        bytes.fill(0);
        let places = bytes.chunks_exact_mut(Self::SIZE.max(1) as usize);
        values.iter().zip(places).try_for_each(|(value, place)| value.store(place, owner))
    }
}

/// A [`Value`] that is the same in host and guest and valid with any bits, so that it can be
/// viewed in place: integers of a fixed width, floats, and arrays of them.
pub trait Plain: Value + sealed::Pod {}

mod sealed {
    pub trait Pod: bytemuck::Pod {}
}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        impl sealed::Pod for $ty {}
        impl Plain for $ty {}
    )*};
}

plain!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

impl<T: Plain, const N: usize> sealed::Pod for [T; N] where Self: bytemuck::Pod {}
impl<T: Plain, const N: usize> Plain for [T; N] where Self: bytemuck::Pod {}

impl<T: Value, const N: usize> Value for [T; N] {
    const SIZE: u32 = T::SIZE * N as u32;
    const ALIGN: u32 = T::ALIGN;

    fn load(bytes: &[u8], owner: Owner) -> Result<Self> {
        let mut values = Self::zero();
        for (index, value) in values.iter_mut().enumerate() {
            *value = T::load(&bytes[index * T::SIZE as usize..], owner)?;
        }
        Ok(values)
    }

    fn store(&self, bytes: &mut [u8], owner: &mut Owner) -> Result<()> {
        T::store_all(self, &mut bytes[..Self::SIZE as usize], owner)
    }

    fn zero() -> Self {
        std::array::from_fn(|_| T::zero())
    }
}

/// A value at any address, such as a field of a packed struct.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unaligned<T>(pub T);

impl<T: Value> Value for Unaligned<T> {
    const SIZE: u32 = T::SIZE;
    const ALIGN: u32 = 1;

    fn load(bytes: &[u8], owner: Owner) -> Result<Self> {
        T::load(bytes, owner).map(Self)
    }

    fn store(&self, bytes: &mut [u8], owner: &mut Owner) -> Result<()> {
        self.0.store(bytes, owner)
    }

    fn zero() -> Self {
        Self(T::zero())
    }
}
