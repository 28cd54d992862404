//! The shims of a patched crate, with every name resolved and every type checked.
//!
//! The runtime's `drop_in` module has a table type for each type here, and says how a call uses it.
//! A number that names a slot is a position in the list that has that slot.

use std::collections::{BTreeMap, BTreeSet};

pub use wasmify_runtime::__private::drop_in::{Counts, Owner, Usage};

use crate::abi::Flat;
use crate::contract::checker::Checker;
use crate::contract::expression::Expr;
use crate::interface::{Interface, Scalar};

pub(super) type ShimChecker<'a> = Checker<'a, Tables>;

/// The shims that a recipe gives to a patched crate.
pub struct ShimContract {
    /// The library's interface, in which only the functions that have a shim are still bound.
    pub interface: Interface,
    /// For each of the interface's functions, its shim or the reason why it has none.
    pub(crate) shims: Vec<Result<Shim, String>>,
    pub(crate) handles: Vec<Handle>,
    pub(crate) tables: Tables,
    pub(crate) variables: Vec<super::family::Variable>,
}

/// What the shims of one crate share. A shim names an item by its position.
#[derive(Default)]
pub struct Tables {
    /// The functions that shims call, by their positions in the interface.
    pub exports: Vec<usize>,
    /// The fields of structs, with each distinct list once.
    pub structs: Vec<Vec<Slot>>,
    /// Each handle that a shim uses, and the value of its [`Handle::replayed`].
    pub(super) replayed: BTreeMap<String, bool>,
    pub family: super::family::Tables,
    /// Collects [`Shim::relied_on`] for the function that is being checked.
    pub(super) relied_on: BTreeSet<String>,
}

pub struct Shim {
    pub table: Table,
    /// The shim has no result that stands for a fault, or has a caller that would ignore it.
    pub may_panic: bool,
    /// The crate's own types whose layout or variants the shim depends on.
    pub relied_on: BTreeSet<String>,
}

/// The runtime has one engine for the functions of a family, and one for all others.
pub enum Table {
    Function(Box<Function>),
    Routine(Box<super::family::Routine>),
}

pub struct Function {
    pub export: usize,
    /// The parameters, and then the result.
    pub slots: Vec<Slot>,
    /// The parameter whose handle decides in which instance the call runs.
    pub subject: Option<usize>,
    pub action: Option<Action>,
    pub facts: Facts,
}

/// What a recipe says about a function as a whole. Each field has the name of its key.
pub struct Facts {
    pub requires: Option<HostExpr>,
    pub failed: Option<HostExpr>,
    pub ensures: Option<HostExpr>,
    pub retried: Option<HostExpr>,
    pub uncounted: Option<HostExpr>,
    pub restarts: Option<HostExpr>,
    pub fault: Option<i128>,
    pub no_memory: Option<i128>,
    pub codes: Vec<i128>,
    pub tells: Vec<(String, HostExpr)>,
    pub setting: Option<Vec<usize>>,
    pub once: bool,
    /// The conditions `when` and `while`.
    pub pieces: Option<(HostExpr, HostExpr)>,
    /// The slots of an input and of its length, and the conditions `when` and `is`.
    pub enough: Option<(usize, usize, HostExpr, HostExpr)>,
    pub reads_ahead: bool,
    pub copies: Option<usize>,
    pub panics: bool,
    pub awaited: Option<i128>,
    pub calls_back: bool,
    pub pure: bool,
}

/// What a shim does, where that is not just to call the guest.
pub enum Action {
    /// It makes the handle of this name.
    Make(String),
    /// It frees a handle.
    Free,
    /// The host computes the result.
    Answer(HostExpr),
    /// It gives memory of the host's.
    Allocate,
    /// It frees the host's copy of a buffer.
    Release,
    /// It frees such a copy in each element of the array in this slot, at this offset.
    ReleaseEach(usize, u32),
    /// It adds the bytes of the slot `input` to a buffer. The slot `param` leads to the buffer's
    /// struct through the pointers at the offsets `through`, and the rest are offsets in that struct.
    Append {
        input: usize,
        param: usize,
        through: Vec<u32>,
        ptr: u32,
        len: u32,
        capacity: Option<u32>,
        result: i128,
    },
}

