//! Formatting and hashing of values that live in the guest, which is built from this file too.

use std::fmt::{self, Alignment, Formatter, Write};
use std::hash::Hasher;

/// What crosses of a formatter: `#`, the precision, the width and the alignment.
pub type Flags = (bool, Option<usize>, usize, u8);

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
pub fn formatted(flags: Flags, body: impl Fn(&mut Formatter<'_>) -> fmt::Result) -> Option<String> {
    let (alternate, precision, width, align) = flags;
    let (value, mut text) = (fmt::from_fn(body), String::new());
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
    outcome.ok().map(|()| text)
}

/// Passes on what [`formatted`] gave.
pub fn write_formatted(f: &mut Formatter<'_>, text: Option<String>) -> fmt::Result {
    f.write_str(&text.ok_or(fmt::Error)?)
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
