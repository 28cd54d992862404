//! The types of numbers and pointers.

use crate::code::Code;

#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    Byte,
    Short,
    Int,
    Unsigned,
    Long,
    UnsignedLong,
    Difference,
    Size,
    LongLong,
    Float,
    Double,
    Pointer,
}

use Scalar::*;

impl Scalar {
    /// The integers that C does not promote, so that both languages compute in the type itself.
    /// Those whose width is the data model's come up more often.
    pub const ARITHMETIC: [Scalar; 10] =
        [Int, Unsigned, LongLong, Long, Long, UnsignedLong, UnsignedLong, Difference, Size, Size];
    const OTHERS: [Scalar; 7] = [Byte, Byte, Short, Float, Double, Pointer, Pointer];

    pub fn all() -> Vec<Scalar> {
        [&Self::ARITHMETIC[..], &Self::OTHERS].concat()
    }

    pub fn name(self) -> Code {
        match self {
            Byte => Code::new("unsigned char", "u8"),
            Short => Code::new("short", "c_short"),
            Int => Code::new("int", "c_int"),
            Unsigned => Code::new("unsigned", "c_uint"),
            Long => Code::new("long", "c_long"),
            UnsignedLong => Code::new("unsigned long", "c_ulong"),
            Difference => Code::new("ptrdiff_t", "isize"),
            Size => Code::new("size_t", "usize"),
            LongLong => Code::new("long long", "c_longlong"),
            Float => Code::new("float", "f32"),
            Double => Code::new("double", "f64"),
            Pointer => Code::new("void *", "*mut c_void"),
        }
    }

    /// The type in which C can wrap around without undefined behaviour.
    pub fn unsigned(self) -> Code {
        match self {
            Int => Unsigned.name(),
            Long => UnsignedLong.name(),
            Difference => Size.name(),
            LongLong => Code::new("unsigned long long", "c_ulonglong"),
            _ => self.name(),
        }
    }

    /// Its letter for `hash_arguments`, if C passes it through `...` as it is.
    pub fn letter(self) -> Option<char> {
        let types =
            [Int, Unsigned, Long, UnsignedLong, Difference, Size, LongLong, Double, Pointer];
        "iulLtzqdp".chars().nth(types.iter().position(|it| *it == self)?)
    }

    /// The length modifier of an arithmetic type for printf, and its decimal conversion.
    pub fn printed(self) -> (&'static str, &'static str) {
        let length = match self {
            Long | UnsignedLong => "l",
            Difference => "t",
            Size => "z",
            LongLong => "ll",
            _ => "",
        };
        (length, if matches!(self, Unsigned | UnsignedLong | Size) { "u" } else { "d" })
    }

    /// Converts any integer to this type. A float gets a quarter of a `long`, so that it converts
    /// back within range. A pointer gets a number that `Ptr::address` can show.
    pub fn of_integer(self, value: &Code) -> Code {
        let (c, rust) = match self {
            Float | Double => ("(($1)(long)$0 / 4)", "($0 as c_long as $1 / 4.0)"),
            Pointer => ("(($1)((size_t)$0 & 0x7fffffff))", "(($0 as usize & 0x7fffffff) as $1)"),
            _ => ("(($1)$0)", "($0 as $1)"),
        };
        Code::fill(c, rust, &[value, &self.name()])
    }

    /// Converts a value of this type to some integer.
    pub fn to_integer(self, value: &Code) -> Code {
        match self {
            Float | Double => Long.of_integer(value),
            Pointer => Size.of_integer(value),
            _ => value.clone(),
        }
    }
}
