//! Writes a function in LLVM's text form.

use std::fmt::{self, Display, Write};
use std::mem::offset_of;

use wasmify_sfi_runtime::abi::Header;
use wasmify_sfi_runtime::{Trap, ValType};

use crate::layout::Layout;
use crate::x86_64;

/// Tells LLVM that linear memory and an instance's state never overlap, and what is unlikely.
pub const METADATA: &str = r#"!0 = !{!"wasm"}
!1 = !{!"memory", !0, i64 0}
!2 = !{!"state", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!"branch_weights", i32 1, i32 100000}
"#;
pub const IN_MEMORY: &str = "!tbaa !3";
pub const IN_STATE: &str = "!tbaa !4";
pub const UNLIKELY: &str = "!prof !5";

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

/// The body of a function whose first parameter is `ptr %vm`, the instance's state.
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

    /// Adds a call of a function that has these results, and gives the first of them.
    pub fn call(&mut self, call: fmt::Arguments<'_>, results: &[ValType]) -> Option<Value> {
        if results.is_empty() {
            self.add(call);
            return None;
        }
        Some(self.assign(call))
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

    /// The address that lies this many bytes after `base`.
    pub fn byte_at(&mut self, base: impl Display, offset: usize) -> Value {
        value!(self, "getelementptr i8, ptr {base}, i64 {offset}")
    }

    /// The address of the word with this index.
    pub fn word_at(&mut self, words: impl Display, index: impl Display) -> Value {
        value!(self, "getelementptr i64, ptr {words}, i64 {index}")
    }

    /// The address of this offset in the instance's state.
    pub fn state(&mut self, offset: usize) -> Value {
        value!(self, "getelementptr inbounds i8, ptr %vm, i64 {offset}")
    }

    pub fn load_state(&mut self, ty: impl Display, offset: usize) -> Value {
        let at = self.state(offset);
        value!(self, "load {ty}, ptr {at}, align 8, {IN_STATE}")
    }

    /// The store is volatile, so that the state is up to date wherever a trap comes.
    pub fn store_state(&mut self, ty: impl Display, value: Value, offset: usize) {
        let at = self.state(offset);
        line!(self, "store volatile {ty} {value}, ptr {at}, align 8, {IN_STATE}");
    }

    /// Calls a function of the runtime that says whether the guest may go on.
    pub fn call_runtime(&mut self, function: Value, args: fmt::Arguments<'_>) {
        let status = value!(self, "notail call i8 {function}(ptr %vm, {args})");
        let stop = value!(self, "icmp eq i8 {status}, 0");
        self.trap_if(stop, Trap::Host);
    }

    pub fn check_stack(&mut self) {
        let limit = self.load_state("ptr", offset_of!(Header, stack_limit));
        let pointer = value!(self, "call ptr @llvm.stacksave()");
        let full = value!(self, "icmp ult ptr {pointer}, {limit}");
        self.trap_if(full, Trap::StackOverflow);
    }

    /// The function's text from its opening brace. `stop` is the symbol that traps jump through.
    pub fn finish(mut self, stop: &str) -> String {
        for (trap, label) in std::mem::take(&mut self.traps) {
            self.begin(label);
            x86_64::trap(&mut self, trap, stop);
            line!(self, "unreachable");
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
