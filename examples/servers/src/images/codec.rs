//! libpng, mozjpeg and libwebp, each in a sandbox that no other request has used.

use std::ops::Deref;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::StatusCode;
use wasmify_runtime::{Buffer, Context, Library, Limits, Pool, Result, Sandbox};

use crate::http::{self, Capacity, Failure};
use crate::picture::{Format, MAX_PIXEL_BYTES, Picture, QUALITY};

/// Enough for a picture of a megapixel or two, which then makes no system call to grow.
const HEAP: usize = 12 << 20;

pub struct Codec {
    png: libpng_sandbox::Pool,
    jpeg: mozjpeg_sandbox::Pool,
    webp: libwebp_sandbox::Pool,
    wait: Duration,
}

impl Codec {
    pub fn new(capacity: Capacity, limits: Limits) -> Result<Self> {
        let options = capacity.pool.heap(HEAP).keep_resident(HEAP);
        Ok(Self {
            png: libpng_sandbox::Sandbox::builder().limits(limits.clone()).pool(options.clone())?,
            jpeg: mozjpeg_sandbox::Sandbox::builder()
                .limits(limits.clone())
                .pool(options.clone())?,
            webp: libwebp_sandbox::Sandbox::builder().limits(limits).pool(options)?,
            wait: capacity.wait,
        })
    }

    pub async fn thumbnail(
        &self,
        format: Format,
        file: Bytes,
        size: usize,
    ) -> Result<Vec<u8>, Failure> {
        let small = match format {
            Format::Png => {
                self.shrunk(&self.png, size, move |png| png.decode_rgba(&*file, MAX_PIXEL_BYTES))
                    .await
            }
            Format::Jpeg => {
                self.shrunk(&self.jpeg, size, move |jpeg| {
                    let file = jpeg.copy_in(&file)?;
                    jpeg.decode_rgba(file, MAX_PIXEL_BYTES)
                })
                .await
            }
            Format::Webp => {
                self.shrunk(&self.webp, size, move |webp| {
                    let (pixels, width, height) = webp.decode_rgba(&*file, MAX_PIXEL_BYTES)?;
                    Ok((pixels, width.cast_unsigned(), height.cast_unsigned()))
                })
                .await
            }
        }?;
        let (width, height) = (small.width as i32, small.height as i32);
        let lease = self.webp.acquire_timeout(self.wait).await?;
        let encoded = lease.finish(move |mut webp| {
            let file = webp.encode_rgba(&small.rgba, width, height, width * 4, QUALITY)?;
            webp.copy_out(&file)
        });
        Ok(encoded.await?)
    }

    /// Runs a decoder, and shrinks its pixels from where they lie.
    async fn shrunk<L: Library + Deref<Target = Context> + ?Sized + 'static>(
        &self,
        pool: &Pool<L>,
        size: usize,
        decode: impl FnOnce(&mut Sandbox<L>) -> Result<(Buffer, u32, u32)> + Send + 'static,
    ) -> Result<Picture, Failure> {
        let lease = pool.acquire_timeout(self.wait).await?;
        let shrunk = lease.finish(move |mut decoder| {
            let (pixels, width, height) = decode(&mut decoder)?;
            Ok(Picture::shrink(decoder.view(&pixels)?, width as usize, height as usize, size))
        });
        // A decoder that an upload has corrupted can say anything.
        let lie =
            || Failure(StatusCode::INTERNAL_SERVER_ERROR, "the decoder gave a wrong size".into());
        shrunk.await?.ok_or_else(lie)
    }

    pub fn metrics(&self) -> String {
        http::metrics(&[
            ("png", self.png.stats()),
            ("jpeg", self.jpeg.stats()),
            ("webp", self.webp.stats()),
        ])
    }
}
