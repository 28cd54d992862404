//! The generated crate's `lib.rs`, and `bindings.rs` with the items that are not types.

use proc_macro2::TokenStream;
use quote::quote;

use super::rust_types::docs;
use super::{World, exports, imports};
use crate::File;
use crate::emit::{crate_root, rust_file};

pub fn generate(world: &World, description: &str) -> Vec<File> {
    let (prelude, methods) = (prelude(), exports::methods(world, None));
    let (host, table) = (imports::host(world), imports::table(world));
    let names = world.exports.iter().map(|export| &export.name);
    let bindings = quote! {
        #prelude
        impl crate::Context { #methods }
        #host
        pub const EXPORTS: &[&str] = &[#(#names),*];
        #table
    };
    vec![lib(world, description), rust_file::format("src/bindings.rs", bindings)]
}

/// What every file but `lib.rs` starts with.
pub fn prelude() -> TokenStream {
    quote! {
        #[allow(unused_imports)]
        use {std::sync::Arc, wasmify_runtime::__private::canonical as abi};
    }
}

fn lib(world: &World, description: &str) -> File {
    let needs_host = imports::needs_host(world);
    let start = match needs_host {
        true => "`Sandbox::builder().host(..)` gives it a [`Host`] for what the guest imports.",
        false => "`Sandbox::new` starts one.",
    };
    let about = format!(
        "{description}\n\n\
         - A [`Sandbox`] is one instance of the world `{}`.\n  {start}\n\
         - Its [`Context`] has the functions that the world exports.\n\
         - Types and resources are in a module for each interface.",
        world.name
    );
    let modules = world.scopes.iter().filter(|scope| !scope.types.is_empty()).map(|scope| {
        let (docs, module) = (docs(&scope.title, &scope.docs), &scope.module);
        quote!(#docs #[rustfmt::skip] pub mod #module;)
    });
    let host = needs_host.then(|| {
        quote!(
            pub use self::bindings::Host;
        )
    });
    let root = quote! {
        #![allow(non_camel_case_types, non_snake_case)]

        #[rustfmt::skip]
        mod bindings;
        #(#modules)*

        #host
        pub use wasmify_runtime::Borrowed;

        wasmify_runtime::__library! { bindings::EXPORTS, bindings::IMPORTS, #needs_host }
    };
    crate_root::generate(&about, root)
}
