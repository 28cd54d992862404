//! Serializes a value of the host's, from the host's recording of it.

use std::fmt;

use serde::ser::{
    Error, Serialize, SerializeMap, SerializeSeq, SerializeStruct, SerializeStructVariant,
    SerializeTuple, SerializeTupleStruct, SerializeTupleVariant, Serializer,
};

use super::steps::{END_OF_NAME, Step};
use super::{names, text};
use crate::rust::Remote;
use crate::rust::protocol::method;

impl Serialize for Remote {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let bytes: Vec<u8> =
            self.target().call::<(), _, _>(method::SERIALIZE, to.is_human_readable());
        Steps(&bytes).value().serialize(to)
    }
}

/// A recorded value, and the message of the error that its steps end with.
struct Recorded<'r>(Steps<'r>, Option<&'r str>);

#[derive(Clone, Copy)]
struct Steps<'r>(&'r [u8]);

impl<'r> Steps<'r> {
    fn take(&mut self, len: usize) -> &'r [u8] {
        self.0.split_off(..len).expect("the recording is whole")
    }

    fn length(&mut self) -> usize {
        u32::from_le_bytes(array(self.take(4))) as usize
    }

    fn value(&mut self) -> Recorded<'r> {
        let (steps, message) = (self.length(), self.length());
        Recorded(Steps(self.take(steps)), message.checked_sub(1).map(|len| text(self.take(len))))
    }

    fn step(&mut self) -> Option<(Step, u64, &'r [u8])> {
        let step = Step::of((*self.0.split_off_first()?).into())?;
        let (number, len) = (u64::from_le_bytes(array(self.take(8))), self.length());
        Some((step, number, self.take(len)))
    }
}

fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.try_into().expect("the recording is whole")
}

impl Serialize for Recorded<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut steps = self.0;
        let check = || self.1.map_or(Ok(()), |message| Err(S::Error::custom(message)));
        let Some((step, bits, bytes)) = steps.step() else {
            return Err(S::Error::custom(self.1.unwrap_or_default()));
        };
        let (index, len, hint) =
            (bits as u32, (bits >> 32) as usize, (bits as usize).checked_sub(1));
        let name = |position: usize| names(bytes)[position];
        macro_rules! compound {
            ($start:expr, |$it:ident, $step:pat_param, $bytes:pat_param| $part:expr) => {{
                let mut $it = $start?;
                while let Some(($step, _, $bytes)) = steps.step() {
                    $part?;
                }
                check()?;
                $it.end()
            }};
        }
        macro_rules! fields {
            ($start:expr) => {
                compound!($start, |it, step, name| match step {
                    Step::Skip => it.skip_field(names(name)[0]),
                    _ => it.serialize_field(names(name)[0], &steps.value()),
                })
            };
        }
        let done = match step {
            Step::Bool => to.serialize_bool(bits != 0),
            Step::I8 => to.serialize_i8(bits as i8),
            Step::I16 => to.serialize_i16(bits as i16),
            Step::I32 => to.serialize_i32(bits as i32),
            Step::I64 => to.serialize_i64(bits as i64),
            Step::I128 => to.serialize_i128(i128::from_le_bytes(array(bytes))),
            Step::U8 => to.serialize_u8(bits as u8),
            Step::U16 => to.serialize_u16(bits as u16),
            Step::U32 => to.serialize_u32(bits as u32),
            Step::U64 => to.serialize_u64(bits),
            Step::U128 => to.serialize_u128(u128::from_le_bytes(array(bytes))),
            Step::F32 => to.serialize_f32(f32::from_bits(index)),
            Step::F64 => to.serialize_f64(f64::from_bits(bits)),
            Step::Char => to.serialize_char(char::from_u32(index).unwrap_or_default()),
            Step::Str => to.serialize_str(text(bytes)),
            Step::Display => to.collect_str(&fmt::from_fn(|f| {
                let mut pieces = bytes.split_inclusive(|byte| *byte == END_OF_NAME);
                pieces.try_for_each(|it| f.write_str(text(&it[..it.len() - 1])))
            })),
            Step::Bytes => to.serialize_bytes(bytes),
            Step::None => to.serialize_none(),
            Step::Some => to.serialize_some(&steps.value()),
            Step::Unit => to.serialize_unit(),
            Step::UnitStruct => to.serialize_unit_struct(name(0)),
            Step::UnitVariant => to.serialize_unit_variant(name(0), index, name(1)),
            Step::NewtypeStruct => to.serialize_newtype_struct(name(0), &steps.value()),
            Step::NewtypeVariant => {
                to.serialize_newtype_variant(name(0), index, name(1), &steps.value())
            }
            Step::Seq => {
                compound!(to.serialize_seq(hint), |it, _, _| it.serialize_element(&steps.value()))
            }
            Step::Tuple => {
                compound!(to.serialize_tuple(len), |it, _, _| it.serialize_element(&steps.value()))
            }
            Step::TupleStruct => {
                let start = to.serialize_tuple_struct(name(0), len);
                compound!(start, |it, _, _| it.serialize_field(&steps.value()))
            }
            Step::TupleVariant => {
                let start = to.serialize_tuple_variant(name(0), index, name(1), len);
                compound!(start, |it, _, _| it.serialize_field(&steps.value()))
            }
            Step::Struct => fields!(to.serialize_struct(name(0), len)),
            Step::StructVariant => {
                fields!(to.serialize_struct_variant(name(0), index, name(1), len))
            }
            _ => compound!(to.serialize_map(hint), |it, step, _| match (step, steps.value()) {
                (Step::Key, key) => it.serialize_key(&key),
                (Step::Value, value) => it.serialize_value(&value),
                // The key has failed, so that no value follows.
                (_, key) if key.1.is_some() => it.serialize_key(&key),
                (_, key) => it.serialize_entry(&key, &steps.value()),
            }),
        };
        done.and_then(|done| check().map(|()| done))
    }
}
