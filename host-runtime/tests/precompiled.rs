//! Precompiled code is used when it fits this process, and only then.

use std::time::Duration;

use wasmify_runtime::__private::{Code, Module, call, instantiate, tool};
use wasmify_runtime::{Context, Limits};

fn returning(value: i32) -> &'static [u8] {
    let wat = format!(
        r#"(module (memory (export "memory") 1) (func (export "f") (result i32) (i32.const {value})))"#
    );
    wat::parse_str(wat).unwrap().leak()
}

/// Runs a module whose source returns 1, with and without a deadline.
fn answers([plain, deadline]: [Vec<u8>; 2]) -> [i32; 2] {
    // SAFETY: `precompile` made both. Code that has been tampered with has another version.
    let code = unsafe { Code::precompiled(returning(1), plain.leak(), deadline.leak()) };
    let module = Box::leak(Box::new(Module::new(code, &["f"])));
    [Limits::new().stack(1 << 20), Limits::new().deadline(Duration::from_secs(60))]
        .map(|limits| call(&mut instantiate::<Context>(module, limits).unwrap(), 0, ()).unwrap())
}

/// Code that returns 2.
fn precompiled() -> [Vec<u8>; 2] {
    let files = tool::precompile(returning(2)).unwrap();
    [0, 1].map(|index| files[index].1.clone())
}

#[test]
fn code_for_this_version_and_profile_is_used() {
    #[cfg(target_arch = "x86_64")]
    if !is_x86_feature_detected!("avx2") {
        return eprintln!("skipped: this CPU is below x86-64-v3, so it compiles modules itself");
    }
    assert_eq!(answers(precompiled()), [2, 2]);
}

#[test]
fn code_for_another_version_or_profile_is_not() {
    let [plain, deadline] = precompiled();
    assert_eq!(answers([deadline, plain]), [1, 1]);

    let version = format!("wasmify/{}", tool::WASMTIME_VERSION);
    let older = precompiled().map(|mut code| {
        let at = code.windows(version.len()).position(|text| text == version.as_bytes()).unwrap();
        code[at + version.len() - 1] ^= 1;
        code
    });
    assert_eq!(answers(older), [1, 1]);
}
