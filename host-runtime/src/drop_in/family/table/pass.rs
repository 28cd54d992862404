//! How a parameter or a result crosses.

use super::{Callback, Formula, Kind, Label, Lasts, Layout, Routine, Use};
use crate::drop_in::table::Number;

pub struct Param {
    pub size: usize,
    pub pass: Pass,
}

pub enum Pass {
    Void,
    Number(Number),
    /// The guest gets null.
    Ignored,
    /// It must be null.
    Null,
    Member(&'static Use),
    /// The address of one of the library's constants, whose type has this number.
    Constant(u32),
    Input(&'static Input),
    /// A place in the input that is in this slot.
    Place(usize),
    Output {
        size: usize,
        len: Formula,
        written: Option<Formula>,
    },
    Rows(&'static Rows),
    Struct(&'static Struct),
    /// The function stores a pointer here. With `reads`, that has a member of this kind before.
    Out {
        gives: &'static Gives,
        reads: Option<&'static Kind>,
    },
    /// A result that is a pointer.
    Gives(&'static Gives),
    Callback(&'static Callback),
    Context,
    /// A function that the caller passes to free the context or the input in this slot.
    Destructor {
        of: usize,
        instead: Option<i64>,
    },
    /// A function that is called at most once, with an array of contexts and its length.
    Notification,
    /// A member that may belong to another family.
    Peer(&'static Peer),
}

pub struct Input {
    pub size: usize,
    /// The number of elements. A string ends at its terminator if this is missing or negative.
    pub len: Option<Formula>,
    pub is_string: bool,
    pub keep: Keep,
    /// The guest fetches the parts that it needs.
    pub on_demand: bool,
    /// When the library frees it. It is then a block of the host's.
    pub taken: Option<Formula>,
}

/// What the guest's copy of an argument lasts as long as.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Call,
    Context,
    /// The member that the call makes, or else its subject.
    Member,
    Family,
}

/// An array of `count` pointers to rows of `len` bytes, or with `planes` an array of such arrays.
pub struct Rows {
    pub planes: Option<Planes>,
    pub count: Formula,
    pub len: Formula,
    pub is_output: bool,
    /// How many rows the function has filled, if not all.
    pub written: Option<Formula>,
}

/// There is a plane for each element of an array, and that is what the formulas of its rows read.
pub struct Planes {
    /// The slot of a struct, and the offset in that of the pointer to the array.
    pub slot: usize,
    pub at: usize,
    pub size: usize,
    pub count: Formula,
}

/// A struct or a number that is passed through a pointer, or a struct that is passed as it is.
pub struct Struct {
    pub layout: &'static Layout,
    pub by_value: bool,
    pub read: bool,
    pub write: bool,
    pub keep: Keep,
    /// If it belongs to another family, this routine frees it there, and the guest gets zeros.
    pub moves: Option<&'static Routine>,
}

/// A pointer that the library hands out.
pub enum Gives {
    /// The caller gets null.
    Nothing,
    /// A member that the caller must free, and the variant that it is read as.
    New(&'static Kind, Option<usize>),
    /// A member that the caller has already, or else one that it borrows from the subject.
    Borrowed(&'static Kind),
    Constant(u32),
    Text {
        owner: Owner,
        optional: bool,
    },
    /// Bytes whose number the export `measure` gives. With `free`, they are the caller's to free,
    /// and that export frees the guest's.
    Measured {
        measure: u32,
        free: Option<u32>,
    },
    Array(&'static super::Array, Owner),
    /// A place in the argument that is in this slot.
    Place(usize),
    /// A context that an earlier call has registered under this label.
    Stored(Label),
    /// The context of the callback that was given the subject, or the one that this call replaces.
    Context,
    /// Memory for the caller's own use, of the size in this slot.
    Annex(usize),
}

/// How long the host's copy of a string or an array lives.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Forever,
    Subject(Lasts),
    /// As long as the described subject and its copies, which must all give the same.
    Description,
    /// The caller frees it. The guest's goes to this export, or else to C's `free`.
    Caller(Option<u32>),
}

/// How a guest reaches a member of another family.
pub struct Peer {
    pub kind: &'static Kind,
    /// The export that takes the member, a string, `selector`, and a message after its length.
    pub export: u32,
    pub selector: i32,
    /// The slot of that string.
    pub name: Option<usize>,
}
