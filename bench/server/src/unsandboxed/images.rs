//! The image service, calling its libraries directly. It takes only files that it can trust.

mod clock;
#[allow(dead_code, reason = "there is no pool")]
#[path = "../../../../examples/servers/src/http.rs"]
mod http;
#[allow(dead_code, reason = "the codecs' group uses the rest")]
#[path = "../../../src/native_images.rs"]
mod native_images;
#[allow(dead_code, reason = "there are no limits")]
#[path = "../../../../examples/servers/src/images/picture.rs"]
mod picture;
#[path = "../../../../examples/servers/src/images/service.rs"]
mod service;

fn main() -> std::process::ExitCode {
    http::serve(service::USAGE, service::routes)
}

mod codec {
    use std::cell::RefCell;
    use std::{ptr, slice};

    use axum::body::Bytes;
    use libwebp_sys::{WebPDecodeRGBAInto, WebPEncodeRGBA, WebPFree, WebPGetInfo};
    use mozjpeg_sys::JCS_EXT_RGBA;
    use wasmify_runtime::{Error, Limits, Result};

    use crate::http::{Capacity, Failure};
    use crate::picture::{Format, Picture, QUALITY};
    use crate::{clock, native_images};

    thread_local!(static PIXELS: RefCell<Vec<u8>> = RefCell::new(vec![0; 16 << 20]));

    pub struct Codec;

    impl Codec {
        pub fn new(_: Capacity, _: Limits) -> Result<Self> {
            Ok(Self)
        }

        pub async fn thumbnail(
            &self,
            format: Format,
            file: Bytes,
            size: usize,
        ) -> Result<Vec<u8>, Failure> {
            let work = move || {
                let small = PIXELS.with_borrow_mut(|rgba| {
                    let (width, len) = clock::in_codec(|| match format {
                        Format::Png => native_images::png_with_width(&file, rgba),
                        Format::Jpeg => native_images::jpeg_with_width(&file, JCS_EXT_RGBA, rgba),
                        Format::Webp => decode_webp(&file, rgba),
                    });
                    Picture::shrink(&rgba[..len], width, len / 4 / width, size).unwrap()
                });
                clock::in_codec(|| encode_webp(&small))
            };
            Ok(tokio::task::spawn_blocking(work).await.map_err(Error::host)?)
        }

        pub fn metrics(&self) -> String {
            clock::metrics()
        }
    }

    fn decode_webp(file: &[u8], rgba: &mut [u8]) -> (usize, usize) {
        let (mut width, mut height, (from, len)) = (0, 0, (file.as_ptr(), file.len()));
        // SAFETY: each pointer comes with its length.
        unsafe {
            WebPGetInfo(from, len, &mut width, &mut height);
            assert!(
                !WebPDecodeRGBAInto(from, len, rgba.as_mut_ptr(), rgba.len(), width * 4).is_null()
            );
        }
        (width as usize, (width * height * 4) as usize)
    }

    fn encode_webp(picture: &Picture) -> Vec<u8> {
        let (width, height, mut file) =
            (picture.width as i32, picture.height as i32, ptr::null_mut());
        // SAFETY: the picture has that many pixels, and libwebp gives a block of that length.
        unsafe {
            let len =
                WebPEncodeRGBA(picture.rgba.as_ptr(), width, height, width * 4, QUALITY, &mut file);
            assert!(len > 0);
            let copy = slice::from_raw_parts(file, len).to_vec();
            WebPFree(file.cast());
            copy
        }
    }
}
