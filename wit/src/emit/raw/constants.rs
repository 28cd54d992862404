//! The library's constants, with the values that they have in the guest.

use std::ffi::CString;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};

use super::types::variant_names;
use crate::emit::rust_file::docs_with_source;
use crate::emit::rust_names::{RustNames, number};
use crate::interface::{Scalar, Type, TypeKind, Value};

pub fn generate(rust: &RustNames<'_>) -> TokenStream {
    let constants = rust.interface.constants.iter().zip(&rust.constants);
    constants
        .filter_map(|(constant, name)| {
            let (ty, value) = match &constant.value {
                Value::Text(text) => text_constant(text),
                Value::Integer(value) => {
                    (rust.ty(&constant.ty), integer(rust, &constant.ty, *value)?)
                }
                Value::Float(value) => (rust.ty(&constant.ty), float(rust, &constant.ty, *value)?),
            };
            let docs = docs_with_source("", &constant.docs);
            Some(quote!(#docs pub const #name: #ty = #value;))
        })
        .collect()
}

fn text_constant(text: &[u8]) -> (TokenStream, TokenStream) {
    let (ty, literal) = match CString::new(text) {
        Ok(text) => (quote!(&core::ffi::CStr), Literal::c_string(&text)),
        Err(_) => (quote!(&[u8]), Literal::byte_string(text)),
    };
    (ty, quote!(#literal))
}

fn integer(rust: &RustNames<'_>, ty: &Type, value: i128) -> Option<TokenStream> {
    let (literal, address) = (number(value), number(value as u64));
    Some(match rust.interface.resolve(ty) {
        Type::Scalar(Scalar::Bool) => (value != 0).into_token_stream(),
        Type::Scalar(Scalar::Char) => number(value as u8).into_token_stream(),
        Type::Scalar(Scalar::F32 | Scalar::F64) => float(rust, ty, value as f64)?,
        Type::Scalar(_) => quote!(#literal),
        Type::Pointer(_) => quote!(rt::Ptr::from_bits(#address)),
        Type::Function(_) => quote!(rt::FnPtr::from_bits(#address)),
        named @ Type::Named(_) => {
            let path = rust.ty(named);
            match rust.interface.definition(named)? {
                TypeKind::Enum(def) => {
                    let index = def.variants.iter().position(|variant| variant.value == value)?;
                    let variant = &variant_names(def)[index];
                    quote!(#path::#variant)
                }
                TypeKind::Struct(def) if !def.union && def.fields.len() == 1 => {
                    let field = &RustNames::members(def).0[0];
                    let value = integer(rust, &def.fields[0].ty, value)?;
                    quote!(#path { #field: #value })
                }
                _ => return None,
            }
        }
        Type::Void | Type::Array(..) => return None,
    })
}

fn float(rust: &RustNames<'_>, ty: &Type, value: f64) -> Option<TokenStream> {
    let (name, literal) = match rust.interface.resolve(ty) {
        Type::Scalar(Scalar::F32) => {
            (quote!(f32), (value as f32).is_finite().then(|| Literal::f32_unsuffixed(value as f32)))
        }
        Type::Scalar(Scalar::F64) => {
            (quote!(f64), value.is_finite().then(|| Literal::f64_unsuffixed(value)))
        }
        _ => return None,
    };
    Some(match literal {
        Some(literal) => quote!(#literal),
        None if value.is_nan() => quote!(#name::NAN),
        None if value < 0.0 => quote!(#name::NEG_INFINITY),
        None => quote!(#name::INFINITY),
    })
}
