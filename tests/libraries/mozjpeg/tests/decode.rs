use std::mem::zeroed;

use mozjpeg_sandbox::{ErrorKind, Limits, Sandbox};
use mozjpeg_sys::*;

const MAX: usize = 1 << 20;
const WIDTH: u32 = 67;
const HEIGHT: u32 = 45;

fn sample(progressive: bool) -> Vec<u8> {
    sampled(progressive, (2, 2))
}

/// `factors` says how many pixels across and down share their colour.
fn sampled(progressive: bool, factors: (i32, i32)) -> Vec<u8> {
    let pixels: Vec<u8> = (0..WIDTH * HEIGHT * 3).map(|at| (at * at / 997) as u8).collect();
    let (mut file, mut len) = (vec![0; MAX], MAX as _);
    let mut start = file.as_mut_ptr();
    // SAFETY: these are libjpeg's calls in their order, with whole rows and ample room.
    unsafe {
        let (mut errors, mut jpeg) = (zeroed(), zeroed::<jpeg_compress_struct>());
        jpeg.common.err = jpeg_std_error(&mut errors);
        jpeg_create_compress(&mut jpeg);
        jpeg_mem_dest(&mut jpeg, &mut start, &mut len);
        (jpeg.image_width, jpeg.image_height, jpeg.input_components) = (WIDTH, HEIGHT, 3);
        jpeg.in_color_space = JCS_RGB;
        if !progressive {
            jpeg_c_set_int_param(&mut jpeg, JINT_COMPRESS_PROFILE, JCP_FASTEST as _);
        }
        jpeg_set_defaults(&mut jpeg);
        ((*jpeg.comp_info).h_samp_factor, (*jpeg.comp_info).v_samp_factor) = factors;
        jpeg_start_compress(&mut jpeg, 1);
        for row in pixels.chunks(WIDTH as usize * 3) {
            jpeg_write_scanlines(&mut jpeg, &row.as_ptr(), 1);
        }
        jpeg_finish_compress(&mut jpeg);
        jpeg_destroy_compress(&mut jpeg);
    }
    file[..len as usize].to_vec()
}

fn native_decode(file: &[u8], colours: J_COLOR_SPACE) -> (Vec<u8>, u32, u32) {
    // SAFETY: these are libjpeg's calls in their order, with rows of the length that it announces.
    unsafe {
        let (mut errors, mut jpeg) = (zeroed(), zeroed::<jpeg_decompress_struct>());
        jpeg.common.err = jpeg_std_error(&mut errors);
        jpeg_create_decompress(&mut jpeg);
        jpeg_mem_src(&mut jpeg, file.as_ptr(), file.len() as _);
        jpeg_read_header(&mut jpeg, 1);
        jpeg.out_color_space = colours;
        jpeg_start_decompress(&mut jpeg);
        let (width, height) = (jpeg.output_width, jpeg.output_height);
        let row_len = width as usize * jpeg.output_components as usize;
        let mut pixels = vec![0; row_len * height as usize];
        for row in pixels.chunks_mut(row_len) {
            assert_eq!(jpeg_read_scanlines(&mut jpeg, &mut row.as_mut_ptr(), 1), 1);
        }
        jpeg_destroy_decompress(&mut jpeg);
        (pixels, width, height)
    }
}

#[test]
fn baseline_and_progressive_files_give_the_native_pixels() {
    let shapes = [(1, 1), (2, 1), (1, 2), (2, 2)];
    for file in shapes.into_iter().flat_map(|it| [sampled(false, it), sampled(true, it)]) {
        let rgba = mozjpeg_sandbox::decode_rgba(&file, MAX).unwrap();
        assert_eq!(rgba, native_decode(&file, JCS_EXT_RGBA));
        assert_eq!(mozjpeg_sandbox::decode_rgb(&file, MAX).unwrap(), native_decode(&file, JCS_RGB));
    }
}

#[test]
fn errors_have_the_librarys_message_and_leave_the_sandbox_whole() {
    let file = sample(false);
    // A leak of memory or of stack in the error paths would run into this limit.
    let mut jpeg = Sandbox::with_limits(Limits::new().memory(8 << 20)).unwrap();
    for _ in 0..1000 {
        for (input, message) in [
            (&b"GIF89a"[..], "Not a JPEG file: starts with 0x47 0x49"),
            (&[], "Empty input file"),
            (&file[..file.len() - 100], "Premature end of JPEG file"),
        ] {
            let error = jpeg.decode_rgb(input, MAX).unwrap_err();
            assert_eq!((error.kind(), error.to_string()), (ErrorKind::Library, message.into()));
        }
    }
    let len = (WIDTH * HEIGHT * 3) as usize;
    assert_eq!(jpeg.decode_rgb(&file, len - 1).unwrap_err().kind(), ErrorKind::Limit);
    let (pixels, ..) = jpeg.decode_rgb(&file, len).unwrap();
    assert_eq!(jpeg.view(&pixels).unwrap(), native_decode(&file, JCS_RGB).0);
}

#[test]
fn the_steps_can_be_taken_one_by_one() -> mozjpeg_sandbox::Result<()> {
    use mozjpeg_sandbox::raw::jpeg_decompress_struct as fields;
    let mut jpeg = Sandbox::new()?;
    let (decompressor, file) = (jpeg.decompressor()?, jpeg.copy_in(&sample(true))?);
    jpeg.set_source(&decompressor, file)?;
    jpeg.read_header(&decompressor)?;
    assert_eq!(jpeg.get(decompressor.ptr().field(fields::image_width))?, WIDTH);
    jpeg.set(decompressor.ptr().field(fields::scale_denom), 2)?;
    jpeg.start_decompress(&decompressor)?;
    let (pixels, width, height) = jpeg.read_image(&decompressor, MAX)?;
    assert_eq!((pixels.len(), width, height), (34 * 23 * 3, 34, 23));
    jpeg.finish_decompress(&decompressor)
}
