//! The methods of a safe crate, with every name resolved and every type checked.

use std::collections::BTreeSet;

use crate::contract::checker::{Checker, Cursor, Free};
use crate::contract::expression::Expr;
use crate::interface::{Function, Interface, Param, Signature, Type};

pub(super) type MethodChecker<'a> = Checker<'a, MethodContract<'a>>;

/// The handles and methods that a recipe gives to a safe crate.
pub struct MethodContract<'a> {
    pub(crate) interface: &'a Interface,
    pub(crate) handles: Vec<Handle<'a>>,
    pub(crate) methods: Vec<Method<'a>>,
    pub(crate) streams: Vec<Stream>,
    pub(crate) sequences: Vec<Sequence<'a>>,
    /// The recipe's entries that this build of the library has no use for.
    pub skipped: Vec<String>,
    /// The names that the methods have taken.
    pub(super) names: BTreeSet<String>,
}

pub struct Handle<'a> {
    pub name: &'a str,
    pub free: Free<'a>,
    /// What the handle's pointer points to.
    pub pointee: &'a Type,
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
    pub before: Vec<GuestExpr>,
    pub gives: Vec<(GuestExpr, Copied)>,
}

/// The role of a parameter.
pub enum Arg<'a> {
    Plain,
    Fixed(GuestExpr),
    /// The length of the array at this position. If the parameter is a pointer, the function
    /// replaces the length by a count.
    Length(usize),
    Input {
        element: Type,
        len: Len,
        kept_by: Option<KeptBy>,
    },
    /// Without `written`, the function fills the array or counts through its length.
    Output {
        element: Type,
        len: Len,
        written: Option<GuestExpr>,
        bound: Option<GuestExpr>,
        /// The caller gives a maximum although the length is known.
        limited: bool,
    },
    /// The function is called until it has filled `count` rows of `len` bytes.
    Rows {
        len: GuestExpr,
        count: GuestExpr,
        written: Option<GuestExpr>,
    },
    String {
        optional: bool,
        kept_by: Option<KeptBy>,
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
        kept_by: Option<KeptBy>,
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
        kept_by: Option<KeptBy>,
        /// What the closure is given, if not the tuple of C's arguments.
        received: Option<Vec<(GuestExpr, Copied)>>,
    },
}

/// How a value that stays the library's is copied out.
pub enum Copied {
    Plain(Type),
    Array { element: Type, len: GuestExpr },
    String { len: Option<GuestExpr>, optional: bool },
    Strings { len: Option<GuestExpr>, optional: bool },
}

pub enum Len {
    /// The position of an [`Arg::Length`].
    Param(usize),
    /// The array must have at least this length.
    Needs(GuestExpr),
}

/// The handle that needs an argument after the call, which the argument must outlive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeptBy {
    Param(usize),
    Return,
}

/// An array that the library allocates and the method takes over.
pub struct Owned<'a> {
    pub element: Type,
    pub len: GuestExpr,
    /// Without one, the caller gives a maximum.
    pub bound: Option<GuestExpr>,
    pub free: Free<'a>,
}

pub enum Returns<'a> {
    /// The function returns nothing, or only a status or a count.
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
    pub failed: GuestExpr,
    pub no_room: Option<GuestExpr>,
    pub code: Option<GuestExpr>,
    pub message: Option<GuestExpr>,
    pub names: Vec<(i128, String)>,
}

pub struct Sequence<'a> {
    pub name: String,
    pub steps: Vec<Method<'a>>,
}

pub struct Stream {
    pub name: String,
    pub open: StreamCall,
    pub step: StreamCall,
    pub ended: GuestExpr,
    pub bound: Option<GuestExpr>,
    pub concatenated: bool,
}

/// One of the two methods that a stream calls.
pub struct StreamCall {
    /// A position in [`MethodContract::methods`].
    pub method: usize,
    /// For each parameter, its value if the recipe gives one.
    pub values: Vec<Option<GuestExpr>>,
}

/// An expression that a method evaluates.
pub type GuestExpr = Expr<GuestOperand>;

#[derive(Clone)]
pub enum GuestOperand {
    Variable(Variable, Type),
    /// Arguments beyond the declared ones are variadic.
    Call {
        function: usize,
        args: Vec<(GuestExpr, Type)>,
        result: Type,
    },
    Apply {
        pointer: Box<GuestExpr>,
        args: Vec<(GuestExpr, Type)>,
        result: Type,
    },
    /// The address of a field. This and the next two have the type of the pointer.
    Field {
        base: Box<GuestExpr>,
        def: String,
        field: usize,
        ty: Type,
    },
    Static(usize, Type),
    /// Zeroed memory.
    New(Type),
    /// What a pointer points to.
    Read(Box<GuestExpr>, Type),
    /// The same address with another type.
    Cast(Box<GuestExpr>, Type),
    /// Stores a value of the type through the pointer.
    Write(Box<GuestExpr>, Box<GuestExpr>, Type),
    /// A function pointer of the type, which ends the guest's call with the message.
    Unwind(Box<GuestExpr>, Type),
    /// Evaluates to [`Variable::Text`] once the expression has filled that.
    Filled(Box<GuestExpr>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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

impl GuestOperand {
    /// Its C type. A statement has none.
    pub fn ty(&self) -> Option<&Type> {
        match self {
            Self::Variable(_, ty)
            | Self::Call { result: ty, .. }
            | Self::Apply { result: ty, .. }
            | Self::Field { ty, .. }
            | Self::Static(_, ty)
            | Self::New(ty)
            | Self::Read(_, ty)
            | Self::Cast(_, ty)
            | Self::Unwind(_, ty) => Some(ty),
            Self::Write(..) | Self::Filled(_) => None,
        }
    }
}

impl From<GuestOperand> for GuestExpr {
    fn from(operand: GuestOperand) -> Self {
        Self::Operand(operand)
    }
}

impl GuestExpr {
    pub fn variable(variable: Variable, ty: Type) -> Self {
        GuestOperand::Variable(variable, ty).into()
    }

    /// Its C type. Arithmetic and literals have none.
    pub fn ty(&self) -> Option<&Type> {
        if let Self::Operand(operand) = self { operand.ty() } else { None }
    }
}

impl<'a> Method<'a> {
    /// Each parameter with its role.
    pub fn params(&self) -> impl Iterator<Item = (&Param, &Arg<'a>)> {
        self.signature.params.iter().zip(&self.args)
    }

    /// Whether the function may consume only a part of its input in one call.
    pub fn is_step(&self, interface: &Interface) -> bool {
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
