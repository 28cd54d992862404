//! What the table of a function has if that takes or gives a member of a family.

use super::{Expr, Kind};

/// The facts about such a function as a whole.
pub struct FamilyRules {
    /// The call ends the loans of its subject that last only so long.
    pub expires: bool,
    /// Any thread may make the call while another one is in the library, and it does not wait.
    pub interrupts: bool,
    /// The result is the length of an array that another function lends.
    pub measures: bool,
    /// That length never falls.
    pub grows: bool,
    /// For a function that frees its subject: whether it has done so, if it may refuse.
    pub frees_if: Option<Expr>,
    pub registers: Option<Registers>,
    pub opens: Option<Opens>,
}

/// The context that a function is given, together with its callbacks.
pub struct Registers {
    pub context: usize,
    pub label: Label,
    pub lasts: Lasts,
    /// The context's destructor is to run even if the call fails.
    pub destroyed_on_failure: bool,
}

/// Tells contexts of different types apart: a name, and the slot of a number or a string.
#[derive(Clone, Copy)]
pub struct Label(pub &'static str, pub Option<usize>);

/// How long a context or a loan lasts, unless its member is freed first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lasts {
    Call,
    /// Until a call that `expires` it.
    Expiry,
    /// Until the function's next call for the same thing.
    Replacement,
    /// A context also ends when the library calls its destructor.
    Member,
}

/// A pointer that the guest and the caller each have their own value for.
pub enum Translated {
    /// A function that the caller passes to free the context or the input in this slot.
    Destructor { of: usize, instead: Option<i64> },
    /// A member that may belong to another family.
    Peer(Peer),
    /// A new member, which the caller must free.
    Owned(&'static Kind),
    /// A member that the caller has already, or else one that it borrows from the subject.
    Borrowed(&'static Kind),
    /// A string that the subject lends.
    Text { lasts: Lasts, optional: bool },
    /// Bytes whose number the export `measure` gives. With `free`, they are the caller's to free,
    /// and that export frees the guest's.
    Measured { measure: u32, free: Option<u32> },
    /// A place in the string that is in this slot.
    Within(usize),
    /// A context that an earlier call has registered under this label.
    Stored(Label),
    /// The context of the callback that was given the subject, or the one that this call replaces.
    Context,
    /// Memory for the caller's own use, of the size in this slot.
    Annex(usize),
}

/// An argument that names a file, which the new member's family may then use.
pub struct Opens {
    pub path: usize,
    pub writes: Expr,
    pub creates: Expr,
    /// Whether all calls with this path that say so get one family.
    pub shares: Expr,
    /// Whether the path is only a name.
    pub has_no_file: Expr,
    /// The paths that are always only names.
    pub names: &'static [&'static str],
    /// The endings that turn the path into those of the files that belong to it.
    pub beside: &'static [&'static str],
    /// Those of them that even a reader writes to.
    pub always_written: &'static [&'static str],
    /// If the path may be a `file:` URI: its options, as `key=value`, and their effects.
    pub options: &'static [(&'static str, Effect)],
    /// Parameters that count as options, by key and slot.
    pub option_params: &'static [(&'static str, usize)],
}

/// What an option of a URI does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    ReadOnly,
    Existing,
    NoFile,
    Shared,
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

impl FamilyRules {
    pub const DEFAULT: Self = Self {
        expires: false,
        interrupts: false,
        measures: false,
        grows: false,
        frees_if: None,
        registers: None,
        opens: None,
    };
}
