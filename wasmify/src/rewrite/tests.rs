use std::collections::{BTreeMap, BTreeSet};

use walrus::ir::Value;
use walrus::{ConstExpr, DataKind, GlobalKind, Module};
use wasmify_runtime::__private::tool;

use super::{Finished, Parsed, constructors, unusable};

/// A module with a stack of 16 KiB. Its memory starts at the address 0x1000000.
fn guest(imports: &str, rest: &str) -> Vec<u8> {
    let stack = "(global $__stack_pointer (mut i64) (i64.const 0x1004000))";
    wat::parse_str(format!(
        r#"(module {imports} (memory (export "memory") i64 257) {stack} {rest})"#
    ))
    .unwrap()
}

fn finished(wasm: &[u8], keep: &[&str]) -> (Finished, Module) {
    let finished = Parsed::new(wasm)
        .unwrap()
        .finish(&keep.iter().map(ToString::to_string).collect(), Default::default())
        .unwrap();
    let module = Module::from_buffer(&finished.wasm).unwrap();
    (finished, module)
}

fn refusal(wasm: &[u8]) -> String {
    format!(
        "{:#}",
        Parsed::new(wasm)
            .and_then(|it| it.finish(&BTreeSet::new(), Default::default()))
            .err()
            .unwrap()
    )
}

fn exports(module: &Module) -> BTreeSet<&str> {
    module.exports.iter().map(|export| &*export.name).collect()
}

fn function_names(module: &Module) -> BTreeSet<&str> {
    module.funcs.iter().filter_map(|function| function.name.as_deref()).collect()
}

