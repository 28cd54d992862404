//! Guests that break the canonical ABI get an error, and leave the host intact.

mod guest;
mod lifting;

use std::cell::Cell;
use std::sync::{Arc, LazyLock};

use guest::{ADDRESSING, ALLOCATE, FREES, UPPER_HALVES, address, at, fault, kind};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use wasmify_runtime::__private::canonical::{
    self as abi, Export, Import, Layout, Lift, Lifter, Type,
};
use wasmify_runtime::__private::{Module, instantiate};
use wasmify_runtime::{
    Borrowed, Buffer, Context, ErrorKind, FaultKind, Limits, Plain, Ptr, Result, Sandbox,
};

wasmify_runtime::__resource!(Door, 1);
wasmify_runtime::__resource!(Window, 1);
wasmify_runtime::__flags!(Three: u8::LAYOUT; A = 0, B = 1, C = 2,);

const MEMORY: usize = 1 << 20;
/// Where the guest's data goes.
const AREA: u64 = address(64);
/// The offset at which the guest notes what it has last been told to free.
const FREED: u32 = 16;

/// Parameters that are too many for a call, so that they spill into memory.
type Nine = (Strings, Strings, Strings);
type Strings = (String, String, String);

const IMPORTS: &[Import] = &[
    Import { name: "new", run: abi::resource_new::<Door> },
    Import { name: "rep", run: abi::resource_rep::<Door> },
    Import { name: "drop", run: abi::resource_drop::<Door> },
    Import { name: "look", run: |cx, args| serve::<Borrowed<str>>(cx, args) },
    Import { name: "keep", run: |cx, args| serve::<Arc<str>>(cx, args) },
    Import { name: "shout", run: |cx, args| serve::<String>(cx, args) },
    Import { name: "short", run: |cx, args| serve::<String>(cx, args) },
    Import { name: "many", run: |cx, args| serve::<Nine>(cx, args) },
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
fn start(body: &str, words: &[u64]) -> Sandbox<Context> {
    start_with(ALLOCATE, body, words)
}

fn start_with(allocate: &str, body: &str, words: &[u64]) -> Sandbox<Context> {
    instance_of(module(allocate, body), words)
}

fn instance_of(module: &'static Module, words: &[u64]) -> Sandbox<Context> {
    let mut sandbox: Sandbox<Context> = instantiate(module, Limits::new().memory(MEMORY)).unwrap();
    sandbox.view_mut(Ptr::from_bits(AREA).span(words.len())).unwrap().copy_from_slice(words);
    sandbox
}

fn module(allocate: &str, body: &str) -> &'static Module {
    let types = [
        ("new", "(param i64) (result i32)"),
        ("rep", "(param i32) (result i64)"),
        ("drop", "(param i32)"),
        ("look", "(param i32 i64)"),
        ("keep", "(param i32 i64)"),
        ("shout", "(param i64 i64 i64)"),
        ("short", "(param i64)"),
        ("many", "(param i64 i64)"),
    ];
    let import =
        |(name, ty)| format!(r#"(import "{}" "{name}" (func ${name} {ty}))"#, abi::IMPORT_MODULE);
    let wat = format!(
        r#"(module {}
            (memory (export "memory") 1)
            (global $top (mut i32) (i32.const 8192))
            {ADDRESSING}
            (func (export "wasmify:guest/libc#allocate") (param i64 i64) (result i64) {allocate})
            (func (export "free") (export "wasmify:guest/libc#release") (param i64)
                (i64.store (i32.const {FREED}) (local.get 0))
                (i32.store (i32.const {FREES}) (i32.add (i32.load (i32.const {FREES})) (i32.const 1))))
            (func (export "run") {body}))"#,
        types.map(import).concat()
    );
    let module = Module::new(guest::code(&wat), &["run", "free"]);
    Box::leak(Box::new(module.importing(IMPORTS, false)))
}

fn run<R: Lift>(cx: &mut Context) -> Result<R> {
    abi::call(cx, Export { index: 0, post_return: Some(1), params: <()>::LAYOUT }, |_| Ok(()))
}

/// A guest whose result lies at `area`.
fn returning(area: u64, words: &[u64]) -> Sandbox<Context> {
    static MODULE: LazyLock<&Module> =
        LazyLock::new(|| module(ALLOCATE, "(result i64) (i64.load (i32.const 0))"));
    let mut sandbox = instance_of(*MODULE, words);
    sandbox.set(at(0), area).unwrap();
    sandbox
}

