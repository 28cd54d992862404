//! Every way for a call to end badly is a value, and leaves the host as it was.

mod guest;

use std::time::Duration;

use guest::{
    ADDRESSING, ALLOCATE, ORIGIN, UPPER_HALVES, address, at, fault, kind, module, start, start_with,
};
use wasmify_runtime::__private::{builder, call, instantiate, tool};
use wasmify_runtime::{
    Context, Error, ErrorKind, FaultKind, Limits, Mpk, PoolOptions, Ptr, Result, Sandbox,
};

const WASI: &str = r#"
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (import "wasmify:guest/host" "abort" (func $abort))
    (import "wasmify:guest/host" "panicked" (func $panicked (param i64 i64)))"#;
const SOON: Duration = Duration::from_millis(20);

/// A guest whose function 0 runs `body` and whose function 1 returns 7.
fn guest(body: &str, limits: Limits) -> Sandbox<Context> {
    let items = format!(
        r#"(tag $tag) (data (i32.const 100) "bad \1b[2Jnews\n")
           ;; An iovec of that text.
           (data (i32.const 200) "\64\00\00\01\00\00\00\00" "\0d\00\00\00\00\00\00\00")
           (func $inner {body})
           (func $outer (export "run") (call $inner))
           (func (export "seven") (result i32) (i32.const 7))"#
    );
    instantiate(module(WASI, &items, &["run", "seven"], ALLOCATE), limits).unwrap()
}

fn run(cx: &mut Context) -> Result<()> {
    call(cx, 0, ())
}

#[test]
fn each_trap_has_its_kind_and_a_reset_gives_a_working_instance() {
    use FaultKind::*;
    let cases = [
        ("(i32.store (i32.const 65536) (i32.const 1))", OutOfBounds),
        ("(i32.store offset=4294967295 (i32.const -1) (i32.const 1))", OutOfBounds),
        ("(memory.fill (i32.const 1) (i32.const 0) (i32.const -1))", OutOfBounds),
        (
            "(global.set $sp (call $address (i32.const -64)))
             (i32.store (call $offset (global.get $sp)) (i32.const 1))",
            StackOverflow,
        ),
        ("(call $inner)", StackOverflow),
        ("(call_indirect (i32.const 0))", BadCall),
        ("(call_indirect (i32.const 99))", BadCall),
        ("(drop (i32.div_u (i32.const 1) (i32.const 0)))", Arithmetic),
        ("unreachable", Abort),
        ("(call $abort)", Abort),
        ("(throw $tag)", Exception),
        ("(call $exit (i32.const 3))", Exit(3)),
        ("(call $panicked (i64.const -1) (i64.const -1))", Panic),
        ("(loop (drop (memory.grow (i32.const 1))) (br 0))", MemoryLimit),
        ("(loop (drop (table.grow $table (ref.null func) (i32.const 1000))) (br 0))", MemoryLimit),
    ];
    for (body, expected) in cases {
        let mut sandbox = guest(body, Limits::new().memory(4 << 20));
        assert_eq!(fault(run(&mut sandbox)), expected, "{body}");
        assert_eq!(fault(call::<_, i32>(&mut sandbox, 1, ())), expected, "{body}");
        assert_eq!(fault(sandbox.get(at::<u8>(1))), expected, "{body}");
        sandbox.reset().unwrap();
        assert_eq!(call::<_, i32>(&mut sandbox, 1, ()).unwrap(), 7);
    }
}

#[test]
fn caught_exceptions_do_not_use_the_memory_limit_up() {
    let body = "(local $n i32) (loop $again
        (block $caught (try_table (catch $tag $caught) (throw $tag)))
        (br_if $again (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 100000))))";
    run(&mut guest(body, Limits::new().memory(1 << 20))).unwrap();
}

#[test]
fn a_fault_names_the_functions_that_were_running() {
    let error = run(&mut guest("unreachable", Limits::new())).unwrap_err();
    assert_eq!(error.fault().unwrap().backtrace().collect::<Vec<_>>(), ["inner", "outer"]);
    assert_eq!(error.to_string(), "sandbox fault: the guest aborted (in inner)");
    assert!(format!("{error:?}").ends_with("\n    in inner\n    in outer"));
}

