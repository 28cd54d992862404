//! The items that bindgen writes.

use std::collections::BTreeSet;

use quote::ToTokens;
use syn::{ForeignItem, ForeignItemFn, Item};

use crate::frontend::attributes;
use crate::syntax::words;

/// What an item of bindgen's defines.
pub fn names(item: &Item) -> Vec<String> {
    let foreign = |item: &ForeignItem| match item {
        ForeignItem::Fn(item) => Some(item.sig.ident.to_string()),
        ForeignItem::Static(item) => Some(item.ident.to_string()),
        _ => None,
    };
    let ident = match item {
        Item::Const(item) => &item.ident,
        Item::Mod(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        Item::Use(item) => {
            let mut tree = &item.tree;
            while let syn::UseTree::Path(path) = tree {
                tree = &path.tree;
            }
            let syn::UseTree::Rename(rename) = tree else { return Vec::new() };
            &rename.rename
        }
        Item::ForeignMod(block) => return block.items.iter().filter_map(foreign).collect(),
        _ => return Vec::new(),
    };
    vec![ident.to_string()]
}

pub fn functions(items: &mut [Item]) -> impl Iterator<Item = &mut ForeignItemFn> {
    let blocks = items.iter_mut().filter_map(|item| match item {
        Item::ForeignMod(block) => Some(&mut block.items),
        _ => None,
    });
    blocks.flatten().filter_map(|item| match item {
        ForeignItem::Fn(function) => Some(function),
        _ => None,
    })
}

pub fn symbol(function: &ForeignItemFn) -> String {
    attributes::link_name(&function.attrs).unwrap_or_else(|| function.sig.ident.to_string())
}

pub fn link(function: &mut ForeignItemFn, symbol: &str) {
    function.attrs.retain(|attr| !attr.path().is_ident("link_name"));
    function.attrs.push(syn::parse_quote!(#[link_name = #symbol]));
}

/// bindgen names some member types of templates without their classes, and then writes several aliases
/// of one name. Nothing says which is meant, so the name stands for an opaque type.
pub fn merge_ambiguous_aliases(file: &mut syn::File) {
    let aliases = file.items.iter().filter(|it| matches!(it, Item::Type(_))).flat_map(names);
    let mut seen = BTreeSet::new();
    let repeated: BTreeSet<String> = aliases.filter(|name| !seen.insert(name.clone())).collect();
    file.items
        .retain(|it| !matches!(it, Item::Type(it) if repeated.contains(&it.ident.to_string())));
    for name in repeated.iter().map(|name| quote::format_ident!("{name}")) {
        file.items.push(syn::parse_quote!(#[repr(C)] pub struct #name { _unused: [u8; 0] }));
    }
}

/// Removes the parts of C++'s standard library that nothing mentions. bindgen brings in every
/// member type and method of each class that is mentioned.
pub fn drop_unused_standard(file: &mut syn::File) {
    let subject = |item: &Item| match item {
        Item::Impl(block) => words(block.self_ty.to_token_stream()).into_iter().next(),
        Item::ForeignMod(_) => {
            let symbols = ["_ZSt", "_ZNSt", "_ZNKSt"];
            let text = item.to_token_stream().to_string();
            names(item).pop().filter(|_| symbols.iter().any(|start| text.contains(start)))
        }
        _ => names(item).pop(),
    };
    let standard = |item: &Item| subject(item).filter(|name| name.starts_with("std_"));
    let is_code = |item: &Item| matches!(item, Item::Impl(_) | Item::ForeignMod(_));
    file.items.retain(|item| !is_code(item) || standard(item).is_none());
    let mut mentioned = BTreeSet::new();
    loop {
        let is_used = |item: &Item| standard(item).is_none_or(|name| mentioned.contains(&name));
        let used = file.items.iter().filter(|item| is_used(item));
        let now: BTreeSet<String> = used.flat_map(|item| words(item.to_token_stream())).collect();
        if now == mentioned {
            return file.items.retain(is_used);
        }
        mentioned = now;
    }
}
