//! The safe crate that `wasmify build` gives.

use quote::quote;

use super::rust_names::RustNames;
use super::{crate_root, guest, methods, raw};
use crate::File;
use crate::contract::methods::MethodContract;

/// The crate's sources. They embed `module.wasm` and `compiled/`. `name` is the library's short
/// name, such as `zstd`.
pub fn generate(contract: &MethodContract<'_>, name: &str, description: &str) -> Vec<File> {
    let rust = RustNames::new(contract.interface);
    let mut files = raw::generate(&rust, &guest::exports(contract.interface, name));
    files.extend([methods::generate(&rust, contract), root(contract, description)]);
    files
}

fn root(contract: &MethodContract<'_>, description: &str) -> File {
    let docs = format!(
        "{description}\n\n\
         - A [`Sandbox`] is one instance of the library. Through its [`Context`], it has methods\n  \
           that take and return [`Buffer`]s, and views of them.\n\
         - [`Context::raw`] has every C function, over typed pointers. Their types are in [`raw`].\n\
         - A free function starts a sandbox for one call, and copies its data in and out."
    );
    let reexport = (!contract.methods.is_empty()).then(|| {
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
