//! `wasmify.toml` and its recipes, up to the code that they generate.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    wasmify::fuzzing::config(text);
});
