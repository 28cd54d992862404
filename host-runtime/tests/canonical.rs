//! Guests that break the canonical ABI get an error, and leave the host intact.

mod guest;
mod lifting;

use std::cell::Cell;
use std::sync::Arc;

use guest::{ALLOCATE, FREES, fault, kind};
use wasmify_runtime::__private::canonical::{
    self as abi, Export, Import, Layout, Lift, Lifter, Type,
};
use wasmify_runtime::__private::{Module, instantiate};
use wasmify_runtime::{
    Borrowed, Buffer, Context, ErrorKind, FaultKind, Limits, Ptr, Result, Sandbox,
};

wasmify_runtime::__resource!(Door, 1);
wasmify_runtime::__resource!(Window, 1);
wasmify_runtime::__flags!(Three: u8::LAYOUT; A = 0, B = 1, C = 2,);

const MEMORY: usize = 1 << 20;
/// Where the guest's data goes.
const AREA: u32 = 64;

const IMPORTS: &[Import] = &[
    Import { name: "new", run: abi::resource_new::<Door> },
    Import { name: "rep", run: abi::resource_rep::<Door> },
    Import { name: "drop", run: abi::resource_drop::<Door> },
    Import { name: "look", run: |cx, args| serve::<Borrowed<str>>(cx, args) },
    Import { name: "keep", run: |cx, args| serve::<Arc<str>>(cx, args) },
    Import { name: "shout", run: |cx, args| serve::<String>(cx, args) },
    Import { name: "short", run: |cx, args| serve::<String>(cx, args) },
];

thread_local! {
    /// How many results the imports have made.
    static ANSWERS: Cell<u32> = const { Cell::new(0) };
}

/// An import that takes a `T` and returns a string.
fn serve<T: Lift>(cx: &mut Context, args: &[u64]) -> Result<u64> {
    let answer = |_: &mut _, _| {
        ANSWERS.set(ANSWERS.get() + 1);
        Ok("answer")
    };
    abi::serve(cx, args, T::LAYOUT, |from| from.get::<T>(), answer)
}

/// A guest whose function 0 has this body, with `words` at [`AREA`]. Function 1 counts as a free.
fn start(body: &str, words: &[u32]) -> Sandbox<Context> {
    start_with(ALLOCATE, body, words)
}

fn start_with(allocate: &str, body: &str, words: &[u32]) -> Sandbox<Context> {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let data: String = bytes.map(|byte| format!("\\{byte:02x}")).collect();
    let types = [
        ("new", "(param i32) (result i32)"),
        ("rep", "(param i32) (result i32)"),
        ("drop", "(param i32)"),
        ("look", "(param i32 i32)"),
        ("keep", "(param i32 i32)"),
        ("shout", "(param i32 i32 i32)"),
        ("short", "(param i32)"),
    ];
    let import =
        |(name, ty)| format!(r#"(import "{}" "{name}" (func ${name} {ty}))"#, abi::IMPORT_MODULE);
    let wat = format!(
        r#"(module {}
            (memory (export "memory") 1)
            (data (i32.const {AREA}) "{data}")
            (global $top (mut i32) (i32.const 8192))
            (func (export "wasmify:guest/libc#allocate") (param i32 i32) (result i32) {allocate})
            (func (export "free") (export "wasmify:guest/libc#release") (param i32)
                (i32.store (i32.const {FREES}) (i32.add (i32.load (i32.const {FREES})) (i32.const 1))))
            (func (export "run") {body}))"#,
        types.map(import).concat()
    );
    let module = Module::new(guest::code(&wat), &["run", "free"]);
    let module = Box::leak(Box::new(module.importing(IMPORTS, false)));
    instantiate(module, Limits::new().memory(MEMORY)).unwrap()
}

fn run<R: Lift>(cx: &mut Context) -> Result<R> {
    abi::call(cx, Export { index: 0, post_return: Some(1), params: <()>::LAYOUT }, |_| Ok(()))
}

fn returning(number: u32, words: &[u32]) -> Sandbox<Context> {
    start(&format!("(result i32) (i32.const {number})"), words)
}

fn lift<R: Lift>(number: u32, words: &[u32]) -> Result<R> {
    run(&mut returning(number, words))
}

fn frees(cx: &Context) -> u32 {
    cx.get(Ptr::from_address(FREES)).unwrap()
}

