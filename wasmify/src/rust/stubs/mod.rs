//! Generates both sides of a call. The logic is in the runtime, so these only list its steps.

pub mod export;
pub mod handle;
pub mod host;
pub mod library;
pub mod wire;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Host,
    Guest,
}

/// Where the runtime has what generated code calls. That knows it as `__rt`.
pub fn runtime() -> TokenStream {
    quote!(::wasmify_runtime::__private::rust)
}

/// Items that have the runtime in scope, and add no name to their module.
pub fn anonymous(items: TokenStream) -> TokenStream {
    let runtime = runtime();
    quote!(#[allow(warnings, clippy::all)] const _: () = { use #runtime as __rt; #items };)
}

fn argument(index: usize) -> Ident {
    format_ident!("__a{index}")
}
