//! The guest's deserializer, and its access to sequences, maps and enums, as the user's code sees them.

#![allow(unsafe_code)]

use std::ptr::NonNull;

use serde::de::{self, DeserializeSeed, Visitor};

use super::error::Error;
use super::join;
use super::steps::{Pull, Pulled};
use super::visit::Conversation;
use crate::rust::callback::Scope;
use crate::rust::domain::TURN;
use crate::rust::{Call, Callback, Domain, Serve, fault_of, no_method, object, protocol};
use crate::{Context, Fault, FaultKind, Result};

/// A greater size hint is not passed on, since the user's code may allocate that many values.
const MAX_HINT: u64 = 1 << 20;

/// A frame of the guest's that waits for the host to pull.
pub(super) struct Turn<'t, 'de> {
    conversation: &'t Conversation<'t, 'de>,
    domain: &'static Domain,
    cx: NonNull<Context>,
    scope: &'t Scope<'t>,
    /// The guest's name for the frame.
    address: u32,
    /// For a deserializer, whether it is human-readable. Otherwise the size hint plus one, or 0.
    number: u64,
}

impl<'de> Turn<'_, 'de> {
    /// Runs the user's code with the turn of a visit.
    pub fn run<R>(
        conversation: &Conversation<'_, 'de>,
        address: u32,
        number: u128,
        back: &mut Callback<'_>,
        code: impl FnOnce(Turn<'_, 'de>) -> R,
    ) -> Result<R> {
        let (domain, scope) = (back.domain, back.scope.ok_or_else(no_method)?);
        let (cx, number) = (NonNull::from(&mut *back.cx), number as u64);
        let code = || code(Turn { conversation, domain, cx, scope, address, number });
        if domain.settings.transient { Ok(code()) } else { back.run(code) }
    }

    /// Makes the nested call, in which the guest may visit `object`. Says whether it had a value.
    fn pull(&mut self, request: (Pull, usize, &[u8]), object: &dyn Serve) -> Result<bool, Error> {
        let failure = self.conversation.failure.borrow().clone();
        let reply = failure.map_or_else(|| self.call(request, object), |fault| Err(fault.into()));
        match reply.map_err(|error| self.fail(fault_of(&error)))? {
            Ok((has_value, hint)) => {
                self.number = hint;
                Ok(has_value)
            }
            Err((number, message)) => Err(Error::guests(number, message)),
        }
    }

    fn call(&mut self, request: (Pull, usize, &[u8]), object: &dyn Serve) -> Result<Pulled> {
        // SAFETY: a turn exists only within `run`, which has lent it the callback's context.
        let mut call = Call::new(unsafe { self.domain.reenter(self.cx) }?);
        call.put::<(), _>(&(self.address, request))?;
        let scope = Scope { nested: Some((protocol::TURN, object)), ..*self.scope };
        let reply = call.round_trip_in(TURN, &scope)?;
        call.reader(reply)?.get::<(), _>()
    }

    fn fail(&self, fault: Fault) -> Error {
        de::Error::custom(self.conversation.failure.borrow_mut().get_or_insert(fault))
    }

    fn or_missing<T>(&self, value: Option<T>) -> Result<T, Error> {
        let why = "the guest's deserializer has succeeded without a value";
        value.ok_or_else(|| self.fail(Fault::new(FaultKind::Corrupt, why)))
    }

    fn visit<V: Visitor<'de>>(
        mut self,
        (pull, len): (Pull, usize),
        (name, names): (&[&str], &[&str]),
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (conversation, mut joined) = (self.conversation, Vec::new());
        join(name.iter().chain(names), &mut joined);
        let (mut visitor, mut value) = (Some(visitor), None);
        let object = object(|method, back| {
            let made = conversation.visit(&mut visitor, method, back)?;
            value = made.or(value.take());
            Ok(())
        });
        self.pull((pull, len, &joined), &object)?;
        self.or_missing(value)
    }

    fn sow<S: DeserializeSeed<'de>>(
        &mut self,
        pull: Pull,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let (conversation, mut seed, mut value) = (self.conversation, Some(seed), None);
        let object = object(|method, back| {
            value = conversation.seed(&mut seed, method, back)?;
            Ok(())
        });
        self.pull((pull, 0, &[]), &object)?.then(|| self.or_missing(value)).transpose()
    }

    fn require<S: DeserializeSeed<'de>>(&mut self, pull: Pull, seed: S) -> Result<S::Value, Error> {
        let value = self.sow(pull, seed)?;
        self.or_missing(value)
    }

    fn hint(&self) -> Option<usize> {
        self.number.checked_sub(1).filter(|it| *it <= MAX_HINT).map(|it| it as usize)
    }
}

/// Methods that take nothing but a visitor.
macro_rules! pulls {
    ($($method:ident $pull:ident;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.visit((Pull::$pull, 0), (&[], &[]), visitor)
        }
    )*};
}

type Names = &'static [&'static str];

impl<'de> de::Deserializer<'de> for Turn<'_, 'de> {
    type Error = Error;

    pulls! {
        deserialize_any Any;
        deserialize_bool Bool;
        deserialize_i8 I8;
        deserialize_i16 I16;
        deserialize_i32 I32;
        deserialize_i64 I64;
        deserialize_i128 I128;
        deserialize_u8 U8;
        deserialize_u16 U16;
        deserialize_u32 U32;
        deserialize_u64 U64;
        deserialize_u128 U128;
        deserialize_f32 F32;
        deserialize_f64 F64;
        deserialize_char Char;
        deserialize_str Str;
        deserialize_string String;
        deserialize_bytes Bytes;
        deserialize_byte_buf ByteBuf;
        deserialize_option Option;
        deserialize_unit Unit;
        deserialize_seq Seq;
        deserialize_map Map;
        deserialize_identifier Identifier;
        deserialize_ignored_any IgnoredAny;
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.visit((Pull::UnitStruct, 0), (&[name], &[]), visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.visit((Pull::NewtypeStruct, 0), (&[name], &[]), visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.visit((Pull::Tuple, len), (&[], &[]), visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.visit((Pull::TupleStruct, len), (&[name], &[]), visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.visit((Pull::Struct, 0), (&[name], fields), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.visit((Pull::Enum, 0), (&[name], variants), visitor)
    }

    fn is_human_readable(&self) -> bool {
        self.number != 0
    }
}

impl<'de> de::SeqAccess<'de> for Turn<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.sow(Pull::Element, seed)
    }

    fn size_hint(&self) -> Option<usize> {
        self.hint()
    }
}

impl<'de> de::MapAccess<'de> for Turn<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.sow(Pull::Key, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.require(Pull::Value, seed)
    }

    fn size_hint(&self) -> Option<usize> {
        self.hint()
    }
}

impl<'de> de::EnumAccess<'de> for Turn<'_, 'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((self.require(Pull::Variant, seed)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Turn<'_, 'de> {
    type Error = Error;

    fn unit_variant(mut self) -> Result<(), Error> {
        self.pull((Pull::UnitVariant, 0, &[]), &object(|_, _| Err(no_method()))).map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<S::Value, Error> {
        self.require(Pull::NewtypeVariant, seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.visit((Pull::TupleVariant, len), (&[], &[]), visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, Error> {
        self.visit((Pull::StructVariant, 0), (&[], fields), visitor)
    }
}
