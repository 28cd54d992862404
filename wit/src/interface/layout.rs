//! Sizes, alignments and offsets in the guest, by the C ABI of wasm64.

use super::{Interface, Struct, Type, TypeKind};

const POINTER: Layout = Layout { size: 8, align: 8 };

/// The room that a type takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// In bytes, with the padding at its end.
    pub size: u32,
    /// A power of two.
    pub align: u32,
}

/// Where the fields of a struct or a union lie.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructLayout {
    /// That of the struct itself.
    pub whole: Layout,
    /// One for each field.
    pub offsets: Vec<u32>,
}

impl Interface {
    /// `None` for `void`, an opaque type, and a type that holds one or is too large for a guest.
    pub fn layout(&self, ty: &Type) -> Option<Layout> {
        match self.resolve(ty) {
            Type::Void => None,
            Type::Scalar(scalar) => Some(Layout { size: scalar.size(), align: scalar.size() }),
            Type::Pointer(_) | Type::Function(_) => Some(POINTER),
            Type::Array(element, len) => {
                let element = self.layout(element)?;
                Some(Layout { size: element.size.checked_mul(*len)?, align: element.align })
            }
            named => match self.definition(named)? {
                TypeKind::Struct(def) => Some(self.struct_layout(def)?.whole),
                TypeKind::Enum(def) => self.layout(&Type::Scalar(def.repr)),
                TypeKind::Alias(_) | TypeKind::Opaque => None,
            },
        }
    }

    /// `None` if a field has no [layout](Self::layout).
    pub fn struct_layout(&self, def: &Struct) -> Option<StructLayout> {
        let mut offsets = Vec::with_capacity(def.fields.len());
        let (mut end, mut align) = (0u32, def.align.unwrap_or(1));
        for field in &def.fields {
            let layout = self.layout(&field.ty)?;
            let field_align = layout.align.min(def.packed.unwrap_or(u32::MAX));
            let offset = if def.union { 0 } else { end.checked_next_multiple_of(field_align)? };
            offsets.push(offset);
            end = end.max(offset.checked_add(layout.size)?);
            align = align.max(field_align);
        }
        let size = end.checked_next_multiple_of(align)?;
        Some(StructLayout { whole: Layout { size, align }, offsets })
    }
}
