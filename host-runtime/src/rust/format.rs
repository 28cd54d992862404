//! Formatting and hashing of values that live in the guest, which is built from this file too.

use std::fmt::{self, Alignment, Formatter, Write};
use std::hash::Hasher;

/// What crosses of a formatter: `#`, the precision, the width and the alignment.
pub type Flags = (bool, Option<usize>, usize, u8);

/// A text, and the length of each piece that it was written in. serde_yaml, for one, tells a tag from a
/// string by the pieces.
pub type Formatted = Option<(String, Vec<u32>)>;

#[derive(Default)]
struct Pieces(String, Vec<u32>);

impl Write for Pieces {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        self.1.push(piece.len() as u32);
        self.0.write_str(piece)
    }
}

/// The flags of the caller's formatter.
pub fn flags(f: &Formatter<'_>) -> Flags {
    let align = f.align().map_or(0, |align| match align {
        Alignment::Left => b'<',
        Alignment::Center => b'^',
        Alignment::Right => b'>',
    });
    (f.alternate(), f.precision(), f.width().unwrap_or(0), align)
}

/// What `body` writes to a formatter with these flags.
pub fn formatted(flags: Flags, body: impl Fn(&mut Formatter<'_>) -> fmt::Result) -> Formatted {
    let (alternate, precision, width, align) = flags;
    let (value, mut text) = (fmt::from_fn(body), Pieces::default());
    macro_rules! aligned {
        ($align:literal) => {
            match (alternate, precision) {
                (false, None) => write!(text, concat!("{0:", $align, "1$}"), value, width),
                (true, None) => write!(text, concat!("{0:", $align, "#1$}"), value, width),
                (false, Some(n)) => write!(text, concat!("{0:", $align, "1$.2$}"), value, width, n),
                (true, Some(n)) => write!(text, concat!("{0:", $align, "#1$.2$}"), value, width, n),
            }
        };
    }
    let outcome = match align {
        b'<' => aligned!("<"),
        b'^' => aligned!("^"),
        b'>' => aligned!(">"),
        _ => aligned!(""),
    };
    outcome.ok().map(|()| (text.0, text.1))
}

/// Passes on what [`formatted`] gave.
pub fn write_formatted(f: &mut Formatter<'_>, text: Formatted) -> fmt::Result {
    let (text, lengths) = text.ok_or(fmt::Error)?;
    let mut rest = &*text;
    for len in lengths {
        let Some((piece, later)) = rest.split_at_checked(len as usize) else { break };
        f.write_str(piece)?;
        rest = later;
    }
    if rest.is_empty() { Ok(()) } else { f.write_str(rest) }
}

/// Keeps what a value hashes, for the caller's own hasher.
#[derive(Default)]
pub struct Hashed(pub Vec<u8>);

impl Hasher for Hashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        let mut hasher = std::hash::DefaultHasher::new();
        hasher.write(&self.0);
        hasher.finish()
    }
}
