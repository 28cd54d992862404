//! The functions of the caller's that a guest calls.

use super::{Formula, Kind, Layout};
use crate::drop_in::table::{Body, Kept, Number};
use crate::{Context, Result};

pub struct Callback {
    pub params: &'static [Given],
    pub result: Returns,
    /// The exports that may call it, if not all may.
    pub during: &'static [u32],
    /// The address of the shim that the caller gets when the library fills in this field.
    pub standard: Option<fn() -> usize>,
    pub install: fn(&mut Context, Body) -> Result<(u64, Kept)>,
    pub invoke: unsafe fn(usize, &[u64]) -> u64,
}

pub enum Returns {
    Nothing,
    Number(Number),
    /// Bytes that last until its next call. It stores their number through the slot `len`.
    Input {
        len: usize,
        on_demand: bool,
    },
}

/// A parameter of a callback.
pub enum Given {
    Number(Number),
    Context,
    /// The caller's pointer for the subject of the running call.
    Subject,
    Input {
        size: usize,
        len: Formula,
        is_utf8: bool,
    },
    /// A place in the input that is in this slot.
    Place(usize),
    Output {
        size: usize,
        len: Formula,
    },
    /// A struct of integers of this size, which the host passes in one register.
    Word(usize),
    Struct(&'static Layout),
    String {
        optional: bool,
    },
    /// With `optional`, each of them may be null.
    Strings {
        len: Formula,
        optional: bool,
    },
    /// A member of the family. With `is_last`, this callback is the last one to use its annex.
    Member {
        kind: &'static Kind,
        is_last: bool,
    },
    Members {
        kind: &'static Kind,
        len: Formula,
    },
    Record(&'static Record),
    Object {
        table: &'static ObjectType,
        freed: Freed,
    },
    /// Where the callback stores a new object.
    NewObject(&'static ObjectType),
    /// Where it may store a string. The export `allocate` gives the guest room for that.
    NewText {
        allocate: u32,
    },
}

/// A struct that a callback makes, and that the library only passes to other callbacks.
pub struct ObjectType {
    pub name: &'static str,
    pub size: usize,
    /// The offset of a string that callbacks leave in it, and the export that allocates its copy.
    pub message: Option<(usize, u32)>,
    /// The offset of a pointer to the object that it was made from.
    pub parent: Option<usize>,
}

/// When a callback frees the object that it is given. It succeeds if it returns 0.
#[derive(Clone, Copy, PartialEq)]
pub enum Freed {
    Never,
    OnSuccess,
    Always,
}

/// A member that is a struct, which a callback reads and changes. Its other fields are numbers.
pub struct Record {
    pub kind: &'static Kind,
    pub size: usize,
    pub arrays: &'static [RecordArray],
    pub texts: &'static [RecordText],
}

/// The offsets of an array's pointer and of its length, and the size of an element.
pub struct RecordArray {
    pub at: usize,
    pub len: usize,
    pub size: usize,
    pub is_changed: bool,
}

/// The offsets of a string that the callback may set and of the flag that says to free it, and the
/// export that allocates its copy.
pub struct RecordText {
    pub at: usize,
    pub flag: usize,
    pub allocate: u32,
}
