//! Answers the guest's visits. Each is checked, and counts against the bounds of a result.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

use serde::de::{Deserialize, DeserializeSeed, Expected, Visitor};

use super::error::Error;
use super::pull::Turn;
use super::steps::Visit;
use crate::rust::arena::BorrowSources;
use crate::rust::reader::{GROWTH, MAX_DEPTH};
use crate::rust::{Call, Callback, Lent, Reader, malformed, no_method};
use crate::{Fault, FaultKind, Result};

/// What a call's visits have in common. Its values may borrow for `'de`.
pub(super) struct Conversation<'l, 'de> {
    sources: RefCell<BorrowSources<'de>>,
    /// Bytes that are written back when a value first borrows, and whether that is still to come.
    lent: Option<&'l Lent<'de>>,
    is_unsettled: Cell<bool>,
    /// The bytes that the host may still allocate.
    budget: Cell<usize>,
    depth: Cell<u32>,
    /// What has ended the conversation. The user's code may have ignored its error.
    pub failure: RefCell<Option<Fault>>,
}

/// Makes the values of a call's `T: Deserialize`, `V: Visitor` or `S: DeserializeSeed`. The guest has
/// their positions in their place.
pub struct Builder<'l, 'de, T> {
    conversation: Conversation<'l, 'de>,
    values: RefCell<Vec<Option<T>>>,
}

/// The text or the bytes of a visit.
enum Text<'de> {
    Borrowed(&'de [u8]),
    Owned(Vec<u8>),
}

impl<'l, 'de, T> Builder<'l, 'de, T> {
    /// The call must have its arguments, from which the values may borrow.
    pub fn new(call: &mut Call<'de>, lent: Option<&'l Lent<'de>>) -> Self {
        let conversation = Conversation {
            sources: RefCell::new(call.sources.clone()),
            lent,
            is_unsettled: Cell::new(true),
            budget: Cell::new(call.guard.cx().state().limits.memory.saturating_mul(GROWTH)),
            depth: Cell::new(0),
            failure: RefCell::new(None),
        };
        Self { conversation, values: RefCell::default() }
    }

    /// Answers `T::deserialize`.
    pub fn serve_type(&self, method: u32, back: &mut Callback<'_>) -> Result<()>
    where
        T: Deserialize<'de>,
    {
        self.serve_seed(&mut Some(PhantomData), method, back)
    }

    /// Answers a seed's `deserialize`.
    pub fn serve_seed(
        &self,
        seed: &mut Option<impl DeserializeSeed<'de, Value = T>>,
        method: u32,
        back: &mut Callback<'_>,
    ) -> Result<()> {
        let value = self.conversation.seed(seed, method, back)?;
        self.keep(value, back)
    }

    /// Answers a visitor's methods.
    pub fn serve_visitor(
        &self,
        visitor: &mut Option<impl Visitor<'de, Value = T>>,
        method: u32,
        back: &mut Callback<'_>,
    ) -> Result<()> {
        let value = self.conversation.visit(visitor, method, back)?;
        self.keep(value, back)
    }

    fn keep(&self, value: Option<T>, back: &mut Callback<'_>) -> Result<()> {
        let position = self.values.borrow().len() as u32;
        self.values.borrow_mut().extend(value.map(Some));
        back.write::<(), u32>(&position)
    }

    /// The value that the guest's result has the position of.
    pub fn take(&self, position: u32) -> Result<T> {
        let value = self.values.borrow_mut().get_mut(position as usize).and_then(Option::take);
        let why = "the guest gave a value that it has not deserialized";
        value.ok_or_else(|| Fault::new(FaultKind::Corrupt, why).into())
    }
}

impl<'de> Conversation<'_, 'de> {
    fn charge(&self, bytes: usize) -> Result<()> {
        let rest = self.budget.get().checked_sub(bytes).ok_or_else(|| {
            let why = format!("the deserialized values are over {GROWTH} times the memory limit");
            Fault::new(FaultKind::MemoryLimit, why)
        })?;
        self.budget.set(rest);
        Ok(())
    }

    /// Reads the guest's turn, a number and a text.
    fn read(&self, visit: Visit, back: &mut Callback<'_>) -> Result<(u32, u128, Text<'de>)> {
        let read = |from: &mut Reader<'_, 'de>| {
            let (turn, number) = from.get::<(), _>()?;
            let (address, bytes) = from.plain_bytes::<u8>()?;
            let (mut found, mut work) = (None, bytes.len());
            if matches!(visit, Visit::BorrowedStr | Visit::BorrowedBytes) {
                let mut sources = self.sources.borrow_mut();
                let lent = self.lent.filter(|_| self.is_unsettled.replace(false));
                lent.map_or(Ok(()), |it| it.settle(from.cx, &mut sources))?;
                found = sources.find(bytes, address, &mut 0, &mut work);
            }
            self.charge(work)?;
            Ok((turn, number, found.map_or_else(|| Text::Owned(bytes.to_vec()), Text::Borrowed)))
        };
        back.read_with(BorrowSources::default(), |from| from.checked(read))
    }

