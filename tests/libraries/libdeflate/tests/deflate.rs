use std::ffi::c_void;

use libdeflate_sandbox::{ErrorKind, Sandbox};
use libdeflate_sys::*;

const TEXT: &[u8] = include_bytes!("../../../../Cargo.lock");

type Compress = unsafe extern "C" fn(
    *mut libdeflate_compressor,
    *const c_void,
    usize,
    *mut c_void,
    usize,
) -> usize;

fn native(compress: Compress, level: i32) -> Vec<u8> {
    let mut out = vec![0u8; TEXT.len() + 1024];
    // SAFETY: both arrays go with their lengths, and the compressor is freed after its last use.
    unsafe {
        let compressor = libdeflate_alloc_compressor(level);
        let (from, to) = (TEXT.as_ptr().cast(), out.as_mut_ptr().cast());
        let len = compress(compressor, from, TEXT.len(), to, out.len());
        libdeflate_free_compressor(compressor);
        out[..len].to_vec()
    }
}

#[test]
fn the_bytes_are_the_native_ones_both_ways() {
    for level in [1, 6, 12] {
        let zlib = native(libdeflate_zlib_compress, level);
        assert_eq!(libdeflate_sandbox::compress(TEXT, level).unwrap(), zlib);
        assert_eq!(libdeflate_sandbox::decompress(&zlib, TEXT.len()).unwrap(), TEXT);
        let gzip = native(libdeflate_gzip_compress, level);
        assert_eq!(libdeflate_sandbox::gzip(TEXT, level).unwrap(), gzip);
        assert_eq!(libdeflate_sandbox::gunzip(&gzip, TEXT.len()).unwrap(), TEXT);
    }
    // SAFETY: the array goes with its length.
    let crc = unsafe { libdeflate_crc32(0, TEXT.as_ptr().cast(), TEXT.len()) };
    assert_eq!(libdeflate_sandbox::crc32(0, TEXT).unwrap(), crc);
}

#[test]
fn handles_outlast_errors() -> libdeflate_sandbox::Result<()> {
    let mut deflate = Sandbox::new()?;
    assert_eq!(deflate.compressor(99).unwrap_err().kind(), ErrorKind::Library);
    let (compressor, decompressor) = (deflate.compressor(6)?, deflate.decompressor()?);
    let packed = deflate.deflate_compress(&compressor, TEXT)?;
    assert_eq!(deflate.view(&packed)?, native(libdeflate_deflate_compress, 6));
    let error = deflate.gzip_decompress(&decompressor, &packed, TEXT.len()).unwrap_err();
    assert!(error.to_string().ends_with("BAD_DATA"), "{error}");
    let error = deflate.deflate_decompress(&decompressor, &packed, TEXT.len() - 1).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    let plain = deflate.deflate_decompress(&decompressor, &packed, TEXT.len())?;
    assert_eq!(deflate.view(&plain)?, TEXT);
    Ok(())
}
