//! Image decoders without a sandbox, for trusted files.

use std::ptr::{null, null_mut};

use libpng_sys::ffi::*;

/// The RGB pixels of a PNG file.
pub fn png(file: &[u8]) -> Vec<u8> {
    // SAFETY: libpng gets the file with its length, and room for the pixels that it announces.
    unsafe {
        let mut image = png_image { version: PNG_IMAGE_VERSION as _, ..std::mem::zeroed() };
        assert_ne!(
            png_image_begin_read_from_memory(&mut image, file.as_ptr().cast(), file.len()),
            0
        );
        image.format = PNG_FORMAT_RGB;
        let mut rgb = vec![0; (image.width * image.height * 3) as usize];
        assert_ne!(
            png_image_finish_read(&mut image, null(), rgb.as_mut_ptr().cast(), 0, null_mut()),
            0
        );
        rgb
    }
}
