//! How a type of another crate crosses. It is only ever made through that crate's safe API.

use quote::ToTokens;
use syn::{ImplItem, Item};

use super::Class;
use crate::rust::model::Def;
use crate::rust::model::names::impls_of;
use crate::syntax::spell;

/// A way to take a type with private fields apart, and to make it again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conversion {
    /// Iteration and `FromIterator`, of single values or of pairs.
    Items(usize),
    /// `AsRef<[u8]>` and `From<Vec<u8>>`.
    Bytes,
    /// `Display` and `FromStr`.
    Parsed,
    /// `AsRef<str>` and `From<String>`.
    FromString,
    /// `AsRef<str>` and `new`.
    New,
    /// `bits` and `from_bits_truncate`.
    Flags,
    /// `Display`, and `From` any error.
    Message,
}

/// Whether any code can write every value of the type as a literal.
pub fn is_open(def: Def) -> bool {
    let sealed =
        |attrs: &[syn::Attribute]| attrs.iter().any(|it| it.path().is_ident("non_exhaustive"));
    let open = match def.item {
        Item::Struct(_) => has_public_fields(def),
        Item::Enum(item) => !item.variants.iter().any(|variant| sealed(&variant.attrs)),
        _ => false,
    };
    open && !sealed(def.attrs()) && !has_drop(def)
}

/// Whether all its fields are public, as those of an enum always are.
pub fn has_public_fields(def: Def) -> bool {
    matches!(def.item, Item::Enum(_))
        || def.fields().iter().all(|it| matches!(it.vis, syn::Visibility::Public(_)))
}

pub fn has_drop(def: Def) -> bool {
    impls_of(def).any(|(_, of)| of.is_some_and(|of| of.ident == "Drop"))
}

pub fn class(def: Def) -> Result<Class, String> {
    if is_open(def) {
        return Ok(Class::Value);
    }
    let krate = &def.0.package.name;
    conversion(def).map(Class::Converted).ok_or_else(|| {
        format!(
            "is private to the crate `{krate}`, which has no way to make it from its parts; pass \
             those, or keep it in a struct of your own that has `#[sandbox]`"
        )
    })
}

pub fn conversion(def: Def) -> Option<Conversion> {
    if let Item::Macro(call) = def.item {
        return (call.mac.path.segments.last()?.ident == "bitflags").then_some(Conversion::Flags);
    }
    let (mut traits, mut has_new) = (Vec::new(), false);
    for (block, of) in impls_of(def) {
        let block = block.as_impl()?;
        let mut name = of.map(spell).unwrap_or_default();
        for (index, parameter) in block.generics.type_params().enumerate() {
            for [open, close] in [["<", ">"], ["(", ","], [" ", ")"]] {
                name = name.replace(
                    &format!("{open}{}{close}", parameter.ident),
                    &format!("{open}{index}{close}"),
                );
            }
        }
        traits.push(name);
        has_new |= block.items.iter().any(|item| {
            matches!(item, ImplItem::Fn(it) if it.sig.ident == "new" && it.sig.inputs.len() == 1
                && it.sig.output.to_token_stream().to_string() == "-> Self")
        });
    }
    let has = |name: &str| traits.iter().any(|it| it == name);
    let parameters = def.generics()?.params.len();
    Some(match parameters {
        2 | 3 if has("FromIterator<(0, 1)>") => Conversion::Items(2),
        1 | 2 if has("FromIterator<0>") => Conversion::Items(1),
        1.. => return None,
        _ if has("AsRef<[u8]>") && has("From<Vec<u8>>") => Conversion::Bytes,
        _ if has("Display") && has("FromStr") => Conversion::Parsed,
        _ if has("AsRef<str>") && has("From<String>") => Conversion::FromString,
        _ if has("AsRef<str>") && has_new => Conversion::New,
        _ if has("Display") && has("From<0>") => Conversion::Message,
        _ => return None,
    })
}