    /// Runs the user's code, which makes a value from the guest's turn, and replies with its error.
    fn make<T>(
        &self,
        (turn, number): (u32, u128),
        back: &mut Callback<'_>,
        code: impl FnOnce(Turn<'_, 'de>) -> Result<T, Error>,
    ) -> Result<Option<T>> {
        self.charge(size_of::<T>().max(1))?;
        // Each level of a value has a seed and a visitor.
        if self.depth.get() == 2 * MAX_DEPTH {
            let why = format!("the deserialized value nests over {MAX_DEPTH} levels deep");
            return Err(Fault::new(FaultKind::StackOverflow, why).into());
        }
        self.depth.set(self.depth.get() + 1);
        scopeguard::defer!(self.depth.set(self.depth.get() - 1));
        let outcome = Turn::run(self, turn, number, back, code);
        self.failure.borrow().clone().map_or(Ok(()), Err)?;
        match outcome? {
            Ok(value) => back.write::<(), _>(&false).map(|()| Some(value)),
            Err(error) => back.write::<(), _>(&Some(error.into_parts())).map(|()| None),
        }
    }

    /// Answers the call of a seed, and gives the value if there is one.
    pub fn seed<S: DeserializeSeed<'de>>(
        &self,
        seed: &mut Option<S>,
        method: u32,
        back: &mut Callback<'_>,
    ) -> Result<Option<S::Value>> {
        let seed = seed.take().filter(|_| method == Visit::Seed as u32).ok_or_else(no_method)?;
        let (turn, number, _) = self.read(Visit::Seed, back)?;
        self.make((turn, number), back, |turn| seed.deserialize(turn))
    }

    /// Answers the call of a visitor, and gives the value if there is one.
    pub fn visit<V: Visitor<'de>>(
        &self,
        visitor: &mut Option<V>,
        method: u32,
        back: &mut Callback<'_>,
    ) -> Result<Option<V::Value>> {
        let visit = Visit::of(method).filter(|it| *it != Visit::Seed).ok_or_else(no_method)?;
        if visit == Visit::Expecting {
            let visitor: &dyn Expected = visitor.as_ref().ok_or_else(no_method)?;
            return back.answer::<(), _>(|| visitor.to_string()).map(|()| None);
        }
        let visitor = visitor.take().ok_or_else(no_method)?;
        let (turn, bits, text) = self.read(visit, back)?;
        let invalid = |name| Err(Fault::new(FaultKind::Corrupt, malformed(name)).into());
        let place = (turn, bits);
        match (visit, text) {
            (Visit::BorrowedStr, Text::Borrowed(bytes)) => match str::from_utf8(bytes) {
                Ok(text) => self.make(place, back, |_| visitor.visit_borrowed_str(text)),
                Err(_) => invalid("str"),
            },
            (_, Text::Borrowed(bytes)) => {
                self.make(place, back, |_| visitor.visit_borrowed_bytes(bytes))
            }
            (Visit::Str | Visit::BorrowedStr | Visit::String, Text::Owned(bytes)) => {
                let Ok(text) = String::from_utf8(bytes) else { return invalid("str") };
                self.make(place, back, |_| match visit {
                    Visit::String => visitor.visit_string(text),
                    _ => visitor.visit_str(&text),
                })
            }
            (Visit::Char, _) => match char::from_u32(bits as u32) {
                Some(letter) => self.make(place, back, |_| visitor.visit_char(letter)),
                None => invalid("char"),
            },
            (_, Text::Owned(bytes)) => self.make(place, back, |turn| match visit {
                Visit::Bool => visitor.visit_bool(bits != 0),
                Visit::I8 => visitor.visit_i8(bits as i8),
                Visit::I16 => visitor.visit_i16(bits as i16),
                Visit::I32 => visitor.visit_i32(bits as i32),
                Visit::I64 => visitor.visit_i64(bits as i64),
                Visit::I128 => visitor.visit_i128(bits as i128),
                Visit::U8 => visitor.visit_u8(bits as u8),
                Visit::U16 => visitor.visit_u16(bits as u16),
                Visit::U32 => visitor.visit_u32(bits as u32),
                Visit::U64 => visitor.visit_u64(bits as u64),
                Visit::U128 => visitor.visit_u128(bits),
                Visit::F32 => visitor.visit_f32(f32::from_bits(bits as u32)),
                Visit::F64 => visitor.visit_f64(f64::from_bits(bits as u64)),
                Visit::ByteBuf => visitor.visit_byte_buf(bytes),
                Visit::None => visitor.visit_none(),
                Visit::Some => visitor.visit_some(turn),
                Visit::Unit => visitor.visit_unit(),
                Visit::Newtype => visitor.visit_newtype_struct(turn),
                Visit::Seq => visitor.visit_seq(turn),
                Visit::Map => visitor.visit_map(turn),
                Visit::Enum => visitor.visit_enum(turn),
                _ => visitor.visit_bytes(&bytes),
            }),
        }
    }
}
