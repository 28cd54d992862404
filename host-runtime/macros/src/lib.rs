//! `#[sandbox]` and `sandboxed!`, which `wasmify-runtime` re-exports.
//!
//! A macro sees one item, and a stub depends on the whole crate. So the tool, which the package's
//! build script runs, works out every stub, and these macros look theirs up in its plan.

#![forbid(unsafe_code)]

mod plan;
mod splice;

use proc_macro::{Delimiter, Group, Span, TokenStream, TokenTree};

use plan::Entry;

/// Runs a function, the methods of an `impl` block or the functions of a module in a sandbox. On
/// a struct or an enum, it makes the type live there. The package needs `wasmify init` once.
///
/// The options are `name = "…"`, `transient = true`, `memory_mib = N`, `deadline_ms = N` and
/// `types(…)`. wasmify's docs/rust.md describes them.
#[proc_macro_attribute]
pub fn sandbox(_options: TokenStream, item: TokenStream) -> TokenStream {
    match Entry::of(&item) {
        Ok(entry) => entry.apply(item),
        Err(message) => [splice::error(&message, Span::call_site()), item].into_iter().collect(),
    }
}

/// Runs one block in a sandbox. It is written as a closure whose parameters are the variables
/// that it captures, each with its type: `sandboxed!(|data: &[u8], at: usize| -> u8 { … })`.
/// The options of `#[sandbox]` may come first.
#[proc_macro]
pub fn sandboxed(block: TokenStream) -> TokenStream {
    let body = match Entry::of(&block) {
        Ok(entry) => entry.apply(block),
        Err(message) => splice::error(&message, Span::call_site()),
    };
    TokenTree::from(Group::new(Delimiter::Brace, body)).into()
}
