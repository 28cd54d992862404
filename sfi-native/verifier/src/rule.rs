//! The rules, and the report of one that is broken.

use std::fmt::Display;

/// What holds for a module that is accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rule {
    /// The objects hold only the module's code, constants and unwind tables.
    #[error("the objects hold something other than a module")]
    Objects,
    /// They define no symbol that other code could use by mistake, and use none of other code.
    #[error("a symbol is shared with other code")]
    Symbols,
    /// The linker changes no byte of code but whole distances, which the other rules follow.
    #[error("the linker would change something that is not a distance")]
    Relocations,
    /// All that the runtime reads in the descriptor is there and in range.
    #[error("the descriptor is not valid")]
    Descriptor,
    /// Every byte of code is padding, or part of an instruction from a fixed list that all CPUs decode
    /// alike.
    #[error("an instruction is not allowed")]
    Instructions,
    /// The code for older CPUs reaches no instruction that they lack.
    #[error("the code for older CPUs needs a newer one")]
    Level,
    /// An access that is not to the frame, the state or a constant has the memory's base and a 32-bit
    /// address.
    #[error("an access may leave the guest's memory")]
    Memory,
    /// An access to the module's own data only reads, stays inside it, and finds no address there.
    #[error("an access is not to a constant")]
    Constants,
    /// An access to the state has a fixed offset, which is that of a cell or of a field that may be read.
    #[error("an access is to a part of the instance that is not the guest's")]
    State,
    /// The register with the state's address never changes, and no address of the host's is a value.
    #[error("an address of the host's is changed or used as a value")]
    Pointers,
    /// An access to the stack has a fixed offset, and stays below the return address and saved registers.
    #[error("an access leaves the function's frame")]
    Frame,
    /// The stack pointer is known at every instruction. It stays within the largest frame, is aligned at
    /// each call, and is back where it was when the function ends.
    #[error("the stack pointer is not kept")]
    Stack,
    /// A function that makes calls starts by checking the stack's limit.
    #[error("a function makes calls without checking the stack")]
    StackCheck,
    /// The registers that a C function keeps are saved before they change, and are put back.
    #[error("a saved register is not kept")]
    SavedRegisters,
    /// Control goes only to an instruction of the same function, to the start of a function, or to the
    /// runtime, and never into a fixed sequence.
    #[error("control may go to an address that is not checked")]
    Control,
    /// An index into a table is clamped without a branch, and every entry is a valid target.
    #[error("an index is not clamped to a valid table")]
    Tables,
    /// A call through a table compares the entry's type, which is that of its function.
    #[error("an indirect call does not check its type")]
    Types,
    /// The unwind tables are right at every instruction, and run no code.
    #[error("an unwind table is wrong")]
    Unwinding,
}

/// Why a module is refused.
#[derive(Debug, thiserror::Error)]
#[error("{rule}: {detail}")]
pub struct Violation {
    /// The rule that it breaks.
    pub rule: Rule,
    /// How and where.
    pub detail: String,
}

pub(crate) type Result<T> = std::result::Result<T, Violation>;

impl Rule {
    pub(crate) fn broken(self, detail: impl Display) -> Violation {
        Violation { rule: self, detail: detail.to_string() }
    }
}

impl Violation {
    pub(crate) fn within(self, place: impl Display) -> Self {
        self.rule.broken(format_args!("{}, {place}", self.detail))
    }
}

/// `otherwise` says what is wrong if the condition does not hold.
pub(crate) fn require(holds: bool, rule: Rule, otherwise: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(rule.broken(otherwise)) }
}

pub(crate) fn malformed(error: object::Error) -> Violation {
    Rule::Objects.broken(error)
}
