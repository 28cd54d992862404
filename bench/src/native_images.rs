//! Image decoders without a sandbox, for trusted files.

use std::mem::zeroed;
use std::ptr::{null, null_mut};

/// Decodes a PNG file into RGBA pixels, and gives their length.
pub fn png(file: &[u8], rgba: &mut [u8]) -> usize {
    png_with_width(file, rgba).1
}

/// The same, with the picture's width first.
pub fn png_with_width(file: &[u8], rgba: &mut [u8]) -> (usize, usize) {
    use libpng_sys::ffi::*;
    // SAFETY: libpng gets the file with its length, and room for the pixels that it announces.
    unsafe {
        let mut image = png_image { version: PNG_IMAGE_VERSION as _, ..zeroed() };
        assert_ne!(
            png_image_begin_read_from_memory(&mut image, file.as_ptr().cast(), file.len()),
            0
        );
        image.format = PNG_FORMAT_RGBA;
        let len = (image.width * image.height * 4) as usize;
        let rgba = &mut rgba[..len];
        assert_ne!(
            png_image_finish_read(&mut image, null(), rgba.as_mut_ptr().cast(), 0, null_mut()),
            0
        );
        (image.width as usize, len)
    }
}

/// Decodes a JPEG file into RGB pixels, and gives their length.
pub fn jpeg(file: &[u8], rgb: &mut [u8]) -> usize {
    jpeg_with_width(file, mozjpeg_sys::JCS_RGB, rgb).1
}

/// The same for any colours, with the picture's width first.
pub fn jpeg_with_width(
    file: &[u8],
    colours: mozjpeg_sys::J_COLOR_SPACE,
    pixels: &mut [u8],
) -> (usize, usize) {
    use mozjpeg_sys::*;
    // SAFETY: libjpeg gets the file with its length, and as many whole rows as it announces.
    unsafe {
        let mut errors = zeroed();
        let info = &mut zeroed::<jpeg_decompress_struct>();
        info.common.err = jpeg_std_error(&mut errors);
        jpeg_create_decompress(info);
        jpeg_mem_src(info, file.as_ptr(), file.len() as _);
        jpeg_read_header(info, 1);
        info.out_color_space = colours;
        jpeg_start_decompress(info);
        let stride = info.output_width as usize * info.output_components as usize;
        let len = stride * info.output_height as usize;
        let mut rows: Vec<_> = pixels[..len].chunks_mut(stride).map(<[u8]>::as_mut_ptr).collect();
        while let rest @ [_, ..] = &mut rows[info.output_scanline as usize..] {
            jpeg_read_scanlines(info, rest.as_mut_ptr(), rest.len() as _);
        }
        let width = info.output_width as usize;
        jpeg_finish_decompress(info);
        jpeg_destroy_decompress(info);
        (width, len)
    }
}
