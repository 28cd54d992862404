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

/// An illegal instruction, and after it one that only carries the reason.
pub fn trap(ir: &mut Ir, trap: Trap) {
    line!(
        ir,
        r#"call void asm sideeffect "ud2; movb $${}, %al", "~{{memory}}"() cold"#,
        trap as u8
    );
}
