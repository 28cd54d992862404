//! Lowers the bodies of structs, unions and enums.

use wasmify_wit::interface::{Enum, Field, Scalar, Struct, Type, TypeKind, Variant};

use super::index::{DefId, DefKind, text};
use super::types::{Argument, Scope, type_argument};
use super::value::wrap;
use super::{Lowered, Reader, attributes, names};
use crate::syntax::generic_arguments;

impl Reader<'_> {
    /// Adds the public C types that no declaration mentions, since C takes many through `void *`.
    /// Returns their names.
    pub(super) fn read_types(&mut self, declared: &[DefId]) -> Vec<String> {
        self.define_pending();
        let used = self.interface.types.clone();
        for &id in declared {
            let def = self.index.defs[id].clone();
            let for_c = match &def.kind {
                DefKind::Struct(item, _) => attributes::repr(&item.attrs).c,
                DefKind::Enum(item) => {
                    let repr = attributes::repr(&item.attrs);
                    repr.c || repr.integer.is_some()
                }
                DefKind::Alias(_) => def.owner.is_none(),
                _ => false,
            };
            if for_c && def.public {
                // A type that nothing uses needs no reason for being left out.
                let _ = self.instance(id, Vec::new());
            }
        }
        self.define_pending();
        self.interface.types.keys().filter(|name| !used.contains_key(*name)).cloned().collect()
    }

    pub(super) fn define_pending(&mut self) {
        while let Some((name, id, scope)) = self.pending.pop_front() {
            let kind = match &self.index.defs[id].clone().kind {
                DefKind::Struct(item, union) => self.define_struct(id, &scope, item, *union),
                DefKind::Enum(item) => self.define_enum(&scope, item),
                _ => Ok(TypeKind::Opaque),
            };
            match (kind, self.interface.types.get_mut(&name)) {
                (Ok(kind), Some(def)) => def.kind = kind,
                (Err(why), _) => drop(self.why_opaque.insert(name, why)),
                (_, None) => {}
            }
        }
    }

    fn define_struct(
        &mut self,
        id: DefId,
        scope: &Scope,
        item: &syn::ItemStruct,
        union: bool,
    ) -> Lowered<TypeKind> {
        let repr = attributes::repr(&item.attrs);
        let is_newtype =
            matches!(&item.fields, syn::Fields::Unnamed(fields) if fields.unnamed.len() == 1);
        if !repr.c && !is_newtype && !item.fields.is_empty() {
            return Err("is not `#[repr(C)]`, so its layout is unknown".into());
        }
        let mut def = Struct { union, packed: repr.packed, align: repr.align, ..Struct::default() };
        for (position, field) in item.fields.iter().enumerate() {
            let member = field.ident.as_ref().map_or(position.to_string(), text);
            let name = if field.ident.is_some() { member.clone() } else { format!("_{position}") };
            let mut ty = &field.ty;
            match helper(ty) {
                Some((helper, path)) if helper == "__BindgenUnionField" => {
                    (def.union, ty) = (true, type_argument(path).unwrap_or(ty));
                }
                Some((helper, path)) if helper == "__BindgenBitfieldUnit" => {
                    def.fields.extend(self.unit_alignment(scope, &name, path));
                }
                _ => {}
            }
            let ty = (self.lower(scope, ty))
                .map_err(|why| format!("has no known layout: in its field `{member}`, {why}"))?;
            let member = matches!(field.vis, syn::Visibility::Public(_)).then_some(member);
            def.fields.push(Field { name, docs: attributes::docs(&field.attrs), ty, member });
        }
        // This is bindgen's stand-in for a type whose size it does not know.
        if matches!(&def.fields[..], [only] if only.name == "_address" && only.ty == Type::Scalar(Scalar::U8))
        {
            return Ok(TypeKind::Opaque);
        }
        def.bit_fields = self.bit_fields(id, &def.fields);
        Ok(TypeKind::Struct(def))
    }

    /// Older bindgen gives a unit of bit fields its alignment by a second argument.
    fn unit_alignment(&mut self, scope: &Scope, unit: &str, path: &syn::Path) -> Option<Field> {
        let second = generic_arguments(path.segments.last()?).nth(1)?;
        let syn::GenericArgument::Type(align) = second else { return None };
        let ty = Type::Array(Box::new(self.lower(scope, align).ok()?), 0);
        Some(added_field(format!("{unit}_align"), ty))
    }

    /// The C type that one of bindgen's generic types stands for.
    pub(super) fn bindgen_helper(&self, name: &str, arguments: &[Argument]) -> Option<Type> {
        let (Argument::Type(Ok(first)), rest) = arguments.split_first()? else { return None };
        let array = |element: &Type, len| Type::Array(Box::new(element.clone()), len);
        match (name, first, rest) {
            ("__IncompleteArrayField", _, []) => Some(array(first, 0)),
            ("__BindgenOpaqueArray", _, [Argument::Length(len)]) => Some(array(first, *len)),
            ("__BindgenOpaqueArray" | "__BindgenBitfieldUnit", _, []) => Some(first.clone()),
            ("__BindgenBitfieldUnit", Type::Array(byte, len), [Argument::Type(Ok(align))]) => Some(
                array(byte, len.checked_next_multiple_of(self.interface.layout(align)?.align)?),
            ),
            _ => None,
        }
    }

    /// A 128-bit integer, which is also how bindgen writes `long double`, as its two halves.
    pub(super) fn wide_integer(&mut self, name: &str) -> Type {
        let half = |name: &str| added_field(name.into(), Type::Scalar(Scalar::U64));
        let fields = vec![half("low"), half("high")];
        let kind = TypeKind::Struct(Struct { fields, align: Some(16), ..Struct::default() });
        let taken = |name: &str| self.interface.types.get(name).is_some_and(|def| def.kind != kind);
        let name = names::unique(format!("{name}_halves"), taken);
        self.why_opaque.insert(name.clone(), "is 128 bits wide".into());
        self.declare(name, "A 128-bit number.".into(), kind)
    }

    pub(super) fn define_enum(&mut self, scope: &Scope, item: &syn::ItemEnum) -> Lowered<TypeKind> {
        if item.variants.iter().any(|variant| !variant.fields.is_empty()) {
            return Err("is a Rust enum that holds data".into());
        }
        if item.variants.iter().all(|variant| text(&variant.ident).starts_with("__")) {
            return Ok(TypeKind::Opaque);
        }
        let values = (0..item.variants.len()).map(|at| self.discriminant(scope, item, at));
        let values = (values.collect::<Option<Vec<_>>>())
            .ok_or("has a discriminant that wasmify cannot work out")?;
        let repr = attributes::repr(&item.attrs);
        let candidates: &[Scalar] = match repr.integer {
            Some(Scalar::Size) => &[Scalar::U64],
            Some(Scalar::SSize) => &[Scalar::I64],
            Some(ref integer) => std::slice::from_ref(integer),
            None if repr.c => &[Scalar::I32, Scalar::U32],
            None if values.len() == 1 => &[],
            None => &[Scalar::U8, Scalar::I8, Scalar::U16, Scalar::I16, Scalar::I32],
        };
        let fits = |repr: &&Scalar| values.iter().all(|&value| wrap(value, **repr) == value);
        let repr = *candidates.iter().find(fits).ok_or("has no `#[repr]` that C can use")?;
        let variants = item.variants.iter().zip(values).map(|(variant, value)| Variant {
            name: text(&variant.ident),
            docs: attributes::docs(&variant.attrs),
            value,
        });
        Ok(TypeKind::Enum(Enum { repr, variants: variants.collect() }))
    }

    pub(super) fn discriminant(
        &mut self,
        scope: &Scope,
        item: &syn::ItemEnum,
        position: usize,
    ) -> Option<i128> {
        let ty = attributes::repr(&item.attrs).integer.unwrap_or(Scalar::SSize);
        let earlier = item.variants.iter().enumerate().take(position + 1);
        let mut stated = earlier.filter_map(|(at, it)| Some((at, &it.discriminant.as_ref()?.1)));
        match stated.next_back() {
            Some((at, expr)) => Some(self.integer(scope, expr, ty)? + (position - at) as i128),
            None => Some(position as i128),
        }
    }
}

/// A field that the Rust source does not have.
fn added_field(name: String, ty: Type) -> Field {
    Field { name, docs: String::new(), ty, member: None }
}

/// The last name in a type's path, and the path.
fn helper(ty: &syn::Type) -> Option<(&syn::Ident, &syn::Path)> {
    let syn::Type::Path(ty) = ty else { return None };
    Some((&ty.path.segments.last()?.ident, &ty.path))
}
