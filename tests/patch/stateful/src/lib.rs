//! Each module uses one wrapper, and prints what it gets.

pub mod fonts;
pub mod jpeg;
pub mod lies;
pub mod regexes;
pub mod syntax;

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hasher};

/// Prints a value, or the start and the hash of a long one.
pub fn show(name: &str, value: impl Debug) {
    let (text, mut hasher) = (format!("{value:?}"), DefaultHasher::new());
    hasher.write(text.as_bytes());
    println!("{name}: {text:.200} ({} bytes, {:016x})", text.len(), hasher.finish());
}