fn lift<R: Lift>(area: u64, words: &[u64]) -> Result<R> {
    run(&mut returning(area, words))
}

/// A result that is one number.
fn lift_flat<R: Lift>(number: u32) -> Result<R> {
    run(&mut start(&format!("(result i32) (i32.const {number})"), &[]))
}

fn frees(cx: &Context) -> u32 {
    cx.get(at(FREES)).unwrap()
}

/// A call of an import whose parameters all have 64 bits.
fn calling(import: &str, args: &[u64]) -> String {
    let args: Vec<_> = args.iter().map(|arg| format!("(i64.const {arg:#x})")).collect();
    format!("(call {import} {})", args.join(" "))
}

#[test]
fn malformed_values_are_faults() {
    assert_eq!(lift::<Option<bool>>(AREA, &[0x0101]).unwrap(), Some(true));
    assert_eq!(lift_flat::<Three>(5).unwrap(), Three::A | Three::C);
    assert_eq!(lift::<String>(AREA, &[AREA + 16, 2, 0xa9c3]).unwrap(), "é");
    let faults = [
        fault(lift_flat::<bool>(2)),
        fault(lift_flat::<bool>(0x100)),
        fault(lift::<Option<bool>>(AREA, &[0x0201])),
        fault(lift::<Option<bool>>(AREA, &[0x0102])),
        fault(lift_flat::<Result<(), ()>>(0x100)),
        fault(lift_flat::<char>(0xd800)),
        fault(lift::<Vec<char>>(AREA, &[AREA + 16, 1, 0x11_0000])),
        fault(lift_flat::<Three>(8)),
        fault(lift::<String>(AREA, &[AREA + 16, 1, 0xa9c3])),
    ];
    assert_eq!(faults, [FaultKind::Corrupt; 9]);
}

#[test]
fn bad_pointers_and_lengths_are_faults() {
    assert!(lift::<Vec<u32>>(AREA, &[]).unwrap().is_empty());
    let areas = [0, 64, address(0) - 8, AREA + 2, AREA + 4, address(0xfff8), 0xffff_fff8, !7];
    for area in areas.into_iter().chain(UPPER_HALVES.map(|upper| AREA | upper)) {
        assert_eq!(fault(lift::<Vec<u32>>(area, &[])), FaultKind::Corrupt, "{area:#x}");
    }
    let outside =
        [[0, 1], [64, 1], [address(0) - 4, 2], [address(0xfffc), 2], [0xffff_fffc, 2], [!3, 2]];
    let misshapen =
        [[AREA + 1, 1], [AREA, 1 << 30], [AREA, 0xffff_ffff], [AREA, 1 << 62], [AREA, !0]];
    for list in outside.into_iter().chain(misshapen) {
        let faults = [
            fault(lift::<Vec<u32>>(AREA, &list)),
            fault(lift::<Vec<(u32,)>>(AREA, &list)),
            fault(lift::<Buffer<u32>>(AREA, &list)),
        ];
        assert_eq!(faults, [FaultKind::Corrupt; 3], "{list:x?}");
    }
    assert_eq!(lift::<Vec<u32>>(AREA, &[address(0xfffc), 1]).unwrap(), [0]);
    // Rust's empty list has an address that is only aligned.
    assert!(lift::<Vec<u32>>(AREA, &[4, 0]).unwrap().is_empty());
}

#[test]
fn the_upper_halves_of_a_list_count() {
    let lift_each = |[address, len]: [u64; 2]| {
        [
            lift::<String>(AREA, &[address, len]).map(drop),
            lift::<Vec<u32>>(AREA, &[address, len]).map(drop),
            lift::<Vec<(u32,)>>(AREA, &[address, len]).map(drop),
            lift::<Buffer<u32>>(AREA, &[address, len]).map(drop),
            lift::<Vec<String>>(AREA, &[AREA + 16, 1, address, len]).map(drop),
        ]
    };
    for [address, len] in [[address(1024), 1], [address(1024), 0], [0, 0]] {
        assert!(lift_each([address, len]).iter().all(Result::is_ok));
        for list in
            UPPER_HALVES.into_iter().flat_map(|it| [[address | it, len], [address, len | it]])
        {
            assert_eq!(lift_each(list).map(fault), [FaultKind::Corrupt; 5], "{list:x?}");
        }
    }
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
    for len in [0xffff_ffff, 1 << 32 | 3, !0] {
        assert_eq!(kind(lift::<Vec<()>>(AREA, &[AREA, len])), ErrorKind::Limit);
    }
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
    let door = "(result i32) (call $new (i64.const 7))";
    let mut sandbox = start(door, &[]);
    drop(run::<Door>(&mut sandbox).unwrap());
    let _kept = run::<Door>(&mut sandbox).unwrap();
    assert_eq!(frees(&sandbox), 3, "two results and one door");

    let twice = format!("(result i64) (drop (call $new (i64.const 7))) (i64.const {AREA})");
    let faults = [
        fault(lift_flat::<Door>(0)),
        fault(lift_flat::<Door>(!0)),
        fault(run::<Window>(&mut start(door, &[]))),
        fault(run::<Arc<str>>(&mut start(door, &[]))),
        fault(run::<(Door, Door)>(&mut start(&twice, &[1 << 32 | 1]))),
    ];
    assert_eq!(faults, [FaultKind::Corrupt; 5]);
}

