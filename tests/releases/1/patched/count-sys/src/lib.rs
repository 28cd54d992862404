unsafe extern "C" {
    pub fn count_bits(words: *const u8, len: usize, bits: *mut u32) -> i32;
}
