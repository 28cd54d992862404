//! Decodes an untrusted WebP picture and writes it as a BMP, without copying its pixels.
//!
//!     webp < picture.webp > picture.bmp

#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::time::Duration;

use libwebp_sandbox::{Limits, Result, Sandbox};

const MAX_FILE: usize = 32 << 20;
const MAX_PIXELS: usize = 50_000_000;

fn main() -> Result<()> {
    let limits = Limits::new().memory(512 << 20).deadline(Duration::from_secs(10));
    let mut webp = Sandbox::with_limits(limits)?;
    let file = webp.read_from(io::stdin().lock(), MAX_FILE)?;
    let (pixels, width, height) = webp.decode_bgra(&file, MAX_PIXELS * 4)?;

    let mut out = io::stdout().lock();
    out.write_all(&bmp_header(width, height, pixels.len()))?;
    out.write_all(webp.view(&pixels)?)?;
    Ok(out.flush()?)
}

fn bmp_header(width: i32, height: i32, pixel_bytes: usize) -> Vec<u8> {
    const SIZE: i32 = 54;
    const ONE_PLANE_OF_32_BITS: i32 = 1 | 32 << 16;
    let file = [SIZE + pixel_bytes as i32, 0, SIZE];
    // A negative height puts the top row first.
    let picture = [40, width, height.wrapping_neg(), ONE_PLANE_OF_32_BITS, 0, 0, 0, 0, 0, 0];
    let words = file.into_iter().chain(picture).flat_map(i32::to_le_bytes);
    b"BM".iter().copied().chain(words).collect()
}
