//! What the translator's output and this runtime agree on.
//!
//! An instance's state is a [`Header`] and then its *cells*, which compiled code may read and write
//! as it likes. The first cells hold the *words*, in which arguments and results cross between host
//! and guest: one for a number or a reference, of which a 32-bit number uses the low half, and two for
//! a vector. The globals follow, and the rest are the code's own.
//!
//! The verifier states these layouts again, and a test of it compares the two.

#![allow(dead_code, reason = "on some targets only the translator uses this")]

use std::ffi::c_void;

/// Raised with every change to this file that old code would misread.
pub const VERSION: usize = 3;

/// No function's native frame is larger. A function checks the stack limit only if it makes
/// calls, and before it has its frame, so two frames may lie beyond the limit.
pub const MAX_FRAME: usize = 32 << 10;

/// The unit in which linear memory grows.
pub const PAGE: usize = 64 << 10;

/// Every address that compiled code can form lies less than this far above its base: it has 32 bits,
/// and no access is wider than a page.
pub const REACH: u64 = (1 << 32) + PAGE as u64;

/// No module's addresses count from further below its memory. That is less than the guard in front
/// of a memory, and than the distance between a pool's slots.
pub const MAX_ORIGIN: u32 = 64 << 20;

/// The instruction sets that every module is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// x86-64-v2, with SSE 4.2.
    Base,
    /// x86-64-v3, with AVX2 and BMI2.
    Modern,
}

impl Level {
    /// In the order in which a module has their code.
    pub const ALL: [Self; 2] = [Self::Base, Self::Modern];
}

/// Why guest code stopped. Compiled code raises one by a call of the runtime's stop routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Trap {
    /// The embedder asked for it. In compiled code: the runtime has the reason.
    Host,
    /// The deadline passed, or the call was cancelled.
    Interrupted,
    /// An access outside of memory.
    OutOfBounds,
    /// An index past the end of a table.
    TableOutOfBounds,
    /// An indirect call of null.
    NullCall,
    /// An indirect call of a function of another type.
    BadSignature,
    /// An integer division by zero.
    DivisionByZero,
    /// A quotient or a converted float does not fit its integer.
    IntegerOverflow,
    /// A NaN was converted to an integer.
    BadConversion,
    /// The instruction `unreachable`.
    Unreachable,
    /// The guest's calls nest too deeply.
    StackOverflow,
    /// Nothing caught an exception.
    Exception,
    /// `throw_ref` was given null.
    NullException,
}

impl Trap {
    /// In the order of their numbers.
    pub const ALL: [Self; 13] = {
        use Trap::*;
        [
            Host,
            Interrupted,
            OutOfBounds,
            TableOutOfBounds,
            NullCall,
            BadSignature,
            DivisionByZero,
            IntegerOverflow,
            BadConversion,
            Unreachable,
            StackOverflow,
            Exception,
            NullException,
        ]
    };
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum ValType {
    /// An integer in the low half of a word.
    I32,
    /// An integer of one word.
    I64,
    /// A float in the low half of a word.
    F32,
    /// A float of one word.
    F64,
    /// A vector of two words.
    V128,
    /// A function's index plus one, or 0. The host's functions follow the module's.
    FuncRef,
    /// Any word. 0 is null.
    ExternRef,
    /// Only whether it is null crosses to the host, and only null crosses back.
    ExnRef,
}

impl ValType {
    /// How many words these values take.
    #[inline]
    pub fn words(types: &[Self]) -> usize {
        types.len() + types.iter().filter(|ty| **ty == Self::V128).count()
    }
}

/// A list in a module's constant data.
#[repr(C)]
pub struct List<T>(*const T, usize);

impl<T> std::ops::Deref for List<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: only the translator makes these, each from an array, which may be empty.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }
}

// SAFETY: it is a shared slice.
unsafe impl<T: Sync> Sync for List<T> {}

impl List<u8> {
    /// The list as a name.
    pub fn text(&self) -> &str {
        std::str::from_utf8(self).unwrap_or_default()
    }
}

/// A translated module. It is constant data beside the code, and no Rust code can make one.
#[repr(C)]
pub struct Module {
    pub(crate) version: usize,
    /// How far below the start of memory the code's addresses count from.
    pub(crate) origin: usize,
    /// The start and the end of the code, at all levels.
    pub(crate) text: [usize; 2],
    /// The first and the largest size of memory, in bytes.
    pub(crate) memory: [usize; 2],
    /// The number of cells after the [`Header`].
    pub(crate) cells: usize,
    /// The number of words, which is even. They hold any function's arguments or results.
    pub(crate) words: usize,
    /// The start function, or [`NONE`].
    pub(crate) start: usize,
    /// Each is there once, so that a position identifies it.
    pub(crate) types: List<Type>,
    pub(crate) imports: List<Import>,
    pub(crate) exports: List<Export>,
    pub(crate) tables: List<Table>,
    pub(crate) globals: List<Global>,
    pub(crate) elements: List<Segment<u32>>,
    pub(crate) data: List<Segment<u8>>,
    /// The name of each function, with a zero byte after it.
    pub(crate) names: List<u8>,
    pub(crate) levels: [Code; Level::ALL.len()],
}

/// Stands for a missing index or offset.
pub const NONE: usize = usize::MAX;

impl Module {
    /// The bytes of memory and tables that an instance starts with.
    pub fn first_size(&self) -> usize {
        self.memory[0]
            + self.tables.iter().map(|table| table.first * size_of::<usize>()).sum::<usize>()
    }

    /// The imported functions in order: their modules, names and types.
    pub fn imports(&self) -> impl Iterator<Item = (&str, &str, &Type)> {
        self.imports.iter().map(|it| (it.module.text(), it.name.text(), &self.types[it.ty]))
    }

