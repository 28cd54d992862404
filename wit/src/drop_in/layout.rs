//! Sizes, offsets and numbers. They are the guest's, and the crate asserts that the host's are equal.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::{Mapped, Tables, number, option};
use crate::guest::source_name;
use crate::interface::{Scalar, Struct, Type, TypeKind};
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

    /// The size of a parameter or a result.
    pub(super) fn slot_size(&self, ty: &Type) -> u32 {
        self.interface.layout(ty).map_or(0, |layout| layout.size)
    }

    pub(super) fn size(&self, ty: &Type) -> Mapped<u32> {
        let size = Some(self.slot_size(ty)).filter(|size| *size > 0);
        size.ok_or_else(|| "what it points to has no size".to_owned())
    }

    /// The offset of a struct's field, which the function in hand then relies on.
    pub(super) fn offset(&mut self, ty: &Type, field: usize) -> Mapped<Literal> {
        let (name, def) = self.structure(ty)?;
        let layout = self.interface.struct_layout(def);
        self.relied_on.insert(name);
        Ok(number(layout.ok_or_else(|| format!("`{name}` has no size"))?.offsets[field]))
    }

    /// The size of an array's element, if that is a number for which any bytes are valid.
    pub(super) fn same_bytes(&self, element: &Type) -> Option<u32> {
        match self.interface.resolve(element) {
            Type::Void => Some(1),
            Type::Scalar(Scalar::Bool) => None,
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
                let layout = self.interface.struct_layout(def)?;
                let fields = def.fields.iter().zip(layout.offsets).filter_map(|(field, offset)| {
                    let (member, offset) = (source_name(field.member.as_ref()?), number(offset));
                    Some(quote!(#member #offset))
                });
                let size = number(layout.whole.size);
                Some(quote!(struct #own, #size; #(#fields)*))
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
        let (name, size, signed) =
            (scalar_constant(scalar), number(scalar.size()), scalar.is_signed());
        quote!(const #name: Number = Number::new(#size, #signed);)
    };
    all.into_iter().map(constant).collect()
}

pub(super) fn scalar_constant(scalar: Scalar) -> Ident {
    format_ident!("{}", format!("{scalar:?}").to_uppercase())
}

pub(super) fn host_scalar(scalar: Scalar) -> TokenStream {
    match scalar {
        Scalar::Bool => quote!(u8),
        Scalar::Char => quote!(i8),
        other => crate::host::scalar(other),
    }
}
