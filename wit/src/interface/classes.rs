//! The classes of types that a recipe's rules are stated in.

use super::{Interface, Scalar, Struct, Type, TypeKind};

impl Interface {
    /// What `ty` points to if it is a pointer, and otherwise `ty` itself.
    pub(crate) fn through_pointer<'a>(&'a self, ty: &'a Type) -> &'a Type {
        self.pointer(ty).map_or(ty, |pointer| &pointer.to)
    }

    pub(crate) fn points_to_bytes(&self, ty: &Type) -> bool {
        self.pointer(ty).is_some_and(|pointer| self.is_bytes(&pointer.to))
    }

    /// What a pointer points to, also if it is the only field of a struct.
    pub(crate) fn pointee<'a>(&'a self, ty: &'a Type) -> Option<&'a Type> {
        let ty = match self.definition(ty) {
            Some(TypeKind::Struct(def)) if !def.union && def.fields.len() == 1 => &def.fields[0].ty,
            _ => ty,
        };
        self.pointer(ty).map(|pointer| &pointer.to)
    }

    /// Whether two types point to the same type, whether `const` or not, or are the same struct
    /// around a pointer.
    pub(crate) fn same_pointee(&self, one: &Type, other: &Type) -> bool {
        match (self.pointer(one), self.pointer(other)) {
            (Some(one), Some(other)) => self.resolve(&one.to) == self.resolve(&other.to),
            _ => self.pointee(one).is_some() && self.resolve(one) == self.resolve(other),
        }
    }

    /// Whether `ty` points to data or to a function.
    pub(crate) fn is_pointer(&self, ty: &Type) -> bool {
        matches!(self.resolve(ty), Type::Pointer(_) | Type::Function(_))
    }

    /// The number that `ty` is, or that represents it if it is an enum.
    pub(crate) fn scalar(&self, ty: &Type) -> Option<Scalar> {
        match (self.resolve(ty), self.definition(ty)) {
            (Type::Scalar(scalar), _) => Some(*scalar),
            (_, Some(TypeKind::Enum(def))) => Some(def.repr),
            _ => None,
        }
    }

    pub(crate) fn is_integer(&self, ty: &Type) -> bool {
        self.scalar(ty).is_some_and(|scalar| !matches!(scalar, Scalar::F32 | Scalar::F64))
    }

    /// The struct or the union that `ty` is, and its name.
    pub(crate) fn structure(&self, ty: &Type) -> Option<(&str, &Struct)> {
        let Type::Named(name) = self.resolve(ty) else { return None };
        let (name, def) = self.types.get_key_value(name)?;
        if let TypeKind::Struct(def) = &def.kind { Some((name, def)) } else { None }
    }

    /// Whether an array of these is a run of bytes.
    pub(crate) fn is_bytes(&self, element: &Type) -> bool {
        matches!(
            self.resolve(element),
            Type::Void | Type::Scalar(Scalar::Char | Scalar::I8 | Scalar::U8)
        )
    }

    /// Whether a value holds no pointer, and so means the same in any sandbox.
    pub(crate) fn is_plain(&self, ty: &Type) -> bool {
        match self.resolve(ty) {
            Type::Void | Type::Scalar(_) => true,
            Type::Pointer(_) | Type::Function(_) => false,
            Type::Array(element, _) => self.is_plain(element),
            named => match self.definition(named) {
                Some(TypeKind::Struct(def)) => {
                    def.fields.iter().all(|field| self.is_plain(&field.ty))
                }
                other => matches!(other, Some(TypeKind::Enum(_))),
            },
        }
    }
}
