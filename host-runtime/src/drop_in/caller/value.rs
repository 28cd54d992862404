//! The arguments and the result of one call, as a tree that follows the function's table.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::{Block, Region};
use crate::drop_in::table::{Callback, Cursor, Operand, Slot, Type, Unevaluable};

/// The most room for output that a guest is offered, so that every count fits a C `int`.
pub const MAX_ROOM: usize = i32::MAX as usize;

/// Something of a higher layer, which this one only holds on to.
pub type Opaque = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
pub enum Value {
    /// Something that has not been read, or an array that is null.
    #[default]
    Absent,
    /// The caller's null, in place of a pointer to one value or a handle.
    Null,
    Number(i128),
    /// Fields or elements.
    Items(Vec<Value>),
    Pointee(Box<Pointee>),
    Handle(Box<HandleArgument>),
    Input(Region),
    Rows(Box<RowsArgument>),
    /// A copy of an input, which can outlive the call.
    Saved(Arc<[u8]>),
    Transfer(Box<Transfer>),
    Callback(CallerFunction),
    /// A pointer that the guest has given. It never reaches the caller.
    GuestAddress(u64),
    /// A pointer into the host's memory. It never reaches the guest.
    HostAddress(usize),
    /// A copy for the caller to free.
    Block(Block),
}

/// What a pointer points to, and where the caller and the guest each have it.
pub struct Pointee {
    pub to: &'static Type,
    pub region: Region,
    pub guest: u64,
    pub value: Value,
}

pub struct RowsArgument {
    /// The input, and how many of its bytes lie before the caller's pointer.
    pub all: Value,
    pub before: usize,
    /// The pointer that the guest is given.
    pub guest: u64,
}

pub struct HandleArgument {
    /// The handle, unless it is the call's subject.
    pub other: Option<Opaque>,
    /// The caller's struct and its fields, if the handle is one.
    pub region: Region,
    pub fields: Value,
    /// The object's address in the guest, which is set before the value is marshalled.
    pub guest: u64,
}

/// An array of the caller's of which a call may use only a part: an output, or a cursor's array.
#[derive(Default)]
pub struct Transfer {
    pub region: Region,
    /// How many bytes a cursor has moved so far.
    pub done: usize,
    /// Where the guest has the part that it is offered now, and the length of that part.
    pub guest: u64,
    pub offered: usize,
    /// The guest's own cursor after the call.
    pub moved_to: u64,
    /// The part of the region for which the guest has output that is yet to be copied.
    pub pending: Range<usize>,
    /// The caller's position and total before the call.
    pub position: usize,
    pub total: u64,
}

/// A function pointer that the caller has passed for a callback. Only `capture` makes one.
#[derive(Clone, Copy)]
pub struct CallerFunction {
    pub(super) table: &'static Callback,
    pub(super) address: usize,
    /// Its context, if that came with it.
    pub context: Option<usize>,
}

impl CallerFunction {
    pub fn table(self) -> &'static Callback {
        self.table
    }

    pub fn address(self) -> usize {
        self.address
    }
}

impl Value {
    /// This number, or the one that this points to.
    #[inline]
    pub fn number(&self) -> Option<i128> {
        match self {
            Value::Number(number) => Some(*number),
            Value::GuestAddress(address) => Some((*address).into()),
            Value::Pointee(pointee) => pointee.value.number(),
            _ => None,
        }
    }

    /// The number, if an array can have that many bytes.
    pub fn count(&self) -> Option<usize> {
        usize::try_from(isize::try_from(self.number()?).ok()?).ok()
    }

    /// Sets a number, or the one that this points to.
    #[inline]
    pub fn set(&mut self, number: usize) {
        match self {
            Value::Pointee(pointee) => pointee.value = Value::Number(number as i128),
            _ => *self = Value::Number(number as i128),
        }
    }

    /// The fields or elements of this, or of what it points to.
    pub fn items(&self) -> &[Value] {
        match self {
            Value::Items(items) => items,
            Value::Pointee(pointee) => pointee.value.items(),
            Value::Handle(handle) => handle.fields.items(),
            _ => &[],
        }
    }

    /// The items, which are `len` absent ones if there were none.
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
        if let Value::Handle(handle) = self
            && let Value::Items(fields) = &mut handle.fields
        {
            let is_pointer = |it: &&mut Value| {
                matches!(it, Value::Input(_) | Value::Rows(_) | Value::Pointee(_))
            };
            fields.iter_mut().filter(is_pointer).for_each(|field| *field = Value::Null);
        }
    }
}

impl Operand for Value {
    #[inline]
    fn number_at(&self, fields: &[usize]) -> Result<i128, Unevaluable> {
        let mut value = self;
        let why = |value: &Value| match value {
            Value::Null => Unevaluable::Null,
            _ => Unevaluable::Undefined,
        };
        for field in fields {
            value = value.items().get(*field).ok_or_else(|| why(value))?;
        }
        value.number().ok_or_else(|| why(value))
    }

    fn input(&self) -> Option<&[u8]> {
        match self {
            Value::Input(region) => Some(region.bytes(region.len())),
            Value::Saved(bytes) => Some(bytes),
            Value::Rows(rows) => rows.all.input(),
            _ => None,
        }
    }
}

/// The running total of a cursor, joined from the slots that hold its parts.
pub fn total_of(cursor: &Cursor, slots: &[Slot], scope: &[Value]) -> u64 {
    let join = |high: i128, slot: &usize| {
        high << (8 * slots[*slot].shape.width()) | scope[*slot].number().unwrap_or(0)
    };
    cursor.total.iter().rev().fold(0, join) as u64
}