#[test]
fn malformed_values_are_faults() {
    assert_eq!(lift::<Option<bool>>(AREA, &[0x0101]).unwrap(), Some(true));
    assert_eq!(lift::<Three>(5, &[]).unwrap(), Three::A | Three::C);
    assert_eq!(lift::<String>(AREA, &[AREA + 8, 2, 0xa9c3]).unwrap(), "é");
    let faults = [
        fault(lift::<bool>(2, &[])),
        fault(lift::<bool>(0x100, &[])),
        fault(lift::<Option<bool>>(AREA, &[0x0201])),
        fault(lift::<Option<bool>>(AREA, &[0x0102])),
        fault(lift::<Result<(), ()>>(0x100, &[])),
        fault(lift::<char>(0xd800, &[])),
        fault(lift::<Vec<char>>(AREA, &[AREA + 8, 1, 0x11_0000])),
        fault(lift::<Three>(8, &[])),
        fault(lift::<String>(AREA, &[AREA + 8, 1, 0xa9c3])),
    ];
    assert_eq!(faults, [FaultKind::Corrupt; 9]);
}

#[test]
fn bad_pointers_and_lengths_are_faults() {
    for area in [0, AREA + 2, 0xfffc, 0xffff_fffc] {
        assert_eq!(fault(lift::<Vec<u32>>(area, &[])), FaultKind::Corrupt, "{area}");
    }
    let lists = [[0, 1], [AREA + 1, 1], [0xfffc, 2], [0xffff_fffc, 2], [AREA, 1 << 30], [AREA, !0]];
    for list in lists {
        let faults = [
            fault(lift::<Vec<u32>>(AREA, &list)),
            fault(lift::<Vec<(u32,)>>(AREA, &list)),
            fault(lift::<Buffer<u32>>(AREA, &list)),
        ];
        assert_eq!(faults, [FaultKind::Corrupt; 3], "{list:?}");
    }
    assert_eq!(lift::<Vec<u32>>(AREA, &[0xfffc, 1]).unwrap(), [0]);
}

#[test]
fn lists_that_alias_are_bounded_and_still_freed() {
    // Each of 500 lists is the list of all of them, which makes 500 to the power of 4 strings.
    let mut sandbox = returning(AREA, &[AREA, 500].repeat(500));
    assert_eq!(kind(run::<Vec<Vec<Vec<Vec<Vec<u8>>>>>>(&mut sandbox)), ErrorKind::Limit);
    assert_eq!(frees(&sandbox), 1);
    assert_eq!(run::<Vec<Vec<u8>>>(&mut sandbox).unwrap().len(), 500);
}

#[test]
fn elements_of_no_size_are_bounded() {
    assert_eq!(lift::<Vec<()>>(AREA, &[AREA, 3]).unwrap().len(), 3);
    assert_eq!(kind(lift::<Vec<()>>(AREA, &[AREA, !0])), ErrorKind::Limit);
}

