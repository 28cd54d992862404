//! Generates one program in two languages. It has no undefined behaviour, and no result depends on
//! an address, so all four builds must agree: C and Rust, native and sandboxed.
//!
//! | File | Job |
//! |---|---|
//! | `code.rs` | text in both languages |
//! | `scalar.rs` | the types of numbers and pointers, and conversions between them |
//! | `record.rs` | structs |
//! | `expression.rs` | expressions |
//! | `program.rs` | functions, their declarations, and the list of them that the test reads |

mod code;
mod expression;
mod program;
mod random;
mod record;
mod scalar;

use std::fs;
use std::path::PathBuf;

const DEFAULT_SEED: u64 = 1;

fn main() {
    println!("cargo::rerun-if-changed=seed");
    let seed = match fs::read_to_string("seed").unwrap_or_default().trim() {
        "" => DEFAULT_SEED,
        text => text.parse().expect("WASMIFY_SEED must be a number"),
    };
    let program = program::generate(seed);
    let out = PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    for (name, text) in [
        ("program.c", include_str!("../prelude.c").to_owned() + &program.definitions.c),
        ("definitions.rs", program.definitions.rust),
        ("declarations.rs", program.declarations),
    ] {
        fs::write(out.join(name), text).unwrap();
    }
    cc::Build::new().file(out.join("program.c")).warnings(false).compile("program");
}
