//! The fields of a struct, with those of the structs and arrays inside it. A pointer that is not
//! listed does not cross.

use super::{Callback, Formula, Kind};
use crate::drop_in::table::Number;

pub struct Layout {
    pub size: usize,
    /// The offset and the length of each run of numbers, between which lie padding and pointers.
    pub runs: &'static [(usize, usize)],
    /// The numbers that have invalid values, or a value for a fault.
    pub checked: &'static [(usize, Number)],
    /// The offsets of the pointers that the caller holds and never follows.
    pub opaques: &'static [usize],
    pub pointers: &'static [(usize, Holds)],
    /// What holds of each such struct that the guest gives.
    pub ensures: Option<Formula>,
    pub owned: Option<Owned>,
}

/// Marks a struct of the caller's that owns the arrays that it points to.
pub struct Owned {
    /// The offset of the pointer that is set whenever it owns any.
    pub state: usize,
    /// The export that frees the guest's arrays, and its arguments after the struct.
    pub free: u32,
    pub with: &'static [i64],
}

pub enum Holds {
    /// It must be null.
    Null,
    Constant(u32),
    /// A string of the library's, or null.
    Text,
    Array(&'static Array),
    /// A place in the array that the pointer at this offset leads to.
    End(usize),
    /// A place in the argument that is in this slot.
    Place(usize),
    /// A member that lasts as long as the one that points to it.
    Member {
        kind: &'static Kind,
        optional: bool,
    },
    Context,
    Callback(&'static Callback),
    Link(&'static Link),
}

pub struct Array {
    pub of: &'static Layout,
    pub len: Formula,
    /// A condition for each element, which is such a number.
    pub each: Option<(Number, Formula)>,
    /// The caller gets null for null. Otherwise it gets zeros.
    pub optional: bool,
    pub is_utf8: bool,
}

/// A second struct of the caller's, which has callbacks, and which the library keeps a pointer to.
pub struct Link {
    pub layout: &'static Layout,
    pub cursor: Option<Cursor>,
    /// The exports that use it, if not all do.
    pub during: &'static [u32],
}

/// The offsets of the fields through which such a struct offers a buffer.
pub struct Cursor {
    pub is_output: bool,
    pub ptr: usize,
    pub len: usize,
    /// The callback for when the buffer is used up, and the one after which no other is called.
    pub refill: usize,
    pub end: usize,
}

impl Layout {
    pub const DEFAULT: Self = Self {
        size: 0,
        runs: &[],
        checked: &[],
        opaques: &[],
        pointers: &[],
        ensures: None,
        owned: None,
    };

    /// Whether it is nothing but numbers of which all values are valid.
    #[inline(always)]
    pub(crate) fn is_bytes(&self) -> bool {
        matches!(self.runs, [(0, len)] if *len == self.size)
            && self.checked.is_empty()
            && self.ensures.is_none()
    }
}
