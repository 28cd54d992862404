//! What the `lib.rs` of every generated safe crate has.

use proc_macro2::TokenStream;
use quote::quote;

use crate::File;
use crate::emit::rust_file;

/// `items` come before the shared ones, and may start with inner attributes.
pub fn generate(docs: &str, items: TokenStream) -> File {
    let docs = rust_file::lines(docs).map(|line| format!(" {line}"));
    let root = quote! {
        #(#![doc = #docs])*
        #![forbid(unsafe_code)]
        #![allow(clippy::all, clippy::pedantic)]
        #items

        #[cfg(feature = "grants")]
        pub use wasmify_runtime::Grants;
        pub use wasmify_runtime::{
            self as runtime, Buffer, Error, ErrorKind, Fault, FaultKind, Input, Limits, Result, Span,
        };

        /// One instance of the library. It dereferences to [`Context`].
        pub type Sandbox = wasmify_runtime::Sandbox<Context>;

        /// Hands out a fresh [`Sandbox`] for each request. `Sandbox::builder()` makes one.
        pub type Pool = wasmify_runtime::Pool<Context>;
    };
    rust_file::format("src/lib.rs", root)
}
