//! The generated crate's `lib.rs`.

use quote::quote;

use super::plan::Plan;
use crate::{File, crate_root};

pub fn generate(plan: &Plan<'_>, description: &str) -> File {
    let docs = format!(
        "{description}\n\n\
         - A [`Sandbox`] is one instance of the library. Through its [`Context`], it has methods\n  \
           that take and return [`Buffer`]s, and views of them.\n\
         - [`Context::raw`] has every C function, over typed pointers. Their types are in [`raw`].\n\
         - A free function starts a sandbox for one call, and copies its data in and out."
    );
    let reexport = (!plan.methods.is_empty()).then(|| {
        quote!(
            #[allow(unused_imports)]
            pub use self::methods::*;
        )
    });
    let root = quote! {
        #[rustfmt::skip]
        mod methods;
        #[rustfmt::skip]
        pub mod raw;

        #reexport
        pub use wasmify_runtime::{Callback, Field, FnPtr, Progress, Ptr, Value, VarArg, Void};

        wasmify_runtime::__library! { raw::EXPORTS }

        impl Context {
            /// The library's C functions as they are declared.
            #[inline]
            pub fn raw(&mut self) -> raw::Functions<'_> {
                raw::Functions { cx: self }
            }
        }
    };
    crate_root::generate(&docs, root)
}
