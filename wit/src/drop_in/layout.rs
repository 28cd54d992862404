//! Sizes and offsets on the host. The tables hold a `repr(C)` copy of each struct, so that rustc
//! works them out for whatever target it builds for.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{Mapped, Tables, number, option};
use crate::guest::source_name;
use crate::interface::{Scalar, Struct, Type, TypeKind};
use crate::names::Namer;
use crate::recipe::{Annotation, Role};

impl<'a> Tables<'a> {
    /// The struct that `ty` is, and its name.
    pub(super) fn structure(&self, ty: &Type) -> Mapped<(&'a str, &'a Struct)> {
        let named = match self.interface.resolve(ty) {
            Type::Named(name) => self.interface.types.get_key_value(name),
            _ => None,
        };
        match named.map(|(name, def)| (name, &def.kind)) {
            Some((name, TypeKind::Struct(def))) if def.union => {
                Err(format!("`{name}` is a union, and nothing says which member is in use"))
            }
            Some((name, TypeKind::Struct(def))) => Ok((name, def)),
            _ => Err("it is not a struct".to_owned()),
        }
    }

    /// A Rust type with the host's layout.
    pub(super) fn host_type(&mut self, ty: &Type) -> Mapped<TokenStream> {
        Ok(match (self.interface.resolve(ty), self.scalar(ty)) {
            (_, Some(scalar)) => host_scalar(scalar),
            (Type::Void, _) => quote!(()),
            (Type::Pointer(_) | Type::Function(_), _) => quote!(*mut u8),
            (Type::Array(element, len), _) => {
                let (element, len) = (self.host_type(element)?, number(*len));
                quote!([#element; #len])
            }
            _ => {
                let (name, def) = self.structure(ty)?;
                let fields = def.fields.iter().map(|field| self.host_type(&field.ty));
                let fields = fields.collect::<Mapped<Vec<_>>>()?;
                let packed = def.packed.map(number).map(|to| quote!(, packed(#to)));
                let align = def.align.map(number).map(|to| quote!(, align(#to)));
                let copy = copy_name(name);
                self.layouts.insert(
                    name,
                    quote!(#[repr(C #packed #align)] pub struct #copy(#(pub #fields),*);),
                );
                self.relied_on.insert(name);
                quote!(#copy)
            }
        })
    }

    pub(super) fn host_size(&mut self, ty: &Type) -> Mapped<TokenStream> {
        self.host_type(ty).map(|ty| quote!(size_of::<#ty>()))
    }

    pub(super) fn host_offset(&mut self, ty: &Type, field: usize) -> Mapped<TokenStream> {
        let (copy, field) = (self.host_type(ty)?, number(field));
        Ok(quote!(offset_of!(#copy, #field)))
    }

    pub(super) fn guest_size(&self, ty: &Type) -> Mapped<u32> {
        let size = self.interface.layout(ty).map(|layout| layout.size).filter(|size| *size > 0);
        size.ok_or_else(|| "what it points to has no size".to_owned())
    }

    /// The size of an array's element, if an array of them is the same bytes on both sides and any
    /// bytes are valid.
    pub(super) fn same_bytes(&self, element: &Type) -> Option<u32> {
        use Scalar::*;
        match self.interface.resolve(element) {
            Type::Void => Some(1),
            Type::Scalar(Bool | Long | ULong | Size | SSize) => None,
            Type::Scalar(scalar) => Some(scalar.size()),
            _ => None,
        }
    }

    /// The number that `ty` is, or that represents it.
    pub(super) fn scalar(&self, ty: &Type) -> Option<Scalar> {
        match (self.interface.resolve(ty), self.interface.definition(ty)) {
            (Type::Scalar(scalar), _) => Some(*scalar),
            (_, Some(TypeKind::Enum(def))) => Some(def.repr),
            _ => None,
        }
    }

    /// The runtime's `Number`. `lifted` is whether its value may come from the guest.
    pub(super) fn number(
        &mut self,
        ty: &Type,
        note: &Annotation,
        lifted: bool,
    ) -> Mapped<TokenStream> {
        let scalar = self.scalar(ty).ok_or("it is not a number")?;
        let mut keys = Vec::new();
        if let (Type::Named(name), true) = (self.interface.resolve(ty), lifted)
            && let Some((name, def)) = self.interface.types.get_key_value(name)
            && let TypeKind::Enum(def) = &def.kind
        {
            let values = def.variants.iter().map(|variant| number(variant.value));
            keys.push(quote!(valid: &[#(#values),*]));
            self.relied_on.insert(name);
        } else if scalar == Scalar::Bool {
            keys.push(quote!(valid: &[0, 1]));
        }
        if let Some(lowest) =
            note.status.as_ref().map(|it| self.status(it)).transpose()?.and_then(|it| it.lowest)
        {
            let lowest = number(lowest);
            keys.push(quote!(lowest: #lowest));
        }
        if let Some(fault) = &note.fault {
            let fault = option(Some(number(self.constant(fault)?)));
            keys.push(quote!(fault: #fault));
        }
        keys.extend((lifted && note.is == Some(Role::In)).then(|| quote!(fixed: true)));
        let base = scalar_constant(scalar);
        Ok(if keys.is_empty() { quote!(#base) } else { quote!(Number { #(#keys,)* ..#base }) })
    }

    /// The arguments of `__same_type!` for one of the crate's types, if it has a public path.
    pub(super) fn comparison(&self, name: &str) -> Option<TokenStream> {
        let def = self.interface.types.get(name)?;
        let path = def.path.as_ref()?.iter().map(|segment| source_name(segment));
        let own = quote!(crate #(::#path)*);
        match &def.kind {
            TypeKind::Struct(def) => {
                let fields = def.fields.iter().enumerate().filter_map(|(index, field)| {
                    let (member, index) = (source_name(field.member.as_ref()?), number(index));
                    Some(quote!(#member #index))
                });
                let (module, copy) = (format_ident!("{}", super::MODULE), copy_name(name));
                Some(quote!(struct #own, crate::#module::#copy; #(#fields)*))
            }
            TypeKind::Enum(def) => {
                let variants = def.variants.iter().map(|variant| source_name(&variant.name));
                Some(quote!(enum #own; #(#variants)*))
            }
            TypeKind::Alias(_) | TypeKind::Opaque => None,
        }
    }
}

/// A `Number` for each of C's arithmetic types.
pub(super) fn scalar_constants() -> TokenStream {
    use Scalar::*;
    let all =
        [Bool, Char, I8, U8, I16, U16, I32, U32, I64, U64, Long, ULong, Size, SSize, F32, F64];
    let constant = |scalar: Scalar| {
        let (name, host) = (scalar_constant(scalar), host_scalar(scalar));
        let (guest, signed) = (number(scalar.size()), scalar.is_signed());
        quote!(const #name: Number = Number::new(size_of::<#host>(), #guest, #signed);)
    };
    all.into_iter().map(constant).collect()
}

fn scalar_constant(scalar: Scalar) -> Ident {
    format_ident!("{}", format!("{scalar:?}").to_uppercase())
}

pub(super) fn host_scalar(scalar: Scalar) -> TokenStream {
    match scalar {
        Scalar::Long => quote!(c_long),
        Scalar::ULong => quote!(c_ulong),
        Scalar::Bool => quote!(u8),
        Scalar::Char => quote!(i8),
        other => crate::host::scalar(other),
    }
}

fn copy_name(name: &str) -> Ident {
    Namer::default().rust(&format!("Host_{name}"))
}
