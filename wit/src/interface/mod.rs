//! The model of a library's C interface. Front ends fill it in and every generator reads it.
//!
//! A function is *bound* if it has a signature that can cross into a sandbox. This file has the
//! declarations, `layout.rs` the sizes and offsets of types, and `classes.rs` the questions that
//! the checker asks about a type.

mod classes;
mod layout;

use std::collections::BTreeMap;

pub use layout::{Layout, StructLayout};

/// Everything that a source declares.
///
/// Every name is a valid Rust identifier without its `r#`, and may be a keyword. Every
/// [`Type::Named`] is a key of `types`, and no type contains itself by value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interface {
    /// By name.
    pub types: BTreeMap<String, TypeDef>,
    /// In the source's order, with one entry for each name.
    pub functions: Vec<Function>,
    /// Those whose values could be worked out.
    pub constants: Vec<Constant>,
    /// The library's variables.
    pub statics: Vec<Static>,
}

/// A function that the source declares, whether or not it can be bound.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// The name in the declaration.
    pub name: String,
    /// The name that the linker knows it by.
    pub symbol: String,
    /// The source's comment, which is untrusted text.
    pub docs: String,
    /// The signature, or the reason why the function is not bound.
    pub signature: Result<Signature, String>,
}

impl Function {
    /// The name less the `_` that a declaration adds to one of Rust's keywords.
    pub fn c_name(&self) -> &str {
        self.name.strip_suffix('_').filter(|bare| *bare == self.symbol).unwrap_or(&self.name)
    }
}

/// What a function takes and returns.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// Less the `...`.
    pub params: Vec<Param>,
    /// [`Type::Void`] for none, and for a function that never returns.
    pub result: Type,
    /// Whether it ends in `...`.
    pub variadic: bool,
}

/// A function's parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Param {
    /// Unique in its signature. An unnamed parameter is `arg1`, `arg2` and so on, by position.
    pub name: String,
    /// As it is declared.
    pub ty: Type,
}

/// A type of C's.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// No value, or an unknown one behind a pointer.
    Void,
    /// A number.
    Scalar(Scalar),
    /// A pointer to data.
    Pointer(Box<Pointer>),
    /// A function pointer, which may be null.
    Function(Box<Signature>),
    /// A flexible array member has the length 0.
    Array(Box<Type>, u32),
    /// A key of [`Interface::types`].
    Named(String),
}

/// A pointer to data.
#[derive(Clone, Debug, PartialEq)]
pub struct Pointer {
    /// What it points to.
    pub to: Type,
    /// Whether that is not `const`.
    pub mutable: bool,
    /// Declared as `&T` or `&mut T`, so it points to exactly one value.
    pub reference: bool,
}

/// C's arithmetic types. Those whose width differs between host and guest keep their identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    /// `_Bool`.
    Bool,
    /// Plain `char`.
    Char,
    /// `int8_t` and `signed char`.
    I8,
    /// `uint8_t` and `unsigned char`.
    U8,
    /// `int16_t` and `short`.
    I16,
    /// `uint16_t` and `unsigned short`.
    U16,
    /// `int32_t` and `int`.
    I32,
    /// `uint32_t` and `unsigned`.
    U32,
    /// `int64_t` and `long long`.
    I64,
    /// `uint64_t` and `unsigned long long`.
    U64,
    /// `long`.
    Long,
    /// `unsigned long`.
    ULong,
    /// `size_t` and `uintptr_t`.
    Size,
    /// `ssize_t`, `ptrdiff_t` and `intptr_t`.
    SSize,
    /// `float`.
    F32,
    /// `double`.
    F64,
}

/// A type that has a name.
#[derive(Clone, Debug, PartialEq)]
pub struct TypeDef {
    /// As [`Function::docs`].
    pub docs: String,
    /// A public path to the type from the source crate's root, if it has one. The guest checks
    /// our layout against the type at this path.
    pub path: Option<Vec<String>>,
    /// Its definition.
    pub kind: TypeKind,
}

/// What a name stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum TypeKind {
    /// A `typedef`.
    Alias(Type),
    /// A struct or a union.
    Struct(Struct),
    /// A Rust enum. One of C's own is an integer with constants.
    Enum(Enum),
    /// Only ever behind a pointer.
    Opaque,
}

/// A struct or a union with C's layout.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Struct {
    /// Whether all fields start at offset 0.
    pub union: bool,
    /// In the source's order.
    pub fields: Vec<Field>,
    /// Each lies within one of the fields.
    pub bit_fields: Vec<BitField>,
    /// `repr(packed(N))`.
    pub packed: Option<u32>,
    /// `repr(align(N))`.
    pub align: Option<u32>,
}

/// A member of a struct or a union.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// The fields of a tuple struct are `_0`, `_1` and so on.
    pub name: String,
    /// As [`Function::docs`].
    pub docs: String,
    /// As it is declared.
    pub ty: Type,
    /// How `offset_of!` names the field from outside the source crate, if it is public.
    pub member: Option<String>,
}

