//! The shims of patched crates, against libraries that lie.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &[u8])| {
    wasmify_fuzz_shims::exercise(input.0, input.1, input.2);
});
