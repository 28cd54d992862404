//! Precompiled code is used when it fits this process, and only then.

use std::time::Duration;

use wasmify_runtime::__private::{Code, Module, Precompiled, call, instantiate, tool};
use wasmify_runtime::{Context, Limits};

fn returning(value: i32) -> &'static [u8] {
    let wat = format!(
        r#"(module (memory (export "memory") 1) (func (export "f") (result i32) (i32.const {value})))"#
    );
    wat::parse_str(wat).unwrap().leak()
}

/// Runs a module whose source returns 1, with and without a deadline.
fn answers(version: &'static str, code: [Vec<u8>; 3]) -> [i32; 2] {
    let [plain, deadline, baseline] = code.map(|it| &*it.leak());
    let code = Box::leak(Box::new(Precompiled { version, plain, deadline, baseline }));
    // SAFETY: `precompile` made these. Code that has been tampered with has another version.
    let code = unsafe { Code::precompiled(returning(1), code) };
    let module = Box::leak(Box::new(Module::new(code, &["f"])));
    [Limits::new().stack(1 << 20), Limits::new().deadline(Duration::from_secs(60))]
        .map(|limits| call(&mut instantiate::<Context>(module, limits).unwrap(), 0, ()).unwrap())
}

/// Code that returns 2.
fn precompiled() -> [Vec<u8>; 3] {
    let files = tool::precompile(returning(2)).unwrap();
    [0, 1, 2].map(|index| files[index].1.clone())
}

#[test]
fn code_for_this_version_and_profile_is_used() {
    assert_eq!(answers(tool::WASMTIME_VERSION, precompiled()), [2, 2]);
}

#[test]
fn there_is_code_for_arm_whatever_machine_compiles_it() {
    const AARCH64: [u8; 2] = 183u16.to_le_bytes();
    let files = tool::precompile(returning(2)).unwrap();
    let arm: Vec<_> = files.into_iter().filter(|it| it.0.starts_with("aarch64-linux/")).collect();
    assert!(arm.iter().all(|(_, code)| code[18..20] == AARCH64));
    let fits = cfg!(all(target_arch = "aarch64", target_os = "linux"));
    let code = [0, 1, 1].map(|index| arm[index].1.clone());
    assert_eq!(answers(tool::WASMTIME_VERSION, code), [1 + i32::from(fits); 2]);
}

#[test]
fn the_baseline_stands_in_for_code_that_does_not_fit() {
    let [plain, _, baseline] = precompiled();
    assert_eq!(answers(tool::WASMTIME_VERSION, [plain.clone(), plain, baseline]), [2, 2]);
}

#[test]
fn a_program_with_the_compiler_takes_no_code_of_another_version() {
    assert_eq!(answers("48.0.0", precompiled()), [1, 1]);

    let of_another_major_version = precompiled().map(|mut code| {
        let at = code.windows(8).position(|text| text == b"wasmify/").unwrap();
        code[at + 8] ^= 1;
        code
    });
    assert_eq!(answers(tool::WASMTIME_VERSION, of_another_major_version), [1, 1]);
}
