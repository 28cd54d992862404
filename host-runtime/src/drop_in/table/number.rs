//! Numbers as C stores them.

/// An integer, or the bits of a float.
#[derive(Clone, Copy)]
pub struct Number {
    pub size: usize,
    pub signed: bool,
    /// The values of an enum or a `bool`.
    pub valid: &'static [i128],
    /// An unsigned type holds negative codes down to this.
    pub lowest: i128,
    /// What a field holds after a fault.
    pub fault: Option<i128>,
    /// A field that only the caller may change.
    pub fixed: bool,
}

impl Number {
    pub const fn new(size: usize, signed: bool) -> Self {
        Self { size, signed, valid: &[], lowest: 0, fault: None, fixed: false }
    }

    /// The value of the low bytes of `bits`.
    #[inline]
    pub(crate) fn decode(&self, bits: u64) -> i128 {
        let shift = 64 - 8 * self.size as u32;
        let signed = i128::from((bits << shift) as i64 >> shift);
        if self.signed || (self.lowest..0).contains(&signed) {
            signed
        } else {
            (bits << shift >> shift).into()
        }
    }

    #[inline]
    pub(crate) fn allows(&self, value: i128) -> bool {
        self.valid.is_empty() || self.valid.contains(&value)
    }

    /// A valid value for output that no guest has written.
    pub(crate) fn blank(&self) -> i128 {
        if self.allows(0) { 0 } else { self.valid[0] }
    }
}

/// The bits of a number or a pointer in memory.
#[inline]
pub(crate) fn bits_of(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte)),
    }
}
