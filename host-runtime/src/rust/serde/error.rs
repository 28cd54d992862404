//! The error that the user's `Deserialize` sees. The guest makes its own from the same parts.

use std::fmt::{self, Display};

use serde::de::{self, Expected, Unexpected, value};

use super::join;
use super::steps::{Cause, Failure, Found};

/// The parts, and the message.
#[derive(Debug)]
pub(super) struct Error(Box<(Failure, String)>);

impl Error {
    /// The error that the guest keeps under this number.
    pub fn guests(number: u32, message: String) -> Self {
        let parts = (Cause::Guests, Found::Unit, number.into(), vec![], message.clone(), vec![]);
        Self(Box::new((parts, message)))
    }

    pub fn into_parts(self) -> Failure {
        self.0.0
    }

    fn new(
        (cause, found): (Cause, Unexpected<'_>),
        (text, names): (&dyn Display, &[&str]),
        message: value::Error,
    ) -> Self {
        let (found, number, bytes): (_, _, &[u8]) = match found {
            Unexpected::Bool(it) => (Found::Bool, it.into(), &[]),
            Unexpected::Unsigned(it) => (Found::Unsigned, it, &[]),
            Unexpected::Signed(it) => (Found::Signed, it.cast_unsigned(), &[]),
            Unexpected::Float(it) => (Found::Float, it.to_bits(), &[]),
            Unexpected::Char(it) => (Found::Char, it.into(), &[]),
            Unexpected::Str(it) => (Found::Str, 0, it.as_bytes()),
            Unexpected::Bytes(it) => (Found::Bytes, 0, it),
            Unexpected::Other(it) => (Found::Other, 0, it.as_bytes()),
            Unexpected::Unit => (Found::Unit, 0, &[]),
            Unexpected::Option => (Found::Option, 0, &[]),
            Unexpected::NewtypeStruct => (Found::NewtypeStruct, 0, &[]),
            Unexpected::Seq => (Found::Seq, 0, &[]),
            Unexpected::Map => (Found::Map, 0, &[]),
            Unexpected::Enum => (Found::Enum, 0, &[]),
            Unexpected::UnitVariant => (Found::UnitVariant, 0, &[]),
            Unexpected::NewtypeVariant => (Found::NewtypeVariant, 0, &[]),
            Unexpected::TupleVariant => (Found::TupleVariant, 0, &[]),
            Unexpected::StructVariant => (Found::StructVariant, 0, &[]),
        };
        let mut joined = Vec::new();
        join(names, &mut joined);
        let parts = (cause, found, number, bytes.to_vec(), text.to_string(), joined);
        Self(Box::new((parts, message.to_string())))
    }
}

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new((Cause::Custom, Unexpected::Unit), (&message, &[]), de::Error::custom(&message))
    }

    fn invalid_type(found: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        let message = de::Error::invalid_type(found, wanted);
        Self::new((Cause::InvalidType, found), (&wanted, &[]), message)
    }

    fn invalid_value(found: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        let message = de::Error::invalid_value(found, wanted);
        Self::new((Cause::InvalidValue, found), (&wanted, &[]), message)
    }

    fn invalid_length(len: usize, wanted: &dyn Expected) -> Self {
        let message = de::Error::invalid_length(len, wanted);
        Self::new((Cause::InvalidLength, Unexpected::Unsigned(len as u64)), (&wanted, &[]), message)
    }

    fn unknown_variant(name: &str, names: &'static [&'static str]) -> Self {
        let message = de::Error::unknown_variant(name, names);
        Self::new((Cause::UnknownVariant, Unexpected::Unit), (&name, names), message)
    }

    fn unknown_field(name: &str, names: &'static [&'static str]) -> Self {
        let message = de::Error::unknown_field(name, names);
        Self::new((Cause::UnknownField, Unexpected::Unit), (&name, names), message)
    }

    fn missing_field(name: &'static str) -> Self {
        let message = de::Error::missing_field(name);
        Self::new((Cause::MissingField, Unexpected::Unit), (&"", &[name]), message)
    }

    fn duplicate_field(name: &'static str) -> Self {
        let message = de::Error::duplicate_field(name);
        Self::new((Cause::DuplicateField, Unexpected::Unit), (&"", &[name]), message)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}
