//! What can be said about a sandboxed item, in `wasmify.toml` and in an attribute alike.

use std::num::NonZeroU32;

use proc_macro2::TokenStream;
use serde::{Deserialize, Serialize};
use syn::parse::Parser;
use syn::punctuated::Punctuated;

use crate::syntax::spell;

#[derive(Clone, Default, Deserialize, Serialize, PartialEq, Eq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[serde(expecting = "a table such as `{}` or `{ transient = true }`")]
pub struct Options {
    /// The sandbox, which all items with this name share.
    pub name: Option<String>,
    pub transient: bool,
    pub memory_mib: Option<u32>,
    pub deadline_ms: Option<u32>,
    /// The types to instantiate the item's type parameters with.
    pub types: Vec<String>,
    /// Whether the item is a private function of a sandboxed module. Such a function gets a stub
    /// only if the host calls it.
    #[serde(skip)]
    pub internal: bool,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> syn::Result<Options> {
        let mut options = Options::default();
        let parser = syn::meta::parser(|meta| {
            let number = || {
                let number = meta.value()?.parse::<syn::LitInt>()?.base10_parse()?;
                syn::Result::Ok(Some(NonZeroU32::get(number)))
            };
            match &*meta.path.get_ident().map(ToString::to_string).unwrap_or_default() {
                "name" => options.name = Some(meta.value()?.parse::<syn::LitStr>()?.value()),
                "transient" if meta.input.peek(syn::Token![=]) => {
                    options.transient = meta.value()?.parse::<syn::LitBool>()?.value;
                }
                "transient" => options.transient = true,
                "internal" => options.internal = true,
                "memory_mib" => options.memory_mib = number()?,
                "deadline_ms" => options.deadline_ms = number()?,
                "types" => {
                    let list;
                    syn::parenthesized!(list in meta.input);
                    let types = Punctuated::<syn::Type, syn::Token![,]>::parse_terminated(&list)?;
                    options.types = types.iter().map(spell).collect();
                }
                _ => {
                    return Err(meta.error(
                        "the options are `name`, `transient`, `memory_mib`, `deadline_ms` and `types`",
                    ));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(options)
    }

    /// Why an entry of `wasmify.toml` cannot be used.
    pub fn problem(&self) -> Option<String> {
        if [self.memory_mib, self.deadline_ms].contains(&Some(0)) {
            return Some("a limit cannot be 0; leave it out for the default".to_owned());
        }
        let broken = self.types.iter().find(|ty| syn::parse_str::<syn::Type>(ty).is_err());
        broken.map(|ty| format!("`{ty}` is not a Rust type"))
    }

    /// The `#[sandbox]` attribute with these options. Types are printed from their tokens, so that
    /// one cannot bring a comment or a line break into the source.
    pub fn attribute(&self) -> String {
        let types: Vec<_> = self.parsed_types().iter().map(spell).collect();
        let options = [
            self.name.as_ref().map(|name| format!("name = {name:?}")),
            self.transient.then(|| "transient = true".to_owned()),
            self.memory_mib.map(|mib| format!("memory_mib = {mib}")),
            self.deadline_ms.map(|ms| format!("deadline_ms = {ms}")),
            (!types.is_empty()).then(|| format!("types({})", types.join(", "))),
            self.internal.then(|| "internal".to_owned()),
        ];
        match &*options.into_iter().flatten().collect::<Vec<_>>() {
            [] => "#[wasmify_runtime::sandbox]".to_owned(),
            options => format!("#[wasmify_runtime::sandbox({})]", options.join(", ")),
        }
    }

    pub fn parsed_types(&self) -> Vec<syn::Type> {
        self.types.iter().filter_map(|ty| syn::parse_str(ty).ok()).collect()
    }
}
