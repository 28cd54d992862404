//! The generated crate's `lib.rs`.

use quote::quote;

use super::plan::Plan;
use crate::{File, rust_file};

pub fn generate(plan: &Plan<'_>, description: &str) -> File {
    let docs = format!(
        "{description}\n\n\
         - A [`Sandbox`] is one instance of the library. Through its [`Context`], it has methods\n  \
           that take and return [`Buffer`]s, and views of them.\n\
         - [`Context::raw`] has every C function, over typed pointers. Their types are in [`raw`].\n\
         - A free function starts a sandbox for one call, and copies its data in and out."
    );
    let docs = rust_file::lines(&docs).map(|line| format!(" {line}"));
    let reexport = (!plan.methods.is_empty()).then(|| {
        quote!(
            #[allow(unused_imports)]
            pub use self::methods::*;
        )
    });
    let root = quote! {
        #(#![doc = #docs])*
        #![forbid(unsafe_code)]
        #![allow(clippy::all, clippy::pedantic)]

        #[rustfmt::skip]
        mod methods;
        #[rustfmt::skip]
        pub mod raw;

        #reexport
        pub use wasmify_runtime::{
            self as runtime, Buffer, Callback, Error, ErrorKind, Fault, FaultKind, Field, FnPtr, Input,
            Limits, Progress, Ptr, Result, Span, Value, VarArg, Void,
        };

        #[cfg(feature = "grants")]
        pub use wasmify_runtime::Grants;

        /// One instance of the library. It dereferences to [`Context`].
        pub type Sandbox = wasmify_runtime::Sandbox<Context>;

        /// Hands out a fresh [`Sandbox`] for each request. `Sandbox::builder()` makes one.
        pub type Pool = wasmify_runtime::Pool<Context>;

        wasmify_runtime::__library! { raw::EXPORTS }

        impl Context {
            /// The library's C functions as they are declared.
            #[inline]
            pub fn raw(&mut self) -> raw::Functions<'_> {
                raw::Functions { cx: self }
            }
        }
    };
    rust_file::format("src/lib.rs", root)
}
