//! The WebAssembly test suite. `WASMIFY_SPEC` names its folder, and `WASMIFY_SPEC_FILES` the
//! scripts to run, or `all`.

mod script;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::guest::in_parallel;

/// These have many assertions for few modules, and between them every kind of instruction.
const USUAL: &str = "address br_table call_indirect conversions f32 f64 i32 i64 memory_grow \
    memory_trap return_call_indirect simd_bit_shift simd_conversions simd_f32x4 simd_i16x8_arith \
    simd_i16x8_q15mulr_sat_s simd_i8x16_arith2 simd_load_extend skip-stack-guard-page table_fill \
    table_grow throw throw_ref traps try_table unwind";

#[derive(Default)]
struct Tally {
    passed: usize,
    left_out: BTreeMap<String, usize>,
    failures: Vec<String>,
}

#[test]
fn every_assertion_on_a_supported_module_holds() {
    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    let folder = env::var_os("WASMIFY_SPEC").map_or(shared.join("wasm-spec"), PathBuf::from);
    let Ok(entries) = fs::read_dir(&folder) else {
        let required = env::var("CI").is_ok_and(|ci| ci == "true") && shared.exists();
        assert!(!required, "{} is missing", folder.display());
        return eprintln!("skipped: the test suite is not in {}", folder.display());
    };
    let wanted = env::var("WASMIFY_SPEC_FILES").unwrap_or(USUAL.to_owned());
    let scripts: Vec<_> = match &*wanted {
        "all" => entries
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.extension().is_some_and(|it| it == "wast"))
            .collect(),
        names => names.split_whitespace().map(|name| folder.join(format!("{name}.wast"))).collect(),
    };

    let mut all = Tally::default();
    for tally in in_parallel(&scripts, |path| script::run(path)) {
        all.passed += tally.passed;
        all.failures.extend(tally.failures);
        for (reason, count) in tally.left_out {
            *all.left_out.entry(reason).or_default() += count;
        }
    }
    let left_out: usize = all.left_out.values().sum();
    println!(
        "{} scripts: {} assertions passed, {left_out} were left out",
        scripts.len(),
        all.passed
    );
    all.left_out.iter().for_each(|(reason, count)| println!("{count:>7}  {reason}"));
    all.failures.iter().take(100).for_each(|failure| println!("{failure:.400}"));
    assert!(all.failures.is_empty() && all.passed > 0, "{} failed", all.failures.len());
}
