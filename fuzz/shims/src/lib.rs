//! Unmodified wrappers, over libraries that lie as the input tells them to.

#[cfg(feature = "families")]
mod families;

use std::io::{Read, Write};

/// The sanitizer checks every byte that a wrapper says it has.
fn touch(bytes: &[u8]) {
    std::hint::black_box(bytes.to_vec());
}

/// A guest may produce output for ever, but must not make its reader wait for ever.
fn drain(reader: impl Read, piece: usize) {
    let (mut reader, mut buffer) = (reader.take(1 << 16), vec![0; piece]);
    while let Ok(len @ 1..) = reader.read(&mut buffer) {
        touch(&buffer[..len]);
    }
}

/// The first number picks a wrapper, and the second the size of its output.
pub fn exercise(choice: u8, room: u8, bytes: &[u8]) {
    #[cfg(feature = "families")]
    if choice >= 64 {
        return families::exercise(choice, bytes);
    }
    let room = 16 * usize::from(room) + 16;
    let mut output = Vec::with_capacity(room);
    match choice % 8 {
        0 => drain(flate2::bufread::DeflateDecoder::new(bytes), room),
        1 => drain(bzip2::bufread::BzDecoder::new(bytes), room),
        #[cfg(feature = "zstd")]
        2 => drain(zstd::Decoder::with_buffer(bytes).unwrap(), room),
        3 => drain(lz4::Decoder::new(bytes).unwrap(), room),
        4 => {
            let mut stream = flate2::Decompress::new(false);
            for piece in bytes.chunks(24) {
                let (read, written) = (stream.total_in(), output.len() as u64 - stream.total_out());
                match stream.decompress_vec(piece, &mut output, flate2::FlushDecompress::None) {
                    Ok(_) => assert!(
                        stream.total_in() - read <= piece.len() as u64
                            && output.len() as u64 - stream.total_out() == written
                    ),
                    Err(error) => {
                        touch(error.to_string().as_bytes());
                        stream.reset(false);
                    }
                }
            }
        }
        5 => {
            let mut encoder = flate2::write::DeflateEncoder::new(
                std::io::Cursor::new([0; 4096]),
                flate2::Compression::fast(),
            );
            let _ = bytes.chunks(24).try_for_each(|piece| encoder.write_all(piece));
        }
        6 => {
            let mut stream = bzip2::Decompress::new(false);
            bytes.chunks(24).for_each(|piece| _ = stream.decompress_vec(piece, &mut output));
        }
        #[cfg(feature = "zstd")]
        7 => {
            use zstd::zstd_safe::{DCtx, InBuffer, OutBuffer};
            let (mut stream, mut input) = (DCtx::create(), InBuffer::around(bytes));
            for _ in 0..4 {
                let (before, len) = (input.pos(), output.len());
                let _ = stream
                    .decompress_stream(&mut OutBuffer::around_pos(&mut output, len), &mut input);
                assert!((before..=bytes.len()).contains(&input.pos()) && output.len() >= len);
            }
        }
        _ => {}
    }
    assert!(output.len() <= output.capacity());
    touch(&output);
}