#[test]
fn a_cycle_is_bounded_in_depth() {
    struct Tree(#[expect(dead_code)] Vec<Tree>);
    impl Type for Tree {
        const LAYOUT: Layout = <Vec<Self>>::LAYOUT;
    }
    impl Lift for Tree {
        fn lift(from: &mut Lifter<'_>) -> Result<Self> {
            from.get().map(Self)
        }
    }
    let error = lift::<Tree>(AREA, &[AREA, 1]).err().unwrap();
    assert!(error.to_string().contains("nests more than"), "{error}");
}

#[test]
fn only_a_live_handle_of_the_right_type_is_taken() {
    let door = "(result i32) (call $new (i32.const 7))";
    let mut sandbox = start(door, &[]);
    drop(run::<Door>(&mut sandbox).unwrap());
    let _kept = run::<Door>(&mut sandbox).unwrap();
    assert_eq!(frees(&sandbox), 3, "two results and one door");

    let twice = format!("(result i32) (drop (call $new (i32.const 7))) (i32.const {AREA})");
    let faults = [
        fault(lift::<Door>(0, &[])),
        fault(lift::<Door>(!0, &[])),
        fault(run::<Window>(&mut start(door, &[]))),
        fault(run::<Arc<str>>(&mut start(door, &[]))),
        fault(run::<(Door, Door)>(&mut start(&twice, &[1, 1]))),
    ];
    assert_eq!(faults, [FaultKind::Corrupt; 5]);
}

#[test]
fn bad_calls_of_imports_are_faults() {
    let call =
        |body: &str| run::<u32>(&mut start(&format!("(result i32) {body} (i32.const 0)"), &[!0]));
    call("(call $shout (i32.const 128) (i32.const 1) (i32.const 256))").unwrap();
    for body in [
        "(drop (call $rep (i32.const 1)))",
        "(call $drop (call $new (i32.const 7))) (call $drop (i32.const 1))",
        "(call $look (call $new (i32.const 7)) (i32.const 256))",
        "(call $shout (i32.const 64) (i32.const 1) (i32.const 256))",
        "(call $shout (i32.const 128) (i32.const -1) (i32.const 256))",
        "(call $shout (i32.const 128) (i32.const 1) (i32.const 257))",
        "(call $shout (i32.const 128) (i32.const 1) (i32.const 65532))",
        "(call $short (i32.const 128))",
    ] {
        assert_eq!(fault(call(body)), FaultKind::Corrupt, "{body}");
    }
}

#[test]
fn an_allocator_cannot_make_the_host_hold_many_results() {
    let shout = "(call $shout (i32.const 128) (i32.const 1) (i32.const 256))";
    let twice = format!("(result i32) {shout} {shout} (i32.const 0)");
    ANSWERS.set(0);
    run::<u32>(&mut start_with("(i32.const 8192)", &twice, &[])).unwrap();
    assert_eq!(ANSWERS.take(), 2);

    let outcome = run::<u32>(&mut start_with(&format!("{shout} (i32.const 8192)"), &twice, &[]));
    assert_eq!((ANSWERS.take(), fault(outcome)), (1, FaultKind::BadCall));
}

#[test]
fn handles_count_against_the_memory_limit() {
    let repeat = |step: &str| {
        let body = format!(
            "(result i32) (local $n i32) (loop $again {step}
                (local.set $n (i32.add (local.get $n) (i32.const 1)))
                (br_if $again (i32.lt_u (local.get $n) (i32.const 100000)))) (i32.const 0)"
        );
        run::<u32>(&mut start(&body, &[]))
    };
    repeat("(call $drop (call $new (i32.const 7)))").unwrap();
    assert_eq!(fault(repeat("(drop (call $new (i32.const 7)))")), FaultKind::MemoryLimit);
}

#[test]
fn a_loan_ends_with_the_call_and_cannot_be_given_away() {
    let object: Arc<str> = "secret".into();
    let lend = |import: &str| {
        let mut sandbox =
            start(&format!("(param i32) (call {import} (local.get 0) (i32.const 256))"), &[]);
        let export = Export { index: 0, post_return: None, params: u32::LAYOUT };
        abi::call::<()>(&mut sandbox, export, |to| to.put(&&object))
            .map(|()| Arc::strong_count(&object))
    };
    assert_eq!(lend("$look").unwrap(), 1);
    assert_eq!(fault(lend("$keep")), FaultKind::Corrupt);
}

#[test]
fn padding_reaches_the_guest_as_zeros() {
    let mut sandbox = start("(param i32 i32) (result i32) (local.get 0)", &[]);
    sandbox.view_mut(Ptr::<u8>::from_address(8192).span(64)).unwrap().fill(0xee);
    let values = vec![(1u8, Some(2u16)), (3, None)];
    let export = Export { index: 0, post_return: None, params: <[u8]>::LAYOUT };
    let address = abi::call(&mut sandbox, export, |to| to.put(&values)).unwrap();
    let bytes = sandbox.view(Ptr::<u8>::from_address(address).span(12)).unwrap();
    assert_eq!((address, bytes), (8192, &[1, 0, 1, 0, 2, 0, 3, 0, 0, 0, 0, 0][..]));
}

#[test]
fn any_memory_gives_a_value_or_an_error() {
    use proptest::prelude::*;
    use proptest::strategy::ValueTree;
    let address = (0..16u32).prop_map(|word| lifting::AREA + 4 * word);
    let word = prop_oneof![8 => Just(0), 4 => 1..3u32, 3 => address, 1 => u32::MAX - 8.., 1 => any::<u32>()];
    let (words, mut runner) =
        (prop::collection::vec(word, 24), proptest::test_runner::TestRunner::deterministic());
    for choice in 0..lifting::READERS.len() as u8 {
        let values = (0..300).filter(|_| {
            let words = words.new_tree(&mut runner).unwrap().current();
            lifting::lift(&Vec::from_iter(
                [choice].into_iter().chain(words.into_iter().flat_map(u32::to_le_bytes)),
            ))
        });
        assert!((1..300).contains(&values.count()), "the type {choice} never or always fails");
    }
}
