//! A small library and its tables, for the tests of every layer, and the tests of whole calls.

#![allow(unsafe_code)]

use std::sync::LazyLock;

use super::private::Expr::{At, Int};
use super::private::*;
use crate::code::Code;

/// Instructions take offsets into memory, and C's pointers start at 0x1000000.
const GUEST: &str = r#"(module
    (memory (export "memory") 64)
    (table (export "__indirect_function_table") 2 funcref)
    (global (export "__stack_pointer") (mut i64) (i64.const 0x1001000))
    (global $top (export "__global_0") (mut i64) (i64.const 0x1002000))
    (global $steps (export "__global_1") (mut i64) (i64.const 0))
    (data (i32.const 64) "text\00")
    (data (i32.const 0x1800) "data")
    (func $at (param i64) (result i32) (i32.wrap_i64 (i64.sub (local.get 0) (i64.const 0x1000000))))
    (func $allocate (export "wasmify:guest/libc#allocate") (param i64 i64) (result i64)
        (global.get $top)
        (global.set $top (i64.and (i64.add (i64.add (global.get $top) (local.get 0)) (i64.const 16)) (i64.const -16))))
    (func (export "wasmify:guest/libc#resize") (param i64 i64) (result i64) (local.get 0))
    (func (export "wasmify:guest/libc#release") (param i64))
    (func (export "echo") (param i64 i64) (result i64) (local.get 1))
    (func (export "fill") (param i64 i64 i64) (result i64)
        (memory.fill (call $at (local.get 0)) (i32.const 7) (i32.wrap_i64 (local.get 1)))
        (local.get 2))
    (func (export "new") (result i64) (call $allocate (i64.const 8) (i64.const 8)))
    (func (export "free") (param i64))
    (func (export "set") (param i64 i64) (result i64)
        (i64.store (call $at (local.get 0)) (local.get 1)) (i64.const 0))
    (func (export "get") (param i64 i64) (result i64) (i64.load (call $at (local.get 1))))
    (func (export "crash") (param i64) (result i64) unreachable)
    ;; Takes at most as many bytes as its last argument says, and returns how often it was called.
    (func (export "step") (param i64 i64 i64 i64) (result i64)
        (if (i64.gt_u (i64.load (call $at (local.get 2))) (local.get 3))
            (then (i64.store (call $at (local.get 2)) (local.get 3))))
        (global.set $steps (i64.add (global.get $steps) (i64.const 1)))
        (global.get $steps))
    (func (export "call-back") (param i64 i64 i64) (result i64)
        (call_indirect (param i64) (result i64) (i64.const 0xbad) (i32.wrap_i64 (local.get 1)))))"#;
const EXPORTS: &[&str] =
    &["echo", "fill", "new", "free", "set", "get", "crash", "step", "call-back"];

/// The guest's address of the string "text".
pub const TEXT: i64 = 0x100_0040;
/// That of the string "data", which lies above the C stack.
pub const DATA: u64 = 0x100_1800;
pub const I64: Number = Number::new(8, true);
pub const NUMBER: Slot = word(Shape::Number(I64));
pub const CHANGED: Slot =
    word(Shape::Handle { kind: &KIND, fields: &[], usage: Usage::Change, kept: false });
pub const READ: Slot =
    word(Shape::Handle { kind: &KIND, fields: &[], usage: Usage::Read, kept: false });
pub const COUNT: Slot =
    word(Shape::Cell { to: &Type { size: 8, shape: Shape::Number(I64) }, read: true, write: true });
/// A function on a handle, whose result for a fault is -1.
pub const METHOD: Function = Function { subject: Some(0), fault: Some(-1), ..Function::DEFAULT };

pub static LIBRARY: LazyLock<Library> = LazyLock::new(|| library(Settings::new()));
pub static KIND: Kind = Kind {
    name: "cell",
    free: 3,
    free_with: &[],
    object: None,
    zeroed: false,
    invalid: None,
    replayed: true,
};
pub static NEW: Function = Function {
    export: 2,
    slots: &[word(Shape::NewHandle)],
    action: Action::Make(&KIND),
    ..Function::DEFAULT
};
pub static FREE: Function = Function {
    export: 3,
    slots: &[CHANGED, Slot { at: 0, shape: Shape::Void }],
    action: Action::Free,
    ..METHOD
};
pub static SET: Function = Function {
    export: 4,
    slots: &[CHANGED, NUMBER, NUMBER],
    setting: Some(Setting { per: &[], once: false }),
    failed: Some(Expr::Op(&At(&[2]), Operator::Less, &Int(0))),
    ..METHOD
};
/// Reads the second handle in the instance of the first.
pub static GET: Function = Function { export: 5, slots: &[READ, READ, NUMBER], ..METHOD };
pub static CRASH: Function = Function { export: 6, slots: &[READ, NUMBER], ..METHOD };

pub const fn word(shape: Shape) -> Slot {
    Slot { at: 8, shape }
}

pub fn library(settings: Settings) -> Library {
    let code = Code::wasm(wat::parse_str(GUEST).unwrap().leak());
    Library::new("test-sys", Module::new(code, EXPORTS), settings.memory(8 << 20))
}

pub fn address<T: ?Sized>(pointer: *mut T) -> i64 {
    pointer.expose_provenance() as i64
}

/// Calls a function whose parameters are all words. Its pointers must be valid.
pub fn run<R, const N: usize>(function: &'static Function, args: [i64; N]) -> R {
    // SAFETY: each test passes what its table describes.
    unsafe {
        let call = match function.way() {
            way::USUAL => call::<R, N, { way::USUAL }>,
            way::FLAT => call::<R, N, { way::FLAT }>,
            _ => call::<R, N, { way::FLAT_STREAM }>,
        };
        call(&LIBRARY, function, args.each_ref().map(|arg| std::ptr::from_ref(arg).cast()))
    }
}

pub fn word_of<const N: usize>(function: &'static Function, args: [i64; N]) -> i64 {
    run(function, args)
}

pub fn with_handle(test: impl FnOnce(i64)) {
    let handle = word_of(&NEW, []);
    test(handle);
    run::<(), 1>(&FREE, [handle]);
}

#[test]
fn a_fault_ends_only_its_own_handle() {
    with_handle(|first| {
        with_handle(|second| {
            assert_eq!([word_of(&SET, [first, 1]), word_of(&SET, [second, 2])], [0, 0]);
            assert_eq!(word_of(&CRASH, [first]), -1);
            assert_eq!(word_of(&GET, [first, first]), -1);
            assert_eq!(word_of(&GET, [second, second]), 2);
        });
    });
}

#[test]
fn a_callback_gets_the_callers_context_and_may_call_the_library() {
    const CALLBACK: Shape = Shape::Callback(&Callback {
        params: &[Given::Context],
        result: Some(I64),
        context: Some(2),
        kept: false,
        install: install::<(u64,), u64>,
        invoke: invoke::<(i64,), i64>,
    });
    static CALL_BACK: Function = Function {
        export: 8,
        slots: &[CHANGED, word(CALLBACK), word(Shape::Context { kept: false }), NUMBER],
        ..METHOD
    };
    extern "C" fn read(context: i64) -> i64 {
        word_of(&GET, [context, context])
    }
    with_handle(|handle| {
        word_of(&SET, [handle, 5]);
        assert_eq!(word_of(&CALL_BACK, [handle, address(read as *mut ()), handle]), 5);
    });
}
