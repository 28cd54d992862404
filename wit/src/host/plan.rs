//! A recipe after checking: every name is resolved and every type fits.

use crate::interface::{Function, Param, Signature, Type};
use crate::recipe::Operator;

#[derive(Default)]
pub struct Plan<'a> {
    pub handles: Vec<Handle<'a>>,
    pub methods: Vec<Method<'a>>,
    pub streams: Vec<Stream>,
    pub sequences: Vec<Sequence<'a>>,
    pub skipped: Vec<String>,
}

pub struct Handle<'a> {
    pub name: String,
    pub free: Free<'a>,
    /// What the C functions take: a pointer, or a struct that holds only a pointer.
    pub ty: &'a Type,
    /// What that pointer points to.
    pub pointee: &'a Type,
}

/// How to free what a pointer points to.
#[derive(Clone, Copy)]
pub struct Free<'a> {
    pub name: &'a str,
    /// The pointer comes first. There are none for the C library's `free`.
    pub params: &'a [Param],
    /// Values for the others.
    pub with: &'a [i64],
}

/// A function with a slice-level form.
pub struct Method<'a> {
    pub name: String,
    pub function: &'a Function,
    pub signature: &'a Signature,
    /// One for each parameter.
    pub args: Vec<Arg<'a>>,
    pub returns: Returns<'a>,
    pub status: Option<Status>,
    pub before: Vec<Expr>,
    pub gives: Vec<(Expr, Copied)>,
}

pub enum Arg<'a> {
    Plain,
    Fixed(Expr),
    /// The length of the array at this position. If the parameter is a pointer, the function
    /// replaces the length by a count.
    Length(usize),
    Input {
        element: Type,
        len: Len,
        keeper: Option<Keeper>,
    },
    /// Without `written`, the function fills the array or counts through its length.
    Output {
        element: Type,
        len: Len,
        written: Option<Expr>,
        bound: Option<Expr>,
        /// The caller gives a maximum although the length is known.
        limited: bool,
    },
    /// The function is called until it has filled `count` rows of `len` bytes.
    Rows {
        len: Expr,
        count: Expr,
        written: Option<Expr>,
    },
    String {
        optional: bool,
        keeper: Option<Keeper>,
    },
    In {
        optional: bool,
    },
    Out,
    /// As `Out`, but the method does not return it.
    Scratch,
    InOut,
    Handle {
        handle: usize,
        optional: bool,
        keeper: Option<Keeper>,
    },
    /// The function writes a new handle through the parameter.
    NewHandle(usize),
    /// The function makes a handle of a zeroed struct.
    Init(usize),
    /// A struct with cursors: a handle, or else made for the call.
    Stream {
        handle: Option<usize>,
        def: String,
        input: Option<Cursor>,
        output: Option<Cursor>,
    },
    /// The function writes a pointer to an array of its own through the parameter.
    Buffer(Owned<'a>),
    Callback {
        keeper: Option<Keeper>,
        /// What the closure is given, if not the tuple of C's arguments.
        received: Option<Vec<(Expr, Copied)>>,
    },
}

/// How a value that stays the library's is copied out.
pub enum Copied {
    Plain(Type),
    Array { element: Type, len: Expr },
    String { len: Option<Expr>, optional: bool },
    Strings { len: Option<Expr>, optional: bool },
}

pub enum Len {
    /// The position of an [`Arg::Length`].
    Param(usize),
    /// The array must have at least this length.
    Needs(Expr),
}

/// The handle that an argument must outlive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeper {
    Param(usize),
    Return,
}

/// Positions of fields in a struct.
pub struct Cursor {
    pub ptr: usize,
    pub len: usize,
    pub position: Option<usize>,
}

pub struct Owned<'a> {
    pub element: Type,
    pub len: Expr,
    /// Without one, the caller gives a maximum.
    pub bound: Option<Expr>,
    pub free: Free<'a>,
}

