//! A function that takes only a handle and a number, through its wrapper and through the bindings
//! that `wasmify build` generates.

use std::hint::black_box;
use std::sync::Mutex;

use crate::work::Work;

pub const SHIM: &str = "a handle and a number";
pub const BINDING: &str = "a handle and a number, generated binding";
const CALLS: usize = 10_000;

pub fn all() -> [Work; 2] {
    [repeated(SHIM, wrapper()), repeated(BINDING, binding())]
}

fn repeated(name: &str, bound: impl FnMut(usize) -> usize + Send + 'static) -> Work {
    let bound = Mutex::new(bound);
    let run = move || {
        let mut bound = bound.lock().unwrap();
        (0..CALLS).map(|len| bound(black_box(len))).sum()
    };
    Work { name: name.to_owned(), run: Box::new(run), repeats: CALLS }
}

fn wrapper() -> impl FnMut(usize) -> usize {
    let mut compressor = libdeflater::Compressor::default();
    move |len| compressor.zlib_compress_bound(len)
}

#[cfg(feature = "binding")]
fn binding() -> impl FnMut(usize) -> usize {
    let mut sandbox = libdeflate_sandbox::Sandbox::new().unwrap();
    let compressor = sandbox.compressor(6).unwrap();
    move |len| sandbox.raw().libdeflate_zlib_compress_bound(compressor.ptr(), len).unwrap()
}

#[cfg(not(feature = "binding"))]
use wrapper as binding;
