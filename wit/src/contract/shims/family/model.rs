//! The routines of a family, with every name resolved and every type checked.
//!
//! The runtime's `drop_in/family/table/` has a type of the same name for each type here, and says
//! what each field means.

use std::collections::BTreeMap;

use crate::abi::Flat;
use crate::contract::expression::Expr;
use crate::contract::shims::Number;
use crate::interface::Item;
pub use crate::recipe::{Effect, Freed, Lasts};

/// What the routines of one crate share.
#[derive(Default)]
pub struct Tables {
    pub kinds: BTreeMap<String, Kind>,
    pub layouts: Vec<Layout>,
    /// The position of the layout for each struct, and each use of one with annotations of its own.
    pub(super) layout_keys: BTreeMap<String, usize>,
    pub callbacks: Vec<Callback>,
    /// The names of the facts, and those of the types of constant.
    pub(super) facts: Vec<String>,
    pub(super) constants: Vec<String>,
    /// The functions that the recipe declares and whose addresses the caller gets.
    pub standard: Vec<String>,
}

/// What a table points to: a kind or a routine by name, or a layout or a callback by position.
#[derive(Clone, PartialEq)]
pub enum Named {
    Kind(String),
    Routine(String),
    Layout(usize),
    Callback(usize),
}

/// A variable of the library's, or what a plugin's function gives.
pub struct Variable {
    pub name: String,
    /// What gives its address in the guest. It is `None` for a pointer to the host's `free`.
    pub item: Option<Item>,
    pub size: u32,
    /// The offsets of its pointers.
    pub pointers: Vec<u32>,
    /// The number of its type, if it is a constant.
    pub ty: Option<usize>,
}

pub type Formula = Expr<Operand>;

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// The number in a slot, or else the bits of its pointer.
    Number(usize, Number),
    Pointer(usize),
    /// A number at an offset of what a slot points to: before the call, or after it.
    Given(usize, u32, Number),
    Answered(usize, u32, Number),
    Own(u32, Number),
    /// `it`, `index` or `before`.
    Element(String),
    Told(usize),
    /// The caller's address for a variable.
    Variable(String),
    Has(Box<Formula>, i128),
    Splits(usize, Box<Formula>),
}

#[derive(Default)]
pub struct Routine {
    pub name: String,
    pub export: usize,
    pub slots: Vec<Param>,
    pub declared: Option<usize>,
    pub role: Role,
    pub subject: Option<usize>,
    pub requires: Option<Formula>,
    pub otherwise: Option<Box<Routine>>,
    pub failed: Option<Formula>,
    pub ensures: Option<Formula>,
    pub codes: Vec<i128>,
    pub success: Option<i128>,
    pub fault: Option<i128>,
    pub no_memory: Option<i128>,
    pub panics: bool,
    pub tells: Vec<(usize, Formula)>,
    pub stable: Option<usize>,
    pub asks: Vec<Named>,
    pub setting: Option<Vec<usize>>,
    pub restarts: bool,
    pub pure: bool,
    pub hot: bool,
    pub expires: bool,
    pub registers: Option<Box<Registers>>,
    pub opens: Option<Box<Opens>>,
}

#[derive(Default)]
pub enum Role {
    #[default]
    Call,
    Free(Option<Formula>),
    Retain,
    Answer(Formula),
    Recall(usize),
    Measure {
        grows: bool,
    },
    Interrupt,
    Release,
    Detach,
}

pub struct Registers {
    pub context: Option<usize>,
    pub label: Label,
    pub lasts: Lasts,
    pub destroyed_on_failure: bool,
}

pub struct Label(pub String, pub Option<usize>);

pub struct Opens {
    pub path: usize,
    pub writes: Formula,
    pub creates: Formula,
    pub shares: Formula,
    pub has_no_file: Formula,
    pub names: Vec<String>,
    pub beside: Vec<String>,
    pub always_written: Vec<String>,
    pub options: Vec<(String, Effect)>,
    pub option_params: Vec<(String, usize)>,
}

#[derive(Default)]
pub struct Kind {
    pub name: String,
    pub life: Life,
    pub token: Token,
    pub free: Option<usize>,
    pub image: Option<(usize, usize)>,
    pub variants: Vec<(Option<Formula>, Named)>,
    pub is_interrupted: bool,
    pub frees_all: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Life {
    #[default]
    Fixed,
    Shared,
    Moving,
}

#[derive(Clone, Copy, Default)]
pub enum Token {
    #[default]
    Itself,
    Header,
    Field(u32),
}

pub struct Use {
    pub kind: Named,
    pub size: u32,
    pub refreshes: Vec<Refresh>,
    pub sends: Vec<u32>,
    pub fixed: Vec<(u32, u32)>,
    pub init: Option<(Named, Vec<u32>)>,
}

#[expect(
    clippy::large_enum_variant,
    reason = "it is printed as the runtime's type, and made only once"
)]
pub enum Refresh {
    Itself,
    Member(u32),
    Array(u32),
    Loan(Named, Option<(Number, Formula)>),
}

