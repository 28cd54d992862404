//! How C passes values on wasm64. The guest's exports, the WIT and function pointers all follow
//! it, and the linker checks the outcome against each C definition.

use crate::interface::{Interface, Scalar, Signature, Type, TypeKind};

/// The canonical ABI passes more parameters than this through memory.
pub const MAX_FLAT_PARAMS: usize = 16;

/// What one parameter or result is in WebAssembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flat {
    /// Of a fixed width, and never `bool`, so that the guest passes on any bits as they are.
    Number(Scalar),
    Pointer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// `void`, or a struct with nothing in it.
    Nothing,
    Direct(Flat),
    /// As a pointer to a copy. For a result, the caller passes that pointer first.
    Indirect,
}

pub fn passing(interface: &Interface, ty: &Type) -> Passing {
    match (interface.layout(ty), single_scalar(interface, ty)) {
        (None, _) => Passing::Nothing,
        (Some(layout), _) if layout.size == 0 => Passing::Nothing,
        (_, Some(flat)) => Passing::Direct(flat),
        (_, None) => Passing::Indirect,
    }
}

/// The scalar that `ty` is, or that fills it.
fn single_scalar(interface: &Interface, ty: &Type) -> Option<Flat> {
    use Scalar::*;
    match interface.resolve(ty) {
        Type::Void => None,
        Type::Scalar(Bool) => Some(Flat::Number(U8)),
        Type::Scalar(Char) => Some(Flat::Number(I8)),
        Type::Scalar(Long | SSize) => Some(Flat::Number(I64)),
        Type::Scalar(ULong | Size) => Some(Flat::Number(U64)),
        Type::Scalar(scalar) => Some(Flat::Number(*scalar)),
        Type::Pointer(_) | Type::Function(_) => Some(Flat::Pointer),
        Type::Array(element, len) => single_scalar(interface, element).filter(|_| *len == 1),
        named => match interface.definition(named)? {
            TypeKind::Enum(def) => single_scalar(interface, &Type::Scalar(def.repr)),
            TypeKind::Struct(def) => {
                let size = |ty| interface.layout(ty).map_or(0, |layout| layout.size);
                let mut fields = def.fields.iter().filter(|field| size(&field.ty) != 0);
                match (fields.next(), fields.next()) {
                    (Some(only), None) if size(&only.ty) == size(ty) => {
                        single_scalar(interface, &only.ty)
                    }
                    _ => None,
                }
            }
            TypeKind::Alias(_) | TypeKind::Opaque => None,
        },
    }
}

/// The parameters and the result that really cross. An empty value is left out, and an indirect one
/// is a pointer.
pub fn passed<'a>(
    interface: &Interface,
    signature: &'a Signature,
) -> (Vec<(&'a str, Type)>, Option<&'a Type>) {
    let (mut params, mut result) = (Vec::new(), None);
    match passing(interface, &signature.result) {
        Passing::Nothing => {}
        Passing::Direct(_) => result = Some(&signature.result),
        Passing::Indirect => params.push(("returned", Type::pointer_to(signature.result.clone()))),
    }
    params.extend(signature.params.iter().filter_map(|it| match passing(interface, &it.ty) {
        Passing::Nothing => None,
        Passing::Direct(_) => Some((&*it.name, it.ty.clone())),
        Passing::Indirect => Some((&*it.name, Type::pointer_to(it.ty.clone()))),
    }));
    params.extend(signature.variadic.then(|| ("variadic", Type::pointer_to(Type::Void))));
    (params, result)
}

/// A signature as WebAssembly has it.
pub struct FlatSignature<'a> {
    pub params: Vec<(&'a str, Flat)>,
    pub result: Option<Flat>,
}

pub fn flatten<'a>(interface: &Interface, signature: &'a Signature) -> FlatSignature<'a> {
    let (params, result) = passed(interface, signature);
    let params =
        params.iter().filter_map(|(name, ty)| Some((*name, single_scalar(interface, ty)?)));
    let result = result.and_then(|ty| single_scalar(interface, ty));
    FlatSignature { params: params.collect(), result }
}
