//! The host's copy of a C union.

use super::{Field, Owner, Value};
use crate::Result;

/// The bytes of a union, which are validated only as the member that is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Union<const SIZE: usize> {
    bytes: [u8; SIZE],
    /// The instance of any pointer among the bytes.
    owner: Owner,
}

impl<const SIZE: usize> Union<SIZE> {
    /// All bytes zero.
    pub const ZERO: Self = Self { bytes: [0; SIZE], owner: Owner::ANY };

    /// As [`Value::load`].
    pub fn load(bytes: &[u8], owner: Owner) -> Self {
        Self { bytes: std::array::from_fn(|index| bytes[index]), owner }
    }

    /// As [`Value::store`].
    pub fn store(&self, bytes: &mut [u8], owner: &mut Owner) -> Result<()> {
        owner.admit(self.owner)?;
        bytes[..SIZE].copy_from_slice(&self.bytes);
        Ok(())
    }

    /// Reads the bytes as one member.
    pub fn get<S, T: Value>(&self, member: Field<S, T>) -> Result<T> {
        T::load(&self.bytes[member.offset as usize..], self.owner)
    }

    /// Writes one member, and leaves the other bytes as they are.
    pub fn set<S, T: Value>(&mut self, member: Field<S, T>, value: T) -> Result<()> {
        value.store(&mut self.bytes[member.offset as usize..], &mut self.owner)
    }
}
