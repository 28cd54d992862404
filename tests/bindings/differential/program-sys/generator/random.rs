//! SplitMix64, which the test uses too.

pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, from: &'a [T]) -> &'a T {
        &from[self.below(from.len())]
    }

    /// A number of any size, often one at the edge of a type's range.
    pub fn number(&mut self) -> u64 {
        let magnitude = match self.below(3) {
            0 => (1u64 << self.pick(&[0, 7, 16, 31, 32, 63])) + self.below(3) as u64 - 1,
            1 => self.bits() >> self.below(64),
            _ => self.bits(),
        };
        if self.below(3) == 0 { magnitude.wrapping_neg() } else { magnitude }
    }
}
