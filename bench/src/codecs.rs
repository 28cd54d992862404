//! Whole-buffer encoding and decoding. Every variant starts with its input in its own memory and
//! leaves its output there. All decoders read what the native encoder wrote.

use std::path::Path;
use std::time::Duration;

use native_codecs as native;
use zstd_sandbox::Limits;

use crate::native_images;
use crate::peers::codecs::{Work, sandbox, work};
use crate::peers::wasm2c::Wasm2c;
use crate::peers::wasmtime::Wasmtime;
use crate::report::WITH_DEADLINE;
use crate::timer::{Timer, Variant};

/// Enough for any output.
pub const ROOM: usize = 1 << 20;
/// The width and height of the picture.
pub const SIDE: i32 = 512;

/// The same call on Cranelift, on the native back end, and there with a deadline.
macro_rules! ours {
    ($cranelift:ident $native:ident, $input:expr, |$cx:ident, $src:ident| $call:expr) => {
        [
            ours!(@one $cranelift, Limits::new(), $input, $cx, $src, $call),
            ours!(@one $native, Limits::new(), $input, $cx, $src, $call),
            ours!(@one $native, Limits::new().deadline(Duration::from_secs(1)), $input, $cx, $src, $call),
        ]
    };
    (@one $krate:ident, $limits:expr, $input:expr, $cx:ident, $src:ident, $call:expr) => {{
        let mut $cx = $krate::Sandbox::with_limits($limits).unwrap();
        let buffer = $cx.copy_in($input).unwrap();
        Box::new(move || {
            let $src = &buffer;
            $call.unwrap().len()
        }) as Work
    }};
}

pub fn run(timer: &mut Timer, data: &Path) {
    let [text, png, jpeg] =
        ["text", "astronaut.png", "rocket.jpg"].map(|name| std::fs::read(data.join(name)).unwrap());
    let mut dst = vec![0; ROOM];
    let len = native_images::png(&png, &mut dst);
    let rgb: Vec<u8> = dst[..len].chunks(4).flat_map(|rgba| &rgba[..3]).copied().collect();

    /// Times a codec whose native functions write into a buffer.
    macro_rules! codec {
        ($name:literal, $cranelift:ident $native:ident, $encode:ident $decode:ident, $compress:ident($($level:expr)?), $decompress:ident) => {
            let len = native::$encode(&text, &mut dst);
            let packed = dst[..len].to_vec();
            let ours = ours!($cranelift $native, &text, |cx, src| cx.$compress(src $(, $level)?));
            compare(timer, data, concat!($name, " encode"), &text, |src| native::$encode(src, &mut dst), ours);
            let ours = ours!($cranelift $native, &packed, |cx, src| cx.$decompress(src, ROOM));
            compare(timer, data, concat!($name, " decode"), &packed, |src| native::$decode(src, &mut dst), ours);
        };
    }
    codec!("zlib", libz_sandbox libz_native_sandbox, zlib_encode zlib_decode, compress(native::ZLIB_LEVEL), decompress);
    codec!("zstd", zstd_sandbox zstd_native_sandbox, zstd_encode zstd_decode, compress(native::ZSTD_LEVEL), decompress);
    codec!("lz4", lz4_sandbox lz4_native_sandbox, lz4_encode lz4_decode, compress_block(), decompress_block);
    codec!("snappy", snappy_src_sandbox snappy_native_sandbox, snappy_encode snappy_decode, compress(), decompress);
    codec!("bzip2", bzip2_sandbox bzip2_native_sandbox, bzip2_encode bzip2_decode, compress(native::BZIP2_LEVEL), decompress);

    let encode = |rgb: &[u8]| native::webp_encode(rgb, SIDE as usize, <[u8]>::len);
    let ours = ours!(libwebp_sandbox libwebp_native_sandbox, &rgb, |cx, src| {
        cx.encode_rgb(src, SIDE, SIDE, SIDE * 3, native::WEBP_QUALITY)
    });
    compare(timer, data, "webp encode", &rgb, encode, ours);
    let packed = native::webp_encode(&rgb, SIDE as usize, <[u8]>::to_vec);
    let decode = |src: &[u8]| native::webp_decode(src, <[u8]>::len);
    let ours = ours!(libwebp_sandbox libwebp_native_sandbox, &packed, |cx, src| {
        cx.decode_rgb(src, ROOM).map(|picture| picture.0)
    });
    compare(timer, data, "webp decode", &packed, decode, ours);

    let ours = ours!(libpng_sandbox libpng_native_sandbox, &png, |cx, src| {
        cx.decode_rgba(src, ROOM).map(|picture| picture.0)
    });
    compare(timer, data, "png decode", &png, |src| native_images::png(src, &mut dst), ours);
    let name =
        if cfg!(feature = "nasm") { "jpeg decode" } else { "jpeg decode, baseline without SIMD" };
    let ours = ours!(mozjpeg_sandbox mozjpeg_native_sandbox, &jpeg, |cx, src| {
        cx.decode_rgb(src, ROOM).map(|picture| picture.0)
    });
    compare(timer, data, name, &jpeg, |src| native_images::jpeg(src, &mut dst), ours);
}

fn compare(
    timer: &mut Timer,
    data: &Path,
    name: &str,
    input: &[u8],
    mut unsandboxed: impl FnMut(&[u8]) -> usize,
    [cranelift, native, timed]: [Work; 3],
) {
    // `WASMIFY_BENCH_ROWS=zstd` measures only the rows with that in their name.
    if std::env::var("WASMIFY_BENCH_ROWS").is_ok_and(|part| !name.contains(&part)) {
        return;
    }
    let plain = sandbox(name).map(|folder| Wasmtime::start(&format!("plain/sandboxes/{folder}")));
    let wasm2c = sandbox(name).and_then(|it| Wasm2c::start(&data.join(format!("wasm2c/{it}.so"))));
    let with_deadline = format!("{name}{WITH_DEADLINE}");
    let others = [
        (name, "wasmtime", plain.map(|guest| work(guest, name, input))),
        (name, "cranelift", Some(cranelift)),
        (name, "wasm2c", wasm2c.map(|guest| work(guest, name, input))),
        (name, "native", Some(native)),
        (&with_deadline, "native", Some(timed)),
    ];

    let expected = unsandboxed(input);
    let mut variants = vec![(name, Variant::new("unsandboxed", || unsandboxed(input)))];
    for (name, variant, work) in others {
        let Some(mut work) = work else { continue };
        // An encoder may take another path on a CPU that it knows.
        let len = work();
        assert!(len.abs_diff(expected) <= expected / 10, "{name}: {len} bytes against {expected}");
        variants.push((name, Variant::new(variant, work)));
    }
    timer.interleave(1, variants);
}
