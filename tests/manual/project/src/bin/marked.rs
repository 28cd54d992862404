use std::io::{Write, sink};

use wasmify_runtime::{Shared, sandbox};

// MANUAL docs/rust.md rust 1

fn main() -> std::io::Result<()> {
    assert_eq!(checksum(&[1, 2], 1), 2);
    let mut socket = sink();
    // MANUAL docs/rust.md rust 2
    pixels.view(|pixels| assert_eq!(pixels[0], 8));
    Ok(())
}
