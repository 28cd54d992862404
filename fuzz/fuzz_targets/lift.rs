//! Lifting values from guest memory that holds any bytes.

#![no_main]

#[path = "../../host-runtime/tests/guest/mod.rs"]
mod guest;
#[path = "../../host-runtime/tests/lifting/mod.rs"]
mod lifting;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    lifting::lift(bytes);
});
