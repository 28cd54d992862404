//! Makes thumbnails of uploaded pictures, with fresh sandboxes for each request.
//!
//! Open <http://127.0.0.1:3000>, or:
//!
//!     curl --data-binary @photo.jpg 127.0.0.1:3000/thumbnail?size=128 > small.webp

#![forbid(unsafe_code)]

mod codec;
#[path = "../http.rs"]
mod http;
mod picture;
mod service;

fn main() -> std::process::ExitCode {
    http::serve(service::USAGE, service::routes)
}
