//! Operations and crashes in an exchange, against a model.

#![no_main]

#[path = "../../host-runtime/tests/guest/mod.rs"]
mod guest;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../host-runtime/tests/exchange/member.rs"]
mod member;
#[path = "../../host-runtime/tests/exchange/model.rs"]
mod model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (steps, rest) = bytes.as_chunks();
    model::run(rest.len() < 2, steps);
});
