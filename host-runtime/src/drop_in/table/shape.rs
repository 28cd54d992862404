//! What a parameter, a result or a field holds.

use std::any::Any;

use super::{Expr, Number, Operand};
use crate::{Context, Error, Result};

/// Keeps something in an instance, such as a buffer or a callback, until it is dropped.
pub type Kept = Box<dyn Any + Send + Sync>;

/// A callback over the bits of its arguments.
pub type Body = Box<dyn FnMut(&mut Context, &[u64]) -> Result<u64> + Send>;

/// A type of handle.
pub struct Kind {
    pub name: &'static str,
    /// The export that frees an object, and its arguments after the object.
    pub free: u32,
    pub free_with: &'static [i64],
    /// For a struct of the caller's: its size, and the offset of the private pointer that holds the
    /// handle.
    pub object: Option<(usize, usize)>,
    /// The struct is valid while that pointer is null.
    pub zeroed: bool,
    /// Otherwise, the result of a function with a status that is given such a struct.
    pub invalid: Option<i128>,
    /// The handle opts into replay, since some function needs it made again in another instance.
    pub replayed: bool,
}

pub struct Slot {
    /// A field's offset, or a parameter's size.
    pub at: usize,
    pub shape: Shape,
}

/// A shape with its size.
pub struct Type {
    pub size: usize,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Void,
    Number(Number),
    /// A count of bytes, which the host advances itself in a call that moves its cursor.
    Total(Number),
    /// A cursor's length, in a call that does not use the cursor.
    Idle(Number),
    Array(&'static Type, usize),
    Struct(&'static [Slot], usize),

    // The rest are pointers.
    /// Neither side's pointer is touched. A parameter is null.
    Ignored,
    /// It must be null.
    Null,
    /// The caller gets null.
    Cleared,
    /// It points to one value, which the function reads, writes or both.
    Cell {
        to: &'static Type,
        read: bool,
        write: bool,
    },
    /// It points to the first type whose condition holds.
    Tagged(&'static [(Expr, Type)]),
    /// `len` elements of `size` bytes. With `kept`, the library uses them after the call.
    Input {
        size: usize,
        len: Expr,
        kept: bool,
    },
    Rows(&'static Rows),
    /// Input that is not plain numbers. With `ends`, `len` is the condition for the last element.
    Elements {
        of: &'static Type,
        len: Expr,
        ends: bool,
    },
    String {
        kept: bool,
    },
    /// `capacity` is the slot that holds `len`, if the guest may be offered less room than that.
    Output {
        size: usize,
        len: Expr,
        written: Option<Expr>,
        capacity: Option<usize>,
        kept: bool,
    },
    Cursor(&'static Cursor),
    /// `fields` are those of the caller's struct, if the handle is one.
    Handle {
        kind: &'static Kind,
        fields: &'static [Slot],
        usage: Usage,
        kept: bool,
    },
    NewHandle,
    /// An array that the library hands out.
    Buffer {
        size: usize,
        len: Expr,
        owner: Owner,
    },
    /// One value that the library hands out, of the first type whose condition holds.
    Boxed(&'static [(Expr, Type)], Owner),
    Text {
        optional: bool,
        owner: Owner,
    },
    Callback(&'static Callback),
    /// The caller's own pointer, which its callbacks get back.
    Context {
        kept: bool,
    },
}

/// What a function does to a handle that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Init,
    Read,
    Change,
}

/// How long the host's copy of an array or a string lives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Forever,
    /// With `replaced`, only until the function's next call.
    Handle {
        replaced: bool,
    },
    /// `free` is the export that frees the guest's, if that is not C's `free`.
    Caller {
        free: Option<u32>,
    },
}

/// An input of `count` rows of `len` elements, which lie `stride` elements apart. With a negative
/// stride, the pointer is to the row that lies last in memory.
pub struct Rows {
    pub size: usize,
    pub len: Expr,
    pub count: Expr,
    pub stride: Expr,
    pub kept: bool,
}

impl Rows {
    /// How many bytes lie before the pointer, and how many from it on.
    pub(crate) fn extent(&self, scope: &[impl Operand]) -> Result<(usize, usize)> {
        let (len, count) = (self.len.bytes(self.size, scope, &[])?, self.count.value(scope, &[]));
        let extent =
            count.ok().zip(self.stride.value(scope, &[]).ok()).and_then(|(count, stride)| {
                let step = usize::try_from(stride.unsigned_abs()).ok()?.checked_mul(self.size)?;
                let distance = step.checked_mul(usize::try_from(count.max(1) - 1).ok()?)?;
                // Libraries refuse rows that overlap without reading, and the caller's array is then
                // likely to be shorter than their extent.
                isize::try_from(distance.checked_add(len)?).ok().filter(|_| step >= len)?;
                Some(match (count > 0, stride < 0) {
                    (false, _) => (0, 0),
                    (_, true) => (distance, len),
                    (_, false) => (0, distance + len),
                })
            });
        extent.ok_or_else(|| Error::invalid("these arguments ask for what a sandbox cannot do"))
    }
}

/// A pointer into an array of bytes of which a call uses a part, and the slots that count it.
pub struct Cursor {
    pub output: bool,
    /// Whether this call moves it.
    pub active: bool,
    pub len: usize,
    pub counts: Counts,
    /// The running total, from its lowest part up.
    pub total: &'static [usize],
}

/// How the library says how far it has moved a cursor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counts {
    /// The pointer advances and the length goes down.
    Down,
    /// The length is replaced by the count.
    Used,
    /// The position in this slot advances.
    Position(usize),
}

pub struct Callback {
    pub params: &'static [Given],
    pub result: Option<Number>,
    /// The slot of its context, if that is not the handle's.
    pub context: Option<usize>,
    pub kept: bool,
    pub install: fn(&mut Context, Body) -> Result<(u64, Kept)>,
    pub invoke: unsafe fn(usize, &[u64]) -> u64,
}

/// A parameter of a callback.
pub enum Given {
    Number(Number),
    Context,
    Subject,
    Input {
        size: usize,
        len: Expr,
    },
    Output {
        size: usize,
        len: Expr,
    },
    String {
        optional: bool,
    },
    /// Null ends the list.
    Strings,
}

impl Shape {
    /// Whether it is a constructor's struct that stays as it was if the constructor fails.
    #[inline]
    pub(crate) fn is_left_by_failure(&self) -> bool {
        matches!(self, Shape::Handle { usage: Usage::Init, kind, .. } if !kind.zeroed)
    }

    /// The size of a number or a pointer.
    #[inline]
    pub(crate) fn width(&self) -> usize {
        match self {
            Shape::Number(it) | Shape::Total(it) | Shape::Idle(it) => it.size,
            _ => 8,
        }
    }
}
