//! The table of one function.

use super::{Formula, Param};

pub struct Routine {
    pub name: &'static str,
    pub export: u32,
    /// The parameters, and then the result.
    pub slots: &'static [Param],
    /// For a variadic function: how many of its parameters it declares.
    pub declared: Option<usize>,
    pub role: Role,
    /// The first parameter that is a member.
    pub subject: Option<usize>,
    /// What must hold of the arguments, and the routine for those of which it does not.
    pub requires: Option<Formula>,
    pub otherwise: Option<&'static Routine>,
    /// Whether the library reports an error.
    pub failed: Option<Formula>,
    /// What holds after every call.
    pub ensures: Option<Formula>,
    /// Every result that the function can have. An empty list allows any.
    pub codes: &'static [i128],
    /// The results that stand for a success, for a fault, and for a lack of memory or of instances.
    pub success: Option<i128>,
    pub fault: Option<i128>,
    pub no_memory: Option<i128>,
    /// The caller would take any result for a real one, so a failure is a panic.
    pub panics: bool,
    /// The facts about a described member that the call establishes, by their numbers.
    pub tells: &'static [(usize, Formula)],
    /// The fact that is its result.
    pub stable: Option<usize>,
    /// The routines whose facts its formulas need.
    pub asks: &'static [&'static Routine],
    /// The call configures its described subject, or without one the library. It replaces the
    /// earlier call that had the same values in these slots.
    pub setting: Option<&'static [usize]>,
    /// The call does not depend on how far its described subject has got.
    pub restarts: bool,
    /// The call sees none of the caller's data, so it may share a family with others like it.
    pub pure: bool,
    /// Its shim is unrolled, which makes it quicker to call and slower to compile.
    pub hot: bool,
    /// The call ends what its subject has lent for the time being.
    pub expires: bool,
    pub registers: Option<&'static Registers>,
    pub opens: Option<&'static Opens>,
}

/// What a shim does.
#[derive(Clone, Copy)]
pub enum Role {
    Call,
    /// Frees its subject, if the formula holds or there is none.
    Free(Option<Formula>),
    /// Its subject needs one more call that frees it.
    Retain,
    /// The host computes the result.
    Answer(Formula),
    /// Gives the argument of the subject's last setting by this export.
    Recall(u32),
    /// Gives the length of an array that another function lends. With `grows`, that never falls.
    Measure {
        grows: bool,
    },
    /// Any thread may make the call while another one is in the library, and it does not wait.
    Interrupt,
    /// Frees the arrays of the caller's struct, which are the host's.
    Release,
    /// Copies its member into a family beside its own.
    Detach,
}

/// What a function's callbacks and their context last for.
pub struct Registers {
    /// The slot of the context, unless that is in a struct.
    pub context: Option<usize>,
    pub label: Label,
    pub lasts: Lasts,
    /// The context's destructor is to run even if the call fails.
    pub destroyed_on_failure: bool,
}

/// Tells contexts of different types apart: a name, and the slot of a number or a string.
pub struct Label(pub &'static str, pub Option<usize>);

/// How long a context or a loan lasts, unless its member is freed first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lasts {
    Call,
    /// Until a call that `expires` it.
    Expiry,
    /// Until the function's next call for the same thing.
    Replacement,
    Forever,
    /// A context also ends when the library calls its destructor.
    Member,
}

/// An argument that names a file, which the new member's family may then use.
pub struct Opens {
    pub path: usize,
    pub writes: Formula,
    pub creates: Formula,
    /// Whether all calls with this path that say so get one family.
    pub shares: Formula,
    /// Whether the path is only a name.
    pub has_no_file: Formula,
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

impl Routine {
    pub const DEFAULT: Self = Self {
        name: "",
        export: 0,
        slots: &[],
        declared: None,
        role: Role::Call,
        subject: None,
        requires: None,
        otherwise: None,
        failed: None,
        ensures: None,
        codes: &[],
        success: None,
        fault: None,
        no_memory: None,
        panics: false,
        tells: &[],
        stable: None,
        asks: &[],
        setting: None,
        restarts: false,
        pure: false,
        hot: false,
        expires: false,
        registers: None,
        opens: None,
    };

    /// Whether the parameters and the result have these sizes on this target.
    pub const fn has_sizes(&self, sizes: &[usize]) -> bool {
        let mut at = 0;
        while at < sizes.len() && at < self.slots.len() && self.slots[at].size == sizes[at] {
            at += 1;
        }
        at == sizes.len() && at == self.slots.len()
    }

    /// The slot of the result.
    #[inline(always)]
    pub(crate) fn last(&self) -> usize {
        self.slots.len() - 1
    }

    /// Whether a list of exports is empty, or has this one.
    pub(crate) fn is_among(&self, exports: &[u32]) -> bool {
        exports.is_empty() || exports.contains(&self.export)
    }
}
