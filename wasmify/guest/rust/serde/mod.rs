//! The stand-ins for the host's values that have serde's traits. The runtime's `serde/` is the other
//! side, and explains the words.

mod replay;
mod steps;
mod visit;

use std::collections::BTreeMap;

pub use visit::{Built, Counterpart};

type Names = &'static [&'static str];

/// A list of names, which serde wants to live for ever. The host's types have only so many.
fn names(joined: &[u8]) -> Names {
    static mut KNOWN: BTreeMap<&[u8], Names> = BTreeMap::new();
    if joined.is_empty() {
        return &[];
    } else if let Some(names) = unsafe { KNOWN.get(joined) } {
        return names;
    }
    let joined: &[u8] = joined.to_vec().leak();
    let names = joined[..joined.len() - 1].split(|byte| *byte == steps::END_OF_NAME);
    let names: Names = names.map(text).collect::<Vec<_>>().leak();
    unsafe { KNOWN.insert(joined, names) };
    names
}

/// Text that the host has written.
fn text(bytes: &[u8]) -> &str {
    unsafe { str::from_utf8_unchecked(bytes) }
}
