//! Generates both sides of a call. The logic is in the runtime, so the generated code only lists
//! its steps.
//!
//! - `host` writes a function's stub, and `export` its exports in the guest.
//! - `wire` writes the impls for a type that is copied, and `handle` those for one that lives in
//!   the guest.
//! - `described` parses a private struct of another crate in the guest.
//! - `object` writes both sides of the guest's calls of the host's objects.
//! - `library` numbers a crate's exports and defines its sandboxes, and `sharing` finds the exports
//!   that may run side by side.

mod described;
pub mod export;
pub mod handle;
pub mod host;
pub mod library;
pub mod object;
mod sharing;
pub mod wire;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Host,
    Guest,
}

/// The path of the runtime's module that generated code calls, and imports as `__rt`.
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
