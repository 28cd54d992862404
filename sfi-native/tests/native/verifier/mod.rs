//! The verifier refuses what is not confined. Every other test here has it accept its modules.

mod bugs;
mod mutations;
mod rules;
mod shapes;
mod tracer;

use std::path::{Path, PathBuf};
use std::process::Command;

use wasmify_sfi::{Llvm, Translation};
use wasmify_sfi_testing::zig;
use wasmify_sfi_verifier::Violation;

/// A module with each shape of code that the verifier has a rule for.
fn sample() -> Vec<u8> {
    wat::parse_str(include_str!("sample.wat")).unwrap()
}

/// The sample's objects, from a translator whose output goes through this script for sed.
fn compiled_with(bug: &str, folder: &Path) -> Vec<PathBuf> {
    let clang = || {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"sed -E "$BUG" | "$0" clang "$@""#]).env("BUG", bug);
        shell.arg(zig("clang").get_program());
        shell
    };
    let llvm = Llvm { clang: &clang, objects: folder, progress: &|_, _| {} };
    Translation::new(&sample()).unwrap().compile(&llvm).unwrap()
}

fn read(objects: &[PathBuf]) -> Vec<Vec<u8>> {
    objects.iter().map(|path| std::fs::read(path).unwrap()).collect()
}

fn verdict(objects: &[PathBuf]) -> Result<(), Violation> {
    wasmify_sfi_verifier::verify(&read(objects))
}
