//! Prints the same on every architecture.

use std::hash::{DefaultHasher, Hasher};
use std::io::Read;
use std::time::Duration;

use flate2::Compression;
use flate2::read::{ZlibDecoder, ZlibEncoder};
use zstd_sandbox::{Limits, Result, Sandbox};

fn print(name: &str, bytes: &[u8]) {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    println!("{name}: {} bytes, {:x}", bytes.len(), hasher.finish());
}

fn main() -> Result<()> {
    let text: String = (0..30_000u64).map(|it| format!("{} ", it * it % 7919)).collect();

    // There is code with deadline checks and without them.
    for limits in [Limits::new(), Limits::new().deadline(Duration::from_secs(600))] {
        let mut zstd = Sandbox::builder().limits(limits).pool(2)?.get()?;
        let plain = zstd.read_from(text.as_bytes(), 1 << 20)?;
        let packed = zstd.compress(&plain, 5)?;
        print("zstd", zstd.view(&packed)?);
        assert_eq!(zstd_sandbox::decompress(zstd.view(&packed)?, 1 << 20)?, text.as_bytes());
    }
    println!("{}", zstd_sandbox::decompress(b"no frame at all", 100).unwrap_err());

    let (mut packed, mut plain) = (Vec::new(), String::new());
    ZlibEncoder::new(text.as_bytes(), Compression::best()).read_to_end(&mut packed)?;
    print("zlib", &packed);
    ZlibDecoder::new(&packed[..]).read_to_string(&mut plain)?;
    assert_eq!(plain, text);
    packed[100] ^= 1;
    println!("{}", ZlibDecoder::new(&packed[..]).read_to_end(&mut Vec::new()).unwrap_err());
    Ok(())
}
