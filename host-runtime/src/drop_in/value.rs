//! The arguments and results of one call, as a tree that follows the function's table.

use std::any::Any;
use std::sync::Arc;

use super::cursor::Span;
use super::handle::Handle;
use super::host::{Block, Place};
use super::table::Type;

/// Something in an instance that stays for as long as this does.
pub type Kept = Box<dyn Any + Send + Sync>;

#[derive(Default)]
pub(super) enum Value {
    /// A null pointer, or something that has not been read.
    #[default]
    Absent,
    /// Also an address that the guest has given, until it is checked.
    Number(i128),
    /// Fields or elements.
    Items(Vec<Value>),
    Cell(Box<Cell>),
    Handle(Box<Reference>),
    Input(Place, usize),
    /// Input that a journal has copied.
    Saved(Arc<[u8]>),
    Span(Box<Span>),
    /// A function of the caller's, and its context if that came with it.
    Callback(usize, Option<usize>),
    /// A host pointer that is passed on as it is.
    Pointer(usize),
    /// A copy for the caller to free.
    Block(Block),
}

/// What a pointer points to.
pub(super) struct Cell {
    pub to: &'static Type,
    pub host: Place,
    pub guest: u64,
    pub value: Value,
}

pub(super) struct Reference {
    /// `None` for the call's subject.
    pub other: Option<Arc<Handle>>,
    pub host: Place,
    pub guest: u64,
    /// Those of the caller's struct.
    pub fields: Value,
}

impl Value {
    #[inline]
    pub fn number(&self) -> Option<i128> {
        match self {
            Value::Number(number) => Some(*number),
            Value::Cell(cell) => cell.value.number(),
            _ => None,
        }
    }

    /// Sets a number, or the one that this points to.
    #[inline]
    pub fn set(&mut self, number: usize) {
        match self {
            Value::Cell(cell) => cell.value = Value::Number(number as i128),
            _ => *self = Value::Number(number as i128),
        }
    }

    /// The fields or elements of this, or of what it points to.
    pub fn items(&self) -> &[Value] {
        match self {
            Value::Items(items) => items,
            Value::Cell(cell) => cell.value.items(),
            Value::Handle(reference) => reference.fields.items(),
            _ => &[],
        }
    }

    /// Makes sure that there are `len` items.
    pub fn items_mut(&mut self, len: usize) -> &mut [Value] {
        if !matches!(self, Value::Items(_)) {
            *self = Value::Items((0..len).map(|_| Value::Absent).collect());
        }
        match self {
            Value::Items(items) => items,
            _ => &mut [],
        }
    }

    /// For a handle's struct that is being freed: what its fields point to may be gone already.
    pub fn forget_pointers(&mut self) {
        if let Value::Handle(reference) = self
            && let Value::Items(fields) = &mut reference.fields
        {
            let is_pointer = |it: &&mut Value| matches!(it, Value::Input(..) | Value::Cell(_));
            fields.iter_mut().filter(is_pointer).for_each(|field| *field = Value::Absent);
        }
    }

    pub fn input(&self) -> Option<&[u8]> {
        match self {
            Value::Input(place, len) => Some(place.bytes(*len)),
            Value::Saved(bytes) => Some(bytes),
            _ => None,
        }
    }
}
