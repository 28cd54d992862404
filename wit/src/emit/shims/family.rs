//! The parts of a table that only the functions of a family have.

use std::fmt::Debug;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::table::{handle_constant, some};
use crate::contract::shims::{
    FamilyRules, Label, ObjectType, Opens, Record, Registers, Translated,
};
use crate::emit::rust_names::{number, option};

/// The runtime's variant of the same name.
pub fn variant(value: impl Debug) -> Ident {
    format_ident!("{}", format!("{value:?}"))
}

impl ToTokens for FamilyRules {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let keys = [
            self.expires.then(|| quote!(expires: true)),
            self.interrupts.then(|| quote!(interrupts: true)),
            self.measures.then(|| quote!(measures: true)),
            self.grows.then(|| quote!(grows: true)),
            some("frees_if", self.frees_if.as_ref()),
            some("registers", self.registers.as_ref()),
            some("opens", self.opens.as_ref()),
        ];
        let keys = keys.iter().flatten();
        tokens.extend(quote!(&FamilyRules { #(#keys,)* ..FamilyRules::DEFAULT }));
    }
}

impl ToTokens for Registers {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { label, destroyed_on_failure, .. } = self;
        let (context, lasts) = (number(self.context), variant(self.lasts));
        tokens.extend(quote!(Registers {
            context: #context, label: #label, lasts: Lasts::#lasts, destroyed_on_failure: #destroyed_on_failure
        }));
    }
}

impl ToTokens for Label {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (name, per) = (&self.0, option(self.1.map(number)));
        tokens.extend(quote!(Label(#name, #per)));
    }
}

impl ToTokens for Opens {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { writes, creates, shares, has_no_file, names, beside, always_written, .. } = self;
        let (options, effects): (Vec<_>, Vec<_>) =
            self.options.iter().map(|it| (&it.0, variant(it.1))).unzip();
        let (keys, slots): (Vec<_>, Vec<_>) =
            self.option_params.iter().map(|it| (&it.0, number(it.1))).unzip();
        let path = number(self.path);
        tokens.extend(quote!(Opens {
            path: #path, writes: #writes, creates: #creates, shares: #shares, has_no_file: #has_no_file,
            names: &[#(#names),*], beside: &[#(#beside),*], always_written: &[#(#always_written),*],
            options: &[#((#options, Effect::#effects)),*], option_params: &[#((#keys, #slots)),*],
        }));
    }
}

impl ToTokens for ObjectType {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (name, size, parent) = (&self.name, number(self.size), option(self.parent.map(number)));
        let message = option(self.message.map(|(at, allocate)| {
            let (at, allocate) = (number(at), number(allocate));
            quote!((#at, #allocate))
        }));
        tokens.extend(
            quote!(ObjectType { name: #name, size: #size, message: #message, parent: #parent }),
        );
    }
}

impl ToTokens for Record {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let arrays = self.arrays.iter().map(|&(at, len, size, is_changed)| {
            let [at, len, size] = [at, len, size].map(number);
            quote!(RecordArray { at: #at, len: #len, size: #size, is_changed: #is_changed })
        });
        let texts = self.texts.iter().map(|&(at, flag, allocate)| {
            let (at, flag, allocate) = (number(at), number(flag), number(allocate));
            quote!(RecordText { at: #at, flag: #flag, allocate: #allocate })
        });
        let (kind, size) = (handle_constant(&self.name), number(self.size));
        tokens.extend(quote!(Record { kind: &#kind, size: #size, arrays: &[#(#arrays),*], texts: &[#(#texts),*] }));
    }
}

impl ToTokens for Translated {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let with = |name: TokenStream, value: TokenStream| quote!(#name(#value));
        let kind = |name: &str| {
            let constant = handle_constant(name);
            quote!(&#constant)
        };
        let shape = match self {
            Self::Destructor { of, instead } => {
                let (of, instead) = (number(*of), option(instead.map(number)));
                quote!(Destructor { of: #of, instead: #instead })
            }
            Self::Peer { name, export, selector, per } => {
                let per = option(per.map(number));
                let (kind, export, selector) = (kind(name), number(*export), number(*selector));
                quote!(Peer(Peer { kind: #kind, export: #export, selector: #selector, name: #per }))
            }
            Self::Owned(name) => with(quote!(Owned), kind(name)),
            Self::Borrowed(name) => with(quote!(Borrowed), kind(name)),
            Self::Text { lasts, optional } => {
                let lasts = variant(lasts);
                quote!(Text { lasts: Lasts::#lasts, optional: #optional })
            }
            Self::Measured { measure, free } => {
                let (measure, free) = (number(*measure), option(free.map(number)));
                quote!(Measured { measure: #measure, free: #free })
            }
            Self::Within(slot) => with(quote!(Within), number(*slot).into_token_stream()),
            Self::Stored(label) => quote!(Stored(#label)),
            Self::Context => quote!(Context),
            Self::Annex(slot) => with(quote!(Annex), number(*slot).into_token_stream()),
        };
        tokens.extend(quote!(Translated(&Translated::#shape)));
    }
}
