use std::ptr::null_mut;

use sys::*;

use crate::call;
use crate::trial::{Trial, digest};

pub unsafe fn sequence(trial: &mut Trial) {
    let compressor = libdeflate_alloc_compressor(trial.near(0, 9));
    trial.log("libdeflate_alloc_compressor", compressor.is_null());
    if compressor.is_null() {
        return;
    }
    let (decompressor, format) = (libdeflate_alloc_decompressor(), trial.random.usize(..3));
    let bound = [
        libdeflate_deflate_compress_bound,
        libdeflate_zlib_compress_bound,
        libdeflate_gzip_compress_bound,
    ][format];
    let compress =
        [libdeflate_deflate_compress, libdeflate_zlib_compress, libdeflate_gzip_compress][format];
    let decompress =
        [libdeflate_deflate_decompress, libdeflate_zlib_decompress, libdeflate_gzip_decompress]
            [format];

    let (mut members, mut lens) = (Vec::new(), Vec::new());
    for _ in 0..trial.random.u32(1..8) {
        let plain = trial.input();
        let (start, len) = (plain.as_ptr().cast(), plain.len());
        call!(trial, libdeflate_crc32(3, start, len));
        call!(trial, libdeflate_adler32(1, start, len));
        let most = call!(trial, bound(trial.pick(&[compressor, null_mut()]), len));
        let mut packed = trial.room(most);
        let size = compress(compressor, start, len, packed.as_mut_ptr().cast(), packed.len());
        packed.truncate(size);
        trial.log("compress", digest(&packed));
        trial.damage(&mut packed);
        let (mut again, mut size) = (trial.room(len), 0);
        let count = if trial.one_in(4) { null_mut() } else { &raw mut size };
        let result = decompress(
            decompressor,
            packed.as_ptr().cast(),
            packed.len(),
            again.as_mut_ptr().cast(),
            again.len(),
            count,
        );
        let made = if count.is_null() { again.len() } else { size };
        trial.log("decompress", (result, (result == 0).then(|| digest(&again[..made]))));
        members.extend(packed);
        lens.push(len);
    }
    #[cfg(feature = "libdeflate-ex")]
    decompress_in_turn(trial, decompressor, format, &members, lens);
    libdeflate_free_compressor(compressor);
    libdeflate_free_decompressor(decompressor);
}

#[cfg(feature = "libdeflate-ex")]
unsafe fn decompress_in_turn(
    trial: &mut Trial,
    decompressor: *mut libdeflate_decompressor,
    format: usize,
    mut rest: &[u8],
    lens: Vec<usize>,
) {
    let decompress_first = [
        libdeflate_deflate_decompress_ex,
        libdeflate_zlib_decompress_ex,
        libdeflate_gzip_decompress_ex,
    ][format];
    for len in lens {
        let (mut again, mut taken, mut made) = (trial.room(len), 0, 0);
        let result = decompress_first(
            decompressor,
            rest.as_ptr().cast(),
            rest.len(),
            again.as_mut_ptr().cast(),
            again.len(),
            &mut taken,
            &mut made,
        );
        trial
            .log("decompress_ex", (result, (result == 0).then(|| (taken, digest(&again[..made])))));
        rest = &rest[if result == 0 { taken } else { 0 }..];
    }
}
