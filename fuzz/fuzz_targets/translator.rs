//! The native translator, against Wasmtime.

#![no_main]

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../sfi-native/tests/native/guest.rs"]
mod guest;
#[path = "../../sfi-native/tests/native/oracle.rs"]
mod oracle;

libfuzzer_sys::fuzz_target!(|input: (u64, &[u8])| {
    let mut random = fastrand::Rng::with_seed(input.0);
    if let Some(wasm) = oracle::generate(&mut random, input.1) {
        oracle::compare(&mut random, &wasm).unwrap();
    }
});
