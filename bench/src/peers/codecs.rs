//! The codecs' plain wasm builds, called by hand on Wasmtime.

use native_codecs::{BZIP2_LEVEL, WEBP_QUALITY, ZLIB_LEVEL, ZSTD_LEVEL};

use crate::codecs::{ROOM, SIDE};
use crate::direct::{self, Direct};

/// Does the work once, and gives the length of its output.
pub type Work = Box<dyn FnMut() -> usize>;

/// `name` is a codec and a direction, as in the report. PNG and JPEG have no plain build.
pub fn work(name: &str, input: &[u8]) -> Option<Work> {
    let (codec, direction) = name.split_once(' ').unwrap();
    let encode = direction == "encode";
    let folder = match codec {
        "zlib" => "libz",
        "snappy" => "snappy_src",
        "webp" => "libwebp",
        "png" | "jpeg" => return None,
        other => other,
    };
    let mut guest = Direct::new(&direct::wasm(&format!("plain/sandboxes/{folder}")));
    let (src, len) = (guest.copy_in(input), input.len() as u32);
    let (dst, room, cell) = (guest.copy_in(&vec![0; ROOM]), ROOM as u32, guest.copy_in(&[0; 64]));

    /// A call that returns the length.
    macro_rules! returning {
        ($name:expr, $args:expr) => {{
            let function = guest.function::<_, u32>($name);
            Box::new(move || guest.call(&function, $args) as usize)
        }};
    }
    /// A call that returns 0 and replaces the capacity in `cell` by the length.
    macro_rules! counting {
        ($name:expr, $args:expr) => {{
            let function = guest.function::<_, u32>($name);
            Box::new(move || {
                guest.set_words(cell, &[room]);
                assert_eq!(guest.call(&function, $args), 0);
                guest.word(cell) as usize
            })
        }};
    }
    Some(match (codec, encode) {
        ("zlib", true) => counting!("compress2", (dst, cell, src, len, ZLIB_LEVEL)),
        ("zlib", false) => counting!("uncompress", (dst, cell, src, len)),
        ("zstd", true) => returning!("zstd-compress", (dst, room, src, len, ZSTD_LEVEL)),
        ("zstd", false) => returning!("zstd-decompress", (dst, room, src, len)),
        ("lz4", true) => returning!("lz4-compress-default", (src, dst, len, room)),
        ("lz4", false) => returning!("lz4-decompress-safe", (src, dst, len, room)),
        ("snappy", true) => counting!("snappy-compress", (src, len, dst, cell)),
        ("snappy", false) => counting!("snappy-uncompress", (src, len, dst, cell)),
        ("bzip2", _) => bzip2(guest, encode, cell, [src, len, 0, 0, dst, room, 0, 0, 0, 0, 0, 0]),
        _ => webp(guest, encode, cell, src, len),
    })
}

fn bzip2(mut guest: Direct, encode: bool, stream: u32, fields: [u32; 12]) -> Work {
    const FINISH: i32 = 2;
    const TOTAL_OUT: u32 = 24;
    let open_encoder = guest.function::<_, i32>("bz2-bz-compress-init");
    let open_decoder = guest.function::<_, i32>("bz2-bz-decompress-init");
    let encoder = guest.function::<_, i32>("bz2-bz-compress");
    let decoder = guest.function::<_, i32>("bz2-bz-decompress");
    let end = guest.function::<_, i32>(if encode {
        "bz2-bz-compress-end"
    } else {
        "bz2-bz-decompress-end"
    });
    Box::new(move || {
        guest.set_words(stream, &fields);
        if encode {
            guest.call(&open_encoder, (stream, BZIP2_LEVEL, 0, 0));
            guest.call(&encoder, (stream, FINISH));
        } else {
            guest.call(&open_decoder, (stream, 0, 0));
            guest.call(&decoder, stream);
        }
        guest.call(&end, stream);
        guest.word(stream + TOTAL_OUT) as usize
    })
}

fn webp(mut guest: Direct, encode: bool, cell: u32, src: u32, len: u32) -> Work {
    let encoder = guest.function::<_, u32>("web-p-encode-rgb");
    let decoder = guest.function::<_, u32>("web-p-decode-rgb");
    let free = guest.function::<_, ()>("web-p-free");
    Box::new(move || {
        let (output, len) = if encode {
            let len = guest.call(&encoder, (src, SIDE, SIDE, SIDE * 3, WEBP_QUALITY, cell));
            (guest.word(cell), len)
        } else {
            (
                guest.call(&decoder, (src, len, cell, cell + 4)),
                guest.word(cell) * guest.word(cell + 4) * 3,
            )
        };
        guest.call(&free, output);
        len as usize
    })
}
