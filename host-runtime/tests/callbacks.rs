//! Closures behind function pointers.

mod guest;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use guest::{ALLOCATE, STACK_TOP, UPPER_HALVES, address, at, fault, kind, start, start_with};
use wasmify_runtime::__private::rust::{Domain, Keeper, Lock, Settings, object};
use wasmify_runtime::__private::{Handle, call, callback, scoped};
use wasmify_runtime::{Context, Error, ErrorKind, FaultKind, FnPtr, Limits, Ptr, Result, Void};

type Unary = FnPtr<(i32,), i32>;

const ITEMS: &str = r#"
    (func (export "apply") (param $f i64) (param $x i32) (result i32)
        (global.set $sp (i64.sub (global.get $sp) (i64.const 16)))
        (call_indirect (param i32) (result i32) (local.get $x) (i32.wrap_i64 (local.get $f)))
        (global.set $sp (i64.add (global.get $sp) (i64.const 16))))
    (func $double (export "double") (param i32) (result i32) (i32.shl (local.get 0) (i32.const 1)))
    (func (export "crash") unreachable)
    (func (export "stack") (result i64) (global.get $sp))
    (func (export "mixed") (param i64) (result f64)
        (call_indirect (param i32 i64 f32 f64) (result f64)
            (i32.const -1) (i64.const -2) (f32.const 0.5) (f64.const 0.25) (i32.wrap_i64 (local.get 0))))
    (func (export "apply_wide") (param $f i64) (param i64 i64) (result i64)
        (call_indirect (param i64 i64) (result i64) (local.get 1) (local.get 2) (i32.wrap_i64 (local.get $f))))
    (func (export "echo") (param i64) (result i64) (local.get 0))
    (elem (i32.const 1) $double)"#;
const EXPORTS: &[&str] = &["apply", "double", "crash", "stack", "mixed", "apply_wide", "echo"];

fn apply(cx: &mut Context, function: Unary, x: i32) -> Result<i32> {
    call(cx, 0, (function, x))
}

/// Calls `body` from the guest, once.
fn through(cx: &mut Context, mut body: impl FnMut(&mut Context) -> Result<i32>) -> Result<i32> {
    scoped::<_, Unary, _>(cx, |cx, _| body(cx), |cx, function| apply(cx, function, 0))
}

#[test]
fn a_callback_borrows_takes_views_and_calls_back_in() {
    let (mut sandbox, mut seen) = (start(ITEMS, EXPORTS), Vec::new());
    let buffer = sandbox.copy_in(b"abc").unwrap();
    let result = through(&mut sandbox, |cx| {
        // This grows memory under the outer call.
        let large = cx.alloc::<u8>(1 << 20)?;
        seen.extend([cx.view(&buffer)?[2], cx.view(&large)?[1 << 19]]);
        call(cx, 1, (21,))
    });
    assert_eq!((result.unwrap(), seen), (42, vec![b'c', 0]));
}

#[test]
fn arguments_of_every_width_arrive() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let sum = callback::<_, FnPtr<(u32, i64, f32, f64), f64>>(&mut *sandbox, |_, args| {
        assert_eq!(args, (u32::MAX, -2, 0.5, 0.25));
        Ok(1.5)
    });
    assert_eq!(call::<_, f64>(&mut sandbox, 4, (sum.as_ref().unwrap().ptr(),)).unwrap(), 1.5);
}

#[test]
fn a_call_after_the_scope_is_a_fault_even_once_other_callbacks_exist() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let stale =
        scoped::<_, Unary, _>(&mut *sandbox, |_, _| Ok(1), |_, function| Ok(function)).unwrap();
    let _other = callback::<_, Unary>(&mut *sandbox, |_, _| Ok(2)).unwrap();
    assert_eq!(fault(apply(&mut sandbox, stale, 0)), FaultKind::BadCall);

    sandbox.reset().unwrap();
    let held = Arc::new(());
    let inner = held.clone();
    let owned =
        callback::<_, Unary>(&mut *sandbox, move |_, _| Ok(Arc::strong_count(&inner) as i32))
            .unwrap();
    let stale = owned.ptr();
    assert_eq!(apply(&mut sandbox, stale, 0).unwrap(), 2);
    drop(owned);
    assert_eq!(fault(apply(&mut sandbox, stale, 0)), FaultKind::BadCall);
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn a_scope_that_panics_still_ends() {
    let (mut sandbox, mut stale) = (start(ITEMS, EXPORTS), Unary::NULL);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        scoped::<_, Unary, ()>(
            &mut *sandbox,
            |_, _| Ok(1),
            |_, function| {
                stale = function;
                panic!("in the scope")
            },
        )
    }));
    assert!(outcome.is_err());
    assert_eq!(fault(apply(&mut sandbox, stale, 0)), FaultKind::BadCall);
}

