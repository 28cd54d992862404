use std::ffi::CStr;
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use libpng_sandbox::{Context, Error, ErrorKind, FnPtr, Ptr, Sandbox, raw};
use libpng_sys::ffi::*;

const MAX: usize = 1 << 20;

fn blank() -> png_image {
    // SAFETY: the struct is C's, where all zeros are valid.
    png_image { version: PNG_IMAGE_VERSION, ..unsafe { std::mem::zeroed() } }
}

/// The pixels, the width and the height, or libpng's message.
fn native_decode(file: &[u8]) -> Result<(Vec<u8>, u32, u32), String> {
    let mut image = blank();
    // SAFETY: libpng gets the file with its length, and room for the pixels that it announces.
    unsafe {
        if png_image_begin_read_from_memory(&mut image, file.as_ptr().cast(), file.len()) != 0 {
            image.format = PNG_FORMAT_RGBA;
            let mut pixels = vec![0; (image.width * image.height * 4) as usize];
            let out = pixels.as_mut_ptr().cast();
            if png_image_finish_read(&mut image, null(), out, 0, null_mut()) != 0 {
                return Ok((pixels, image.width, image.height));
            }
        }
        Err(CStr::from_ptr(image.message.as_ptr()).to_str().unwrap().to_owned())
    }
}

/// A gradient of 40 by 30 pixels.
fn sample() -> Vec<u8> {
    let pixels: Vec<u8> = (0..40 * 30 * 4).map(|at: u32| (at * at / 97) as u8).collect();
    let mut image = png_image { width: 40, height: 30, format: PNG_FORMAT_RGBA, ..blank() };
    let (mut file, mut len) = (vec![0u8; MAX], MAX);
    let (out, pixels) = (file.as_mut_ptr().cast(), pixels.as_ptr().cast());
    // SAFETY: `len` is the room in `file`, and the pixels are as many as `image` says.
    let done =
        unsafe { png_image_write_to_memory(&mut image, out, &mut len, 0, pixels, 0, null()) };
    assert_ne!(done, 0);
    file[..len].to_vec()
}

/// Half of the file fails with the native message, and then the whole gives the native pixels.
fn compare(png: &mut Context, name: &str, file: &[u8]) {
    let half = &file[..file.len() / 2];
    let error = png.decode_rgba(half, MAX).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Library, "{name}: {error}");
    assert!(error.to_string().ends_with(&native_decode(half).unwrap_err()), "{name}: {error}");
    let (pixels, width, height) = png.decode_rgba(file, MAX).unwrap();
    assert_eq!(Ok((png.copy_out(&pixels).unwrap(), width, height)), native_decode(file), "{name}");
}

#[test]
fn one_sandbox_decodes_all_of_pngsuite_between_truncated_files() {
    let shared = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../../shared");
    let folder = std::env::var_os("PNGSUITE_DIR").map_or(shared.join("pngsuite"), PathBuf::from);
    let Ok(entries) = std::fs::read_dir(&folder) else {
        let in_ci = std::env::var_os("CI").is_some_and(|value| value == "true");
        assert!(!(in_ci && shared.exists()), "{} is missing", folder.display());
        return eprintln!("skipped: PngSuite is not in {}; set PNGSUITE_DIR", folder.display());
    };
    let files = entries.map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|it| it.extension().is_some_and(|it| it == "png")).collect();
    assert!(!files.is_empty(), "{} has no PNG files", folder.display());
    let mut png = Sandbox::new().unwrap();
    for path in &files {
        compare(&mut png, &path.display().to_string(), &std::fs::read(path).unwrap());
    }
    eprintln!("decoded {} files of PngSuite", files.len());
}

#[test]
fn a_truncated_file_is_an_error_and_the_next_decodes() {
    compare(&mut Sandbox::new().unwrap(), "the sample", &sample());
}

#[test]
fn one_line_decodes_up_to_the_maximum() {
    let (file, len) = (sample(), 40 * 30 * 4);
    assert_eq!(libpng_sandbox::decode_rgba(&file, len).unwrap(), native_decode(&file).unwrap());
    assert_eq!(libpng_sandbox::decode_rgba(&file, len - 1).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn the_classic_api_reports_through_a_closure() -> libpng_sandbox::Result<()> {
    let mut png = Sandbox::new()?;
    let on_error =
        png.callback::<raw::png_error_ptr>(|cx, (_, text)| Err(Error::unwind(cx.view_str(text)?)))?;
    let version = png.raw().png_get_libpng_ver(Ptr::NULL)?;
    let reader =
        png.raw().png_create_read_struct(version, Ptr::NULL, on_error.ptr(), FnPtr::NULL)?;
    let (info, junk) = (png.raw().png_create_info_struct(reader)?, png.copy_in(b"not a PNG")?);
    png.raw().png_set_progressive_read_fn(
        reader,
        Ptr::NULL,
        FnPtr::NULL,
        FnPtr::NULL,
        FnPtr::NULL,
    )?;
    let error = png.raw().png_process_data(reader, info, junk.ptr(), junk.len()).unwrap_err();
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Library, "Not a PNG file".into()));
    compare(&mut png, "the sample", &sample());
    Ok(())
}