pub struct Param {
    pub size: u32,
    pub pass: Pass,
}

pub enum Pass {
    Void,
    Number(Number),
    Ignored,
    Null,
    Member(Box<Use>),
    Constant(usize),
    Input(Box<Input>),
    Place(usize),
    Output { size: u32, len: Formula, written: Option<Formula> },
    Rows(Box<Rows>),
    Struct(Box<Struct>),
    Out { gives: Box<Gives>, reads: Option<Named> },
    Gives(Box<Gives>),
    Callback(Named),
    Context,
    Destructor { of: usize, instead: Option<i128> },
    Notification,
    Peer(Box<Peer>),
}

pub struct Input {
    pub size: u32,
    pub len: Option<Formula>,
    pub is_string: bool,
    pub keep: Keep,
    pub on_demand: bool,
    pub taken: Option<Formula>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Call,
    Context,
    Member,
    Family,
}

pub struct Rows {
    pub planes: Option<Planes>,
    pub count: Formula,
    pub len: Formula,
    pub is_output: bool,
    pub written: Option<Formula>,
}

pub struct Planes {
    pub slot: usize,
    pub at: u32,
    pub size: u32,
    pub count: Formula,
}

pub struct Struct {
    pub layout: Named,
    pub by_value: bool,
    pub read: bool,
    pub write: bool,
    pub keep: Keep,
    pub moves: Option<Named>,
}

pub enum Gives {
    Nothing,
    New(Named, Option<usize>),
    Borrowed(Named),
    Constant(usize),
    Text { owner: Owner, optional: bool },
    Measured { measure: usize, free: Option<usize> },
    Array(Box<Array>, Owner),
    Place(usize),
    Stored(Label),
    Context,
    Annex(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Forever,
    Subject(Lasts),
    Description,
    Caller(Option<usize>),
}

pub struct Peer {
    pub kind: Named,
    pub export: usize,
    pub selector: i128,
    pub name: Option<usize>,
}

#[derive(Default)]
pub struct Layout {
    pub size: u32,
    pub runs: Vec<(u32, u32)>,
    pub checked: Vec<(u32, Number)>,
    pub opaques: Vec<u32>,
    pub pointers: Vec<(u32, Holds)>,
    pub ensures: Option<Formula>,
    pub owned: Option<Owned>,
}

pub struct Owned {
    pub state: u32,
    pub free: usize,
    pub with: Vec<i64>,
}

pub enum Holds {
    Null,
    Constant(usize),
    Text,
    Array(Box<Array>),
    End(u32),
    Place(usize),
    Member { kind: Named, optional: bool },
    Context,
    Callback(Named),
    Link(Box<Link>),
}

pub struct Array {
    pub of: Named,
    pub len: Formula,
    pub each: Option<(Number, Formula)>,
    pub optional: bool,
    pub is_utf8: bool,
}

pub struct Link {
    pub layout: Named,
    pub cursor: Option<Cursor>,
    pub during: Vec<usize>,
}

pub struct Cursor {
    pub is_output: bool,
    pub ptr: u32,
    pub len: u32,
    pub refill: u32,
    pub end: u32,
}

#[derive(PartialEq)]
pub struct Callback {
    pub params: Vec<Given>,
    pub result: Returns,
    pub during: Vec<usize>,
    pub standard: Option<String>,
    /// Its parameters and its result, as the guest passes them.
    pub flat: (Vec<Flat>, Option<Flat>),
}

#[derive(PartialEq)]
pub enum Returns {
    Nothing,
    Number(Number),
    Input { len: usize, on_demand: bool },
}

#[derive(PartialEq)]
pub enum Given {
    Number(Number),
    Context,
    Subject,
    Input { size: u32, len: Formula, is_utf8: bool },
    Place(usize),
    Output { size: u32, len: Formula },
    Word(u32),
    Struct(Named),
    String { optional: bool },
    Strings { len: Formula, optional: bool },
    Member { kind: Named, is_last: bool },
    Members { kind: Named, len: Formula },
    Record(Box<Record>),
    Object { table: Box<ObjectType>, freed: Freed },
    NewObject(Box<ObjectType>),
    NewText { allocate: usize },
}

#[derive(PartialEq)]
pub struct ObjectType {
    pub name: String,
    pub size: u32,
    pub message: Option<(u32, usize)>,
    pub parent: Option<u32>,
}

#[derive(PartialEq)]
pub struct Record {
    pub kind: Named,
    pub size: u32,
    pub arrays: Vec<RecordArray>,
    pub texts: Vec<RecordText>,
}

#[derive(PartialEq)]
pub struct RecordArray {
    pub at: u32,
    pub len: u32,
    pub size: u32,
    pub is_changed: bool,
}

#[derive(PartialEq)]
pub struct RecordText {
    pub at: u32,
    pub flag: u32,
    pub allocate: usize,
}
