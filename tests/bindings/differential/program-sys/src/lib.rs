//! Each generated function exists twice, as `c_NAME` and as `rust_NAME`, with the same meaning.
//! The generated files are in this crate's `OUT_DIR`.

use std::ffi::*;

include!(concat!(env!("OUT_DIR"), "/declarations.rs"));

#[allow(unused, unused_comparisons, clippy::all)]
mod definitions {
    use std::mem::offset_of;

    use super::*;

    unsafe extern "C" {
        fn hash_arguments(kinds: *const c_char, ...) -> u64;
    }

    /// The counterpart of `hash_printed` in `prelude.c`.
    fn hash_text(text: &str) -> u64 {
        text.bytes().fold(0, |hash, byte| hash.wrapping_mul(131).wrapping_add(byte.into()))
    }

    include!(concat!(env!("OUT_DIR"), "/definitions.rs"));
}
