//! Writes out the items that a crate's own `macro_rules!` and `cfg_if!` generate, so that they can be
//! split like any others. A call that cannot be expanded with certainty stays as it is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::visit::Visit;
use syn::{Attribute, ImplItem, Item, Token};

use crate::rust::edit::Edits;
use crate::rust::model::mentions::Locals;
use crate::rust::model::{Crate, range_of};
use crate::syntax::{rules, words};

/// The files of the crate that have such calls, with one level of those expanded.
pub fn expansions(krate: &'static Crate) -> BTreeMap<PathBuf, String> {
    let mut edits = Edits::default();
    for def in krate.defs().filter(|def| def.active.normal) {
        if let Item::Macro(call @ syn::ItemMacro { ident: None, .. }) = def.item
            && let Some(items) = expanded::<Item>(krate, &call.attrs, &call.mac)
        {
            edits.replace(def.file(), def.range.clone(), items, def.range.start);
        }
        for (_, member) in def.impl_items() {
            if let ImplItem::Macro(call) = member
                && let Some(items) = expanded::<ImplItem>(krate, &call.attrs, &call.mac)
            {
                edits.replace(def.file(), range_of(member), items, def.range.start);
            }
        }
    }
    let edited = |file: &usize| (krate.files[*file].path.clone(), edits.apply(krate, *file).text);
    edits.0.keys().map(edited).collect()
}

fn expanded<T: syn::parse::Parse + ToTokens>(
    krate: &'static Crate,
    attrs: &[Attribute],
    call: &syn::Macro,
) -> Option<TokenStream> {
    let name = call.path.segments.last()?.ident.to_string();
    let definitions = krate.defs().filter(|def| def.active.normal && def.name() == name);
    let mut definitions = definitions.filter_map(|def| match def.item {
        Item::Macro(it) if it.ident.is_some() => Some(it),
        _ => None,
    });
    let parts = match (definitions.next(), definitions.next()) {
        _ if name == "cfg_if" => branches.parse2(call.tokens.clone()).ok()?,
        // A `cfg` may give the guest another definition.
        (Some(it), None) if !it.attrs.iter().any(|it| it.path().is_ident("cfg")) => {
            let tokens = rules::expand(&it.mac.tokens, &call.tokens)?;
            let passed = words(call.tokens.clone());
            let captures =
                |name: &String| passed.contains(name) && rules::writes(&it.mac.tokens, name);
            vec![(quote!(), Some(tokens).filter(|it| !variables(it).iter().any(captures))?)]
        }
        _ => return None,
    };
    let conditions: Vec<_> = attrs.iter().filter(|it| it.path().is_ident("cfg")).collect();
    let mut all = TokenStream::new();
    for (condition, tokens) in parts {
        let items = |input: ParseStream| -> syn::Result<Vec<T>> {
            std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse())).collect()
        };
        for item in items.parse2(tokens).ok()? {
            all.extend(quote!(#(#conditions)* #condition #item));
        }
    }
    Some(all)
}

/// The variables in some items. Text has no hygiene, so one of the macro's must not have the name of
/// one that is passed to it.
fn variables(items: &TokenStream) -> BTreeSet<String> {
    let mut found = Locals::default();
    let parsed = syn::parse2(items.clone()).or_else(|_| syn::parse2(quote!(impl T { #items })));
    parsed.iter().for_each(|file| found.visit_file(file));
    found.0
}

/// Each branch of a `cfg_if!`, with the attribute under which it exists.
fn branches(input: ParseStream) -> syn::Result<Vec<(TokenStream, TokenStream)>> {
    let (mut earlier, mut found) = (Vec::<TokenStream>::new(), Vec::new());
    while !input.is_empty() {
        input.parse::<Option<Token![else]>>()?;
        input.parse::<Option<Token![if]>>()?;
        let attrs = input.call(Attribute::parse_outer)?;
        let own = attrs
            .first()
            .map(|it| it.meta.require_list().map(|it| it.tokens.clone()))
            .transpose()?;
        let items;
        syn::braced!(items in input);
        found.push((quote!(#[cfg(all(not(any(#(#earlier),*)), #own))]), items.parse()?));
        earlier.extend(own);
    }
    Ok(found)
}
