/// The bits of this many words.
pub fn sum(words: &[u8]) -> u32 {
    words.iter().map(|count| u32::from(*count) * usize::BITS).sum()
}