#[test]
fn bad_calls_of_imports_are_faults() {
    let call =
        |body: &str| run::<u32>(&mut start(&format!("(result i32) {body} (i32.const 0)"), &[!0]));
    let (text, result) = (address(128), address(256));
    call(&calling("$shout", &[text, 1, result])).unwrap();
    for body in [
        "(drop (call $rep (i32.const 1)))",
        "(call $drop (call $new (i64.const 7))) (call $drop (i32.const 1))",
        "(call $look (call $new (i64.const 7)) (call $address (i32.const 256)))",
        &calling("$shout", &[AREA, 1, result]),
        &calling("$shout", &[text, 0xffff_ffff, result]),
        &calling("$shout", &[text, 1, result + 1]),
        &calling("$shout", &[text, 1, result + 4]),
        &calling("$shout", &[text, 1, address(65528)]),
        &calling("$short", &[text]),
    ] {
        assert_eq!(fault(call(body)), FaultKind::Corrupt, "{body}");
    }
}

#[test]
fn every_pointer_and_length_of_an_import_is_checked_whole() {
    let (zeros, result) = (address(1024), address(256));
    for (import, good) in [("$shout", &[zeros, 1, result][..]), ("$many", &[zeros, result])] {
        let loads =
            (0..good.len()).map(|index| format!("(i64.load (i32.const {}))", 64 + 8 * index));
        let module = module(
            ALLOCATE,
            &format!("(result i32) (call {import} {}) (i32.const 0)", String::from_iter(loads)),
        );
        run::<u32>(&mut instance_of(module, good)).unwrap();
        for (index, word) in good.iter().enumerate() {
            let below_the_origin = word.checked_sub(address(0));
            for lie in UPPER_HALVES.map(|upper| word | upper).into_iter().chain(below_the_origin) {
                let mut args = good.to_vec();
                args[index] = lie;
                let outcome = run::<u32>(&mut instance_of(module, &args));
                assert_eq!(fault(outcome), FaultKind::Corrupt, "{import} {args:x?}");
            }
        }
    }
}

#[test]
fn a_rep_comes_back_whole_or_is_refused() {
    let body = "(result i64) (local $door i32)
        (local.set $door (call $new (i64.load (i32.const 64))))
        (call $rep (local.get $door))
        (call $drop (local.get $door))";
    let module = module(ALLOCATE, body);
    let export = Export { index: 0, post_return: None, params: <()>::LAYOUT };
    let round_trip = |rep| {
        let mut sandbox = instance_of(module, &[rep]);
        let given = abi::call::<u64>(&mut sandbox, export, |_| Ok(()))?;
        sandbox.get(at::<u64>(FREED)).map(|destroyed| [given, destroyed])
    };
    for rep in [7, AREA, 0xffff_ffff] {
        assert_eq!(round_trip(rep).unwrap(), [rep; 2]);
        for upper in UPPER_HALVES {
            assert_eq!(fault(round_trip(rep | upper)), FaultKind::Corrupt);
        }
    }
}

#[test]
fn an_allocator_cannot_make_the_host_hold_many_results() {
    let shout = calling("$shout", &[address(128), 1, address(256)]);
    let block = "(call $address (i32.const 8192))";
    let twice = format!("(result i32) {shout} {shout} (i32.const 0)");
    ANSWERS.set(0);
    run::<u32>(&mut start_with(block, &twice, &[])).unwrap();
    assert_eq!(ANSWERS.take(), 2);

    let outcome = run::<u32>(&mut start_with(&format!("{shout} {block}"), &twice, &[]));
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
    repeat("(call $drop (call $new (i64.const 7)))").unwrap();
    assert_eq!(fault(repeat("(drop (call $new (i64.const 7)))")), FaultKind::MemoryLimit);
}

