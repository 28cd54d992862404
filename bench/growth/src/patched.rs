//! Work for patched crates. Each function gives the number of items that came out right.

use flate2::{Decompress, FlushDecompress};

/// The first block of a DEFLATE stream, with the stored text `hello`.
const BLOCK: &[u8] = b"\x00\x05\x00\xfa\xffhello";

pub fn warm_up() {
    assert_eq!(frames(1) + streams(1), 2);
}

/// Decodes one input of this many frames, each with one byte.
pub fn frames(count: usize) -> usize {
    let input = zstd::bulk::compress(b"x", 1).expect("zstd works").repeat(count);
    let (mut decoder, mut output) = (zstd::Decoder::with_buffer(&input[..]), Vec::new());
    let decoder = decoder.as_mut().expect("there is a decoder");
    std::io::Read::read_to_end(decoder, &mut output).expect("the frames are valid")
}

pub fn streams(count: usize) -> usize {
    (0..count).filter(|_| takes_a_block(&mut Decompress::new(false))).count()
}

/// Opens this many streams, and gives each a block in each of two rounds.
pub fn handles(count: usize) -> usize {
    let mut streams: Vec<_> = (0..count).map(|_| Decompress::new(false)).collect();
    (0..2).for_each(|_| streams.retain_mut(takes_a_block));
    streams.len()
}

fn takes_a_block(stream: &mut Decompress) -> bool {
    let mut output = [0; 5];
    stream.decompress(BLOCK, &mut output, FlushDecompress::None).is_ok() && output == *b"hello"
}