/// Bits of a field that is an array of bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct BitField {
    /// The name of its accessor.
    pub name: String,
    /// The name of the field that holds the bits.
    pub unit: String,
    /// Counted from the lowest bit of the unit's first byte.
    pub offset: u32,
    /// In bits.
    pub width: u32,
    /// What the bits are read as.
    pub ty: Scalar,
}

/// An enum whose only valid values are its variants, of which it has at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Enum {
    /// An integer type of fixed width.
    pub repr: Scalar,
    /// In the source's order.
    pub variants: Vec<Variant>,
}

/// One value of an [`Enum`].
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    /// Unique in its enum.
    pub name: String,
    /// As [`Function::docs`].
    pub docs: String,
    /// The discriminant.
    pub value: i128,
}

/// A `const`, or a macro with a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    /// The name in the declaration.
    pub name: String,
    /// As [`Function::docs`].
    pub docs: String,
    /// Ignored for [`Value::Text`].
    pub ty: Type,
    /// What it is in the guest.
    pub value: Value,
}

/// What a [`Constant`] is.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// The value in the guest of an integer, a `bool`, an enum, a pointer, or a struct with one
    /// such field.
    Integer(i128),
    /// A `float` or a `double`.
    Float(f64),
    /// A string without its terminator.
    Text(Vec<u8>),
}

/// A variable that the library defines.
#[derive(Clone, Debug, PartialEq)]
pub struct Static {
    /// The name in the declaration.
    pub name: String,
    /// The name that the linker knows it by.
    pub symbol: String,
    /// As [`Function::docs`].
    pub docs: String,
    /// The type of the variable, and not of its address.
    pub ty: Type,
}

/// A position in one of the [`Interface`]'s lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// In [`Interface::functions`].
    Function(usize),
    /// In [`Interface::statics`].
    Static(usize),
}

impl Interface {
    /// The function that has this name or symbol.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.function_index(name).map(|index| &self.functions[index])
    }

    pub(crate) fn function_index(&self, name: &str) -> Option<usize> {
        let by_name = self.functions.iter().position(|f| f.name == name);
        by_name.or_else(|| self.functions.iter().position(|f| f.symbol == name))
    }

    /// The functions that are bound, with their signatures.
    pub fn bound(&self) -> impl Iterator<Item = (&Function, &Signature)> {
        self.functions.iter().filter_map(|f| Some((f, f.signature.as_ref().ok()?)))
    }

    /// The value of an integer constant, or of an enum's variant.
    pub fn constant(&self, name: &str) -> Option<i128> {
        let constant = self.constants.iter().find(|constant| constant.name == name);
        match constant.map(|constant| &constant.value) {
            Some(Value::Integer(value)) => Some(*value),
            _ => self.variants().find(|(other, _)| *other == name).map(|(_, value)| value),
        }
    }

    /// The variants of all enums.
    pub fn variants(&self) -> impl Iterator<Item = (&str, i128)> {
        let enums = self.types.values().filter_map(|def| match &def.kind {
            TypeKind::Enum(def) => Some(&def.variants),
            _ => None,
        });
        enums.flatten().map(|variant| (&*variant.name, variant.value))
    }

    /// Follows aliases to the type that they stand for.
    pub fn resolve<'a>(&'a self, mut ty: &'a Type) -> &'a Type {
        while let Some(TypeKind::Alias(target)) = self.named(ty) {
            ty = target;
        }
        ty
    }

    /// The definition of a struct, an enum or an opaque type, through any aliases.
    pub fn definition<'a>(&'a self, ty: &'a Type) -> Option<&'a TypeKind> {
        self.named(self.resolve(ty))
    }

    /// What a pointer points to, through any aliases of the pointer type.
    pub fn pointer<'a>(&'a self, ty: &'a Type) -> Option<&'a Pointer> {
        match self.resolve(ty) {
            Type::Pointer(pointer) => Some(pointer),
            _ => None,
        }
    }

    fn named(&self, ty: &Type) -> Option<&TypeKind> {
        match ty {
            Type::Named(name) => self.types.get(name).map(|def| &def.kind),
            _ => None,
        }
    }
}

impl Type {
    /// `*mut to`.
    pub fn pointer_to(to: Type) -> Type {
        Type::Pointer(Box::new(Pointer { to, mutable: true, reference: false }))
    }
}

impl Scalar {
    /// The size in the guest, in bytes.
    pub fn size(self) -> u32 {
        use Scalar::*;
        match self {
            Bool | Char | I8 | U8 => 1,
            I16 | U16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | Long | ULong | Size | SSize | F64 => 8,
        }
    }

    /// Whether this is an integer type that is signed in the guest.
    pub fn is_signed(self) -> bool {
        use Scalar::*;
        matches!(self, Char | I8 | I16 | I32 | I64 | Long | SSize)
    }

    /// Whether it is neither a float nor a `bool`.
    pub fn is_integer(self) -> bool {
        !matches!(self, Scalar::Bool | Scalar::F32 | Scalar::F64)
    }
}