#[test]
fn a_loan_ends_with_the_call_and_cannot_be_given_away() {
    let object: Arc<str> = "secret".into();
    let lend = |import: &str| {
        let mut sandbox = start(
            &format!("(param i32) (call {import} (local.get 0) (call $address (i32.const 256)))"),
            &[],
        );
        let export = Export { index: 0, post_return: None, params: u32::LAYOUT };
        abi::call::<()>(&mut sandbox, export, |to| to.put(&&object))
            .map(|()| Arc::strong_count(&object))
    };
    assert_eq!(lend("$look").unwrap(), 1);
    assert_eq!(fault(lend("$keep")), FaultKind::Corrupt);
}

#[test]
fn padding_reaches_the_guest_as_zeros() {
    let mut sandbox = start("(param i64 i64) (result i64) (local.get 0)", &[]);
    sandbox.view_mut(at::<u8>(8192).span(64)).unwrap().fill(0xee);
    let values = vec![(1u8, Some(2u16)), (3, None)];
    let export = Export { index: 0, post_return: None, params: <[u8]>::LAYOUT };
    let list = abi::call(&mut sandbox, export, |to| to.put(&values)).unwrap();
    let bytes = sandbox.view(Ptr::<u8>::from_bits(list).span(12)).unwrap();
    assert_eq!((list, bytes), (address(8192), &[1, 0, 1, 0, 2, 0, 3, 0, 0, 0, 0, 0][..]));
}

/// Seeded contents of memory, in which words of type `T` are often addresses and short lengths.
fn memories<T: Plain + std::fmt::Debug>(word: impl Strategy<Value = T>) -> Vec<Vec<u8>> {
    let (words, mut runner) = (prop::collection::vec(word, 24), TestRunner::deterministic());
    let memory = |_| bytemuck::cast_slice(&words.new_tree(&mut runner).unwrap().current()).to_vec();
    (0..300).map(memory).collect()
}

/// As in the messages of sandboxed Rust.
fn narrow_word() -> impl Strategy<Value = u32> {
    let address = (0..16u32).prop_map(|word| lifting::AREA as u32 + 4 * word);
    prop_oneof![8 => Just(0), 4 => 1..3u32, 3 => address, 1 => u32::MAX - 8.., 1 => any::<u32>()]
}

fn wide_word() -> impl Strategy<Value = u64> {
    let address = (0..16u64).prop_map(|word| lifting::AREA + 8 * word);
    let plausible = prop_oneof![8 => Just(0), 4 => 1..3u64, 5 => address];
    let lie =
        (plausible.clone(), 0..UPPER_HALVES.len()).prop_map(|(word, it)| word | UPPER_HALVES[it]);
    prop_oneof![16 => plausible, 2 => lie, 1 => narrow_word().prop_map(u64::from), 1 => u64::MAX - 8.., 1 => any::<u64>()]
}

fn lifts(choice: u8, memory: &[u8]) -> bool {
    lifting::lift(&[&[choice], memory].concat())
}

#[test]
fn any_memory_gives_a_value_or_an_error() {
    let memories = [memories(narrow_word()), memories(wide_word())].concat();
    for choice in 0..lifting::READERS.len() as u8 {
        let values = memories.iter().filter(|memory| lifts(choice, memory)).count();
        assert!((1..memories.len()).contains(&values), "the type {choice} never or always fails");
    }
}

#[test]
fn no_memory_gives_a_value_once_an_upper_half_is_set() {
    let memories = memories(wide_word());
    // These readers start with two words that are addresses or lengths.
    for choice in [0, 1, 2, 5, 6, 7] {
        let good: Vec<_> = memories.iter().filter(|memory| lifts(choice, memory)).collect();
        assert!(!good.is_empty(), "the type {choice} always fails");
        for (memory, byte) in good.into_iter().flat_map(|it| [4, 7, 12, 15].map(|byte| (it, byte)))
        {
            let mut lie = memory.clone();
            lie[byte] = 0x80;
            assert!(!lifts(choice, &lie), "the type {choice} with {lie:x?}");
        }
    }
}
