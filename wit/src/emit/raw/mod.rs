//! The raw layer: the C interface as it is declared, over typed guest pointers.
//!
//! `constants.rs`, `functions.rs` and `types.rs` each print the generated file of the same name.

mod constants;
mod functions;
mod types;

use quote::quote;

use crate::File;
use crate::emit::guest::Export;
use crate::emit::rust_file;
use crate::emit::rust_names::RustNames;

pub fn generate(rust: &RustNames<'_>, exports: &[Export]) -> Vec<File> {
    let docs = "The library's C interface under its C names. `Context::raw` has the functions.\n\n\
        All of it is safe to use: a wrong pointer gives an error or a fault, and at worst spoils \
        this one sandbox. `char` is `u8`. `long` and `size_t` are `isize` and `usize`, and have 64 \
        bits in the guest.";
    let docs = docs.lines().map(|line| format!(" {line}"));
    let root = quote! {
        #(#![doc = #docs])*
        #![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, unused_imports)]

        mod constants;
        mod functions;
        mod types;

        pub use self::constants::*;
        pub(crate) use self::functions::EXPORTS;
        pub use self::functions::Functions;
        pub use self::types::*;
    };
    let file = |name: &str, items| {
        let items = quote! {
            use wasmify_runtime::{self as rt, __private as glue};
            use crate::raw;
            #items
        };
        rust_file::format(&format!("src/raw/{name}.rs"), items)
    };
    vec![
        rust_file::format("src/raw/mod.rs", root),
        file("constants", constants::generate(rust)),
        file("functions", functions::generate(rust, exports)),
        file("types", types::generate(rust)),
    ]
}
