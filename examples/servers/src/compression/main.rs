//! A compression service for several tenants, with a fresh zstd sandbox for each request.
//!
//!     curl --data-binary @Cargo.toml 127.0.0.1:3000/free/compress?level=9 > packed
//!     curl --data-binary @packed 127.0.0.1:3000/free/decompress

#![forbid(unsafe_code)]

mod codec;
#[path = "../http.rs"]
mod http;
mod service;

fn main() -> std::process::ExitCode {
    http::serve(service::USAGE, service::routes)
}
