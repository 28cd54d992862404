//! All that the translator knows about x86-64. The rest knows this folder only as `cpu`, and another
//! architecture needs one with the same names.
//!
//! | File | Its job |
//! |---|---|
//! | `address.rs` | Addresses in linear memory. |
//! | `state.rs` | Accesses to the instance's state. |
//! | `control.rs` | Traps, the stack check, and jumps and calls through tables. |
//! | `assembly.rs` | Completes LLVM's assembly. |
//! | `simd.rs` | Instructions that LLVM has no operation for. |

mod address;
mod assembly;
pub mod control;
pub mod simd;
pub mod state;

pub use address::Pointer;
pub use assembly::Completion;
use wasmify_sfi_runtime::Level;
use wasmify_sfi_runtime::abi::MAX_FRAME;

/// How many arguments of each kind a C function takes in registers.
pub const INTEGER_ARGUMENTS: usize = 6;
pub const VECTOR_ARGUMENTS: usize = 8;

/// The objects use no C library, so they suit musl too.
pub const TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// The attributes of every function.
///
/// - `noinline` keeps backtraces exact and frames small. The module has been inlined once already.
/// - `no-builtins` keeps LLVM from calling the C library, where a fault would be the host's.
/// - `indirect-tls-seg-refs` keeps it from assuming that `gs:0` holds the value of `gs`.
/// - `frame-pointer` and `no-realign-stack` keep it from using `rbp`.
/// - `no-jump-tables` keeps it from making tables of its own, whose indices it would not clamp.
/// - There is no `mustprogress`, so an endless loop stays one.
pub fn attributes(level: Level) -> String {
    let cpu = match level {
        Level::Base => "x86-64-v2",
        Level::Modern => "x86-64-v3",
    };
    format!(
        r#"noinline nounwind uwtable null_pointer_is_valid "no-builtins" "indirect-tls-seg-refs" "frame-pointer"="reserved" "no-realign-stack" "no-jump-tables"="true" "disable-tail-calls"="true" "probe-stack"="inline-asm" "warn-stack-size"="{MAX_FRAME}" "target-cpu"="{cpu}" "tune-cpu"="generic""#
    )
}
