//! Values that are copied out of the guest, and the closures that are given them.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::body::{Body, Phase};
use super::expression::Printer;
use super::outline::Outside;
use crate::contract::methods::{Copied, GuestExpr, KeptBy};
use crate::emit::rust_names::option;
use crate::interface::Type;

impl Printer<'_> {
    /// The copy of `value`, and its type. Text is `lossy` where an error would end the instance.
    fn copy(&self, value: &GuestExpr, copied: &Copied, lossy: bool) -> (TokenStream, TokenStream) {
        let (cx, value) = (&self.cx, self.natural(value));
        let length = |len: &Option<GuestExpr>| option(len.as_ref().map(|len| self.integer(len)));
        let (len, copy, ty) = match copied {
            Copied::Plain(ty) => return (value, self.rust.ty(ty)),
            Copied::Array { element, len } => {
                let element = self.rust.ty(element);
                let copy = quote!(glue::array::<#element>(#cx, __at.cast(), __len)?);
                (self.integer(len), copy, quote!(Vec<#element>))
            }
            Copied::String { len, optional } => {
                let text = quote!(glue::text(#cx, __at.cast(), __len, #lossy)?);
                match optional {
                    true => (length(len), text, quote!(Option<String>)),
                    false => (length(len), quote!(glue::required(#text)?), quote!(String)),
                }
            }
            Copied::Strings { len, optional } => {
                let texts = quote!(glue::texts(#cx, __at.cast(), __len, #lossy)?);
                let all = quote!(glue::required(#texts.into_iter().collect())?);
                match optional {
                    true => (length(len), texts, quote!(Vec<Option<String>>)),
                    false => (length(len), all, quote!(Vec<String>)),
                }
            }
        };
        (quote!({ let (__at, __len) = (#value, #len); #copy }), ty)
    }
}

impl Body<'_> {
    /// Returns a copy of `value` from the method.
    pub fn give(&mut self, value: &GuestExpr, copied: &Copied) {
        let (name, (copy, ty)) = (self.namer.rust("copy"), self.printer.copy(value, copied, false));
        self.run(Phase::Give, quote!(let #name: #ty = #copy;));
        let outside = match copied {
            Copied::Plain(ty) | Copied::Array { element: ty, .. } => self.outside(ty),
            Copied::String { .. } | Copied::Strings { .. } => Outside::Same,
        };
        self.outline.give(name, ty, outside);
    }

    pub fn callback(
        &mut self,
        name: &Ident,
        ty: &Type,
        kept_by: Option<KeptBy>,
        received: Option<&[(GuestExpr, Copied)]>,
    ) -> TokenStream {
        let Type::Function(signature) = self.rust.interface.resolve(ty) else {
            return quote!(#name);
        };
        let ((mut args, result), pointer) = (self.rust.callable(signature), self.rust.ty(ty));
        if let Some(received) = received {
            let printer = self.printer.in_callback(signature);
            let (copies, types): (Vec<_>, Vec<_>) =
                received.iter().map(|(value, copied)| printer.copy(value, copied, true)).unzip();
            let indices = (0..copies.len()).map(syn::Index::from);
            self.run(
                Phase::Stage,
                quote! {
                    let mut #name = #name;
                    let #name = move |cx: &mut Context, __args: #args| -> Result<#result> {
                        let __copies: (#(#types,)*) = (#(#copies,)*);
                        #name(cx, #(__copies.#indices),*)
                    };
                },
            );
            args = quote!(#(#types),*);
        }
        let closure = quote!(impl FnMut(&mut Context, #args) -> Result<#result>);
        if kept_by.is_none() {
            self.outline.take(name, closure, Outside::Nothing);
            self.scoped_callbacks.push((name.clone(), pointer));
            return quote!(#name);
        }
        self.outline.take(name, quote!(#closure + Send + 'static), Outside::Nothing);
        let ptr = self.stage(name, false, quote!(self.callback::<#pointer>(#name)));
        self.keep(kept_by, quote!(#name));
        quote!(#ptr)
    }
}
