//! Lets a proxy return `&dyn Trait`, for the crate's own traits.
//!
//! Each such trait gets a struct that holds the reference and implements the trait by passing every
//! call on. That is a type like any other from then on, and so lives in the guest.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{FnArg, Item, TraitItem};

use crate::rust::crossing::{object_name, unnamed};
use crate::rust::guest::EditedCrate;
use crate::rust::model::Crate;

/// The files of the crate that gain such structs.
pub fn additions(krate: &'static Crate) -> BTreeMap<PathBuf, String> {
    let mut source = EditedCrate::whole(krate);
    for def in krate.defs().filter(|def| def.is_pub() && def.active.normal) {
        let written = format!("dyn {}", def.name());
        if let Item::Trait(item) = def.item
            && krate.files.iter().any(|file| file.text.contains(&written))
            && let Some(items) = holder(item)
        {
            source.append(def.scope(), items, 0);
        }
    }
    let edited =
        |file: &usize| (krate.files[*file].path.clone(), source.edits.apply(krate, *file).text);
    source.edits.0.keys().map(edited).collect()
}

fn holder(item: &syn::ItemTrait) -> Option<TokenStream> {
    let (of, name) = (&item.ident, format_ident!("{}", object_name(&item.ident.to_string())));
    let methods = item.items.iter().map(|method| {
        let TraitItem::Fn(syn::TraitItemFn { sig, attrs, .. }) = method else { return None };
        let mut signature = sig.clone();
        let arguments: Vec<_> = (1..signature.inputs.len()).map(unnamed).collect();
        for (input, name) in signature.inputs.iter_mut().skip(1).zip(&arguments) {
            let FnArg::Typed(input) = input else { return None };
            *input.pat = syn::parse_quote!(#name);
        }
        let (name, conditions) = (&sig.ident, attrs.iter().filter(|it| it.path().is_ident("cfg")));
        let by_reference =
            sig.receiver().is_some_and(|it| it.reference.is_some() && it.mutability.is_none());
        (by_reference && sig.generics.where_clause.is_none()).then(
            || quote!(#(#conditions)* #signature { unsafe { &*self.0 }.#name(#(#arguments),*) }),
        )
    });
    let methods = methods.collect::<Option<Vec<_>>>()?;
    (item.generics.params.is_empty() && item.supertraits.is_empty() && item.unsafety.is_none())
        .then(|| {
            quote! {
                #[doc(hidden)]
                pub struct #name(pub(crate) *const dyn #of);
                impl #of for #name { #(#methods)* }
            }
        })
}
