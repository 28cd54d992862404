//! Handle types, and the closures that free what a library owns.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::expression::Printer;
use crate::contract::Free;
use crate::contract::methods::{GuestExpr, Handle};
use crate::emit::rust_file::docs;
use crate::emit::rust_names::RustNames;
use crate::interface::{Type, TypeKind};

pub fn declare(rust: &RustNames<'_>, handle: &Handle<'_>) -> TokenStream {
    let (name, pointee) = (format_ident!("{}", handle.name), rust.ty(handle.pointee));
    let docs = docs(&format!(
        "An object in a sandbox. Once it is dropped, the sandbox's next call frees it with `{}`.",
        handle.free.name
    ));
    quote! {
        #docs
        #[derive(Debug)]
        pub struct #name(glue::Handle);

        impl #name {
            /// The pointer, for the raw layer.
            pub fn ptr(&self) -> rt::Ptr<#pointee> {
                self.0.ptr()
            }
        }
    }
}

pub fn free(rust: &RustNames<'_>, free: Free<'_>) -> TokenStream {
    let [first, rest @ ..] = free.params else { return quote!(|cx, ptr| glue::free(cx, ptr)) };
    let (function, arg) = (rust.function(free.name), wrap(rust, &first.ty, quote!(ptr.cast())));
    let printer = Printer::new(rust, quote!(cx), Default::default());
    let rest = rest.iter().zip(free.with);
    let rest =
        rest.map(|(param, value)| printer.value(&GuestExpr::Number((*value).into()), &param.ty));
    quote!(|cx, ptr| raw::Functions { cx }.#function(#arg #(, #rest)*).map(|_| ()))
}

/// A pointer as a value of the handle's C type `ty`, which may be a struct around it.
pub fn wrap(rust: &RustNames<'_>, ty: &Type, ptr: TokenStream) -> TokenStream {
    let path = rust.ty(ty);
    only_field(rust, ty).map_or(ptr.clone(), |field| quote!(#path { #field: #ptr }))
}

/// The reverse of [`wrap`].
pub fn unwrap(rust: &RustNames<'_>, ty: &Type, value: TokenStream) -> TokenStream {
    only_field(rust, ty).map_or(value.clone(), |field| quote!(#value.#field))
}

fn only_field(rust: &RustNames<'_>, ty: &Type) -> Option<proc_macro2::Ident> {
    match rust.interface.definition(ty)? {
        TypeKind::Struct(def) => RustNames::members(def).0.pop(),
        _ => None,
    }
}
