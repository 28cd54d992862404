use zstd_sandbox::{Result, Sandbox};

fn main() -> Result<()> {
    let mut zstd = Sandbox::new()?;
    let text = zstd.read_from(std::fs::File::open("Cargo.toml")?, 1 << 20)?; // lives in the sandbox
    let packed = zstd.compress(&text, 3)?;
    let bytes: &[u8] = zstd.view(&packed)?; // no copy
    let plain: Vec<u8> = zstd_sandbox::decompress(bytes, 1 << 20)?; // a fresh sandbox, in one line
    println!("{} bytes -> {} -> {}", text.len(), bytes.len(), plain.len());
    Ok(())
}
