//! A method for every bound function and static.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use crate::abi::{self, MAX_FLAT_PARAMS, Passing};
use crate::emit::guest::{Export, Item};
use crate::emit::rust_file::docs_with_source;
use crate::emit::rust_names::RustNames;
use crate::interface::Signature;
use crate::names::Namer;

pub fn generate(rust: &RustNames<'_>, exports: &[Export]) -> TokenStream {
    let methods = exports.iter().enumerate().filter_map(|(index, export)| {
        let index = Literal::usize_unsuffixed(index);
        Some(match export.item {
            Item::Function(at) => {
                let function = &rust.interface.functions[at];
                let docs = docs_with_source(&format!("Calls `{}`.", function.name), &function.docs);
                let method =
                    method(rust, &rust.functions[at], function.signature.as_ref().ok()?, &index);
                quote!(#docs #method)
            }
            Item::Static(at) => {
                let (variable, name) = (&rust.interface.statics[at], &rust.statics[at]);
                let about = format!("The address of `{}`.", variable.name);
                let docs = docs_with_source(&about, &variable.docs);
                let ty = rust.ty(&variable.ty);
                quote! {
                    #docs
                    pub fn #name(&mut self) -> rt::Result<rt::Ptr<#ty>> {
                        glue::call(self.cx, #index, ())
                    }
                }
            }
        })
    });
    let names = exports.iter().map(|export| &export.name);
    quote! {
        /// Every function and variable of the library, from `Context::raw`.
        pub struct Functions<'a> {
            pub(crate) cx: &'a mut rt::Context,
        }

        impl Functions<'_> {
            #(#methods)*
        }

        pub(crate) const EXPORTS: &[&str] = &[#(#names),*];
    }
}

fn method(
    rust: &RustNames<'_>,
    name: &Ident,
    signature: &Signature,
    index: &Literal,
) -> TokenStream {
    let mut namer = Namer::reserving(&["Ok", "Err", "Some", "None", "EXPORTS"]);
    let names: Vec<_> = signature.params.iter().map(|param| namer.rust(&param.name)).collect();
    let [returned, variadic, packed] =
        ["returned", "variadic", "packed"].map(|name| namer.rust(name));
    let result = rust.result(&signature.result);
    let result_passing = abi::passing(rust.interface, &signature.result);

    let (mut params, mut prepare, mut args) = (Vec::new(), Vec::new(), Vec::new());
    if result_passing == Passing::Indirect {
        prepare.push(quote!(let #returned = self.cx.alloc::<#result>(1)?;));
        args.push(quote!(#returned.ptr()));
    }
    for (param, name) in signature.params.iter().zip(&names) {
        let ty = rust.ty(&param.ty);
        params.push(quote!(#name: #ty));
        match abi::passing(rust.interface, &param.ty) {
            Passing::Nothing => prepare.push(quote!(let _ = #name;)),
            Passing::Direct(_) => args.push(quote!(#name)),
            Passing::Indirect => {
                prepare.push(quote!(let #name = glue::cell(self.cx, &#name)?;));
                args.push(quote!(#name.ptr()));
            }
        }
    }
    if signature.variadic {
        params.push(quote!(#variadic: &[rt::VarArg]));
        prepare.push(quote!(let #variadic = glue::variadic(self.cx, #variadic)?;));
        args.push(quote!(#variadic.ptr()));
    }
    // The guest frees a block of arguments, as the canonical ABI has it.
    if args.len() > MAX_FLAT_PARAMS {
        prepare.push(
            quote!(let #packed = glue::Packed::new(self.cx) #(.push(#args)?)* .finish(self.cx)?;),
        );
        args = vec![quote!(#packed.into_ptr())];
    }
    let call = quote!((self.cx, #index, (#(#args,)*)));
    let body = match (result_passing, rust.interface.layout(&signature.result)) {
        (Passing::Indirect, _) => quote!(glue::call::<_, ()> #call?; self.cx.get(#returned.ptr())),
        (Passing::Nothing, Some(_)) => quote!(glue::call::<_, ()> #call?; Ok(rt::Value::zero())),
        _ => quote!(glue::call #call),
    };
    quote! {
        #[inline]
        pub fn #name(&mut self, #(#params),*) -> rt::Result<#result> {
            #(#prepare)*
            #body
        }
    }
}
