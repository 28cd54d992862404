//! `differential SEED CALLS` drives a library with random sequences of calls, valid and not, and
//! prints one line for each: its result, a digest of its output, and the caller's struct.

#![allow(unsafe_op_in_unsafe_fn, reason = "nearly every line calls C")]
#![allow(clippy::useless_conversion, clippy::unnecessary_cast, reason = "versions differ in types")]

#[cfg_attr(feature = "bzip2", path = "bzip2.rs")]
#[cfg_attr(feature = "libdeflate", path = "libdeflate.rs")]
#[cfg_attr(feature = "lz4", path = "lz4.rs")]
#[cfg_attr(feature = "lzma", path = "lzma.rs")]
#[cfg_attr(feature = "webp", path = "webp.rs")]
#[cfg_attr(feature = "zstd", path = "zstd.rs")]
#[cfg_attr(feature = "zlib", path = "zlib.rs")]
mod library;
mod trial;

fn main() {
    let args: Vec<u64> = std::env::args().skip(1).map(|it| it.parse().unwrap()).collect();
    let mut trial = trial::Trial::new(args[0]);
    while trial.calls < args[1] {
        unsafe { library::sequence(&mut trial) };
    }
}
