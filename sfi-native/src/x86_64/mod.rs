//! All that the translator knows about x86-64. Another architecture needs a folder like this one.

mod address;
pub mod simd;

pub use address::{Pointer, finish};
use wasmify_sfi_runtime::abi::MAX_FRAME;
use wasmify_sfi_runtime::{Level, Trap};

use crate::ir::{Ir, line};

/// The objects use no C library, so they suit musl too.
pub const TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// The attributes of every function.
///
/// - `noinline` keeps backtraces exact and frames small. The module has been inlined once already.
/// - `no-builtins` keeps LLVM from calling the C library, where a fault would be the host's.
/// - `indirect-tls-seg-refs` keeps it from assuming that `gs:0` holds the value of `gs`.
/// - There is no `mustprogress`, so an endless loop stays one.
pub fn attributes(level: Level) -> String {
    let cpu = match level {
        Level::Base => "x86-64-v2",
        Level::Modern => "x86-64-v3",
    };
    format!(
        r#"noinline nounwind uwtable null_pointer_is_valid "no-builtins" "indirect-tls-seg-refs" "disable-tail-calls"="true" "probe-stack"="inline-asm" "warn-stack-size"="{MAX_FRAME}" "target-cpu"="{cpu}" "tune-cpu"="generic""#
    )
}

/// Jumps to the runtime's stop routine, whose address is in the variable `stop`, with the reason in
/// `al` and an address in this function in `rsi`.
///
/// LLVM sees no call and no operand here, so a leaf function gains neither a frame nor a live
/// register. Nothing is pushed, so the red zone and the unwind tables stay right. The two registers
/// need not be declared: the code never goes on, and an unwinder reads neither.
pub fn trap(ir: &mut Ir, trap: Trap, stop: &str) {
    let code = format!("movb $${}, %al; leaq 0(%rip), %rsi; jmpq *{stop}(%rip)", trap as u8);
    line!(ir, r#"call void asm sideeffect "{code}", "~{{memory}}"() cold"#);
}
