//! Sends the guest a plain struct of another crate whose fields are private, such as a set of options.
//!
//! The host can see those fields only through the derived `Debug`. The guest parses that text into a
//! *twin*, which has the same definition and so, from one compiler, the same layout. Nothing of the
//! kind ever goes to the host.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Fields, Item, Type};

use crate::rust::crossing::foreign::{Leaf, leaf};
use crate::rust::model::Def;

/// The guest's expression that makes the type from the text in `__text`.
pub fn parsed(def: Def) -> TokenStream {
    let (mut twins, mut seen) = (Vec::new(), BTreeSet::new());
    let (ty, value) = twin(def, &mut twins, &mut seen);
    quote!({
        #(#twins)*
        let __is_word = |it: char| it.is_alphanumeric() || "_.-+".contains(it);
        let mut __words = __text.split(|it| !__is_word(it)).filter(|it| !it.is_empty());
        let mut __parse = || -> __rt::Option<#ty> { __rt::Option::Some(#value) };
        let __twin = __parse().ok_or_else(|| __rt::malformed("description"))?;
        unsafe { __rt::std::mem::transmute::<#ty, Self>(__twin) }
    })
}

/// Adds the twin of a type, and gives its name and the expression that parses it.
fn twin(
    def: Def,
    twins: &mut Vec<TokenStream>,
    seen: &mut BTreeSet<Def>,
) -> (TokenStream, TokenStream) {
    let name = format_ident!("__Twin{}", def.1);
    let layout = def.attrs().iter().filter(|it| it.path().is_ident("repr"));
    // The types of some fields, and the expressions that parse them.
    let mut parts = |fields: &Fields| {
        let skip = matches!(fields, Fields::Named(_)).then(|| quote!(__words.next()?;));
        let active = fields.iter().filter(|it| def.0.cfg.active(&it.attrs).normal);
        let (types, values): (Vec<_>, Vec<_>) =
            active.filter_map(|it| field(def, &it.ty, twins, seen)).unzip();
        (quote!((#(#types),*)), quote!((#({ #skip #values }),*)))
    };
    let (definition, value) = match def.item {
        Item::Enum(item) => {
            let cases = item.variants.iter().filter(|it| def.0.cfg.active(&it.attrs).normal);
            let cases = cases.map(|syn::Variant { ident, fields, discriminant, .. }| {
                let (types, values) =
                    if fields.is_empty() { Default::default() } else { parts(fields) };
                let (number, text) =
                    (discriminant.as_ref().map(|(_, it)| quote!(= #it)), ident.to_string());
                (quote!(#ident #types #number,), quote!(#text => #name::#ident #values,))
            });
            let (cases, arms): (TokenStream, TokenStream) = cases.unzip();
            (
                quote!(enum #name { #cases }),
                quote!(match __words.next()? { #arms _ => return __rt::Option::None }),
            )
        }
        Item::Struct(item) => {
            let (types, values) = parts(&item.fields);
            (quote!(struct #name #types;), quote!({ __words.next()?; #name #values }))
        }
        _ => Default::default(),
    };
    if seen.insert(def) {
        twins.push(quote!(#(#layout)* #definition));
    }
    (quote!(#name), value)
}

fn field(
    of: Def,
    ty: &Type,
    twins: &mut Vec<TokenStream>,
    seen: &mut BTreeSet<Def>,
) -> Option<(TokenStream, TokenStream)> {
    Some(match leaf(of, ty)? {
        Leaf::Named(def) => twin(def, twins, seen),
        Leaf::Optional(inner) => {
            let (ty, value) = field(of, &inner, twins, seen)?;
            let value = quote!(if __words.next()? == "Some" { __rt::Option::Some(#value) } else { __rt::Option::None });
            (quote!(__rt::Option<#ty>), value)
        }
        Leaf::Scalar(ty) => (ty, quote!(__words.next()?.parse().ok()?)),
    })
}
