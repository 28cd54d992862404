//! What the translator refuses, and what its objects look like to other tools.

use std::process::Command;

use wasmify_sfi::Translation;
use wasmify_sfi_runtime::Trap;
use wasmify_sfi_testing::{Loaded, compile};

use crate::guest::{Guest, levels, load};

#[test]
fn a_refusal_names_the_feature() {
    for (items, name) in [
        ("(memory i64 1)", "64-bit memories"),
        ("(memory 1) (memory 1)", "multiple memories"),
        ("(memory 1 1 shared)", "threads"),
        ("(type (struct))", "garbage collection"),
        ("(type $t (func)) (func (param (ref $t)))", "typed function references"),
        ("(func (param v128) (drop (i32x4.relaxed_trunc_f32x4_s (local.get 0))))", "relaxed SIMD"),
        ("(func try catch_all end)", "legacy form of exceptions"),
        (r#"(import "a" "b" (memory 1))"#, "imported memories"),
        ("(tag (param exnref))", "exceptions that hold exceptions"),
        ("(func (result i32))", "not valid"),
    ] {
        let wasm = wat::parse_str(format!("(module {items})")).unwrap();
        let message = Translation::new(&wasm).err().expect(items).to_string();
        assert!(message.contains(name), "{items}: {message}");
    }
}

#[test]
fn a_frame_that_could_pass_the_stack_reserve_is_refused() {
    // Every value is loaded before any is stored, so all are in the frame at once.
    let loads: String =
        (0..2200).map(|at| format!("(i32.const 0) (v128.load (i32.const {at})) ")).collect();
    let wat =
        format!("(module (memory 1) (func (export \"f\") {loads} {}))", "v128.store ".repeat(2200));
    let refusal = Loaded::new(&wat::parse_str(wat).unwrap()).err().unwrap();
    assert!(refusal.to_string().contains("bytes of native stack"), "{refusal}");
}

#[test]
fn names_are_symbols_and_never_code() {
    let hostile = "x\\\"() {\\0a ret void }\\0a module asm \\\"ud2\\\" ; %fs:(@plt)\\00";
    let wat = format!(
        r#"(module (func $inflate_fast unreachable) (func (@name "{hostile}") (call 0))
            (func $llvm.trap (call 1))
            (func $3_ary) (func (@name "")) (func (@name " (*)")) (func $memcpy (export "{hostile}") (export "run") (call 2)))"#
    );
    let stop =
        Guest::start(load(&wat), levels()[0], Vec::new()).unwrap().call("run", &[]).unwrap_err();
    assert_eq!(stop.trap, Trap::Unreachable);
    assert_eq!(
        [stop.backtrace[0], stop.backtrace[2], stop.backtrace[3]],
        ["inflate_fast", "llvm.trap", "memcpy"]
    );

    let folder = tempfile::tempdir().unwrap();
    let objects = compile(&wat::parse_str(wat).unwrap(), folder.path()).unwrap();
    let symbols = Command::new("nm").arg("--print-size").args(objects).output().expect("binutils");
    let symbols = String::from_utf8(symbols.stdout).unwrap();
    assert!(symbols.contains(" T inflate_fast.wasm"), "{symbols}");
    assert!(!symbols.contains(" memcpy\n"), "{symbols}");
}

#[test]
fn no_name_is_that_of_one_of_the_translators_own_symbols() {
    for name in [
        "enter",
        "enter_table",
        "callback",
        "callq",
        "llvm",
        "wasmify.enter",
        "wasmify.call.0",
        "wasmify_module_0123456789abcdef",
    ] {
        let wat = format!(
            r#"(module (table (export "table") funcref (elem 0))
                (func (@name "{name}") (export "run") (result i32) (i32.const 7))
                (func (export "other") (result i32) (call_indirect (result i32) (i32.const 0))))"#
        );
        let mut guest = Guest::start(load(&wat), levels()[0], Vec::new()).unwrap();
        assert_eq!(
            ["run", "other"].map(|it| guest.call(it, &[]).unwrap()[0] as u32),
            [7; 2],
            "{name}"
        );
    }
}

#[test]
fn the_same_module_gives_the_same_objects() {
    let wasm = wat::parse_str(
        r#"(module (memory 1) (func (export "f") (result i32) (i32.load (i32.const 4))))"#,
    )
    .unwrap();
    let bytes = || {
        let folder = tempfile::tempdir().unwrap();
        let objects = compile(&wasm, folder.path()).unwrap();
        objects.iter().map(|path| std::fs::read(path).unwrap()).collect::<Vec<_>>()
    };
    assert!(bytes() == bytes());
}
