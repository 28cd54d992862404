//! Compiles C with wasm's wide arithmetic, unless LLVM may have got it wrong.
//!
//! These instructions make 128-bit sums and products, such as those of elliptic curves, several
//! times as fast. Each has two results. LLVM 22 can move one below the `local.get` that is meant to
//! read its high half, which then reads an older value (issue 199910 of llvm-project). The same
//! sequence is right when a loop wants the carry of its last round, so it cannot be repaired. An
//! object file that has it is compiled again without wide arithmetic.
//!
//! Rust's standard library has the sequence, so Rust is always compiled without. `rewrite/products`
//! then gives its products a wide instruction.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use wasmparser::{
    FuncValidator, FunctionBody, Operator, Parser, ValidPayload, Validator, ValidatorResources,
    WasmFeatures,
};

use super::succeeds;

/// Runs a command that writes `object`, and returns whether it succeeded.
pub fn compile(clang: &mut Command, object: &Path) -> Result<bool> {
    if !succeeds(clang.arg("-mwide-arithmetic"))? {
        return Ok(false);
    }
    // What cannot be read as wasm has not been shown to be right.
    if fs::read(object).is_ok_and(|wasm| is_suspect(&wasm).is_ok_and(|suspect| !suspect)) {
        return Ok(true);
    }
    succeeds(clang.arg("-mno-wide-arithmetic"))
}

fn is_suspect(object: &[u8]) -> Result<bool> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    for payload in Parser::new(0).parse_all(object) {
        if let ValidPayload::Func(function, body) = validator.payload(&payload?)?
            // The four opcodes. Most functions have none, and need no closer look.
            && body.as_bytes().windows(2).any(|code| matches!(code, [0xfc, 19..=22]))
            && reads_early(function.into_validator(Default::default()), &body)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a result of a wide instruction goes to a local whose old value waits on the stack.
fn reads_early(mut types: FuncValidator<ValidatorResources>, body: &FunctionBody) -> Result<bool> {
    use Operator::*;
    types.read_locals(&mut body.get_binary_reader())?;
    // For each operand on the stack, the local from which it has come unchanged.
    let mut stack: Vec<Option<u32>> = Vec::new();
    let mut follows_wide = false;
    for operator in body.get_operators_reader()?.into_iter_with_offsets() {
        let (operator, offset) = operator?;
        let (_, results) = operator.operator_arity(&types.visitor(offset)).context("bad code")?;
        types.op(offset, &operator)?;
        let height = types.operand_stack_height() as usize;
        stack.truncate(height.saturating_sub(results as usize));
        let source = if let LocalGet { local_index } = operator { Some(local_index) } else { None };
        stack.resize(height, source);
        match operator {
            LocalSet { local_index } if follows_wide && stack.contains(&Some(local_index)) => {
                return Ok(true);
            }
            _ => {
                follows_wide = matches!(operator, I64Add128 | I64Sub128 | I64MulWideS | I64MulWideU)
            }
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    fn is_suspect(code: &str) -> bool {
        let module = format!("(module (func (param i64 i64 i64) (result i64) {code}))");
        super::is_suspect(&wat::parse_str(module).unwrap()).unwrap()
    }

    #[test]
    fn a_high_half_that_is_read_before_it_is_made_is_found() {
        let product = "local.get 0 local.get 1 i64.mul_wide_u local.set 2";
        let sum = "local.get 0 i64.const 0 local.get 1 i64.const 0 i64.add128 local.set 2";
        for wide in [product, sum] {
            assert!(is_suspect(&format!("local.get 2 {wide} i64.add")));
            assert!(is_suspect(&format!("local.get 2 i64.const 1 {wide} i64.shl i64.add")));
            assert!(!is_suspect(&format!("{wide} local.get 2 i64.add")));
            assert!(!is_suspect(&format!("local.get 1 {wide} i64.add")));
            assert!(!is_suspect(&format!("local.get 2 i64.clz {wide} i64.add")));
        }
    }
}