#[test]
fn text_from_the_guest_reaches_a_fault_without_its_control_characters() {
    let message = |body: &str| {
        run(&mut guest(body, Limits::new())).unwrap_err().fault().unwrap().message().to_owned()
    };
    assert_eq!(
        message("(call $panicked (call $address (i32.const 100)) (i64.const 13))"),
        "the guest panicked: bad  [2Jnews"
    );
    let write = "(drop (call $write (i32.const 2) (call $address32 (i32.const 200))
        (i32.const 1) (call $address32 (i32.const 304))))";
    for end in ["unreachable", "(call $abort)"] {
        assert_eq!(
            message(&format!("{write} {end}")),
            "the guest aborted after writing: bad  [2Jnews"
        );
    }
}

#[test]
fn a_panic_with_a_bad_pointer_or_length_has_no_text() {
    let mut sandbox =
        guest("(call $panicked (i64.load (i32.const 0)) (i64.load (i32.const 8)))", Limits::new());
    let mut message = |text: [u64; 2]| {
        sandbox.reset().unwrap();
        sandbox.set(at(0), text).unwrap();
        run(&mut sandbox).unwrap_err().fault().unwrap().message().to_owned()
    };
    assert_eq!(message([address(100), 3]), "the guest panicked: bad");
    let wide = UPPER_HALVES.map(|upper| [[address(100) | upper, 3], [address(100), 3 | upper]]);
    for text in wide.into_iter().flatten().chain([[100, 3]]) {
        assert_eq!(message(text), "the guest panicked: ", "{text:x?}");
    }
}

/// The native back end lets such an access land in front of memory, where a pool has other slots.
#[test]
fn a_lowered_guest_faults_below_the_origin() {
    let items = r#"(@custom "wasmify.lowered" "\00\00\00\01")
        (func (export "load") (param i64) (result i32) (i32.load8_u (call $offset (local.get 0))))"#;
    let module = module("", items, &["load"], ALLOCATE);
    let guests = || builder::<Context>(module).limits(Limits::new().memory(1 << 20));
    let pools =
        [Mpk::Off, Mpk::Auto].map(|mpk| guests().pool(PoolOptions::new(3).mpk(mpk)).unwrap());
    for bad in [0, 8, ORIGIN / 2, ORIGIN - 1, u32::MAX] {
        let tenants = pools.iter().flat_map(|pool| [(); 3].map(|()| pool.get()));
        for sandbox in tenants.chain([guests().start()]) {
            let mut sandbox = sandbox.unwrap();
            sandbox.set(at(0), 7u8).unwrap();
            assert_eq!(call::<_, u8>(&mut sandbox, 0, (address(0),)).unwrap(), 7);
            assert_eq!(
                fault(call::<_, u8>(&mut sandbox, 0, (u64::from(bad),))),
                FaultKind::OutOfBounds
            );
        }
    }
}

#[test]
fn standard_error_is_bounded() {
    let body = "(local $n i32) (loop $again
        (drop (call $write (i32.const 2) (call $address32 (i32.const 200)) (i32.const 1) (call $address32 (i32.const 304))))
        (br_if $again (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 10000))))";
    let mut sandbox = guest(body, Limits::new());
    run(&mut sandbox).unwrap();
    assert_eq!(sandbox.stderr().len(), 16 << 10);
    assert!(sandbox.stderr().ends_with(b"news\n"));
}

#[test]
fn a_deadline_stops_a_loop_a_sleep_and_a_stream_of_host_calls() {
    let sleep =
        "(i32.store (i32.const 1040) (i32.const 1)) (i64.store (i32.const 1048) (i64.const -1))
        (drop (call $poll (call $address32 (i32.const 1024)) (call $address32 (i32.const 2048))
                          (i32.const 1) (call $address32 (i32.const 304))))";
    let random =
        "(loop (drop (call $random (call $address32 (i32.const 8)) (i32.const 60000))) (br 0))";
    for body in ["(loop (br 0))", "(return_call $inner)", sleep, random] {
        let mut sandbox = guest(body, Limits::new().deadline(SOON));
        assert_eq!(fault(run(&mut sandbox)), FaultKind::Timeout, "{body}");
    }
}

#[test]
fn a_deadline_works_after_an_idle_spell_and_counts_from_each_call() {
    let mut patient = guest("", Limits::new().deadline(Duration::MAX));
    let mut sandbox = guest("(loop (br 0))", Limits::new().deadline(Duration::from_millis(250)));
    std::thread::sleep(Duration::from_millis(400));
    run(&mut patient).unwrap();
    assert_eq!(call::<_, i32>(&mut sandbox, 1, ()).unwrap(), 7);
    assert_eq!(fault(run(&mut sandbox)), FaultKind::Timeout);
}

