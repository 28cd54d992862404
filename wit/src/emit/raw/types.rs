//! Structs, unions, enums, aliases and opaque types.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::abi::{self, Passing};
use crate::emit::rust_file::docs_with_source;
use crate::emit::rust_names::{RustNames, flat_type, number, scalar};
use crate::interface::{Enum, Scalar, Struct, StructLayout, Type, TypeKind};
use crate::names::Namer;

pub fn generate(rust: &RustNames<'_>) -> TokenStream {
    let mut items = TokenStream::new();
    for (c_name, def) in &rust.interface.types {
        let (name, docs) = (rust.type_name(c_name), docs_with_source("", &def.docs));
        let layout = match &def.kind {
            TypeKind::Struct(def) => rust.interface.struct_layout(def),
            _ => None,
        };
        items.extend(docs);
        items.extend(match (&def.kind, layout) {
            (TypeKind::Alias(target), _) => {
                let target = rust.ty(target);
                quote!(pub type #name = #target;)
            }
            (TypeKind::Enum(def), _) => enumeration(name, def),
            (TypeKind::Struct(def), Some(layout)) => {
                let mut items = record(rust, name, def, &layout);
                items.extend(passed_as_scalar(rust, name, c_name));
                items
            }
            (TypeKind::Struct(_) | TypeKind::Opaque, _) => {
                quote!(#[derive(Debug)] pub enum #name {})
            }
        });
    }
    items
}

pub fn variant_names(def: &Enum) -> Vec<Ident> {
    let mut namer = Namer::default();
    def.variants.iter().map(|variant| namer.rust(&variant.name)).collect()
}

fn enumeration(name: &Ident, def: &Enum) -> TokenStream {
    let (repr, size, label) = (scalar(def.repr), number(def.repr.size()), name.to_string());
    let names = variant_names(def);
    let values: Vec<_> = def.variants.iter().map(|variant| number(variant.value)).collect();
    let default = def.variants.iter().position(|variant| variant.value == 0).unwrap_or(0);
    let attributes = def.variants.iter().enumerate().map(|(index, variant)| {
        let (docs, default) =
            (docs_with_source("", &variant.docs), (index == default).then(|| quote!(#[default])));
        quote!(#docs #default)
    });
    quote! {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(#repr)]
        pub enum #name {
            #(#attributes #names = #values,)*
        }

        impl glue::Integer for #name {
            fn widen(self) -> i128 {
                self as i128
            }

            fn from_wide(value: i128) -> Option<Self> {
                match value {
                    #(#values => Some(Self::#names),)*
                    _ => None,
                }
            }
        }

        impl glue::Scalar for #name {
            const CORE: glue::Core = <#repr as glue::Scalar>::CORE;

            fn lower(self, owner: &mut glue::Owner) -> rt::Result<u64> {
                glue::Scalar::lower(self as #repr, owner)
            }

            fn lift(bits: u64, owner: glue::Owner) -> rt::Result<Self> {
                let value = <#repr as glue::Scalar>::lift(bits, owner)? as i128;
                glue::Integer::from_wide(value).ok_or_else(|| glue::not_a_variant(#label, value))
            }
        }

        impl rt::Value for #name {
            rt::__scalar_value!(#size);
        }
    }
}

/// A struct or a union: the host's copy of a value, and a `Field` for each member.
fn record(rust: &RustNames<'_>, name: &Ident, def: &Struct, layout: &StructLayout) -> TokenStream {
    let (fields, accessors) = RustNames::members(def);
    let types: Vec<_> = def.fields.iter().map(|field| rust.ty(&field.ty)).collect();
    let offsets: Vec<_> = layout.offsets.iter().map(|offset| number(*offset)).collect();
    let docs = def.fields.iter().map(|field| docs_with_source("", &field.docs));
    let places = def.fields.iter().zip(&types).map(|(field, ty)| {
        let align = rust.interface.layout(&field.ty).map_or(1, |layout| layout.align);
        if align > def.packed.unwrap_or(align) { quote!(rt::Unaligned<#ty>) } else { quote!(#ty) }
    });
    let (size, align) = (number(layout.whole.size), number(layout.whole.align));
    let bit_fields = (!def.union).then(|| bit_fields(def, &fields, &accessors));
    let [members, methods, load, store, zero] = if def.union {
        [
            quote!(bytes: glue::Union<#size>),
            quote! {
                /// Reads the union as one of its members.
                pub fn get<__T: rt::Value>(&self, member: rt::Field<Self, __T>) -> rt::Result<__T> {
                    self.bytes.get(member)
                }

                /// Writes one of the union's members.
                pub fn set<__T: rt::Value>(&mut self, member: rt::Field<Self, __T>, value: __T) -> rt::Result<()> {
                    self.bytes.set(member, value)
                }
            },
            quote!(bytes: glue::Union::load(_bytes, _owner)),
            quote!(self.bytes.store(_bytes, _owner)?;),
            quote!(bytes: glue::Union::ZERO),
        ]
    } else {
        [
            quote!(#(#docs pub #fields: #types,)*),
            quote!(#bit_fields),
            quote!(#(#fields: rt::Value::load(&_bytes[#offsets..], _owner)?,)*),
            quote!(#(rt::Value::store(&self.#fields, &mut _bytes[#offsets..], _owner)?;)*),
            quote!(#(#fields: rt::Value::zero(),)*),
        ]
    };
    quote! {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct #name { #members }

        impl #name {
            #(pub const #fields: rt::Field<Self, #places> = rt::Field::at(#offsets);)*
            #methods
        }

        impl Default for #name {
            fn default() -> Self {
                rt::Value::zero()
            }
        }

        impl rt::Value for #name {
            const SIZE: u32 = #size;
            const ALIGN: u32 = #align;

            fn load(_bytes: &[u8], _owner: glue::Owner) -> rt::Result<Self> {
                Ok(Self { #load })
            }

            fn store(&self, _bytes: &mut [u8], _owner: &mut glue::Owner) -> rt::Result<()> {
                #store
                Ok(())
            }

            fn zero() -> Self {
                Self { #zero }
            }
        }
    }
}

fn bit_fields(def: &Struct, fields: &[Ident], accessors: &[(Ident, Ident)]) -> TokenStream {
    let accessors = def.bit_fields.iter().zip(accessors).filter_map(|(bits, (get, set))| {
        let unit = &fields[def.fields.iter().position(|field| field.name == bits.unit)?];
        let ty = if bits.ty == Scalar::Char { quote!(i8) } else { scalar(bits.ty) };
        let (offset, width, signed) =
            (number(bits.offset), number(bits.width), bits.ty.is_signed());
        Some(quote! {
            /// Reads the bit field.
            pub fn #get(&self) -> rt::Result<#ty> {
                glue::get_bits(&self.#unit, #offset, #width, #signed)
            }

            /// Writes the bit field, unless the value needs more bits than it has.
            pub fn #set(&mut self, value: #ty) -> rt::Result<()> {
                glue::set_bits(&mut self.#unit, #offset, #width, #signed, value as i128)
            }
        })
    });
    accessors.collect()
}

/// C passes a struct of one scalar as that scalar.
fn passed_as_scalar(rust: &RustNames<'_>, name: &Ident, c_name: &str) -> Option<TokenStream> {
    let Passing::Direct(flat) = abi::passing(rust.interface, &Type::Named(c_name.to_owned()))
    else {
        return None;
    };
    let inner = flat_type(flat);
    Some(quote! {
        impl glue::Scalar for #name {
            const CORE: glue::Core = <#inner as glue::Scalar>::CORE;

            fn lower(self, owner: &mut glue::Owner) -> rt::Result<u64> {
                glue::lower_struct(self, owner)
            }

            fn lift(bits: u64, owner: glue::Owner) -> rt::Result<Self> {
                rt::Value::load(&bits.to_le_bytes(), owner)
            }
        }
    })
}
