//! zstd, in a sandbox that no other request has used.

use std::time::Duration;

use axum::body::Bytes;
use zstd_sandbox::{Buffer, ErrorKind, Limits, Pool, Result, Sandbox};

use crate::http::{self, Capacity};

/// Enough for the usual request, which then makes no system call to grow.
const HEAP: usize = 4 << 20;
/// A small result is copied, which frees its slot at once. A large one goes from the sandbox's
/// memory straight to the socket.
const MOST_COPIED: usize = 64 << 10;

pub struct Codec {
    pool: Pool,
    wait: Duration,
}

impl Codec {
    /// `memory` is the most that any tenant may use.
    pub fn new(capacity: Capacity, memory: usize) -> Result<Self> {
        let options = capacity.pool.heap(HEAP).keep_resident(HEAP);
        let pool = Sandbox::builder().limits(Limits::new().memory(memory)).pool(options)?;
        Ok(Self { pool, wait: capacity.wait })
    }

    /// The same slots, under one tenant's limits.
    pub fn limited(&self, memory: usize, deadline: Duration) -> Result<Self> {
        let pool = self.pool.with_limits(Limits::new().memory(memory).deadline(deadline))?;
        // Limits that leave no room to start in are an error now, and not in each request.
        pool.get()?;
        Ok(Self { pool, wait: self.wait })
    }

    pub async fn compress(&self, plain: Bytes, level: i32) -> Result<Bytes> {
        self.run(move |zstd| zstd.compress(&*plain, level)).await
    }

    pub async fn decompress(&self, packed: Bytes, max: usize) -> Result<Bytes> {
        self.run(move |zstd| {
            let packed = zstd.copy_in(&packed)?;
            // Most frames state their size, and room for just that usually fits the heap.
            let stated = usize::try_from(zstd.get_frame_content_size(&packed)?).unwrap_or(max);
            match zstd.decompress(&packed, stated.min(max)) {
                Err(error) if error.kind() == ErrorKind::Limit && stated < max => {
                    zstd.decompress(&packed, max)
                }
                result => result,
            }
        })
        .await
    }

    /// If the client hangs up, this future is dropped, and that stops the guest.
    async fn run(
        &self,
        work: impl FnOnce(&mut Sandbox) -> Result<Buffer> + Send + 'static,
    ) -> Result<Bytes> {
        let lease = self.pool.acquire_timeout(self.wait).await?;
        let reply = lease.finish(|mut zstd| {
            let output = work(&mut zstd)?;
            if output.len() < MOST_COPIED {
                return Ok(zstd.copy_out(&output)?.into());
            }
            Ok(Bytes::from_owner(Sandbox::freeze(zstd, output)?))
        });
        reply.await
    }

    pub fn metrics(&self) -> String {
        http::metrics(&[("zstd", self.pool.stats())])
    }
}