#[test]
fn a_call_with_the_wrong_type_is_a_fault() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let other = callback::<_, FnPtr<(i64,), i32>>(&mut *sandbox, |_, _| Ok(0)).unwrap();
    assert_eq!(fault(apply(&mut sandbox, other.ptr().cast(), 0)), FaultKind::BadCall);
}

#[test]
fn the_host_calls_a_pointer_of_the_guests() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let double = Unary::from_address(1);
    assert_eq!(sandbox.call_ptr(double, (4,)).unwrap(), 8);
    assert_eq!(kind(sandbox.call_ptr(Unary::NULL, (4,))), ErrorKind::Invalid);
    assert_eq!(fault(sandbox.call_ptr(double.cast::<(i64,), i32>(), (4,))), FaultKind::BadCall);
    sandbox.reset().unwrap();
    assert_eq!(fault(sandbox.call_ptr(Unary::from_address(77), (4,))), FaultKind::BadCall);
}

#[test]
fn a_function_pointer_with_its_upper_half_set_calls_nothing() {
    let mut sandbox = start(ITEMS, EXPORTS);
    for (upper, index) in UPPER_HALVES.into_iter().flat_map(|it| [0, 1, 2].map(|index| (it, index)))
    {
        let own = callback::<_, Unary>(&mut *sandbox, |_, _| panic!("it is called")).unwrap();
        assert_eq!(call::<_, u64>(&mut sandbox, 6, (own.ptr(),)).unwrap(), 2);
        sandbox.set(at(16), upper | index).unwrap();
        let returned: Unary = call(&mut sandbox, 6, (upper | index,)).unwrap();
        assert_eq!((sandbox.get(at::<Unary>(16)).unwrap(), returned.is_null()), (returned, false));
        assert_eq!(fault(sandbox.call_ptr(returned, (4,))), FaultKind::BadCall);
        sandbox.reset().unwrap();
    }
}

#[test]
fn a_callbacks_pointer_and_length_are_checked_whole() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let viewer = callback::<_, FnPtr<(Ptr<u8>, usize), isize>>(&mut *sandbox, |cx, (ptr, len)| {
        Ok(cx.view(ptr.span(len)).map_or(-1, |view| view.len().cast_signed()))
    });
    let (viewer, good) = (viewer.unwrap(), address(64));
    let mut viewed =
        |ptr: u64, len: u64| call::<_, i64>(&mut sandbox, 5, (viewer.ptr(), ptr, len)).unwrap();
    assert_eq!([viewed(good, 3), viewed(64, 3)], [3, -1]);
    for upper in UPPER_HALVES {
        assert_eq!([viewed(good | upper, 3), viewed(good, 3 | upper)], [-1; 2], "{upper:#x}");
    }
}

