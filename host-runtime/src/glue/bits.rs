//! Bit fields.

use super::{Integer, narrow};
use crate::{Error, Result};

/// Reads `width` bits, from `offset` bits into `unit`.
pub fn get_bits<T: Integer>(unit: &[u8], offset: u32, width: u32, signed: bool) -> Result<T> {
    let bit =
        |index: u32| i128::from(unit[(offset + index) as usize / 8] >> ((offset + index) % 8) & 1);
    let value = (0..width).fold(0, |value, index| value | bit(index) << index);
    narrow(if signed && width > 0 && bit(width - 1) == 1 { value - (1 << width) } else { value })
}

/// Writes the bits that [`get_bits`] reads. Fails if the value needs more.
pub fn set_bits(unit: &mut [u8], offset: u32, width: u32, signed: bool, value: i128) -> Result<()> {
    let lowest = if signed { -(1 << width) / 2 } else { 0 };
    if !(lowest..lowest + (1 << width)).contains(&value) {
        return Err(Error::invalid(format_args!(
            "{value} does not fit in a field of {width} bits"
        )));
    }
    for index in 0..width {
        let (byte, shift) = (&mut unit[(offset + index) as usize / 8], (offset + index) % 8);
        *byte = *byte & !(1 << shift) | ((value >> index) as u8 & 1) << shift;
    }
    Ok(())
}
