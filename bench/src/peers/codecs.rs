//! The codecs' work as calls of their C functions.

use native_codecs::{BZIP2_LEVEL, WEBP_QUALITY, ZLIB_LEVEL, ZSTD_LEVEL};

use super::Peer;
use crate::codecs::{ROOM, SIDE};

/// Does the work once, and gives the length of its output.
pub type Work = Box<dyn FnMut() -> usize>;

/// The name of a row's sandbox. PNG and JPEG, which need callbacks, are not run by hand.
pub fn sandbox(row: &str) -> Option<&str> {
    match row.split_once(' ')?.0 {
        "zlib" => Some("libz"),
        "snappy" => Some("snappy_src"),
        "webp" => Some("libwebp"),
        "png" | "jpeg" => None,
        other => Some(other),
    }
}

/// `row` is a codec and a direction, as in the report.
pub fn work(mut guest: impl Peer + 'static, row: &str, input: &[u8]) -> Work {
    let (codec, direction) = row.split_once(' ').unwrap();
    let encode = direction == "encode";
    let (src, len) = (guest.copy_in(input), input.len() as u64);
    let (dst, room, cell) = (guest.copy_in(&vec![0; ROOM]), ROOM as u64, guest.copy_in(&[0; 128]));
    let (name, args) = match (codec, encode) {
        ("zlib", true) => ("compress2", vec![dst, cell, src, len, ZLIB_LEVEL as u64]),
        ("zlib", false) => ("uncompress", vec![dst, cell, src, len]),
        ("zstd", true) => ("zstd-compress", vec![dst, room, src, len, ZSTD_LEVEL as u64]),
        ("zstd", false) => ("zstd-decompress", vec![dst, room, src, len]),
        ("lz4", true) => ("lz4-compress-default", vec![src, dst, len, room]),
        ("lz4", false) => ("lz4-decompress-safe", vec![src, dst, len, room]),
        ("snappy", true) => ("snappy-compress", vec![src, len, dst, cell]),
        ("snappy", false) => ("snappy-uncompress", vec![src, len, dst, cell]),
        ("bzip2", _) => {
            return bzip2(guest, encode, cell, [src, len, 0, dst, room, 0, 0, 0, 0, 0]);
        }
        _ => return webp(guest, encode, cell, src, len),
    };
    let function = guest.find(name);
    if !matches!(codec, "zlib" | "snappy") {
        return Box::new(move || guest.run(function, &args) as usize);
    }
    // These return 0, and replace the capacity in `cell` by the length.
    Box::new(move || {
        guest.set_words(cell, &[room]);
        assert_eq!(guest.run(function, &args), 0);
        guest.word(cell) as usize
    })
}

fn bzip2(mut guest: impl Peer + 'static, encode: bool, stream: u64, fields: [u64; 10]) -> Work {
    const FINISH: u64 = 2;
    const TOTAL_OUT: u64 = 36;
    let (verb, open, step) = match encode {
        true => ("compress", vec![stream, BZIP2_LEVEL as u64, 0, 0], vec![stream, FINISH]),
        false => ("decompress", vec![stream, 0, 0], vec![stream]),
    };
    let calls = [("-init", open), ("", step), ("-end", vec![stream])];
    let calls = calls.map(|(suffix, args)| (guest.find(&format!("bz2-bz-{verb}{suffix}")), args));
    Box::new(move || {
        guest.set_words(stream, &fields);
        calls.iter().for_each(|(function, args)| _ = guest.run(*function, args));
        guest.word(stream + TOTAL_OUT) as usize
    })
}

fn webp(mut guest: impl Peer + 'static, encode: bool, cell: u64, src: u64, len: u64) -> Work {
    let [encoder, decoder, free] =
        ["web-p-encode-rgb", "web-p-decode-rgb", "web-p-free"].map(|name| guest.find(name));
    let side = SIDE as u64;
    Box::new(move || {
        let (output, len) = if encode {
            let len = guest
                .run(encoder, &[src, side, side, side * 3, WEBP_QUALITY.to_bits().into(), cell]);
            (guest.word(cell), len)
        } else {
            let output = guest.run(decoder, &[src, len, cell, cell + 4]);
            let sides = guest.word(cell);
            (output, (sides & 0xffff_ffff) * (sides >> 32) * 3)
        };
        guest.run(free, &[output]);
        len as usize
    })
}
