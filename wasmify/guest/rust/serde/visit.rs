//! Deserializes a value of the host's, by passing each visit on and answering the host's pulls.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess,
    Unexpected, VariantAccess, Visitor,
};

use super::steps::{Cause, Failure, Found, Pull, Pulled, Visit};
use super::{Names, names, text};
use crate::rust::exchange::{serve_here, unwrap};
use crate::rust::protocol::{BUILDER, TURN};
use crate::rust::{Lift, Lower, Reader, Target, Writer};

/// A value that the host has made, by its position there.
pub struct Built(u32);

/// A visitor or a seed of the host's.
pub struct Counterpart(Target);

/// The one that the host's pull has.
const PULLING: Counterpart = Counterpart(Target(TURN));

/// A pull with its length and its names.
type Request = (Pull, usize, Names);

/// A frame that waits for pulls.
struct Turn<'t> {
    answer: &'t mut dyn FnMut(Request) -> Pulled,
    /// A panic of an answer's. It goes on once the host's frames above this one are gone.
    panic: Option<Box<dyn Any + Send>>,
}

#[unsafe(export_name = "wasmify:rust#turn")]
extern "C" fn turn(address: usize, len: usize, relayed: u32) -> u64 {
    serve_here((address, len, relayed), |from| {
        let (turn, (pull, len, joined)): (u32, (Pull, usize, &[u8])) = from.get::<(), _>()?;
        let (turn, request) =
            (unsafe { &mut *(turn as usize as *mut Turn<'_>) }, (pull, len, names(joined)));
        if turn.panic.is_none() {
            match catch_unwind(AssertUnwindSafe(|| (turn.answer)(request))) {
                Ok(pulled) => return reply(from, pulled),
                Err(payload) => turn.panic = Some(payload),
            }
        }
        reply(from, Err((u32::MAX, "the deserializer has panicked".to_owned())))
    })
}

fn reply(from: &mut Reader<'_, '_>, pulled: Pulled) -> crate::Result<Writer<'static, 'static>> {
    let mut to = from.reply();
    to.give::<(), _>(pulled).map(|()| to)
}

impl Counterpart {
    fn ask(
        self,
        visit: (Visit, u128, &[u8]),
        answer: &mut dyn FnMut(Request) -> Pulled,
    ) -> Result<Built, Failure> {
        let mut turn = Turn { answer, panic: None };
        let message = ((&raw mut turn).expose_provenance() as u32, visit.1, visit.2);
        let from = self.0.request::<()>(visit.0 as u32, message);
        let mut from = from.expect("a value was deserialized after the call that it belongs to");
        let failure: Option<Failure> = unwrap(from.get::<(), _>());
        turn.panic.into_iter().for_each(|payload| resume_unwind(payload));
        // Only the host's builder numbers its values.
        failure.map_or_else(
            || Ok(Built(if self.0.0 == TURN { 0 } else { unwrap(from.number()) })),
            Err,
        )
    }

    /// Makes a visit during which the host may pull.
    fn converse<E: Error>(
        self,
        (visit, number): (Visit, u64),
        mut answer: impl FnMut(Request) -> Result<(bool, u64), E>,
    ) -> Result<Built, E> {
        let mut errors = Vec::new();
        let outcome = self.ask((visit, number.into(), &[]), &mut |request| {
            answer(request).map_err(|error| {
                let message = error.to_string();
                errors.push(error);
                (errors.len() as u32 - 1, message)
            })
        });
        outcome.map_err(|failure| match failure {
            (Cause::Guests, _, number, ..) if number < errors.len() as u64 => {
                errors.swap_remove(number as usize)
            }
            failure => error_of(failure),
        })
    }

    fn scalar<E: Error>(self, visit: Visit, bits: u128, bytes: &[u8]) -> Result<Built, E> {
        self.ask((visit, bits, bytes), &mut |_| unreachable!()).map_err(error_of)
    }

    fn nested<'de, D: Deserializer<'de>>(self, visit: Visit, from: D) -> Result<Built, D::Error> {
        let (number, mut from) = (from.is_human_readable().into(), Some(from));
        self.converse((visit, number), |request| done(pull(once(&mut from), request)))
    }
}

/// The host's types say that it takes this only once.
fn once<T>(value: &mut Option<T>) -> T {
    value.take().expect("it has been used")
}

fn done<T, E>(outcome: Result<T, E>) -> Result<(bool, u64), E> {
    outcome.map(|_| (true, 0))
}

fn hint(len: Option<usize>) -> u64 {
    len.map_or(0, |len| (len as u64).saturating_add(1))
}

fn pull<'de, D: Deserializer<'de>>(
    from: D,
    (pull, len, names): Request,
) -> Result<Built, D::Error> {
    match pull {
        Pull::Bool => from.deserialize_bool(PULLING),
        Pull::I8 => from.deserialize_i8(PULLING),
        Pull::I16 => from.deserialize_i16(PULLING),
        Pull::I32 => from.deserialize_i32(PULLING),
        Pull::I64 => from.deserialize_i64(PULLING),
        Pull::I128 => from.deserialize_i128(PULLING),
        Pull::U8 => from.deserialize_u8(PULLING),
        Pull::U16 => from.deserialize_u16(PULLING),
        Pull::U32 => from.deserialize_u32(PULLING),
        Pull::U64 => from.deserialize_u64(PULLING),
        Pull::U128 => from.deserialize_u128(PULLING),
        Pull::F32 => from.deserialize_f32(PULLING),
        Pull::F64 => from.deserialize_f64(PULLING),
        Pull::Char => from.deserialize_char(PULLING),
        Pull::Str => from.deserialize_str(PULLING),
        Pull::String => from.deserialize_string(PULLING),
        Pull::Bytes => from.deserialize_bytes(PULLING),
        Pull::ByteBuf => from.deserialize_byte_buf(PULLING),
        Pull::Option => from.deserialize_option(PULLING),
        Pull::Unit => from.deserialize_unit(PULLING),
        Pull::UnitStruct => from.deserialize_unit_struct(names[0], PULLING),
        Pull::NewtypeStruct => from.deserialize_newtype_struct(names[0], PULLING),
        Pull::Seq => from.deserialize_seq(PULLING),
        Pull::Tuple => from.deserialize_tuple(len, PULLING),
        Pull::TupleStruct => from.deserialize_tuple_struct(names[0], len, PULLING),
        Pull::Map => from.deserialize_map(PULLING),
        Pull::Struct => from.deserialize_struct(names[0], &names[1..], PULLING),
        Pull::Enum => from.deserialize_enum(names[0], &names[1..], PULLING),
        Pull::Identifier => from.deserialize_identifier(PULLING),
        Pull::IgnoredAny => from.deserialize_ignored_any(PULLING),
        _ => from.deserialize_any(PULLING),
    }
}

#[cold]
fn error_of<E: Error>((cause, found, number, bytes, message, joined): Failure) -> E {
    let found = match found {
        Found::Bool => Unexpected::Bool(number != 0),
        Found::Unsigned => Unexpected::Unsigned(number),
        Found::Signed => Unexpected::Signed(number.cast_signed()),
        Found::Float => Unexpected::Float(f64::from_bits(number)),
        Found::Char => Unexpected::Char(char::from_u32(number as u32).unwrap_or_default()),
        Found::Str => Unexpected::Str(text(&bytes)),
        Found::Bytes => Unexpected::Bytes(&bytes),
        Found::Other => Unexpected::Other(text(&bytes)),
        Found::Unit => Unexpected::Unit,
        Found::Option => Unexpected::Option,
        Found::NewtypeStruct => Unexpected::NewtypeStruct,
        Found::Seq => Unexpected::Seq,
        Found::Map => Unexpected::Map,
        Found::Enum => Unexpected::Enum,
        Found::UnitVariant => Unexpected::UnitVariant,
        Found::NewtypeVariant => Unexpected::NewtypeVariant,
        Found::TupleVariant => Unexpected::TupleVariant,
        Found::StructVariant => Unexpected::StructVariant,
    };
    let (message, names) = (&*message, names(&joined));
    match cause {
        Cause::Guests | Cause::Custom => E::custom(message),
        Cause::InvalidType => E::invalid_type(found, &message),
        Cause::InvalidValue => E::invalid_value(found, &message),
        Cause::InvalidLength => E::invalid_length(number as usize, &message),
        Cause::UnknownVariant => E::unknown_variant(message, names),
        Cause::UnknownField => E::unknown_field(message, names),
        Cause::MissingField => E::missing_field(names[0]),
        Cause::DuplicateField => E::duplicate_field(names[0]),
    }
}

macro_rules! scalars {
    ($($method:ident $visit:ident ($($value:ident: $ty:ty)?) $bits:expr, $bytes:expr;)*) => {$(
        fn $method<E: Error>(self, $($value: $ty)?) -> Result<Built, E> {
            self.scalar(Visit::$visit, $bits as u128, $bytes)
        }
    )*};
}

impl<'de> Visitor<'de> for Counterpart {
    type Value = Built;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.call::<(), _, String>(Visit::Expecting as u32, ()))
    }

    scalars! {
        visit_bool Bool (it: bool) it, &[];
        visit_i8 I8 (it: i8) it, &[];
        visit_i16 I16 (it: i16) it, &[];
        visit_i32 I32 (it: i32) it, &[];
        visit_i64 I64 (it: i64) it, &[];
        visit_i128 I128 (it: i128) it, &[];
        visit_u8 U8 (it: u8) it, &[];
        visit_u16 U16 (it: u16) it, &[];
        visit_u32 U32 (it: u32) it, &[];
        visit_u64 U64 (it: u64) it, &[];
        visit_u128 U128 (it: u128) it, &[];
        visit_f32 F32 (it: f32) it.to_bits(), &[];
        visit_f64 F64 (it: f64) it.to_bits(), &[];
        visit_char Char (it: char) it, &[];
        visit_str Str (it: &str) 0, it.as_bytes();
        visit_borrowed_str BorrowedStr (it: &'de str) 0, it.as_bytes();
        visit_string String (it: String) 0, it.as_bytes();
        visit_bytes Bytes (it: &[u8]) 0, it;
        visit_borrowed_bytes BorrowedBytes (it: &'de [u8]) 0, it;
        visit_byte_buf ByteBuf (it: Vec<u8>) 0, &it;
        visit_none None () 0, &[];
        visit_unit Unit () 0, &[];
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Built, D::Error> {
        self.nested(Visit::Some, from)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, from: D) -> Result<Built, D::Error> {
        self.nested(Visit::Newtype, from)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut from: A) -> Result<Built, A::Error> {
        self.converse((Visit::Seq, hint(from.size_hint())), |_| {
            Ok((from.next_element_seed(PULLING)?.is_some(), hint(from.size_hint())))
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut from: A) -> Result<Built, A::Error> {
        self.converse((Visit::Map, hint(from.size_hint())), |(pull, ..)| {
            let value = match pull {
                Pull::Key => from.next_key_seed(PULLING)?,
                _ => Some(from.next_value_seed(PULLING)?),
            };
            Ok((value.is_some(), hint(from.size_hint())))
        })
    }

    fn visit_enum<A: EnumAccess<'de>>(self, from: A) -> Result<Built, A::Error> {
        let (mut from, mut variant) = (Some(from), None);
        self.converse((Visit::Enum, 0), |(pull, len, names)| match pull {
            Pull::Variant => {
                done(once(&mut from).variant_seed(PULLING).map(|it| variant = Some(it.1)))
            }
            Pull::UnitVariant => done(once(&mut variant).unit_variant()),
            Pull::NewtypeVariant => done(once(&mut variant).newtype_variant_seed(PULLING)),
            Pull::TupleVariant => done(once(&mut variant).tuple_variant(len, PULLING)),
            _ => done(once(&mut variant).struct_variant(names, PULLING)),
        })
    }
}

impl<'de> DeserializeSeed<'de> for Counterpart {
    type Value = Built;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Built, D::Error> {
        self.nested(Visit::Seed, from)
    }
}

impl<'de> Deserialize<'de> for Built {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Counterpart(Target(BUILDER)).nested(Visit::Seed, from)
    }
}

impl<'a, S> Lift<'a, S> for Counterpart {
    fn lift(from: &mut Reader<'_, 'a>) -> crate::Result<Self> {
        from.get::<S, _>().map(Self)
    }
}

impl<S> Lower<S> for Built {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> crate::Result<()> {
        Lower::<S>::lower(&self.0, to)
    }
}
