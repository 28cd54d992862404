//! A recipe after checking: every name is resolved and every type fits.

use crate::interface::{Function, Signature, Type};
use crate::recipe::Operator;

#[derive(Default)]
pub struct Plan<'a> {
    pub handles: Vec<Handle<'a>>,
    pub methods: Vec<Method<'a>>,
    pub streams: Vec<Stream>,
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

/// A function that frees what its one parameter points to.
#[derive(Clone, Copy)]
pub struct Free<'a> {
    pub function: &'a Function,
    pub param: &'a Type,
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
    },
    String {
        optional: bool,
        keeper: Option<Keeper>,
    },
    In {
        optional: bool,
    },
    Out,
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
    },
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
}

pub struct Status {
    pub failed: Expr,
    pub no_room: Option<Expr>,
    pub code: Option<Expr>,
    pub message: Option<Expr>,
    pub names: Vec<(i128, String)>,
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
    Call { function: usize, args: Vec<(Expr, Type)>, result: Type },
    Field { base: Box<Expr>, def: String, field: usize, ty: Type },
    Binary(Box<Expr>, Operator, Box<Expr>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variable {
    /// The parameter at this position, or what the function wrote through it.
    Param(usize),
    Return,
    /// The length of a whole stream's input.
    Input,
}

impl Expr {
    /// Its C type. Arithmetic and literals have none.
    pub fn ty(&self) -> Option<&Type> {
        match self {
            Expr::Variable(_, ty) | Expr::Call { result: ty, .. } | Expr::Field { ty, .. } => {
                Some(ty)
            }
            Expr::Number(_) | Expr::Null | Expr::Binary(..) => None,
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
