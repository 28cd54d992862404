//! The names of the standard library that have a meaning at a C boundary.

use wasmify_wit::interface::Scalar::{self, *};
use wasmify_wit::interface::Type;

/// Types with the layout of their one argument.
pub const WRAPPERS: &[&str] =
    &["MaybeUninit", "ManuallyDrop", "UnsafeCell", "Cell", "Wrapping", "Pin", "NonZero"];
pub const MARKERS: &[&str] = &["PhantomData", "PhantomPinned", "Infallible"];
pub const POINTERS: &[&str] = &["NonNull", "Box", "AtomicPtr"];
/// Types whose pointers carry a length.
pub const UNSIZED: &[&str] = &["str", "CStr", "OsStr", "Path"];

pub fn primitive(name: &str) -> Option<Scalar> {
    Some(match name {
        "bool" => Bool,
        "i8" => I8,
        "u8" => U8,
        "i16" => I16,
        "u16" => U16,
        "i32" => I32,
        "u32" | "char" => U32,
        "i64" => I64,
        "u64" => U64,
        "isize" => SSize,
        "usize" => Size,
        "f32" => F32,
        "f64" => F64,
        _ => return None,
    })
}

/// C's own types, as `core::ffi`, libc and cty name them.
pub fn c_type(name: &str) -> Option<Type> {
    Some(Type::Scalar(match name {
        "c_void" => return Some(Type::Void),
        "c_char" => Char,
        "c_schar" | "int8_t" => I8,
        "c_uchar" | "uint8_t" => U8,
        "c_short" | "int16_t" => I16,
        "c_ushort" | "uint16_t" => U16,
        "c_int" | "int32_t" => I32,
        "c_uint" | "uint32_t" => U32,
        "c_long" => Long,
        "c_ulong" => ULong,
        "c_longlong" | "int64_t" => I64,
        "c_ulonglong" | "uint64_t" => U64,
        "c_float" => F32,
        "c_double" => F64,
        "size_t" | "c_size_t" | "uintptr_t" => Size,
        "ssize_t" | "c_ssize_t" | "ptrdiff_t" | "c_ptrdiff_t" | "intptr_t" => SSize,
        _ => return None,
    }))
}

/// What the typedef `name` of `ty` stands for. libc defines these as `long`, but they are not sizes,
/// and have 64 bits on a 32-bit machine too.
pub fn of_fixed_width(name: &str, ty: Type) -> Type {
    const NAMES: &str = "blkcnt_t clock_t dev_t fsblkcnt_t fsfilcnt_t ino_t intmax_t nlink_t off_t \
                         register_t suseconds_t time_t u_int64_t uintmax_t";
    match (NAMES.split(' ').any(|known| known == name), ty) {
        (true, Type::Scalar(Long)) => Type::Scalar(I64),
        (true, Type::Scalar(ULong)) => Type::Scalar(U64),
        (_, ty) => ty,
    }
}

/// The type of this name, if it takes no arguments and is a number or `void`.
pub fn plain(name: &str) -> Option<Type> {
    let inner = name.strip_prefix("NonZero").or(name.strip_prefix("Atomic"));
    let number = match (name, inner) {
        ("RawFd", _) => Some(I32),
        (_, Some(inner)) => primitive(&inner.to_lowercase()),
        _ => primitive(name),
    };
    number.map(Type::Scalar).or_else(|| c_type(name))
}

/// Whether every module sees this name.
pub fn in_prelude(name: &str) -> bool {
    const NAMES: &[&str] = &[
        "Option", "None", "Result", "Box", "Vec", "String", "str", "i128", "u128", "size_of",
        "align_of",
    ];
    primitive(name).is_some() || NAMES.contains(&name)
}

/// Whether to believe that a glob import from the standard library brings this name.
pub fn comes_by_glob(name: &str) -> bool {
    let lists =
        [WRAPPERS, MARKERS, POINTERS, UNSIZED, &["raw", "ffi", "null", "null_mut", "transmute"]];
    // `size_t` and its like are libc's, and another glob may bring a crate's own.
    let is_type = plain(name).is_some() && (name.starts_with("c_") || !name.ends_with("_t"));
    is_type || lists.iter().any(|list| list.contains(&name))
}