#[test]
fn endless_recursion_is_a_fault_on_a_small_thread() {
    for stack in [0, 512 << 10, 16 << 20] {
        let thread = std::thread::Builder::new().stack_size(128 << 10);
        let outcome = thread
            .spawn(move || fault(run(&mut guest("(call $inner)", Limits::new().stack(stack)))));
        assert_eq!(outcome.unwrap().join().unwrap(), FaultKind::StackOverflow);
    }
}

#[test]
fn the_stack_limit_decides_how_deep_a_guest_gets() {
    let items = r#"(func $down (export "down") (param i32) (if (local.get 0)
        (then (call $down (i32.sub (local.get 0) (i32.const 1))))))"#;
    let down = |stack| {
        call::<_, ()>(
            &mut start_with(items, &["down"], Limits::new().stack(stack)),
            0,
            (100_000u32,),
        )
    };
    assert_eq!(fault(down(64 << 10)), FaultKind::StackOverflow);
    down(32 << 20).unwrap();
}

#[test]
fn a_start_function_is_held_to_the_limits_too() {
    let limits = Limits::new().deadline(SOON);
    let start = |body| {
        instantiate::<Context>(
            module("", &format!("(func $f {body}) (start $f)"), &[], ALLOCATE),
            limits.clone(),
        )
    };
    assert_eq!(fault(start("(loop (br 0))")), FaultKind::Timeout);
    assert_eq!(fault(start("(call $f)")), FaultKind::StackOverflow);
    let tiny = instantiate::<Context>(module("", "", &[], ALLOCATE), Limits::new().memory(1000));
    assert_eq!(fault(tiny), FaultKind::MemoryLimit);
}

#[test]
fn a_module_that_does_not_fit_its_bindings_is_refused() {
    for import in [
        r#"(import "env" "system" (func))"#,
        r#"(import "wasi_snapshot_preview1" "fd_write" (func (param v128)))"#,
        r#"(import "wasi_snapshot_preview1" "fd_write" (global i32))"#,
    ] {
        // The translator refuses an imported global, so there is no such native module.
        if guest::is_native() && import.contains("global") {
            continue;
        }
        assert_eq!(
            kind(instantiate::<Context>(module(import, "", &[], ALLOCATE), Limits::new())),
            ErrorKind::Setup
        );
    }
    let items = r#"(func (export "reference") (param funcref)) (func (export "two") (param i32 i32))
        (func (export "pair") (param i32) (result i32 i32) (i32.const 1) (i32.const 2))"#;
    for index in 0..5 {
        let mut sandbox = start(items, &["reference", "two", "pair", "missing"]);
        assert_eq!(fault(call::<_, ()>(&mut sandbox, index, (1u32,))), FaultKind::Corrupt);
    }
}

#[test]
fn a_sandbox_moves_between_the_threads_of_a_tokio_runtime() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Error, Sandbox<Context>, wasmify_runtime::Buffer, Ptr<u8>)>();

    let mut sandbox = guest("(loop (br 0))", Limits::new().deadline(Duration::from_millis(250)));
    let runtime = tokio::runtime::Builder::new_multi_thread().build().unwrap();
    let task = runtime.spawn(async move {
        let buffer = sandbox.copy_in(b"kept").unwrap();
        let view = sandbox.view(&buffer).unwrap();
        tokio::task::yield_now().await;
        assert_eq!(view, b"kept");
        fault(run(&mut sandbox))
    });
    assert_eq!(runtime.block_on(task).unwrap(), FaultKind::Timeout);
}

#[test]
fn constructors_that_draw_entropy_give_no_snapshot() {
    let snapshot = |body: &str| {
        let wat = format!(
            r#"(module {WASI} (memory (export "memory") 1) (global (export "g") (mut i32) (i32.const 0))
               {ADDRESSING}
               (func (export "_initialize") (global.set 0 (i32.const 5)) {body}))"#
        );
        tool::snapshot(&wat::parse_str(wat).unwrap()).unwrap()
    };
    assert!(
        snapshot("(drop (call $random (call $address32 (i32.const 8)) (i32.const 8)))").is_none()
    );
    let taken = snapshot("(i32.store8 (i32.const 9) (i32.const 4))").unwrap();
    assert_eq!((taken.memory[9], taken.globals), (4, vec![("g".to_owned(), 5)]));
}
