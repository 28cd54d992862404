//! The table of one function.

use super::{Expr, Kind, Shape, Slot, Usage};
use crate::{Error, Result};

pub struct Function {
    pub name: &'static str,
    pub export: u32,
    /// The parameters, and then the result.
    pub slots: &'static [Slot],
    pub action: Action,
    /// The parameter whose handle decides the instance.
    pub subject: Option<usize>,
    /// What must hold of the arguments.
    pub requires: Option<Expr>,
    /// Whether the library reports an error.
    pub failed: Option<Expr>,
    /// Every result that the function can have. An empty list allows any.
    pub codes: &'static [i128],
    /// The result that stands for a fault.
    pub fault: Option<i128>,
    /// The result that stands for a lack of memory or of instances.
    pub no_memory: Option<i128>,
    /// No result stands for a fault.
    pub panics: bool,
    /// What holds after every call.
    pub ensures: Option<Expr>,
    /// Named values that all calls on one handle, or on one input, must agree on.
    pub tells: &'static [(&'static str, Expr)],
    pub setting: Option<Setting>,
    /// Whether the call starts the handle's work afresh.
    pub restarts: Option<Expr>,
    pub pieces: Option<Pieces>,
    /// The object that it makes takes input long before it needs it.
    pub reads_ahead: bool,
    pub prefix: Option<Prefix>,
    /// The parameter whose struct the new handle's struct is a copy of.
    pub copies: Option<usize>,
    /// Whether a caller answers this outcome with another call.
    pub retried: Option<Expr>,
    /// Whether the library may leave its cursors' totals as they were.
    pub uncounted: Option<Expr>,
    /// A result that some caller waits for, whatever errors it gets.
    pub awaited: Option<i128>,
    /// The function may call the callbacks of a handle that it only reads.
    pub calls_back: bool,
    /// The function keeps no state and sees no data, so calls may share an instance.
    pub pure: bool,
}

#[derive(Clone, Copy)]
pub enum Action {
    Call,
    Make(&'static Kind),
    Free,
    /// The host computes the result.
    Answer(Expr),
    /// Gives memory of the host's, which `Release` frees.
    Allocate,
    /// Frees a [`Shape::Buffer`], which is the host's.
    Release,
    /// Frees one in each element of the array in this slot, where the element has it at this offset.
    ReleaseEach(usize, usize),
    /// Adds bytes to a [`Shape::Buffer`].
    Append(&'static Append),
}

pub struct Append {
    /// The parameter that has the bytes.
    pub input: usize,
    /// The parameter that leads to the struct, and the offsets of the pointers to follow from it.
    pub param: usize,
    pub through: &'static [usize],
    /// The offsets in that struct of the buffer's pointer, its length and its capacity.
    pub ptr: usize,
    pub len: usize,
    pub capacity: Option<usize>,
    pub result: i128,
}

/// Marks a function that configures its handle, so that its calls can be replayed.
#[derive(Clone, Copy)]
pub struct Setting {
    /// A call replaces the earlier one that had the same values for these parameters.
    pub per: &'static [usize],
    /// The setting is used up by the handle's next piece of work.
    pub once: bool,
}

/// A step that can be given its input a piece at a time.
#[derive(Clone, Copy)]
pub struct Pieces {
    pub when: Expr,
    /// Whether a result means that the library wants more.
    pub wants_more: Expr,
}

/// A function whose answer often depends only on the start of its input.
#[derive(Clone, Copy)]
pub struct Prefix {
    /// The parameters that have the input and its length.
    pub input: usize,
    pub len: usize,
    /// The arguments for which a prefix may do.
    pub when: Expr,
    /// Whether an answer is the one that the whole input would get.
    pub enough: Expr,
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
        no_memory: None,
        panics: false,
        ensures: None,
        tells: &[],
        setting: None,
        restarts: None,
        pieces: None,
        reads_ahead: false,
        prefix: None,
        copies: None,
        retried: None,
        uncounted: None,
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

    /// Fails unless the function can have this result.
    #[inline(always)]
    pub(crate) fn check_code(&self, code: i128) -> Result<()> {
        let is_valid = !matches!(self.result(), Shape::Number(it) if !it.allows(code));
        let is_known = self.codes.is_empty() || self.codes.contains(&code);
        if is_valid && is_known { Ok(()) } else { Err(Self::unknown_code(code)) }
    }

    #[cold]
    pub(crate) fn unknown_code(code: i128) -> Error {
        Error::invalid(format_args!("it returned the unknown code {code}"))
    }

    /// The error for an answer that breaks `ensures`.
    #[cold]
    pub(crate) fn ruled_out() -> Error {
        Error::invalid("it gave a result that its recipe rules out")
    }

    #[inline(always)]
    pub(crate) fn params(&self) -> &'static [Slot] {
        &self.slots[..self.slots.len() - 1]
    }

    #[inline(always)]
    pub(crate) fn result(&self) -> &'static Shape {
        &self.slots[self.slots.len() - 1].shape
    }

    /// The parameter that holds the subject, and how the function uses it.
    #[inline(always)]
    pub(crate) fn subject(&self) -> Option<(usize, &'static Kind, Usage)> {
        let slot = self.subject?;
        match self.slots[slot].shape {
            Shape::Handle { kind, usage, .. } => Some((slot, kind, usage)),
            _ => None,
        }
    }

    pub(crate) fn is(&self, other: &Function) -> bool {
        std::ptr::eq(self, other)
    }
}
