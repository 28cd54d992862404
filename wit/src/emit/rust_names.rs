//! How the generated crate spells the interface's names and types.

use std::collections::BTreeMap;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};

use crate::abi::{self, Flat};
use crate::interface::{Interface, Scalar, Signature, Struct, Type, TypeKind};
use crate::names::Namer;

/// What generated code names without a path, where a type or a constant could get in the way.
const RESERVED: &[&str] = &[
    "Clone",
    "Default",
    "Err",
    "Functions",
    "None",
    "Ok",
    "Option",
    "Some",
    "bool",
    "constants",
    "core",
    "f32",
    "f64",
    "functions",
    "glue",
    "i128",
    "i16",
    "i32",
    "i64",
    "i8",
    "isize",
    "raw",
    "rt",
    "std",
    "str",
    "types",
    "u16",
    "u32",
    "u64",
    "u8",
    "usize",
];

pub struct RustNames<'a> {
    pub interface: &'a Interface,
    types: BTreeMap<&'a str, Ident>,
    /// In the interface's order.
    pub functions: Vec<Ident>,
    pub statics: Vec<Ident>,
    pub constants: Vec<Ident>,
}

impl<'a> RustNames<'a> {
    pub fn new(interface: &'a Interface) -> Self {
        let (mut types, mut methods) = (Namer::reserving(RESERVED), Namer::default());
        let mut constants = Namer::reserving(&["EXPORTS"]);
        Self {
            interface,
            types: interface.types.keys().map(|name| (&**name, types.rust(name))).collect(),
            functions: interface.functions.iter().map(|f| methods.rust(&f.name)).collect(),
            statics: interface.statics.iter().map(|s| methods.rust(&s.name)).collect(),
            constants: interface.constants.iter().map(|c| constants.rust(&c.name)).collect(),
        }
    }

    pub fn type_name(&self, name: &str) -> &Ident {
        &self.types[name]
    }

    pub fn function(&self, name: &str) -> &Ident {
        let index = self.interface.functions.iter().position(|function| function.name == name);
        &self.functions[index.unwrap_or_default()]
    }

    /// The names of a struct's fields, then those of its bit fields' getters and setters.
    pub fn members(def: &Struct) -> (Vec<Ident>, Vec<(Ident, Ident)>) {
        let reserved: &[&str] = if def.union { &["get", "set"] } else { &[] };
        let mut namer =
            Namer::reserving(&[reserved, &["SIZE", "ALIGN", "default", "clone"]].concat());
        let fields = def.fields.iter().map(|field| namer.rust(&field.name)).collect();
        let bits = def.bit_fields.iter();
        (
            fields,
            bits.map(|bits| (namer.rust(&bits.name), namer.rust(&format!("set_{}", bits.name))))
                .collect(),
        )
    }

    /// The `Field` constant of a struct's field.
    pub fn field(&self, def: &str, field: usize) -> TokenStream {
        let owner = self.type_name(def);
        let member = match &self.interface.types[def].kind {
            TypeKind::Struct(def) => Self::members(def).0.swap_remove(field),
            _ => format_ident!("not_a_struct"),
        };
        quote!(raw::#owner::#member)
    }

    pub fn ty(&self, ty: &Type) -> TokenStream {
        match ty {
            Type::Void => quote!(rt::Void),
            Type::Scalar(kind) => scalar(*kind),
            Type::Pointer(pointer) => {
                let to = self.ty(&pointer.to);
                quote!(rt::Ptr<#to>)
            }
            Type::Function(signature) => {
                let (args, result) = self.callable(signature);
                quote!(rt::FnPtr<#args, #result>)
            }
            Type::Array(element, len) => {
                let (element, len) = (self.ty(element), Literal::u32_unsuffixed(*len));
                quote!([#element; #len])
            }
            Type::Named(name) => {
                let name = self.type_name(name);
                quote!(raw::#name)
            }
        }
    }

    /// As [`ty`](Self::ty), with `()` for `void`.
    pub fn result(&self, ty: &Type) -> TokenStream {
        match self.interface.resolve(ty) {
            Type::Void => quote!(()),
            _ => self.ty(ty),
        }
    }

    /// The argument tuple and the result of a function pointer, as C passes them.
    pub fn callable(&self, signature: &Signature) -> (TokenStream, TokenStream) {
        // The host's `char` is `u8`, and C expects it with its sign extended.
        let direct = |ty: &Type| match self.interface.resolve(ty) {
            Type::Scalar(Scalar::Char) => quote!(i8),
            _ => self.ty(ty),
        };
        let (params, result) = abi::passed(self.interface, signature);
        let args = params.iter().map(|(_, ty)| direct(ty));
        (quote!((#(#args,)*)), result.map_or(quote!(()), direct))
    }
}

/// `char` is a byte, so that strings are `[u8]`. `long` has the width of a pointer on both sides.
pub fn scalar(scalar: Scalar) -> TokenStream {
    match scalar {
        Scalar::Bool => quote!(bool),
        Scalar::Char | Scalar::U8 => quote!(u8),
        Scalar::I8 => quote!(i8),
        Scalar::I16 => quote!(i16),
        Scalar::U16 => quote!(u16),
        Scalar::I32 => quote!(i32),
        Scalar::U32 => quote!(u32),
        Scalar::I64 => quote!(i64),
        Scalar::U64 => quote!(u64),
        Scalar::Long | Scalar::SSize => quote!(isize),
        Scalar::ULong | Scalar::Size => quote!(usize),
        Scalar::F32 => quote!(f32),
        Scalar::F64 => quote!(f64),
    }
}

/// A pointer is its address.
pub fn flat_type(flat: Flat) -> TokenStream {
    match flat {
        Flat::Number(number) => scalar(number),
        Flat::Pointer => quote!(u64),
    }
}

pub fn number(value: impl TryInto<i128>) -> Literal {
    Literal::i128_unsuffixed(value.try_into().unwrap_or(i128::MAX))
}

pub fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

/// A field's index, or an identifier of the source's, which may be a keyword.
pub fn source_name(name: &str) -> TokenStream {
    match name.parse::<u32>() {
        Ok(index) => number(index).into_token_stream(),
        Err(_) => {
            Ident::new_raw(name.trim_start_matches("r#"), Span::call_site()).into_token_stream()
        }
    }
}

/// The source's name and the offset of each field that `offset_of!` can name.
pub fn public_fields(
    def: &Struct,
    offsets: Vec<u32>,
) -> impl Iterator<Item = (TokenStream, Literal)> {
    let fields = def.fields.iter().zip(offsets);
    fields.filter_map(|(field, at)| Some((source_name(field.member.as_ref()?), number(at))))
}
