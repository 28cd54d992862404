//! Constant values, with the guest's widths and conversions.

use syn::Lit;
use wasmify_wit::interface::Scalar;

use super::standard;

#[derive(Clone)]
pub enum ConstValue {
    /// An integer and its type, which is `None` while only unsuffixed literals have gone into it.
    /// An enum, a pointer and a newtype count as the integer that they hold.
    Integer(i128, Option<Scalar>),
    Float(f64),
    Bytes(Vec<u8>),
}

/// Cuts a value down to the type's width.
pub fn wrap(value: i128, ty: Scalar) -> i128 {
    let spare = 128 - ty.size() * 8;
    if ty.is_signed() {
        (value << spare) >> spare
    } else {
        ((value << spare) as u128 >> spare) as i128
    }
}

pub fn typed(value: i128, ty: Option<Scalar>) -> ConstValue {
    let ty = ty.filter(|ty| !matches!(ty, Scalar::F32 | Scalar::F64));
    ConstValue::Integer(ty.map_or(value, |ty| wrap(value, ty)), ty)
}

pub fn is_bytes(value: &ConstValue) -> bool {
    matches!(value, ConstValue::Bytes(_))
}

pub fn literal(literal: &Lit, ty: Option<Scalar>) -> Option<ConstValue> {
    let ty = standard::primitive(literal.suffix()).or(ty);
    match literal {
        Lit::Int(number) if matches!(ty, Some(Scalar::F32 | Scalar::F64)) => {
            cast(ConstValue::Float(number.base10_parse().ok()?), ty)
        }
        Lit::Int(number) => Some(typed(number.base10_parse().ok()?, ty)),
        Lit::Float(number) => {
            cast(ConstValue::Float(number.base10_parse().ok()?), ty.or(Some(Scalar::F64)))
        }
        Lit::Bool(value) => Some(typed(value.value.into(), Some(Scalar::Bool))),
        Lit::Byte(byte) => Some(typed(byte.value().into(), Some(Scalar::U8))),
        Lit::Char(letter) => Some(typed(u32::from(letter.value()).into(), Some(Scalar::U32))),
        Lit::Str(text) => Some(ConstValue::Bytes(text.value().into_bytes())),
        Lit::ByteStr(text) => Some(ConstValue::Bytes(text.value())),
        Lit::CStr(text) => Some(ConstValue::Bytes(text.value().into_bytes_with_nul())),
        _ => None,
    }
}

pub fn cast(value: ConstValue, to: Option<Scalar>) -> Option<ConstValue> {
    Some(match (value, to) {
        (bytes @ ConstValue::Bytes(_), _) => bytes,
        (_, None) => return None,
        (ConstValue::Integer(value, _), Some(Scalar::F32)) => {
            ConstValue::Float((value as f32).into())
        }
        (ConstValue::Integer(value, _), Some(Scalar::F64)) => ConstValue::Float(value as f64),
        (ConstValue::Integer(value, _), to) => typed(value, to),
        (ConstValue::Float(value), Some(Scalar::F32)) => ConstValue::Float((value as f32).into()),
        (value @ ConstValue::Float(_), Some(Scalar::F64)) => value,
        (ConstValue::Float(value), Some(to)) => {
            let (min, max) = range(to);
            typed((value as i128).clamp(min, max), Some(to))
        }
    })
}

fn range(ty: Scalar) -> (i128, i128) {
    let count = 1i128 << (ty.size() * 8);
    if ty.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

/// An associated constant of a number type.
pub fn limit(ty: Scalar, name: &str) -> Option<ConstValue> {
    Some(match (name, ty.is_integer()) {
        ("MIN" | "min_value", true) => typed(range(ty).0, Some(ty)),
        ("MAX" | "max_value", true) => typed(range(ty).1, Some(ty)),
        ("BITS", true) => typed((ty.size() * 8).into(), Some(Scalar::U32)),
        ("INFINITY", false) => ConstValue::Float(f64::INFINITY),
        ("NEG_INFINITY", false) => ConstValue::Float(f64::NEG_INFINITY),
        ("NAN", false) => ConstValue::Float(f64::NAN),
        _ => return None,
    })
}