/// Who owns a type of handle, and how one is recovered.
#[derive(Default)]
pub struct Handle {
    pub name: String,
    /// The export that frees it, and the values of that function's further parameters.
    pub free: usize,
    pub with: Vec<i64>,
    /// If the caller owns the handle's struct: its size, and the offset of its `state`.
    pub object: Option<(u32, u32)>,
    pub zeroed: bool,
    pub invalid: Option<i128>,
    /// Some function needs the handle made again in another instance.
    pub replayed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    /// The offset of a field, or the size of a parameter or a result.
    pub at: u32,
    pub shape: Shape,
}

/// A value in memory, with its size.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub size: u32,
    pub shape: Box<Shape>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Void,
    Number(Number),
    /// A running total of a cursor, which the host counts itself.
    Total(Number),
    /// A cursor's length or position, in a call that does not move the cursor.
    Idle(Number),
    Array(Stored, u32),
    /// A position in [`Tables::structs`], and the struct's size.
    Struct(usize, u32),
    /// A pointer that does not cross in either direction.
    Ignored,
    /// A pointer that must be null.
    Null,
    /// A pointer that the caller gets as null.
    Cleared,
    /// A pointer to one value.
    Cell {
        to: Stored,
        read: bool,
        write: bool,
    },
    /// A pointer to the first of these values whose condition holds.
    Tagged(Vec<(HostExpr, Stored)>),
    /// An array of numbers of `size` bytes each.
    Input {
        size: u32,
        len: HostExpr,
        kept: bool,
    },
    /// The rows of an image, each of `len` numbers.
    Rows {
        size: u32,
        len: HostExpr,
        count: HostExpr,
        stride: HostExpr,
        kept: bool,
    },
    /// Any other input. With `ends`, `len` is the condition for its last element.
    Elements {
        of: Stored,
        len: HostExpr,
        ends: bool,
    },
    String {
        kept: bool,
    },
    /// `capacity` is the slot that holds `len`, if the guest may be given a smaller one.
    Output {
        size: u32,
        len: HostExpr,
        written: Option<HostExpr>,
        capacity: Option<usize>,
        kept: bool,
    },
    /// The pointer of a stream's buffer. It is `active` if this call moves it.
    Cursor {
        output: bool,
        active: bool,
        len: usize,
        counts: Counts,
        total: Vec<usize>,
    },
    /// `fields` is a position in [`Tables::structs`], if the handle is a struct of the caller's.
    Handle {
        name: String,
        fields: Option<usize>,
        usage: Usage,
        kept: bool,
    },
    NewHandle,
    /// An array that the library hands out.
    Buffer {
        size: u32,
        len: HostExpr,
        owner: Owner,
    },
    /// One value that the library hands out: the first of these whose condition holds.
    Boxed(Vec<(HostExpr, Stored)>, Owner),
    /// A string that the library hands out.
    Text {
        optional: bool,
        owner: Owner,
    },
    Callback(Callback),
    /// The caller's own pointer, which its callbacks get back.
    Context {
        kept: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Callback {
    pub params: Vec<CallbackParam>,
    pub result: Option<Number>,
    /// The slot of its context, if that is not the handle's.
    pub context: Option<usize>,
    pub kept: bool,
    /// Its parameters and its result, as the guest passes them.
    pub flat: (Vec<Flat>, Option<Flat>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum CallbackParam {
    Number(Number),
    Context,
    /// The handle that the call runs on.
    Subject,
    Input {
        size: u32,
        len: HostExpr,
    },
    Output {
        size: u32,
        len: HostExpr,
    },
    String {
        optional: bool,
    },
    /// A list of strings that ends with null.
    Strings,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    pub scalar: Scalar,
    /// The values of an enum or a `bool`. The list is empty if any value is valid.
    pub valid: Vec<i128>,
    /// An unsigned type holds negative codes down to this.
    pub lowest: Option<i64>,
    /// What a field holds after a fault.
    pub fault: Option<i128>,
    /// Only the caller may change the field.
    pub fixed: bool,
}

/// An expression that the host evaluates without the guest.
pub type HostExpr = Expr<HostOperand>;

#[derive(Clone, Debug, PartialEq)]
pub enum HostOperand {
    /// An integer, found by its slot and then the fields that lead to it, through any pointers.
    Integer(Vec<usize>),
    /// The result in this slot, which is a pointer. It is 0 if it is null.
    Address(usize),
    /// The sum of the array in this slot.
    Sum(usize, Scalar),
    /// The value of this name in the `tells` of an earlier call.
    Told(String),
}

/// The position of `item` in `list`, which gains it if it is new.
pub(super) fn intern<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