#[test]
fn a_request_of_sandboxed_rust_is_checked_whole() {
    // `ask` makes a request of the address and the length that its own message holds.
    const ITEMS: &str = r#"
        (func (export "wasmify:rust#inbox") (result i64) (call $address (i32.const 32768)))
        (func (export "ask") (param $message i64) (param i64 i32) (result i64)
            (call $ask
                (i64.load offset=16 (call $offset (local.get $message)))
                (i32.const 0)
                (i64.load (call $offset (local.get $message)))
                (i64.load offset=8 (call $offset (local.get $message)))))"#;
    const IMPORTS: &str = r#"(import "wasmify:guest/objects" "ask" (func $ask (param i64 i32 i64 i64) (result i64)))"#;
    static LOCK: Lock = Lock::new();
    let module =
        guest::module(IMPORTS, ITEMS, &["wasmify:rust#inbox", "", "", "", "ask"], ALLOCATE);
    let settings = Settings {
        name: "",
        transient: true,
        memory_mib: Some(1),
        deadline_ms: None,
        env: &[],
        callees: &[],
        parallel: &[],
        deserializes: false,
    };
    let domain = &*Box::leak(Box::new(Domain::new(settings, module, &LOCK, &[])));
    let ask = |address: u64, len: u64| {
        let mut call = domain.call(4)?;
        call.put::<(), _>(&(address, len))?;
        call.lend_object(0)?;
        let closure =
            object(|_, request| request.arguments::<(), u8>(&Keeper::default()).map(drop));
        call.run_with(4, &[(0, &closure)]).map(drop)
    };
    ask(address(64), 1).unwrap();
    assert_eq!(fault(ask(64, 1)), FaultKind::Corrupt);
    for upper in UPPER_HALVES {
        assert_eq!(fault(ask(address(64) | upper, 1)), FaultKind::Corrupt);
        assert_eq!(fault(ask(address(64), 1 | upper)), FaultKind::Corrupt);
    }
}

#[test]
fn an_error_ends_the_call_and_the_instance() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let error = through(&mut sandbox, |_| Err(Error::host(std::fmt::Error))).unwrap_err();
    assert_eq!((error.kind(), error.downcast_ref()), (ErrorKind::Host, Some(&std::fmt::Error)));
    assert_eq!(fault(call::<_, i32>(&mut sandbox, 1, (1,))), FaultKind::Callback);
}

#[test]
fn an_unwind_ends_only_the_innermost_call_and_restores_the_c_stack() {
    let mut sandbox = start(ITEMS, EXPORTS);
    // How far the stack pointer is from where it starts.
    let stack =
        |cx: &mut Context| call::<_, i64>(cx, 3, ()).map(|at| (at - STACK_TOP as i64) as i32);
    let unwind = |cx: &mut Context| {
        let error = through(cx, |_| Err(Error::unwind("bad header"))).unwrap_err();
        assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::Library, "bad header"));
        stack(cx)
    };
    assert_eq!(unwind(&mut sandbox).unwrap(), 0);
    assert_eq!(through(&mut sandbox, unwind).unwrap(), -16);
    assert_eq!(stack(&mut sandbox).unwrap(), 0);
}

#[test]
fn a_nested_fault_ends_the_outer_call_even_if_it_is_swallowed() {
    for after in [|| Ok(1), || Err(Error::unwind("all is well"))] {
        let result = through(&mut start(ITEMS, EXPORTS), |cx| {
            let _ = call::<_, ()>(cx, 2, ());
            after()
        });
        assert_eq!(fault(result), FaultKind::Abort);
    }
}

#[test]
fn a_panic_reaches_the_caller_around_the_guests_frames() {
    let mut sandbox = start_with(ITEMS, EXPORTS, Limits::new().deadline(Duration::from_secs(60)));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        through(&mut sandbox, |cx| through(cx, |_| panic!("mine")))
    }));
    assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"mine"));
    assert_eq!(sandbox.fault().unwrap().kind(), FaultKind::Callback);
}

#[test]
fn endless_recursion_through_callbacks_is_a_fault_on_any_thread() {
    fn descend(cx: &mut Context) -> Result<i32> {
        through(cx, descend)
    }
    for stack in [128 << 10, 8 << 20] {
        let thread = std::thread::Builder::new().stack_size(stack);
        let outcome = thread.spawn(|| fault(descend(&mut start(ITEMS, EXPORTS))));
        assert_eq!(outcome.unwrap().join().unwrap(), FaultKind::StackOverflow);
    }
}

#[test]
fn a_closure_is_never_entered_twice() {
    let (mut sandbox, own) = (start(ITEMS, EXPORTS), std::cell::Cell::new(Unary::NULL));
    let result = scoped::<_, Unary, _>(
        &mut *sandbox,
        |cx, _| apply(cx, own.get(), 0),
        |cx, function| {
            own.set(function);
            apply(cx, function, 0)
        },
    );
    assert_eq!(fault(result), FaultKind::BadCall);
}

