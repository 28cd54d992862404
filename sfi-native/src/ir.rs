//! Writes a function in LLVM's text form.

use std::cmp::Ordering;
use std::fmt::{self, Display, Write};

use wasmify_sfi_runtime::{Trap, ValType};

use crate::cpu::{control, state};
use crate::layout::{Layout, Offset, payload_bits};

/// Tells LLVM what is unlikely.
pub const METADATA: &str = "!0 = !{!\"branch_weights\", i32 1, i32 100000}\n";
pub const UNLIKELY: &str = "!prof !0";

/// An operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value {
    Temporary(u32),
    Integer(i64),
    /// Zero of any type.
    Zero,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);

/// LLVM's type for a wasm type.
#[derive(Clone, Copy)]
pub struct Ty(pub ValType, usize);

impl Ty {
    pub const I32: Self = Self(ValType::I32, 0);
    pub const I64: Self = Self(ValType::I64, 0);

    pub fn bits(self) -> usize {
        if self.0 == ValType::ExnRef { self.1 } else { payload_bits(self.0) }
    }
}

impl Label {
    /// The block's address, in this function.
    pub fn address(self, function: &str) -> String {
        format!("blockaddress({function}, %b{})", self.0)
    }
}

impl Layout {
    pub fn ty(&self, ty: ValType) -> Ty {
        Ty(ty, self.exception_bits)
    }
}

/// Adds an instruction that has a result, and gives that.
macro_rules! value {
    ($ir:expr, $($text:tt)*) => { $ir.assign(format_args!($($text)*)) };
}

/// Adds an instruction that has no result.
macro_rules! line {
    ($ir:expr, $($text:tt)*) => { $ir.add(format_args!($($text)*)) };
}

pub(crate) use {line, value};

/// The body of a function.
#[derive(Default)]
pub struct Ir {
    slots: String,
    code: String,
    names: u32,
    traps: Vec<(Trap, Label)>,
}

impl Ir {
    pub fn temporary(&mut self) -> Value {
        self.names += 1;
        Value::Temporary(self.names)
    }

    pub fn label(&mut self) -> Label {
        self.names += 1;
        Label(self.names)
    }

    pub fn add(&mut self, instruction: fmt::Arguments<'_>) {
        _ = writeln!(self.code, "  {instruction}");
    }

    pub fn assign(&mut self, instruction: fmt::Arguments<'_>) -> Value {
        let result = self.temporary();
        line!(self, "{result} = {instruction}");
        result
    }

    /// A variable, which LLVM moves into registers.
    pub fn slot(&mut self, ty: impl Display) -> Value {
        let slot = self.temporary();
        _ = writeln!(self.slots, "  {slot} = alloca {ty}");
        slot
    }

    /// Starts a block. The one before must have ended.
    pub fn begin(&mut self, label: Label) {
        _ = writeln!(self.code, "b{}:", label.0);
    }

    pub fn jump(&mut self, to: Label) {
        line!(self, "br {to}");
    }

    /// Goes to `to` if the condition holds, and carries on otherwise. `hint` is empty or
    /// [`UNLIKELY`].
    pub fn jump_if(&mut self, condition: Value, to: Label, hint: &str) {
        let (next, comma) = (self.label(), if hint.is_empty() { "" } else { ", " });
        line!(self, "br i1 {condition}, {to}, {next}{comma}{hint}");
        self.begin(next);
    }

    /// The block that raises this trap.
    pub fn trap(&mut self, trap: Trap) -> Label {
        if let Some((_, label)) = self.traps.iter().find(|(other, _)| *other == trap) {
            return *label;
        }
        let label = self.label();
        self.traps.push((trap, label));
        label
    }

    pub fn trap_if(&mut self, condition: Value, trap: Trap) {
        let trap = self.trap(trap);
        self.jump_if(condition, trap, UNLIKELY);
    }

    /// Extends an integer with zeros, or cuts it.
    pub fn resize(&mut self, value: Value, from: usize, to: usize) -> Value {
        match from.cmp(&to) {
            Ordering::Less => value!(self, "zext i{from} {value} to i{to}"),
            Ordering::Equal => value,
            Ordering::Greater => value!(self, "trunc i{from} {value} to i{to}"),
        }
    }

    /// Loads a value from the instance's state, a word at a time.
    pub fn load_state(&mut self, ty: Ty, at: Offset) -> Value {
        let (bits, mut whole) = (ty.bits(), Value::Zero);
        for shift in (0..bits).step_by(64) {
            let piece = state::load(self, bits.min(64), Offset(at.0 + shift as isize / 8));
            let piece = self.resize(piece, bits.min(64), bits);
            let piece = value!(self, "shl i{bits} {piece}, {shift}");
            whole = value!(self, "or i{bits} {whole}, {piece}");
        }
        value!(self, "bitcast i{bits} {whole} to {ty}")
    }

    /// LLVM neither drops nor moves the store, so the state is up to date wherever a trap comes.
    pub fn store_state(&mut self, ty: Ty, value: Value, at: Offset) {
        let bits = ty.bits();
        let whole = value!(self, "bitcast {ty} {value} to i{bits}");
        for shift in (0..bits).step_by(64) {
            let piece = value!(self, "lshr i{bits} {whole}, {shift}");
            let piece = self.resize(piece, bits, bits.min(64));
            state::store(self, bits.min(64), piece, Offset(at.0 + shift as isize / 8));
        }
    }

    /// Calls a function of the runtime, which says whether the guest may go on.
    pub fn call_runtime(&mut self, function: &str, args: fmt::Arguments<'_>) {
        let status = value!(self, "notail call i8 {function}({args})");
        let stop = value!(self, "icmp eq i8 {status}, 0");
        self.trap_if(stop, Trap::Host);
    }

    /// The function's text from its opening brace.
    pub fn finish(mut self) -> String {
        for (trap, label) in std::mem::take(&mut self.traps) {
            self.begin(label);
            control::trap(&mut self, trap);
        }
        format!("{{\n{}{}}}\n", self.slots, self.code)
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Temporary(number) => write!(f, "%v{number}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Zero => f.write_str("zeroinitializer"),
        }
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "label %b{}", self.0)
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ValType::I32 => f.write_str("i32"),
            ValType::I64 | ValType::FuncRef | ValType::ExternRef => f.write_str("i64"),
            ValType::F32 => f.write_str("float"),
            ValType::F64 => f.write_str("double"),
            ValType::V128 => f.write_str("<2 x i64>"),
            ValType::ExnRef => write!(f, "i{}", self.1),
        }
    }
}
