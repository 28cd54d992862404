//! What the two sides say to each other about serde's values. The guest is built from this file too.

use crate::rust::{Lift, Lower, Reader, Writer, malformed};

/// Defines an enum that crosses as one byte.
macro_rules! codes {
    ($(#[$about:meta])* $name:ident: $($case:ident)*) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum $name { $($case),* }

        impl $name {
            pub fn of(code: u32) -> Option<Self> {
                [$(Self::$case),*].get(code as usize).copied()
            }
        }

        impl Lower<()> for $name {
            fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> crate::Result<()> {
                to.bytes(&[*self as u8]);
                Ok(())
            }
        }

        impl<'a> Lift<'a, ()> for $name {
            fn lift(from: &mut Reader<'_, 'a>) -> crate::Result<Self> {
                Self::of(from.array::<1>()?[0].into()).ok_or_else(|| malformed(stringify!($name)))
            }
        }
    };
}

codes! {
    /// The guest's call of a visitor's method, or with `Seed` that of a seed's. It is the method of a
    /// request, whose message has the guest's turn, a number and a text.
    Visit: Bool I8 I16 I32 I64 I128 U8 U16 U32 U64 U128 F32 F64 Char Str BorrowedStr String Bytes
    BorrowedBytes ByteBuf None Some Unit Newtype Seq Map Enum Expecting Seed
}

codes! {
    /// The host's call of a method of the guest's deserializer, or of what gives access to a sequence,
    /// a map or an enum. Its message has the guest's turn, this, a length and names.
    Pull: Any Bool I8 I16 I32 I64 I128 U8 U16 U32 U64 U128 F32 F64 Char Str String Bytes ByteBuf
    Option Unit UnitStruct NewtypeStruct Seq Tuple TupleStruct Map Struct Enum Identifier IgnoredAny
    Element Key Value Variant UnitVariant NewtypeVariant TupleVariant StructVariant
}

codes! {
    /// The constructor of an error. `Guests` stands for an error that the guest has made and kept.
    Cause: Guests Custom InvalidType InvalidValue InvalidLength UnknownVariant UnknownField
    MissingField DuplicateField
}

codes! {
    /// A variant of serde's `Unexpected`.
    Found: Bool Unsigned Signed Float Char Str Bytes Unit Option NewtypeStruct Seq Map Enum
    UnitVariant NewtypeVariant TupleVariant StructVariant Other
}

codes! {
    /// A method of a serializer, or of one of its compounds, in a recording.
    ///
    /// A value is recorded as the length of its steps, the length of its error's message plus one or
    /// else 0, the steps and that message. A length has four bytes.
    Step: Bool I8 I16 I32 I64 I128 U8 U16 U32 U64 U128 F32 F64 Char Str Display Bytes None Some Unit
    UnitStruct UnitVariant NewtypeStruct NewtypeVariant Seq Tuple TupleStruct TupleVariant Map Struct
    StructVariant Element Key Value Entry Field Skip
}

/// An error of the host's: its cause, what was found with its number and its text, and then a message
/// and names.
pub(super) type Failure = (Cause, Found, u64, Vec<u8>, String, Vec<u8>);

/// The guest's reply to a [`Pull`]: whether there was a value, and the size hint plus one or else 0.
/// An error has the number under which the guest keeps it, and its message.
pub(super) type Pulled = Result<(bool, u64), (u32, String)>;

/// Each of a list of names ends with this byte, which no text has.
pub(super) const END_OF_NAME: u8 = 0xff;
