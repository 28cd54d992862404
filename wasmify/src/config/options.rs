//! What can be said about a sandboxed item, in `wasmify.toml` and in an attribute alike.

use std::num::NonZeroU32;

use proc_macro2::TokenStream;
use serde::{Deserialize, Serialize};
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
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
    /// The environment variables that the sandbox may read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    /// What the sandbox's code uses and is content to go without, from [`ABSENCES`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<String>,
    /// Whether the item is a private function of a sandboxed module. Such a function gets a stub
    /// only if the host calls it.
    #[serde(skip)]
    pub internal: bool,
}

const ABSENCES: [&str; 6] = ["environment", "files", "network", "platform", "processes", "threads"];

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
                "types" => options.types = list::<syn::Type>(&meta)?.iter().map(spell).collect(),
                "env" => {
                    options.env = list::<syn::LitStr>(&meta)?.iter().map(|it| it.value()).collect()
                }
                "without" => {
                    options.without =
                        list::<syn::Ident>(&meta)?.iter().map(|it| it.to_string()).collect()
                }
                _ => {
                    return Err(meta.error(
                        "the options are `name`, `transient`, `memory_mib`, `deadline_ms`, `types`, `env` and `without`",
                    ));
                }
            }
            Ok(())
        });
        parser.parse2(tokens.clone())?;
        options.problem().map_or(Ok(options), |why| Err(syn::Error::new_spanned(tokens, why)))
    }

    /// Why the options cannot be used.
    pub fn problem(&self) -> Option<String> {
        if [self.memory_mib, self.deadline_ms].contains(&Some(0)) {
            return Some("a limit cannot be 0; leave it out for the default".to_owned());
        }
        if let Some(name) =
            self.env.iter().find(|it| it.is_empty() || it.contains(['=', '\0', '*']))
        {
            return Some(format!(
                "{name:?} is not the name of an environment variable; list each in full"
            ));
        }
        if let Some(word) = self.without.iter().find(|it| !ABSENCES.contains(&it.as_str())) {
            return Some(format!("`without` takes {}, and not {word:?}", ABSENCES.join(", ")));
        }
        let broken = self.types.iter().find(|ty| syn::parse_str::<syn::Type>(ty).is_err());
        broken.map(|ty| format!("`{ty}` is not a Rust type"))
    }

    /// The `#[sandbox]` attribute with these options. Types are printed from their tokens, so that
    /// one cannot bring a comment or a line break into the source.
    pub fn attribute(&self) -> String {
        let types: Vec<_> = self.parsed_types().iter().map(spell).collect();
        let env: Vec<_> = self.env.iter().map(|name| format!("{name:?}")).collect();
        let options = [
            self.name.as_ref().map(|name| format!("name = {name:?}")),
            self.transient.then(|| "transient = true".to_owned()),
            self.memory_mib.map(|mib| format!("memory_mib = {mib}")),
            self.deadline_ms.map(|ms| format!("deadline_ms = {ms}")),
            (!types.is_empty()).then(|| format!("types({})", types.join(", "))),
            (!env.is_empty()).then(|| format!("env({})", env.join(", "))),
            (!self.without.is_empty()).then(|| format!("without({})", self.without.join(", "))),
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

/// The parenthesised list after an option's name.
fn list<T: Parse>(meta: &ParseNestedMeta) -> syn::Result<Punctuated<T, syn::Token![,]>> {
    let list;
    syn::parenthesized!(list in meta.input);
    Punctuated::parse_terminated(&list)
}
