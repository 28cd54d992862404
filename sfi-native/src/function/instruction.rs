//! An instruction by its name, so that those that differ only in type share their translation.

use wasmparser::{MemArg, Operator};

pub struct Instruction {
    /// What stands before the dot in the text format, such as `i32` or `f64x2`.
    pub shape: &'static str,
    /// What stands after it, such as `trunc_sat_f32_u`.
    pub name: &'static str,
    pub memory: Option<MemArg>,
    pub lane: Option<u8>,
}

impl Instruction {
    pub fn of(operator: &Operator<'_>) -> Self {
        let (mut memory, mut lane) = (None, None);
        macro_rules! note {
            (memarg $value:ident) => {
                memory = Some(*$value)
            };
            (lane $value:ident) => {
                lane = Some(*$value)
            };
            ($other:ident $value:ident) => {
                _ = $value
            };
        }
        macro_rules! visitor_name {
            ($(@$proposal:ident $op:ident $({ $($field:ident: $ty:ty),* })? => $visit:ident $arity:tt)*) => {
                match operator {
                    $(Operator::$op $({ $($field),* })? => {
                        $($(note!($field $field);)*)?
                        stringify!($visit)
                    })*
                    _ => "visit_unknown",
                }
            };
        }
        let whole = &wasmparser::for_each_operator!(visitor_name)["visit_".len()..];
        let (shape, name) = whole.split_once('_').unwrap_or(("", whole));
        Self { shape, name, memory, lane }
    }

    /// The name less its `_s` or `_u`, and whether that was `_s`.
    pub fn stem(&self) -> (&'static str, bool) {
        match self.name.strip_suffix("_s") {
            Some(stem) => (stem, true),
            None => (self.name.strip_suffix("_u").unwrap_or(self.name), false),
        }
    }
}

/// The letter with which LLVM marks the signed or unsigned form of an operation.
pub fn sign(signed: bool) -> char {
    if signed { 's' } else { 'u' }
}

pub fn extension(signed: bool) -> &'static str {
    if signed { "sext" } else { "zext" }
}

/// LLVM's predicate for an integer comparison of this name.
pub fn integer_predicate(stem: &str, signed: bool) -> Option<String> {
    match stem {
        "eq" | "ne" => Some(stem.to_owned()),
        "lt" | "gt" | "le" | "ge" => Some(format!("{}{stem}", sign(signed))),
        _ => None,
    }
}
