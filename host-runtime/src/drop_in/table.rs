//! What a patched crate tells the runtime about its functions. `wasmify patch` writes these tables
//! from the crate's declarations and its recipe.
//!
//! A function's parameters and a struct's fields are both a list of [`Slot`]s, and a number that
//! names a slot is a position in the same list. Sizes and offsets are the same on both sides, which
//! the crate asserts when it is compiled.

#![allow(missing_docs)]

use super::callback::Body;
use super::expression::Expr;
use super::value::Kept;
use crate::{Context, Result};

pub struct Function {
    pub name: &'static str,
    pub export: u32,
    /// The parameters, and then the result.
    pub slots: &'static [Slot],
    pub action: Action,
    /// The parameter whose handle decides the instance.
    pub subject: Option<usize>,
    pub requires: Option<Expr>,
    pub failed: Option<Expr>,
    /// Every result that there is, or none if any will do.
    pub codes: &'static [i128],
    /// The result that stands for a fault.
    pub fault: Option<i128>,
    /// What holds after every call.
    pub ensures: Option<Expr>,
    /// What all calls on one handle, or on one input, must agree on.
    pub tells: &'static [(&'static str, Expr)],
    pub setting: Option<Setting>,
    /// Whether the call starts the handle's work afresh.
    pub restarts: Option<Expr>,
    pub pieces: Option<Pieces>,
    /// Whether a caller answers this outcome with another call.
    pub retried: Option<Expr>,
    /// A result that some caller waits for, whatever errors it gets.
    pub awaited: Option<i128>,
    /// It may call the callbacks of a handle that it only reads.
    pub calls_back: bool,
    /// It keeps no state and sees no data, so calls may share an instance.
    pub pure: bool,
}

#[derive(Clone, Copy)]
pub enum Action {
    Call,
    Make(&'static Kind),
    Free,
    /// The host computes the result.
    Answer(Expr),
    /// Frees a [`Shape::Buffer`], which is the host's.
    Release,
    /// Adds bytes to a [`Shape::Buffer`].
    Append(&'static Append),
}

pub struct Append {
    pub input: usize,
    /// The parameter that leads to the struct, and the offsets of the pointers to follow from it.
    pub param: usize,
    pub through: &'static [usize],
    /// Offsets in that struct. The last two are of sizes.
    pub ptr: usize,
    pub len: usize,
    pub capacity: Option<usize>,
    pub result: i128,
}

#[derive(Clone, Copy)]
pub struct Setting {
    /// A call replaces the earlier one that had the same values for these parameters.
    pub per: &'static [usize],
    /// It is used up by the handle's next piece of work.
    pub once: bool,
}

/// A step that can be given its input a piece at a time.
#[derive(Clone, Copy)]
pub struct Pieces {
    pub when: Expr,
    /// Whether a result means that the library wants more.
    pub wants_more: Expr,
}

/// A type of handle.
pub struct Kind {
    pub name: &'static str,
    pub free: u32,
    pub free_with: &'static [i64],
    /// For a struct of the caller's: its size, and the offset of the private pointer that holds the
    /// handle.
    pub object: Option<(usize, usize)>,
    /// The struct is valid while that pointer is null.
    pub zeroed: bool,
    /// Some function needs the handle made again in another instance.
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
    /// A count of bytes that the host keeps itself.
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
    Cell {
        to: &'static Type,
        read: bool,
        write: bool,
    },
    /// What is read through it depends on its neighbours.
    Tagged(&'static [(Expr, Type)]),
    Input {
        size: usize,
        len: Expr,
        kept: bool,
    },
    /// Input that is not plain numbers. With `ends`, `len` is the condition for the last element.
    Elements {
        of: &'static Type,
        len: Expr,
        ends: bool,
    },
    String {
        kept: bool,
    },
    /// `capacity` is the slot that holds `len`, if a smaller one will do.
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Init,
    Read,
    Change,
}

/// How long the host's copy of something lives.
#[derive(Clone, Copy)]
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

pub struct Cursor {
    pub output: bool,
    /// Whether this call moves it.
    pub active: bool,
    pub len: usize,
    pub counts: Counts,
    /// The running total, from its lowest part up.
    pub total: &'static [usize],
}

#[derive(Clone, Copy)]
pub enum Counts {
    /// The pointer advances and the length goes down.
    Down,
    /// The length is replaced by the count.
    Used,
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

/// An integer, or the bits of a float.
#[derive(Clone, Copy)]
pub struct Number {
    pub size: usize,
    pub signed: bool,
    /// The values of an enum or a `bool`.
    pub valid: &'static [i128],
    /// An unsigned type holds negative codes down to this.
    pub lowest: i128,
    /// What a field holds after a fault.
    pub fault: Option<i128>,
    /// A field that only the caller may change.
    pub fixed: bool,
}

impl Number {
    pub const fn new(size: usize, signed: bool) -> Self {
        Self { size, signed, valid: &[], lowest: 0, fault: None, fixed: false }
    }

    /// The value of the low bytes of `bits`.
    #[inline]
    pub(super) fn decode(&self, bits: u64) -> i128 {
        let shift = 64 - 8 * self.size as u32;
        let signed = i128::from((bits << shift) as i64 >> shift);
        if self.signed || (self.lowest..0).contains(&signed) {
            signed
        } else {
            (bits << shift >> shift).into()
        }
    }

    pub(super) fn read(&self, bytes: &[u8]) -> i128 {
        self.decode(bits_of(bytes))
    }

    #[inline]
    pub(super) fn allows(&self, value: i128) -> bool {
        self.valid.is_empty() || self.valid.contains(&value)
    }

    pub(super) fn blank(&self) -> i128 {
        if self.allows(0) { 0 } else { self.valid[0] }
    }
}

/// The bits of a number or a pointer in memory.
#[inline]
pub(super) fn bits_of(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte)),
    }
}

impl Function {
    pub const DEFAULT: Self = Self {
        name: "",
        export: 0,
        slots: &[],
        action: Action::Call,
        subject: None,
        requires: None,
        failed: None,
        codes: &[],
        fault: None,
        ensures: None,
        tells: &[],
        setting: None,
        restarts: None,
        pieces: None,
        retried: None,
        awaited: None,
        calls_back: false,
        pure: false,
    };

    /// Whether the parameters and the result have these sizes on this target.
    pub const fn has_sizes(&self, sizes: &[usize]) -> bool {
        let mut at = 0;
        while at < sizes.len() && at < self.slots.len() && self.slots[at].at == sizes[at] {
            at += 1;
        }
        at == sizes.len() && at == self.slots.len()
    }

    pub(super) fn params(&self) -> &'static [Slot] {
        &self.slots[..self.slots.len() - 1]
    }

    pub(super) fn result(&self) -> &'static Shape {
        &self.slots[self.slots.len() - 1].shape
    }

    /// The parameter that holds the subject, and how the function uses it.
    pub(super) fn subject(&self) -> Option<(usize, &'static Kind, Usage)> {
        let slot = self.subject?;
        match self.slots[slot].shape {
            Shape::Handle { kind, usage, .. } => Some((slot, kind, usage)),
            _ => None,
        }
    }

    pub(super) fn is(&self, other: &Function) -> bool {
        std::ptr::eq(self, other)
    }
}
