
// wasmify has added these lines, and turned each `extern` block into `__wasmify_extern!`.
#![allow(warnings, clippy::all)]
extern crate wasmify_runtime;
#[macro_use]
mod __wasmify;
__wasmify_extern! {
    pub fn is_sandboxed() -> i32;
}
