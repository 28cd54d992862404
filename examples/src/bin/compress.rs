//! Streams standard input through zstd to standard output. The kernel reads straight into the
//! sandbox's memory and writes straight from it.
//!
//!     compress < file > file.zst
//!     compress -d < file.zst > file

#![forbid(unsafe_code)]

use std::io::{self, Read, Write};

use zstd_sandbox::raw::ZSTD_EndDirective::{ZSTD_e_continue, ZSTD_e_end};
use zstd_sandbox::{Context, Error, Progress, Result, Sandbox, Span};

const CHUNK: usize = 128 << 10;

fn main() -> Result<()> {
    let mut zstd = Sandbox::new()?;
    match std::env::args().nth(1).as_deref() {
        None => {
            let stream = zstd.compressor()?;
            pump(&mut zstd, |zstd, input, output, last| {
                let mode = if last { ZSTD_e_end } else { ZSTD_e_continue };
                zstd.compress_stream(&stream, input, mode, output)
            })
        }
        Some("-d") => {
            let stream = zstd.decompressor()?;
            pump(&mut zstd, |zstd, input, output, _| zstd.decompress_stream(&stream, input, output))
        }
        Some(_) => Err(Error::host("usage: compress [-d] < INPUT > OUTPUT")),
    }
}

/// `step` is told when the input is at its end. Its status is 0 once a frame is complete.
fn pump(
    zstd: &mut Context,
    mut step: impl FnMut(&mut Context, Span, Span, bool) -> Result<Progress<usize>>,
) -> Result<()> {
    let (input, output) = (zstd.alloc(CHUNK)?, zstd.alloc(CHUNK)?);
    let (mut stdin, mut stdout) = (io::stdin().lock(), io::stdout().lock());
    let mut complete = false;
    loop {
        let len = stdin.read(zstd.view_mut(&input)?)?;
        let mut rest = input.slice(..len)?;
        loop {
            let progress = step(zstd, rest, Span::from(&output), len == 0)?;
            if progress.read == 0 && progress.written == 0 {
                break;
            }
            stdout.write_all(zstd.view(output.slice(..progress.written)?)?)?;
            rest = rest.slice(progress.read..)?;
            complete = progress.status == 0;
            if complete && rest.is_empty() {
                break;
            }
        }
        if len == 0 {
            return if complete {
                Ok(stdout.flush()?)
            } else {
                Err(Error::host("the input is cut short"))
            };
        }
    }
}