#[test]
fn a_callback_cannot_return_a_pointer_of_another_instance() {
    let (mut sandbox, foreign) =
        (start(ITEMS, EXPORTS), start(ITEMS, EXPORTS).copy_in(b"x").unwrap());
    let result = scoped::<_, FnPtr<(u64, u64), Ptr<u8>>, _>(
        &mut *sandbox,
        |_, _| Ok(foreign.ptr()),
        |cx, function| call::<_, u64>(cx, 5, (function, 0u64, 0u64)),
    );
    assert_eq!(kind(result), ErrorKind::Invalid);
}

#[test]
fn callbacks_count_against_the_limit_and_released_ones_are_reused() {
    let mut sandbox = start_with(ITEMS, EXPORTS, Limits::new().memory(256 << 10));
    for round in 0..10_000 {
        assert_eq!(through(&mut sandbox, |_| Ok(round)).unwrap(), round);
    }
    let many = (0..10_000).map(|_| callback::<_, Unary>(&mut *sandbox, |_, _| Ok(0)));
    assert_eq!(kind(many.collect::<Result<Vec<_>>>()), ErrorKind::Limit);
    assert!(sandbox.fault().is_none());
}

#[test]
fn a_closure_that_drops_its_own_callback_runs_to_its_end() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let own = Arc::new(std::sync::Mutex::new(None));
    let (inner, text) = (own.clone(), String::from("alive"));
    let made = callback::<_, Unary>(&mut *sandbox, move |cx, _| {
        drop(inner.lock().unwrap().take());
        call(cx, 1, (text.len() as i32,)).map(|doubled: i32| doubled + text.len() as i32)
    });
    let function = own.lock().unwrap().insert(made.unwrap()).ptr();
    assert_eq!(apply(&mut sandbox, function, 0).unwrap(), 15);
    assert_eq!(Arc::strong_count(&own), 1);
    assert_eq!(fault(apply(&mut sandbox, function, 0)), FaultKind::BadCall);
}

#[test]
fn frees_that_keep_causing_more_frees_meet_the_deadline() {
    fn free(cx: &mut Context, ptr: Ptr<Void>) -> Result<()> {
        let drop_another = |cx: &mut Context| {
            drop(Handle::new(cx, ptr, free));
            Ok(0)
        };
        through(cx, drop_another).map(drop)
    }
    let mut sandbox = start_with(ITEMS, EXPORTS, Limits::new().deadline(Duration::from_millis(20)));
    drop(Handle::new(&sandbox, at(16), free));
    assert_eq!(fault(call::<_, i32>(&mut sandbox, 1, (1,))), FaultKind::Timeout);
}

#[test]
fn frees_that_cause_more_frees_do_not_recurse() {
    let wat = r#"(module
        (memory (export "memory") 1)
        (table (export "__indirect_function_table") 1 funcref)
        (func (export "wasmify:guest/libc#allocate") (param i64 i64) (result i64) (i64.const 0x1000010))
        (func (export "wasmify:guest/libc#release") (param i64) (call_indirect (i32.load (i32.const 8)))))"#;
    let module =
        Box::leak(Box::new(wasmify_runtime::__private::Module::new(guest::code(wat), &[])));
    let mut sandbox =
        wasmify_runtime::__private::instantiate::<Context>(module, wasmify_runtime::Limits::new())
            .unwrap();
    let mut buffers: Vec<_> = (0..200_000).map(|_| sandbox.alloc::<u8>(1).unwrap()).collect();
    let first = buffers.split_off(buffers.len() - 2);
    let drops_two = |_: &mut Context, ()| {
        buffers.truncate(buffers.len().saturating_sub(2));
        Ok(())
    };
    let scope = |cx: &mut Context, callback: FnPtr<(), ()>| {
        cx.set(at(8), callback)?;
        drop(first);
        cx.alloc::<u8>(1).map(std::mem::forget)
    };
    wasmify_runtime::__private::scoped(&mut *sandbox, drops_two, scope).unwrap();
    assert!(buffers.is_empty());
}
