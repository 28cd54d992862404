//! How a type of another crate crosses. It is only ever made through that crate's safe API.

use quote::ToTokens;
use syn::{ImplItem, Item, Type};

use super::{Class, generics};
use crate::rust::model::Def;
use crate::rust::model::names::{self, SCALARS, impls_of};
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
    /// A derived `Debug`, which only the guest parses.
    Described,
}

/// The type of a field of a struct that is described.
pub enum Leaf {
    /// It has `FromStr`, and this name.
    Scalar(proc_macro2::TokenStream),
    Optional(Box<Type>),
    Named(Def),
}

/// Whether any code can write every value of the type as a literal.
pub fn is_open(def: Def) -> bool {
    let sealed =
        |attrs: &[syn::Attribute]| attrs.iter().any(|it| it.path().is_ident("non_exhaustive"));
    let open = match def.item {
        Item::Struct(_) => has_public_fields(def) && !sealed(def.attrs()),
        Item::Enum(item) => !item.variants.iter().any(|variant| sealed(&variant.attrs)),
        _ => false,
    };
    open && !has_drop(def)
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
        2..=4 if has("FromIterator<(0, 1)>") => Conversion::Items(2),
        1 | 2 if has("FromIterator<0>") => Conversion::Items(1),
        1.. => return None,
        _ if has("AsRef<[u8]>") && has("From<Vec<u8>>") => Conversion::Bytes,
        _ if has("Display") && has("FromStr") => Conversion::Parsed,
        _ if has("AsRef<str>") && has("From<String>") => Conversion::FromString,
        _ if has("AsRef<str>") && has_new => Conversion::New,
        _ if has("Display") && has("From<0>") => Conversion::Message,
        _ if is_described(def) => Conversion::Described,
        _ => return None,
    })
}

/// Whether a type is `Copy`, and its `Debug` shows all that it holds.
fn is_described(def: Def) -> bool {
    let derives = def.0.cfg.derives(def.attrs());
    let is_plain = match def.item {
        Item::Enum(item) => item.variants.iter().all(|it| {
            it.fields.iter().all(|it| leaf(def, &it.ty).is_some())
                && it.discriminant.iter().all(|it| matches!(it.1, syn::Expr::Lit(_)))
        }),
        Item::Struct(_) => def.fields().iter().all(|it| leaf(def, &it.ty).is_some()),
        _ => false,
    };
    is_plain && ["Copy", "Debug"].iter().all(|name| derives.iter().any(|it| it == name))
}

pub fn leaf(of: Def, ty: &Type) -> Option<Leaf> {
    let Type::Path(path) = ty else { return None };
    let last = path.path.segments.last()?;
    match generics::argument(last) {
        Some(inner) if last.ident == "Option" => {
            leaf(of, &inner).map(|_| Leaf::Optional(inner.into()))
        }
        Some(_) => None,
        None if last.ident != "char" && SCALARS.iter().any(|it| last.ident == it) => {
            Some(Leaf::Scalar(last.to_token_stream()))
        }
        None if last.ident.to_string().starts_with("NonZero") => {
            Some(Leaf::Scalar(quote::quote!(__rt::std::num::#last)))
        }
        None => names::local_type(of.scope(), ty).filter(|def| is_described(*def)).map(Leaf::Named),
    }
}
