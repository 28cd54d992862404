//! Decodes a WebP picture in one sandbox and encodes it as QOI in another. Its pixels are written
//! once, and move from the one to the other without a copy.
//!
//!     convert < picture.webp > picture.qoi

#![forbid(unsafe_code)]

use std::io::{self, Write};

use libwebp_sandbox::runtime::exchange::{Array, Exchange, Object, data};
use libwebp_sandbox::{Error, Limits, Result};

const MAX_FILE: usize = 32 << 20;
const CAPACITY: usize = 512 << 20;

data! {
    /// `picture` of guests/qoi/qoi.c.
    struct Picture {
        width: u32,
        height: u32,
        pixels: Array<[u8; 4]>,
    }
}

fn main() -> Result<()> {
    let (exchange, limits) = (Exchange::new(CAPACITY)?, Limits::new().memory(2 * CAPACITY));
    let mut decoder = libwebp_sandbox::Sandbox::with_limits(limits.clone())?;
    let mut encoder = qoi_sandbox::Sandbox::with_limits(limits)?;
    exchange.admit(&mut decoder, CAPACITY)?;
    exchange.admit(&mut encoder, CAPACITY)?;

    let file = decoder.read_from(io::stdin().lock(), MAX_FILE)?;
    let (width, height) = decoder.dimensions(&file)?;
    let (width, height) = (width.cast_unsigned(), height.cast_unsigned());
    let count = (width as usize).saturating_mul(height as usize);
    let mut picture: Object<Picture> = exchange.create(count.saturating_mul(4))?;
    let pixels = picture.write(|picture| {
        **picture = Picture { width, height, pixels: picture.new_array(count)? };
        Ok(picture.pixels)
    })?;

    // libwebp knows nothing of the exchange, so it is told where the pixels go.
    let handle = exchange.give(picture, &mut decoder)?;
    let (to, stride) = (
        exchange.pointer(&mut decoder, handle, pixels)?.cast(),
        width.wrapping_mul(4).cast_signed(),
    );
    if decoder.raw().WebPDecodeRGBAInto(file.ptr(), file.len(), to, count * 4, stride)?.is_null() {
        return Err(Error::host("the picture is damaged"));
    }

    let handle = exchange.pass(&mut decoder, handle, &mut encoder)?;
    let handle = encoder.raw().qoi_encode(handle)?;
    let encoded: Object<Array<u8>> = exchange.take(&mut encoder, handle)?;
    encoded.read(|file| Ok(io::stdout().write_all(file.slice(**file)?)?))?;
    Ok(io::stdout().flush()?)
}
