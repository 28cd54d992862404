//! WIT's types as Rust's, and their layouts.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use wit_bindgen_core::wit_parser::abi::{FlatTypes, WasmType};
use wit_bindgen_core::wit_parser::{Docs, Function, Handle, Resolve, Type, TypeDefKind, TypeId};

use super::World;
use super::facts::unalias;
use super::plan::Bound;
use crate::emit::rust_file;
use crate::emit::rust_names::number;
use crate::names::Namer;

impl World {
    /// The type as a value that owns its data. A borrow in it has the lifetime `life`.
    pub(super) fn owned(&self, ty: &Type, life: &TokenStream) -> TokenStream {
        let Type::Id(id) = ty else { return scalar(ty) };
        if !self.paths.contains_key(id) {
            return self.definition(*id, life);
        }
        let (path, life) = (self.path(*id), self.facts.of(ty).borrows.then(|| quote!(<#life>)));
        quote!(#path #life)
    }

    /// The Rust type behind a WIT type that has no fields or cases of its own, such as a list.
    pub(super) fn definition(&self, id: TypeId, life: &TokenStream) -> TokenStream {
        match &self.resolve.types[id].kind {
            TypeDefKind::List(element) => {
                let element = self.owned(element, life);
                quote!(Vec<#element>)
            }
            TypeDefKind::Handle(handle @ (Handle::Own(to) | Handle::Borrow(to))) => {
                let path = self.path(*to);
                match (handle, self.is_guests(*to)) {
                    (Handle::Own(_), true) => path,
                    (Handle::Borrow(_), true) => quote!(&#life #path),
                    (Handle::Own(_), false) => quote!(Arc<dyn #path>),
                    (Handle::Borrow(_), false) => quote!(crate::Borrowed<dyn #path>),
                }
            }
            TypeDefKind::Type(ty) => self.owned(ty, life),
            other => compound(other, |part| self.owned(part, life)).unwrap_or(quote!(())),
        }
    }

    /// The type as the parameter of an export, which borrows whatever the guest gets a copy of.
    fn parameter(&self, ty: &Type) -> TokenStream {
        let (facts, life) = (self.facts.of(ty), quote!('_));
        let owned = self.owned(ty, &life);
        match self.kind(ty) {
            Err(Type::String) => quote!(&str),
            Ok(TypeDefKind::List(element)) if !facts.owns => {
                let element = self.owned(element, &life);
                quote!(&[#element])
            }
            Ok(TypeDefKind::Handle(Handle::Borrow(to))) => {
                let path = self.path(*to);
                if self.is_guests(*to) { quote!(&#path) } else { quote!(&Arc<dyn #path>) }
            }
            Ok(TypeDefKind::Record(_) | TypeDefKind::Variant(_))
                if !facts.owns && (facts.heap || facts.handle) =>
            {
                quote!(&#owned)
            }
            Ok(other) => compound(other, |part| self.parameter(part)).unwrap_or(owned),
            Err(_) => owned,
        }
    }

    /// The name of each parameter of an export but `self`, its type, and whether that is an
    /// `impl Input`.
    pub(super) fn export_parameters(&self, bound: &Bound) -> Vec<(Ident, TokenStream, bool)> {
        let spell = |(name, ty)| match self.plain_element(&ty) {
            Some(element) => (name, quote!(impl crate::Input<#element>), true),
            None => (name, self.parameter(&ty), false),
        };
        parameters(bound).into_iter().map(spell).collect()
    }

    pub(super) fn result(&self, function: &Function) -> TokenStream {
        function.result.map_or(quote!(()), |ty| self.owned(&ty, &quote!('_)))
    }

    /// The result's type with a `Buffer` in place of its list of numbers. The list may be inside
    /// an `option` or a `result`.
    pub(super) fn in_place_result(&self, function: &Function) -> Option<TokenStream> {
        let buffer = |ty: &Type| self.plain_element(ty).map(|ty| quote!(crate::Buffer<#ty>));
        let ty = function.result.as_ref()?;
        match self.kind(ty).ok()? {
            TypeDefKind::Option(some) => buffer(some).map(|some| quote!(Option<#some>)),
            TypeDefKind::Result(result) => {
                let error = result.err.map_or(quote!(()), |ty| self.owned(&ty, &quote!('_)));
                buffer(result.ok.as_ref()?).map(|ok| quote!(Result<#ok, #error>))
            }
            _ => buffer(ty),
        }
    }

    pub(super) fn path(&self, id: TypeId) -> TokenStream {
        let (module, name) = &self.paths[&id];
        quote!(crate::#module::#name)
    }

    /// The runtime's `Layout` of these types as one tuple.
    pub(super) fn layout<'a>(&self, types: impl Iterator<Item = &'a Type> + Clone) -> TokenStream {
        let mut room = [WasmType::I32; Resolve::MAX_FLAT_PARAMS];
        let mut flat = FlatTypes::new(&mut room);
        let fits = types.clone().all(|ty| self.resolve.push_flat(ty, &mut flat));
        let flat = if fits { flat.to_vec().len() } else { Resolve::MAX_FLAT_PARAMS + 1 };
        let tuple = self.sizes.record(types);
        let [size, align, flat] =
            [tuple.size.size_wasm64(), tuple.align.align_wasm64(), flat].map(number);
        quote!(abi::Layout::new(#size, #align, #flat))
    }

    pub(super) fn is_guests(&self, resource: TypeId) -> bool {
        self.destructors.contains_key(&unalias(&self.resolve, resource))
    }

    /// The element of a list of numbers.
    fn plain_element(&self, ty: &Type) -> Option<TokenStream> {
        let TypeDefKind::List(element) = self.kind(ty).ok()? else { return None };
        let element = self.kind(element).err()?;
        (!matches!(element, Type::Bool | Type::Char | Type::String)).then(|| scalar(&element))
    }

    /// The definition behind any aliases, or the built-in type that they end in.
    fn kind(&self, ty: &Type) -> Result<&TypeDefKind, Type> {
        let Type::Id(id) = ty else { return Err(*ty) };
        match &self.resolve.types[unalias(&self.resolve, *id)].kind {
            TypeDefKind::Type(ty) => Err(*ty),
            kind => Ok(kind),
        }
    }
}

/// A function's parameters but `self`, under names that the generated body does not use.
pub fn parameters(bound: &Bound) -> Vec<(Ident, Type)> {
    let mut namer = Namer::reserving(&["cx", "lowerer"]);
    let params = bound.function.params.iter().skip(usize::from(bound.is_method()));
    params.map(|param| (namer.snake(&param.name), param.ty)).collect()
}

/// The WIT name of an item, and its comment.
pub fn docs(title: &str, docs: &Docs) -> TokenStream {
    rust_file::docs_with_source(&format!("`{title}`"), docs.contents.as_deref().unwrap_or_default())
}

/// Spells an option, a result or a tuple, and uses `spell` for each of its parts.
fn compound(kind: &TypeDefKind, spell: impl Fn(&Type) -> TokenStream) -> Option<TokenStream> {
    let optional = |ty: &Option<Type>| ty.as_ref().map_or(quote!(()), &spell);
    Some(match kind {
        TypeDefKind::Option(some) => {
            let some = spell(some);
            quote!(Option<#some>)
        }
        TypeDefKind::Result(result) => {
            let (ok, error) = (optional(&result.ok), optional(&result.err));
            quote!(Result<#ok, #error>)
        }
        TypeDefKind::Tuple(tuple) => {
            let parts = tuple.types.iter().map(&spell);
            quote!((#(#parts,)*))
        }
        _ => return None,
    })
}

fn scalar(ty: &Type) -> TokenStream {
    match ty {
        Type::Bool => quote!(bool),
        Type::U8 => quote!(u8),
        Type::U16 => quote!(u16),
        Type::U32 => quote!(u32),
        Type::U64 => quote!(u64),
        Type::S8 => quote!(i8),
        Type::S16 => quote!(i16),
        Type::S32 => quote!(i32),
        Type::S64 => quote!(i64),
        Type::F32 => quote!(f32),
        Type::F64 => quote!(f64),
        Type::Char => quote!(char),
        Type::String => quote!(String),
        Type::ErrorContext | Type::Id(_) => quote!(()),
    }
}