    /// The index of the export with this name, among the items of its kind.
    pub fn export(&self, kind: Kind, name: &str) -> Option<usize> {
        let named = |it: &&Export| it.kind == kind as usize && *it.name == *name.as_bytes();
        self.exports.iter().find(named).map(|export| export.index)
    }

    /// The start function, which the embedder calls before any other.
    pub fn start(&self) -> Option<usize> {
        Some(self.start).filter(|index| *index != NONE)
    }

    /// The function with this index in the code for this level, if the host may call it.
    pub fn function(&self, level: Level, index: usize) -> Option<&Function> {
        self.levels[level as usize].functions.get(index).filter(|function| function.entry != 0)
    }

    /// The type of one of this module's functions.
    pub fn type_of(&self, function: &Function) -> &Type {
        &self.types[function.ty]
    }
}

/// The type of a function.
#[repr(C)]
pub struct Type {
    /// What it takes.
    pub params: List<ValType>,
    /// What it returns.
    pub results: List<ValType>,
}

#[repr(C)]
pub(crate) struct Import {
    module: List<u8>,
    name: List<u8>,
    pub ty: usize,
}

/// What an export is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A function.
    Function,
    /// A table of references.
    Table,
    /// The linear memory.
    Memory,
    /// A global variable.
    Global,
    /// The tag of an exception.
    Tag,
}

#[repr(C)]
pub(crate) struct Export {
    name: List<u8>,
    kind: usize,
    index: usize,
}

#[repr(C)]
pub(crate) struct Table {
    /// The number of entries at the start.
    pub first: usize,
    pub most: usize,
    pub ty: ValType,
}

#[repr(C)]
pub(crate) struct Global {
    pub first: [u64; 2],
    pub ty: ValType,
}

/// Bytes for memory, or entries for a table. An entry is a function's index plus one, or 0.
#[repr(C)]
pub(crate) struct Segment<T> {
    pub items: List<T>,
    pub table: usize,
    /// [`NONE`] if only instructions use it.
    pub offset: usize,
}

/// A module's code for one [`Level`].
#[repr(C)]
pub(crate) struct Code {
    pub functions: List<Function>,
    /// By type: code that passes a call on to [`Header::callback`]. It is 0 if no indirect call has
    /// that type.
    pub exits: List<usize>,
}

/// A function's record, which the tables of an instance point to.
#[repr(C)]
pub struct Function {
    /// Only compiled code calls this.
    pub code: usize,
    /// A position in the module's types, or [`NONE`].
    pub ty: usize,
    /// Code that calls the function with arguments from the words, and leaves the results there, or 0
    /// in the first word if there are none. It is 0 for a function that the host cannot reach, which is
    /// in no table. For a function of the host's, it is what [`Header::callback`] becomes.
    pub entry: usize,
}

/// The instructions that compiled code leaves to [`Header::service`], with their operands.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Service {
    /// Pages.
    MemoryGrow,
    /// The segment, destination, source and length.
    MemoryInit,
    /// The segment.
    DataDrop,
    /// The table and index.
    TableGet,
    /// The table.
    TableSize,
    /// The table, value and count.
    TableGrow,
    /// The table, destination, value and length.
    TableFill,
    /// The tables to and from, destination, source and length.
    TableCopy,
    /// The table, segment, destination, source and length.
    TableInit,
    /// The segment.
    ElemDrop,
}

impl Service {
    /// In the order of their numbers.
    pub const ALL: [Self; 10] = {
        use Service::*;
        [
            MemoryGrow, MemoryInit, DataDrop, TableGet, TableSize, TableGrow, TableFill, TableCopy,
            TableInit, ElemDrop,
        ]
    };
}

/// The size of each cell after the [`Header`].
pub const CELL: usize = 16;

/// The start of an instance's state. It lies on the host's heap, where no guest address leads.
///
/// Compiled code has the address of its end in a register. It may read the fields from `stack_limit`
/// on, or call them, and writes none. The functions trust none of their arguments, and stop the guest
/// by returning `false`.
#[repr(C, align(16))]
pub struct Header {
    /// Why the guest was stopped.
    pub(crate) trap: Trap,
    /// Whether its memory has a colour, which guest code must run under.
    pub(crate) striped: bool,
    pub(crate) memory: *mut u8,
    /// What the code's addresses count from.
    pub(crate) base: *mut u8,
    pub(crate) state: *mut c_void,
    pub(crate) module: &'static Module,
    pub(crate) tables: *const c_void,
    pub(crate) table_count: usize,
    /// The record that `indirect` has found last, or null.
    pub(crate) callee: *const Function,

    /// The lowest address of the stack pointer at which a function that makes calls may start.
    pub stack_limit: usize,
    /// The size of memory in bytes.
    pub memory_len: usize,
    /// Ends the call with a [`Trap`].
    pub stop: unsafe extern "C" fn(),
    /// Makes an indirect call through one of the instance's tables.
    pub indirect: unsafe extern "C" fn(),
    /// The code of the function that the host is calling.
    pub target: usize,
    /// Calls an import by its index, whose results replace its arguments in the words.
    pub import: unsafe extern "C" fn(u32) -> bool,
    /// The entry of `callee`, which does the same for a function of the host's.
    pub callback: unsafe extern "C" fn() -> bool,
    /// `memory.copy`.
    pub copy: unsafe extern "C" fn(u32, u32, u32) -> bool,
    /// `memory.fill`.
    pub fill: unsafe extern "C" fn(u32, u32, u32) -> bool,
    /// Carries out a [`Service`], and leaves its result in the first word.
    pub service: unsafe extern "C" fn(u32, u64, u64, u64, u64, u64) -> bool,
}
