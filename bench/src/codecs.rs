//! Whole-buffer encoding and decoding. Every variant starts with its input in its own memory and
//! leaves its output there. All decoders read what the native encoder wrote.

use std::path::Path;

use native_codecs as native;
use zstd_sandbox::runtime::{Library, Sandbox};
use zstd_sandbox::{Buffer, Result};

use crate::timer::{Timer, Variant};
use crate::{native_images, plain};

/// Enough for any output.
pub const ROOM: usize = 1 << 20;
/// The width and height of the picture.
pub const SIDE: i32 = 512;

pub fn run(timer: &mut Timer, data: &Path) {
    let text = std::fs::read(data.join("text")).unwrap();
    let [png, jpeg] =
        ["astronaut.png", "rocket.jpg"].map(|name| std::fs::read(data.join(name)).unwrap());
    let mut dst = vec![0; ROOM];
    let len = native_images::png(&png, &mut dst);
    let rgb: Vec<u8> = dst[..len].chunks(4).flat_map(|rgba| &rgba[..3]).copied().collect();

    /// Times a codec whose native functions write into a buffer.
    macro_rules! codec {
        ($name:literal, $sandbox:ident, $native_encode:path, $native_decode:path, $encode:expr, $decode:expr) => {
            let mut packed = vec![0; ROOM];
            let len = $native_encode(&text, &mut packed);
            packed.truncate(len);
            let mut dst = vec![0; ROOM];
            compare::<$sandbox::Context>(
                timer,
                concat!($name, " encode"),
                &text,
                |src| $native_encode(src, &mut dst),
                $encode,
            );
            compare::<$sandbox::Context>(
                timer,
                concat!($name, " decode"),
                &packed,
                |src| $native_decode(src, &mut dst),
                $decode,
            );
        };
    }
    codec!(
        "zlib",
        libz_sandbox,
        native::zlib_encode,
        native::zlib_decode,
        |cx, src| cx.compress(src, native::ZLIB_LEVEL),
        |cx, src| cx.decompress(src, ROOM)
    );
    codec!(
        "zstd",
        zstd_sandbox,
        native::zstd_encode,
        native::zstd_decode,
        |cx, src| cx.compress(src, native::ZSTD_LEVEL),
        |cx, src| cx.decompress(src, ROOM)
    );
    codec!(
        "lz4",
        lz4_sandbox,
        native::lz4_encode,
        native::lz4_decode,
        |cx, src| cx.compress_block(src),
        |cx, src| cx.decompress_block(src, ROOM)
    );
    codec!(
        "snappy",
        snappy_src_sandbox,
        native::snappy_encode,
        native::snappy_decode,
        |cx, src| cx.compress(src),
        |cx, src| cx.decompress(src, ROOM)
    );
    codec!(
        "bzip2",
        bzip2_sandbox,
        native::bzip2_encode,
        native::bzip2_decode,
        |cx, src| cx.compress(src, native::BZIP2_LEVEL),
        |cx, src| cx.decompress(src, ROOM)
    );

    let encode = |rgb: &[u8]| native::webp_encode(rgb, SIDE as usize, <[u8]>::len);
    compare::<libwebp_sandbox::Context>(timer, "webp encode", &rgb, encode, |cx, src| {
        cx.encode_rgb(src, SIDE, SIDE, SIDE * 3, native::WEBP_QUALITY)
    });
    let packed = native::webp_encode(&rgb, SIDE as usize, <[u8]>::to_vec);
    let decode = |src: &[u8]| native::webp_decode(src, <[u8]>::len);
    compare::<libwebp_sandbox::Context>(timer, "webp decode", &packed, decode, |cx, src| {
        Ok(cx.decode_rgb(src, ROOM)?.0)
    });

    let decode = |src: &[u8]| native_images::png(src, &mut dst);
    compare::<libpng_sandbox::Context>(timer, "png decode", &png, decode, |cx, src| {
        Ok(cx.decode_rgba(src, ROOM)?.0)
    });
    let decode = |src: &[u8]| native_images::jpeg(src, &mut dst);
    let name =
        if cfg!(feature = "nasm") { "jpeg decode" } else { "jpeg decode, baseline without SIMD" };
    compare::<mozjpeg_sandbox::Context>(timer, name, &jpeg, decode, |cx, src| {
        Ok(cx.decode_rgb(src, ROOM)?.0)
    });
}

fn compare<L: Library + std::ops::DerefMut<Target = zstd_sandbox::runtime::Context> + ?Sized>(
    timer: &mut Timer,
    name: &str,
    input: &[u8],
    mut unsandboxed: impl FnMut(&[u8]) -> usize,
    ours: fn(&mut L, &Buffer) -> Result<Buffer>,
) {
    let mut sandbox = Sandbox::<L>::new().unwrap();
    let src = sandbox.copy_in(input).unwrap();
    let mut ours = move || ours(&mut sandbox, &src).unwrap().len();
    let mut plain = plain::work(name, input);

    // Encoders differ a little between 32 and 64 bits.
    let expected = unsandboxed(input);
    for len in plain.as_mut().map(|plain| plain()).into_iter().chain([ours()]) {
        assert!(len.abs_diff(expected) <= expected / 10, "{name}: {len} bytes against {expected}");
    }
    let mut variants = vec![Variant::new("unsandboxed", || unsandboxed(input))];
    variants.extend(plain.map(|plain| Variant::new("wasmtime", plain)));
    variants.push(Variant::new("cranelift", ours));
    timer.compare(name, 1, variants);
}
