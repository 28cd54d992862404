//! The jobs, with a file for each kind of library.

mod codecs;
mod inputs;
mod lua;
mod patterns;
mod signatures;
mod sqlite;
mod syntax;

use crate::Job;

const fn job(name: &'static str, input: fn() -> Vec<u8>, work: fn(&[u8]) -> Vec<u8>) -> Job {
    Job { name, input, work }
}

/// Each library has two jobs, so that all weigh the same in the mean.
pub const ALL: &[Job] = &[
    job("sqlite load and index", || inputs::log(6000), sqlite::load_and_index),
    job("sqlite load and query", || inputs::log(1500), sqlite::load_and_query),
    job("tree-sitter parse", || inputs::javascript(150), syntax::parse),
    job("tree-sitter highlight", || inputs::javascript(60), syntax::highlight),
    job("onig capture", || inputs::log(4000), patterns::capture),
    job("onig replace", || inputs::log(600), patterns::replace),
    job("secp256k1 sign", || inputs::keys_and_digests(100), signatures::sign),
    job(
        "secp256k1 verify",
        || signatures::sign(&inputs::keys_and_digests(100)),
        signatures::verify,
    ),
    job("lua summarise", || inputs::log(4000), lua::summarise),
    job("lua find paths", || inputs::terrain(72), lua::find_paths),
    job("zstd encode", || inputs::log(12_000), codecs::zstd_encode),
    job("zstd decode", || codecs::zstd_encode(&inputs::log(40_000)), codecs::zstd_decode),
    job("libdeflate encode", || inputs::log(6000), codecs::deflate),
    job("libdeflate decode", || codecs::deflate(&inputs::log(40_000)), codecs::inflate),
    job("lz4 encode", || inputs::log(20_000), codecs::lz4_encode),
    job("lz4 decode", || codecs::lz4_encode(&inputs::log(70_000)), codecs::lz4_decode),
];