#[test]
fn each_unusable_export_gets_its_reason() {
    let wasm = guest(
        r#"(import "env" "absent" (func $absent))
           (import "env" "pthread_create" (func $spawn))
           (import "env" "fast_asm" (func $asm))
           (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#,
        r#"(func $start_pool call $spawn) (func $pool call $start_pool call $pool)
           (func $hash return_call $asm)
           (func $"signature_mismatch:wrong" (param i32) unreachable)
           (func $wrong (export "wrong") (param f64) (result i32) local.get 0 i32.trunc_f64_s)
           (func (export "a") call $absent) (func (export "b") call $pool) (func (export "c") call $hash)
           (func (export "d") i32.const 0 call $"signature_mismatch:wrong")
           (func (export "e") (result i32) i32.const 0 call $exit i32.const 0)"#,
    );
    let exports = [("a", "absent"), ("b", "pool"), ("c", "hash"), ("d", "wrong"), ("e", "fine")];
    let reasons = unusable(&Parsed::new(&wasm).unwrap(), &exports).unwrap();
    assert_eq!(reasons.len(), 4);
    assert_eq!(reasons["a"], "undefined");
    assert!(reasons["b"].starts_with(
        "it reaches `start_pool`, and that calls `pthread_create`, which needs threads"
    ));
    assert!(reasons["c"].starts_with("it calls `fast_asm`, which nothing in the build defines"));
    assert!(reasons["d"].contains("declared as `(i32)` and defined as `(f64) -> i32`"));
}

#[test]
fn a_missing_parameter_is_not_taken_for_an_unread_struct() {
    let is_usable = |body: &str| {
        let rest = format!(
            r#"(func $"signature_mismatch:f" (param i64) unreachable)
               (func $f (export "f") (param $to i64) (param $last i64) {body})
               (func (export "a") (call $"signature_mismatch:f" (i64.const 0)))"#
        );
        unusable(&Parsed::new(&guest("", &rest)).unwrap(), &[("a", "f")]).unwrap().is_empty()
    };
    assert!(is_usable("(i64.store offset=8 (local.get $to) (local.get $last))"));
    assert!(!is_usable("(i64.store offset=16 (local.get $to) (local.get $last))"));
    assert!(!is_usable("(i64.store (local.get $to) (i64.const 1))"));
    assert!(!is_usable(
        "(i64.store (local.get $to) (i64.add (local.get $last) (i64.load (local.get $to))))"
    ));
}

#[test]
fn a_static_at_the_linker_s_address_zero_is_undefined() {
    let mut wasm = guest(
        r#"(import "env" "other" (func))"#,
        r#"(func (export "lost") (result i64) i64.const 0x7fffffffffffffff)
           (func (export "found") (result i64) i64.const 0x1005000)"#,
    );
    let at = wasm.windows(9).position(|bytes| bytes == [0xff; 9]).unwrap();
    wasm[at..at + 9].fill(0x80);
    let reasons =
        unusable(&Parsed::new(&wasm).unwrap(), &[("lost", "LOST"), ("found", "FOUND")]).unwrap();
    assert_eq!(reasons, BTreeMap::from([("lost".into(), "undefined".into())]));
}

#[test]
fn only_what_is_kept_remains_and_nothing_unknown_is_imported() {
    let wasm = guest(
        r#"(import "env" "dlopen" (func $dlopen)) (import "env" "gone" (func $gone))
           (import "env" "__c_longjmp" (tag $jump (param i32)))
           (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#,
        r#"(table i64 2 2 funcref) (elem (i64.const 1) func $dlopen) (tag $unused)
           (func $pthread_create)
           (func $kept (export "kept") call $pthread_create i32.const 0 call $exit
             (block (result exnref) (try_table (catch_all_ref 0) i32.const 0 throw $jump) unreachable) drop
             i64.const 1 i64.const 2 i64.mul_wide_u drop i64x2.splat drop)
           (func $dropped (export "dropped") call $gone)
           (@custom ".debug_info" "x") (@custom "component-type:x" "x") (@producers (language "C" "11"))"#,
    );
    let (finished, module) = finished(&wasm, &["kept"]);
    assert_eq!(
        exports(&module),
        BTreeSet::from(["kept", "memory", tool::TABLE, tool::STACK_POINTER])
    );
    assert_eq!(finished.imports, [("wasi_snapshot_preview1".into(), "proc_exit".into())]);
    assert_eq!(
        function_names(&module),
        BTreeSet::from(["exit", "kept", "pthread_create", "undefined:dlopen"])
    );
    assert_eq!(
        (module.tags.iter().count(), module.tables.iter().next().unwrap().maximum),
        (1, None)
    );
    let [pointer, threads] = &finished.warnings[..] else { panic!("{:?}", finished.warnings) };
    assert!(
        pointer.contains("pointer will fault on reaching `dlopen`, which needs dynamic loading")
    );
    assert!(
        threads.starts_with("`kept` will get an error from `pthread_create`, which needs threads")
    );
    let customs =
        wasmparser::Parser::new(0).parse_all(&finished.wasm).filter_map(|payload| match payload {
            Ok(wasmparser::Payload::CustomSection(custom)) => Some(custom.name()),
            _ => None,
        });
    assert_eq!(customs.collect::<Vec<_>>(), ["name", wasmify_sfi::LOWERED]);
}

#[test]
fn constructors_run_at_build_time() {
    let wasm = guest(
        "",
        r#"(global $count (mut i64) (i64.const 0)) (data (i64.const 0x1005000) "ab")
           (func $__wasm_call_ctors
             (drop (memory.grow (i64.const 1)))
             (i32.store (i64.const 0x1003ff0) (i32.const -1))
             (i32.store8 (i64.const 0x1005003) (i32.const 0x63))
             (i32.store8 (i64.const 0x1012000) (i32.const 0x64))
             (global.set $count (i64.const -7)))
           (func (export "_initialize") call $__wasm_call_ctors)
           (func (export "count") (result i64) global.get $count)"#,
    );
    let (_, module) = finished(&wasm, &["count"]);
    assert_eq!(
        exports(&module),
        BTreeSet::from(["__global_0", "count", "memory", tool::TABLE, tool::STACK_POINTER])
    );
    assert_eq!(module.memories.iter().next().unwrap().initial, 2);
    let data = module.data.iter().map(|data| match data.kind {
        DataKind::Active { offset: ConstExpr::Value(Value::I32(at)), .. } => (at, &data.value[..]),
        _ => panic!("{data:?}"),
    });
    assert_eq!(data.collect::<Vec<_>>(), [(0x5000, &b"ab\0c"[..]), (0x12000, b"d")]);
    let holds_count = |global: &walrus::Global| {
        matches!(global.kind, GlobalKind::Local(ConstExpr::Value(Value::I64(-7))))
    };
    assert!(module.globals.iter().any(holds_count));
    assert!(function_names(&module).is_empty());
}

#[test]
fn a_constructor_may_call_through_the_table() {
    let wasm = guest(
        "",
        r#"(table i64 2 2 funcref) (elem (i64.const 1) func $register)
           (func $store (i32.store8 (i64.const 0x1005000) (i32.const 0x61)))
           (func $register call $store)
           (func (export "_initialize") (call_indirect (i64.const 1)))
           (func $kept (export "kept") (result i32) i32.const 7)"#,
    );
    let (_, module) = finished(&wasm, &["kept"]);
    assert_eq!(module.data.iter().map(|data| &data.value[..]).collect::<Vec<_>>(), [b"a"]);
    let kept = module.funcs.get(module.exports.get_func("kept").unwrap()).kind.unwrap_local();
    assert!(kept.block(kept.entry_block()).instrs[0].0.is_const());
}

#[test]
fn entropy_is_not_baked_in() {
    let wasm = guest(
        r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#,
        r#"(func (export "_initialize") (drop (call $random (i32.const 0x1005000) (i32.const 16))))"#,
    );
    let (_, module) = finished(&wasm, &[]);
    assert!(exports(&module).contains("_initialize"));
    assert_eq!(module.data.iter().count(), 0);
}

#[test]
fn segments_are_few_and_cover_every_byte() {
    assert!(constructors::segments(&[0; 100]).is_empty());
    let mut bytes = vec![0; 1 << 20];
    (0..1000).for_each(|step| bytes[step * 100] = 1);
    bytes[1_000_000] = 1;
    let segments = constructors::segments(&bytes);
    assert_eq!((segments.len(), segments.last()), (256, Some(&(1_000_000..1_000_001))));
    assert_eq!(
        segments.into_iter().flatten().map(|at| usize::from(bytes[at])).sum::<usize>(),
        1001
    );
}

#[test]
fn names_are_readable_and_free_of_hashes() {
    let build = |hash: &str| {
        let rest = format!(
            r#"(func $_ZN4core3fmt5write17h{hash}E.llvm.{hash} (export "a"))
               (func $"std::rt::go::h{hash}" (export "b") nop) (func $_ZN3foo3barEi (export "c") unreachable)
               (data $.rodata.{hash} (i64.const 0x1005000) "x")"#
        );
        finished(&guest("", &rest), &["a", "b", "c"])
    };
    let (first, module) = build("0123456789abcdef");
    assert_eq!(
        function_names(&module),
        BTreeSet::from(["core::fmt::write", "foo::bar(int)", "std::rt::go"])
    );
    assert_eq!(first.wasm, build("fedcba9876543210").0.wasm);
}

#[test]
fn a_module_that_cannot_be_confined_is_refused() {
    assert!(
        refusal(&guest("", r#"(data (i64.const 0x1000010) "x")"#)).contains("data below its stack")
    );
    assert!(
        refusal(&guest("", "(func (drop (i32.atomic.load (i64.const 0))))")).contains("threads")
    );
    assert!(
        refusal(&guest("", r#"(func (export "_initialize") unreachable)"#))
            .contains("constructors failed")
    );
    let shared = guest(
        r#"(import "env" "base" (global i32))"#,
        r#"(func (export "_initialize") global.get 0 drop)"#,
    );
    assert!(refusal(&shared).contains("`env.base`"));
}

#[test]
fn a_module_past_the_size_limit_is_refused_unread() {
    let error = Parsed::new(&vec![0; 257 << 20]).err().unwrap();
    assert!(error.to_string().contains("has 257 MiB, and wasmify takes up to 256"), "{error}");
}

#[test]
fn products_of_128_bits_are_made_in_place() {
    let wasm = guest(
        "",
        r#"(func $__multi3 (param i64 i64 i64 i64 i64) unreachable)
           (func (export "product") (param i64 i64 i64 i64) (result i64 i64)
             (call $__multi3 (i64.const 0x1005000) (local.get 0) (local.get 1) (local.get 2) (local.get 3))
             (i64.load (i64.const 0x1005000)) (i64.load (i64.const 0x1005008)))"#,
    );
    let engine = wasmtime::Engine::new(wasmtime::Config::new().wasm_wide_arithmetic(true)).unwrap();
    let module = wasmtime::Module::new(&engine, finished(&wasm, &["product"]).0.wasm).unwrap();
    let mut store = wasmtime::Store::new(&engine, ());
    let instance = wasmtime::Instance::new(&mut store, &module, &[]).unwrap();
    let product = instance.get_typed_func::<_, (u64, u64)>(&mut store, "product").unwrap();

    let halves = |number: u128| (number as u64, (number >> 64) as u64);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let [a, b] = [(); 2].map(|()| random.u128(..) >> random.u32(..128));
        let args = (halves(a).0, halves(a).1, halves(b).0, halves(b).1);
        assert_eq!(product.call(&mut store, args).unwrap(), halves(a.wrapping_mul(b)), "{a} * {b}");
    }
}
