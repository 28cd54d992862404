//! The guest's functions, as methods of the context or of a resource.

use proc_macro2::TokenStream;
use quote::quote;
use wit_bindgen_core::wit_parser::TypeId;

use super::World;
use super::plan::{Bound, Exported};
use super::rust_types::docs;
use crate::emit::rust_file;
use crate::emit::rust_names::{number, option};

pub fn resource(world: &World, id: TypeId, docs: &TokenStream) -> TokenStream {
    let (name, destructor) = (&world.paths[&id].1, number(world.destructors[&id]));
    let methods = methods(world, Some(id));
    quote! {
        wasmify_runtime::__resource! { #docs #name, #destructor }

        impl #name { #methods }
    }
}

/// The functions of one resource, or the functions that belong to no resource.
pub fn methods(world: &World, resource: Option<TypeId>) -> TokenStream {
    let own = world.functions.iter().filter(|bound| bound.function.kind.resource() == resource);
    own.filter_map(|bound| Some(method(world, bound, bound.export.as_ref()?))).collect()
}

fn method(world: &World, bound: &Bound, export: &Exported) -> TokenStream {
    let function = &bound.function;
    let (receiver, cx) = match function.kind.resource() {
        None => (quote!(&mut self), quote!(self)),
        Some(_) if bound.is_method() => (quote!(&self, cx: &mut crate::Context), quote!(cx)),
        Some(_) => (quote!(cx: &mut crate::Context), quote!(cx)),
    };
    let params = world.export_parameters(bound);
    let declared: Vec<_> = params.iter().map(|(name, ty, _)| quote!(#name: #ty)).collect();
    let this = bound.is_method().then(|| quote!(lowerer.borrow(self)?;));
    let written = params.iter().map(|(name, _, is_input)| match is_input {
        true => quote!(lowerer.input(#name)?;),
        false => quote!(lowerer.put(&#name)?;),
    });
    let write = match function.params.is_empty() {
        true => quote!(|_| Ok(())),
        false => quote!(|lowerer| { #this #(#written)* Ok(()) }),
    };
    let index = number(export.index);
    let post_return = option(export.post_return.map(number));
    let layout = world.layout(function.params.iter().map(|param| &param.ty));
    let form = |docs: TokenStream, name, result: TokenStream| {
        quote! {
            #docs
            pub fn #name(#receiver, #(#declared),*) -> crate::Result<#result> {
                const EXPORT: abi::Export =
                    abi::Export { index: #index, post_return: #post_return, params: #layout };
                abi::call(#cx, EXPORT, #write)
            }
        }
    };
    let name = &bound.name;
    let mut forms = form(docs(&bound.title, &function.docs), name, world.result(function));
    if let (Some(twin), Some(result)) = (&export.in_place, world.in_place_result(function)) {
        let docs =
            format!("[`{name}`](Self::{name}), with the list left in the sandbox, uncopied.");
        forms.extend(form(rust_file::docs(&docs), twin, result));
    }
    forms
}
