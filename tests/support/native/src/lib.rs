//! The six codecs as their `-sys` crates build them, with SIMD and assembly. Each function writes
//! into the caller's buffer, returns the length written, and panics if the library refuses.

use std::ffi::{c_char, c_int};

pub const ZLIB_LEVEL: i32 = 6;
pub const ZSTD_LEVEL: i32 = 3;
pub const BZIP2_LEVEL: i32 = 9;
pub const WEBP_QUALITY: f32 = 75.0;

fn int(len: usize) -> c_int {
    len.try_into().unwrap()
}

// SAFETY, for every block in this file: each pointer comes with the length of its own slice.

pub fn zlib_encode(src: &[u8], dst: &mut [u8]) -> usize {
    let mut len = dst.len() as _;
    let status = unsafe {
        libz_sys::compress2(dst.as_mut_ptr(), &mut len, src.as_ptr(), src.len() as _, ZLIB_LEVEL)
    };
    assert_eq!(status, libz_sys::Z_OK);
    len as usize
}

pub fn zlib_decode(src: &[u8], dst: &mut [u8]) -> usize {
    let mut len = dst.len() as _;
    let status =
        unsafe { libz_sys::uncompress(dst.as_mut_ptr(), &mut len, src.as_ptr(), src.len() as _) };
    assert_eq!(status, libz_sys::Z_OK);
    len as usize
}

fn zstd_length(result: usize) -> usize {
    assert_eq!(unsafe { zstd_sys::ZSTD_isError(result) }, 0);
    result
}

pub fn zstd_encode(src: &[u8], dst: &mut [u8]) -> usize {
    zstd_length(unsafe {
        zstd_sys::ZSTD_compress(
            dst.as_mut_ptr().cast(),
            dst.len(),
            src.as_ptr().cast(),
            src.len(),
            ZSTD_LEVEL,
        )
    })
}

pub fn zstd_decode(src: &[u8], dst: &mut [u8]) -> usize {
    zstd_length(unsafe {
        zstd_sys::ZSTD_decompress(
            dst.as_mut_ptr().cast(),
            dst.len(),
            src.as_ptr().cast(),
            src.len(),
        )
    })
}

pub fn lz4_encode(src: &[u8], dst: &mut [u8]) -> usize {
    let len = unsafe {
        lz4_sys::LZ4_compress_default(
            src.as_ptr().cast(),
            dst.as_mut_ptr().cast(),
            int(src.len()),
            int(dst.len()),
        )
    };
    assert!(len > 0);
    len as usize
}

pub fn lz4_decode(src: &[u8], dst: &mut [u8]) -> usize {
    let len = unsafe {
        lz4_sys::LZ4_decompress_safe(
            src.as_ptr().cast(),
            dst.as_mut_ptr().cast(),
            int(src.len()),
            int(dst.len()),
        )
    };
    len.try_into().unwrap()
}

type Snappy = unsafe extern "C" fn(
    *const c_char,
    usize,
    *mut c_char,
    *mut usize,
) -> snappy_src::snappy_status;

fn snappy(function: Snappy, src: &[u8], dst: &mut [u8]) -> usize {
    let mut len = dst.len();
    let status =
        unsafe { function(src.as_ptr().cast(), src.len(), dst.as_mut_ptr().cast(), &mut len) };
    assert_eq!(status, snappy_src::snappy_status_SNAPPY_OK);
    len
}

pub fn snappy_encode(src: &[u8], dst: &mut [u8]) -> usize {
    snappy(snappy_src::snappy_compress, src, dst)
}

pub fn snappy_decode(src: &[u8], dst: &mut [u8]) -> usize {
    snappy(snappy_src::snappy_uncompress, src, dst)
}

fn bzip2(
    src: &[u8],
    dst: &mut [u8],
    run: impl FnOnce(*mut bzip2_sys::bz_stream) -> [c_int; 3],
) -> usize {
    let mut stream: bzip2_sys::bz_stream = unsafe { std::mem::zeroed() };
    (stream.next_in, stream.avail_in) = (src.as_ptr().cast_mut().cast(), int(src.len()) as _);
    (stream.next_out, stream.avail_out) = (dst.as_mut_ptr().cast(), int(dst.len()) as _);
    assert_eq!(
        run(&raw mut stream),
        [bzip2_sys::BZ_OK, bzip2_sys::BZ_STREAM_END, bzip2_sys::BZ_OK]
    );
    stream.total_out_lo32 as usize
}

pub fn bzip2_encode(src: &[u8], dst: &mut [u8]) -> usize {
    use bzip2_sys::*;
    bzip2(src, dst, |s| unsafe {
        [
            BZ2_bzCompressInit(s, BZIP2_LEVEL, 0, 0),
            BZ2_bzCompress(s, BZ_FINISH),
            BZ2_bzCompressEnd(s),
        ]
    })
}

pub fn bzip2_decode(src: &[u8], dst: &mut [u8]) -> usize {
    use bzip2_sys::*;
    bzip2(src, dst, |s| unsafe {
        [BZ2_bzDecompressInit(s, 0, 0), BZ2_bzDecompress(s), BZ2_bzDecompressEnd(s)]
    })
}

/// Shows `with` the lossy encoding of an RGB picture. libwebp allocates its own output.
pub fn webp_encode<T>(rgb: &[u8], width: usize, with: impl FnOnce(&[u8]) -> T) -> T {
    let (mut encoded, height) = (std::ptr::null_mut(), int(rgb.len() / (width * 3)));
    let len = unsafe {
        libwebp_sys::WebPEncodeRGB(
            rgb.as_ptr(),
            int(width),
            height,
            int(width * 3),
            WEBP_QUALITY,
            &mut encoded,
        )
    };
    webp_output(encoded, len, with)
}

/// Shows `with` the RGB pixels of a picture.
pub fn webp_decode<T>(src: &[u8], with: impl FnOnce(&[u8]) -> T) -> T {
    let (mut width, mut height) = (0, 0);
    let rgb =
        unsafe { libwebp_sys::WebPDecodeRGB(src.as_ptr(), src.len(), &mut width, &mut height) };
    webp_output(rgb, (width * height * 3) as usize, with)
}

fn webp_output<T>(bytes: *mut u8, len: usize, with: impl FnOnce(&[u8]) -> T) -> T {
    assert!(!bytes.is_null());
    let result = with(unsafe { std::slice::from_raw_parts(bytes, len) });
    unsafe { libwebp_sys::WebPFree(bytes.cast()) };
    result
}
