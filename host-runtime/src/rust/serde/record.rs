//! Records the calls that a value's `Serialize` makes, for the guest to replay on its serializer.

use std::fmt::{self, Display, Write};

use serde::de::value::Error;
use serde::ser::{self, Serialize};

use super::join;
use super::steps::Step;
use crate::rust::Callback;

type Done = Result<(), Error>;
type Name = &'static str;

struct Recorder {
    bytes: Vec<u8>,
    is_human_readable: bool,
}

/// What a `Display` writes, piece by piece, as for [`Formatted`](crate::rust::Formatted).
struct Pieces(Vec<u8>);

impl Write for Pieces {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        join(&[piece], &mut self.0);
        Ok(())
    }
}

impl Callback<'_> {
    /// `Serialize`.
    pub fn serve_serialize(&mut self, value: &(impl Serialize + ?Sized)) -> crate::Result<()> {
        let mut recorder = Recorder { bytes: Vec::new(), is_human_readable: self.owned()? };
        self.answer::<(), _>(|| {
            // The recording has the error.
            _ = recorder.value(value);
            recorder.bytes
        })
    }
}

impl Recorder {
    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> Done {
        self.bytes.extend([0; 8]);
        let start = self.bytes.len();
        let outcome = value.serialize(&mut *self);
        let message = outcome.as_ref().err().map(ToString::to_string);
        let lengths = [self.bytes.len() - start, message.as_ref().map_or(0, |it| it.len() + 1)];
        // A longer recording does not fit in a guest, and so is never read.
        let lengths = lengths.map(|len| (len as u32).to_le_bytes());
        self.bytes[start - 8..start].copy_from_slice(lengths.as_flattened());
        self.bytes.extend(message.unwrap_or_default().bytes());
        outcome
    }

    /// A step with a number and a text.
    fn step(&mut self, step: Step, number: u64, text: &[u8]) -> &mut Self {
        self.bytes.push(step as u8);
        self.bytes.extend(number.to_le_bytes());
        self.bytes.extend((text.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(text);
        self
    }

    fn named(&mut self, step: Step, number: u64, names: &[Name]) -> &mut Self {
        let mut joined = Vec::new();
        join(names, &mut joined);
        self.step(step, number, &joined)
    }

    fn done(&mut self) -> Done {
        Ok(())
    }
}

/// A variant's index and the number of its fields, as one number.
fn both(index: u32, len: usize) -> u64 {
    (len as u64) << 32 | u64::from(index)
}

fn hint(len: Option<usize>) -> u64 {
    len.map_or(0, |len| len as u64 + 1)
}

macro_rules! numbers {
    ($($method:ident $step:ident $ty:ty, $bits:expr;)*) => {$(
        fn $method(self, value: $ty) -> Done {
            let bits: fn($ty) -> u64 = $bits;
            self.step(Step::$step, bits(value), &[]).done()
        }
    )*};
}

impl ser::Serializer for &mut Recorder {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    numbers! {
        serialize_bool Bool bool, u64::from;
        serialize_i8 I8 i8, |it| it as u64;
        serialize_i16 I16 i16, |it| it as u64;
        serialize_i32 I32 i32, |it| it as u64;
        serialize_i64 I64 i64, |it| it as u64;
        serialize_u8 U8 u8, u64::from;
        serialize_u16 U16 u16, u64::from;
        serialize_u32 U32 u32, u64::from;
        serialize_u64 U64 u64, u64::from;
        serialize_f32 F32 f32, |it| it.to_bits().into();
        serialize_f64 F64 f64, f64::to_bits;
        serialize_char Char char, u64::from;
    }

    fn serialize_i128(self, value: i128) -> Done {
        self.step(Step::I128, 0, &value.to_le_bytes()).done()
    }

    fn serialize_u128(self, value: u128) -> Done {
        self.step(Step::U128, 0, &value.to_le_bytes()).done()
    }

    fn serialize_str(self, text: &str) -> Done {
        self.step(Step::Str, 0, text.as_bytes()).done()
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Done {
        let mut pieces = Pieces(Vec::new());
        write!(pieces, "{value}").map_err(ser::Error::custom)?;
        self.step(Step::Display, 0, &pieces.0).done()
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        self.step(Step::Bytes, 0, bytes).done()
    }

    fn serialize_none(self) -> Done {
        self.step(Step::None, 0, &[]).done()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.step(Step::Some, 0, &[]).value(value)
    }

    fn serialize_unit(self) -> Done {
        self.step(Step::Unit, 0, &[]).done()
    }

    fn serialize_unit_struct(self, name: Name) -> Done {
        self.named(Step::UnitStruct, 0, &[name]).done()
    }

    fn serialize_unit_variant(self, name: Name, index: u32, variant: Name) -> Done {
        self.named(Step::UnitVariant, index.into(), &[name, variant]).done()
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Done {
        self.named(Step::NewtypeStruct, 0, &[name]).value(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Done {
        self.named(Step::NewtypeVariant, index.into(), &[name, variant]).value(value)
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Self, Error> {
        Ok(self.step(Step::Seq, hint(len), &[]))
    }

    fn serialize_tuple(self, len: usize) -> Result<Self, Error> {
        Ok(self.step(Step::Tuple, both(0, len), &[]))
    }

    fn serialize_tuple_struct(self, name: Name, len: usize) -> Result<Self, Error> {
        Ok(self.named(Step::TupleStruct, both(0, len), &[name]))
    }

    fn serialize_tuple_variant(
        self,
        name: Name,
        index: u32,
        variant: Name,
        len: usize,
    ) -> Result<Self, Error> {
        Ok(self.named(Step::TupleVariant, both(index, len), &[name, variant]))
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Self, Error> {
        Ok(self.step(Step::Map, hint(len), &[]))
    }

    fn serialize_struct(self, name: Name, len: usize) -> Result<Self, Error> {
        Ok(self.named(Step::Struct, both(0, len), &[name]))
    }

    fn serialize_struct_variant(
        self,
        name: Name,
        index: u32,
        variant: Name,
        len: usize,
    ) -> Result<Self, Error> {
        Ok(self.named(Step::StructVariant, both(index, len), &[name, variant]))
    }

    fn is_human_readable(&self) -> bool {
        self.is_human_readable
    }
}

macro_rules! compounds {
    ($([$($of:ident)+] $methods:tt)*) => {$($(compounds!(@one $of $methods);)+)*};
    (@one $of:ident { $($methods:tt)* }) => {
        impl ser::$of for &mut Recorder {
            type Ok = ();
            type Error = Error;

            $($methods)*

            fn end(self) -> Done {
                Ok(())
            }
        }
    };
}

compounds! {
    [SerializeSeq SerializeTuple] {
        fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
            self.step(Step::Element, 0, &[]).value(value)
        }
    }
    [SerializeTupleStruct SerializeTupleVariant] {
        fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
            self.step(Step::Element, 0, &[]).value(value)
        }
    }
    [SerializeStruct SerializeStructVariant] {
        fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Done {
            self.named(Step::Field, 0, &[name]).value(value)
        }

        fn skip_field(&mut self, name: Name) -> Done {
            self.named(Step::Skip, 0, &[name]).done()
        }
    }
    [SerializeMap] {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
            self.step(Step::Key, 0, &[]).value(key)
        }

        fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
            self.step(Step::Value, 0, &[]).value(value)
        }

        fn serialize_entry<K, V>(&mut self, key: &K, value: &V) -> Done
        where
            K: Serialize + ?Sized,
            V: Serialize + ?Sized,
        {
            self.step(Step::Entry, 0, &[]).value(key)?;
            self.value(value)
        }
    }
}