pub enum Returns<'a> {
    /// It has no value, or only a status or a count.
    Nothing,
    Plain,
    String {
        optional: bool,
        free: Option<Free<'a>>,
    },
    Handle {
        handle: usize,
        optional: bool,
    },
    Buffer(Owned<'a>),
    Copied(Copied),
}

pub struct Status {
    pub failed: Expr,
    pub no_room: Option<Expr>,
    pub code: Option<Expr>,
    pub message: Option<Expr>,
    pub names: Vec<(i128, String)>,
}

pub struct Sequence<'a> {
    pub name: String,
    pub steps: Vec<Method<'a>>,
}

pub struct Stream {
    pub name: String,
    /// Positions in [`Plan::methods`].
    pub open: usize,
    pub step: usize,
    /// For each parameter of `open` and of `step`, its value if the recipe gives one.
    pub open_values: Vec<Option<Expr>>,
    pub step_values: Vec<Option<Expr>>,
    pub ended: Expr,
    pub bound: Option<Expr>,
    pub concatenated: bool,
}

#[derive(Clone)]
pub enum Expr {
    Number(i128),
    Null,
    Variable(Variable, Type),
    /// Arguments beyond the declared ones are variadic.
    Call {
        function: usize,
        args: Vec<(Expr, Type)>,
        result: Type,
    },
    Apply {
        pointer: Box<Expr>,
        args: Vec<(Expr, Type)>,
        result: Type,
    },
    /// The address of a field. This and the next two have the type of the pointer.
    Field {
        base: Box<Expr>,
        def: String,
        field: usize,
        ty: Type,
    },
    Static(usize, Type),
    /// Zeroed memory.
    New(Type),
    /// What a pointer points to.
    Read(Box<Expr>, Type),
    /// The same address with another type.
    Cast(Box<Expr>, Type),
    /// Stores a value of the type through the pointer.
    Write(Box<Expr>, Box<Expr>, Type),
    /// A function pointer of the type, which ends the guest's call with the message.
    Unwind(Box<Expr>, Type),
    /// Evaluates to [`Variable::Text`] once the expression has filled that.
    Filled(Box<Expr>),
    Binary(Box<Expr>, Operator, Box<Expr>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variable {
    /// The parameter at this position, or what the function wrote through it.
    Param(usize),
    /// The address after the end of the input at this position.
    End(usize),
    /// A callback's parameter.
    Received(usize),
    /// Room for a message.
    Text,
    Return,
    /// The length of a whole stream's input.
    Input,
}

impl Expr {
    /// Its C type. Arithmetic and literals have none.
    pub fn ty(&self) -> Option<&Type> {
        match self {
            Expr::Variable(_, ty)
            | Expr::Call { result: ty, .. }
            | Expr::Apply { result: ty, .. }
            | Expr::Field { ty, .. }
            | Expr::Static(_, ty)
            | Expr::New(ty)
            | Expr::Read(_, ty)
            | Expr::Cast(_, ty)
            | Expr::Unwind(_, ty) => Some(ty),
            Expr::Number(_) | Expr::Null | Expr::Write(..) | Expr::Filled(_) | Expr::Binary(..) => {
                None
            }
        }
    }
}

impl Method<'_> {
    /// Whether the function may consume only a part of its input in one call.
    pub fn is_step(&self, interface: &crate::interface::Interface) -> bool {
        self.args.iter().any(|arg| match arg {
            Arg::Stream { .. } => true,
            Arg::Input { len: Len::Param(len), .. } => {
                interface.pointer(&self.signature.params[*len].ty).is_some()
            }
            _ => false,
        })
    }

    /// The handle that the method returns, if it returns one.
    pub fn new_handle(&self) -> Option<usize> {
        let made = self.args.iter().find_map(|arg| match arg {
            Arg::NewHandle(handle) | Arg::Init(handle) => Some(*handle),
            _ => None,
        });
        made.or(match self.returns {
            Returns::Handle { handle, .. } => Some(handle),
            _ => None,
        })
    }
}
