//! Rust syntax that more than one reader of Rust source needs.
//!
//! - `rules` expands a call of a `macro_rules!`.
//! - `tokens` finds tokens by their position in the text, for edits that keep comments.
//! - `use_tree` flattens a `use` item.
//! - [`spell`] prints tokens for a message or a comparison.

pub mod rules;
pub mod tokens;
pub mod use_tree;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{GenericArgument, Meta, PathArguments, PathSegment, Token};

/// Prints tokens with the spacing that a person would write, as in `Vec<u8>`.
pub fn spell(tokens: &impl ToTokens) -> String {
    let tight = [
        (" <", "<"),
        ("< ", "<"),
        (" >", ">"),
        (" ::", "::"),
        (":: ", "::"),
        (" ,", ","),
        ("& ", "&"),
        (" ;", ";"),
        ("* const", "*const"),
        ("* mut", "*mut"),
        ("fn (", "fn("),
        ("Fn (", "Fn("),
    ];
    tight
        .iter()
        .fold(tokens.to_token_stream().to_string(), |text, (from, to)| text.replace(from, to))
}

/// The identifiers and literals, in order.
pub fn words(tokens: TokenStream) -> Vec<String> {
    let of = |token| match token {
        TokenTree::Group(group) => words(group.stream()),
        TokenTree::Punct(_) => Vec::new(),
        word => vec![word.to_string()],
    };
    tokens.into_iter().flat_map(of).collect()
}

/// The last name of a type that is a path, such as `Vec` for `std::vec::Vec<u8>`.
pub fn last_name(ty: &syn::Type) -> Option<&syn::Ident> {
    let syn::Type::Path(ty) = ty else { return None };
    Some(&ty.path.segments.last()?.ident)
}

/// What a segment of a path has in angle brackets.
pub fn generic_arguments(segment: &PathSegment) -> impl Iterator<Item = &GenericArgument> {
    match &segment.arguments {
        PathArguments::AngleBracketed(list) => Some(&list.args).into_iter().flatten(),
        _ => None.into_iter().flatten(),
    }
}

/// What an attribute has in parentheses, which is nothing if that is not a list of attributes.
pub fn arguments(meta: &Meta) -> Vec<Meta> {
    let parse = Punctuated::<Meta, Token![,]>::parse_terminated;
    meta.require_list().and_then(|it| it.parse_args_with(parse)).into_iter().flatten().collect()
}
