//! The compression service, calling zstd directly. It takes only input that it can trust.

mod clock;
#[allow(dead_code, reason = "there is no pool")]
#[path = "../../../../examples/servers/src/http.rs"]
mod http;
#[path = "../../../../examples/servers/src/compression/service.rs"]
mod service;

fn main() -> std::process::ExitCode {
    http::serve(service::USAGE, service::routes)
}

mod codec {
    use std::time::Duration;

    use axum::body::Bytes;
    use wasmify_runtime::{Error, Result};
    use zstd_sys::*;

    use crate::clock;
    use crate::http::Capacity;

    thread_local! {
        // SAFETY: these have no preconditions.
        static COMPRESSOR: *mut ZSTD_CCtx = unsafe { ZSTD_createCCtx() };
        static DECOMPRESSOR: *mut ZSTD_DCtx = unsafe { ZSTD_createDCtx() };
    }

    pub struct Codec;

    impl Codec {
        pub fn new(_: Capacity, _: usize) -> Result<Self> {
            Ok(Self)
        }

        pub fn limited(&self, _: usize, _: Duration) -> Result<Self> {
            Ok(Self)
        }

        pub async fn compress(&self, plain: Bytes, level: i32) -> Result<Vec<u8>> {
            // SAFETY: the context is this thread's, and each pointer comes with its length.
            unsafe {
                run(ZSTD_compressBound(plain.len()), move |out, room| {
                    let (from, len) = (plain.as_ptr().cast(), plain.len());
                    ZSTD_compressCCtx(COMPRESSOR.with(|it| *it), out.cast(), room, from, len, level)
                })
                .await
            }
        }

        pub async fn decompress(&self, packed: Bytes, max: usize) -> Result<Vec<u8>> {
            // SAFETY: as in `compress`.
            unsafe {
                let stated = ZSTD_getFrameContentSize(packed.as_ptr().cast(), packed.len());
                run(max.min(stated as usize), move |out, room| {
                    let (from, len) = (packed.as_ptr().cast(), packed.len());
                    ZSTD_decompressDCtx(DECOMPRESSOR.with(|it| *it), out.cast(), room, from, len)
                })
                .await
            }
        }

        pub fn metrics(&self) -> String {
            clock::metrics()
        }
    }

    /// # Safety
    ///
    /// `zstd` must give an error code, or the number of bytes that it has written.
    async unsafe fn run(
        room: usize,
        zstd: impl FnOnce(*mut u8, usize) -> usize + Send + 'static,
    ) -> Result<Vec<u8>> {
        let work = move || {
            let mut output = Vec::with_capacity(room);
            match clock::in_codec(|| zstd(output.as_mut_ptr(), room)) {
                // SAFETY: the caller's promise.
                len if len <= room => unsafe { output.set_len(len) },
                _ => return Err(Error::host("zstd has refused")),
            }
            Ok(output)
        };
        tokio::task::spawn_blocking(work).await.map_err(Error::host)?
    }
}
