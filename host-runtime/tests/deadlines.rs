//! A deadline stops guest code, and nothing else.

#![cfg(target_os = "linux")]

mod guest;

use std::sync::LazyLock;
use std::time::Duration;

use guest::{ALLOCATE, fault, module};
use wasmify_runtime::__private::{Module, call, instantiate, scoped};
use wasmify_runtime::{Context, FaultKind, FnPtr, Limits, Result, Sandbox};

const ITEMS: &str = r#"
    (func $spin (export "spin") (param i64)
        (loop (br_if 0 (i64.ne (local.tee 0 (i64.sub (local.get 0) (i64.const 1))) (i64.const 0)))))
    (func $repeat (export "repeat") (param $f i64) (param $times i64)
        (loop
            (call_indirect (i32.wrap_i64 (local.get $f)))
            (call $spin (i64.const 50))
            (br_if 0 (i64.ne (local.tee $times (i64.sub (local.get $times) (i64.const 1))) (i64.const 0)))))
    (func (export "grow") (drop (memory.grow (i32.const 16384))))
    (func (export "fill") (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x40000000)))
    (func (export "copy") (memory.copy (i32.const 0) (i32.const 1) (i32.const 0x40000000)))
    (func (export "tables") (loop (table.fill $table (i32.const 0) (ref.null func) (i32.const 2)) (br 0)))"#;
const FOREVER: i64 = -1;
const SOON: Duration = Duration::from_millis(20);

static MODULE: LazyLock<&Module> = LazyLock::new(|| {
    module("", ITEMS, &["spin", "repeat", "grow", "fill", "copy", "tables"], ALLOCATE)
});

fn start(deadline: Option<Duration>) -> Sandbox<Context> {
    let limits = Limits::new().memory(2 << 30);
    instantiate(*MODULE, deadline.into_iter().fold(limits, Limits::deadline)).unwrap()
}

fn spin(cx: &mut Context, turns: i64) -> Result<()> {
    call(cx, 0, (turns,))
}

/// Has the guest call `body` so many times.
fn repeat(
    cx: &mut Context,
    times: i64,
    mut body: impl FnMut(&mut Context) -> Result<()>,
) -> Result<()> {
    scoped::<_, FnPtr<(), ()>, _>(
        cx,
        |cx, ()| body(cx),
        |cx, function| call(cx, 1, (function, times)),
    )
}

/// Any signal with a handler ends this sleep early, whatever its flags are.
#[track_caller]
fn sleep_undisturbed(time: Duration) {
    let time = libc::timespec { tv_sec: 0, tv_nsec: time.subsec_nanos().into() };
    // SAFETY: it only reads `time`.
    assert_eq!(unsafe { libc::nanosleep(&time, std::ptr::null_mut()) }, 0, "a signal arrived");
}

#[test]
fn a_deadline_that_has_passed_at_entry_stops_the_call() {
    assert_eq!(fault(spin(&mut start(Some(Duration::ZERO)), FOREVER)), FaultKind::Timeout);
}

#[test]
fn a_callback_finishes_undisturbed_and_the_guest_stops_when_it_resumes() {
    let mut finished = 0;
    let outcome = repeat(&mut start(Some(5 * SOON)), 2, |_| {
        sleep_undisturbed(10 * SOON);
        finished += 1;
        Ok(())
    });
    assert_eq!((fault(outcome), finished), (FaultKind::Timeout, 1));
}

#[test]
fn a_guest_that_lives_in_callbacks_or_in_the_runtime_is_stopped() {
    let outcome = repeat(&mut start(Some(SOON)), FOREVER, |_| {
        sleep_undisturbed(Duration::from_micros(50));
        Ok(())
    });
    assert_eq!(fault(outcome), FaultKind::Timeout);
    assert_eq!(fault(call::<_, ()>(&mut start(Some(SOON)), 5, ())), FaultKind::Timeout);
}

#[test]
fn a_nested_call_shares_the_deadline_of_the_outer_one() {
    let mut inner = None;
    let outer = repeat(&mut start(Some(5 * SOON)), 1, |cx| {
        inner = Some(fault(spin(cx, FOREVER)));
        sleep_undisturbed(SOON);
        Ok(())
    });
    assert_eq!((inner, fault(outer)), (Some(FaultKind::Timeout), FaultKind::Timeout));
}

#[test]
fn sandboxes_inside_each_other_keep_their_own_deadlines() {
    let mut hasty = start(Some(SOON));
    let outcome = repeat(&mut start(Some(Duration::from_secs(600))), 1, |_| {
        assert_eq!(fault(spin(&mut hasty, FOREVER)), FaultKind::Timeout);
        Ok(())
    });
    outcome.unwrap();

    let (mut patient, mut finished) = (start(None), false);
    let outcome = repeat(&mut start(Some(5 * SOON)), FOREVER, |_| {
        finished = false;
        repeat(&mut patient, 100, |cx| {
            sleep_undisturbed(Duration::from_millis(2));
            spin(cx, 100_000)
        })?;
        finished = true;
        Ok(())
    });
    assert_eq!((fault(outcome), finished), (FaultKind::Timeout, true));
}

/// The calls take about as long as they may, so many deadlines fall on a call's end.
#[test]
fn a_deadline_at_exit_reaches_neither_the_host_nor_the_next_call() {
    let (mut other, mut turns) = (start(Some(Duration::from_secs(600))), 100_000);
    let (mut sandbox, mut outcomes) = (start(Some(Duration::from_micros(200))), [0; 2]);
    for _ in 0..600 {
        let outcome = spin(&mut sandbox, turns);
        sleep_undisturbed(Duration::from_micros(20));
        spin(&mut other, 20_000).unwrap();
        outcomes[usize::from(outcome.is_err())] += 1;
        if outcome.is_ok() {
            turns += turns / 16;
        } else {
            assert_eq!(fault(outcome), FaultKind::Timeout);
            sandbox.reset().unwrap();
            turns -= turns / 16;
        }
    }
    assert!(!outcomes.contains(&0), "{outcomes:?}");
}

#[test]
fn a_long_copy_or_fill_is_stopped_midway() {
    if !guest::is_native() {
        return eprintln!("skipped: on Cranelift these run to their end");
    }
    for function in [3, 4] {
        // On a busy machine even the growth may miss the deadline.
        let grown =
            |mut sandbox: Sandbox<Context>| call(&mut sandbox, 2, ()).ok().map(|()| sandbox);
        let mut sandbox = (0..100).find_map(|_| grown(start(Some(SOON)))).unwrap();
        // Nothing follows the instruction, so the call would return if that finished.
        assert_eq!(fault(call::<_, ()>(&mut sandbox, function, ())), FaultKind::Timeout);
    }
}

#[test]
fn a_timeout_names_the_function_that_was_running() {
    let error = spin(&mut start(Some(5 * SOON)), FOREVER).unwrap_err();
    assert_eq!(error.fault().unwrap().backtrace().collect::<Vec<_>>(), ["spin"]);
    let slow = |_: &mut Context| {
        std::thread::sleep(10 * SOON);
        Ok(())
    };
    let error = repeat(&mut start(Some(5 * SOON)), 2, slow).unwrap_err();
    assert_eq!(error.fault().unwrap().backtrace().last(), Some("repeat"));
}

#[test]
fn a_deadline_stops_tail_calls_at_any_instruction() {
    let items = r#"
        (func $wide (param i64 i64 i64 i64 i64 i64 i64 i64 i64) (return_call $narrow (local.get 8)))
        (func $narrow (param i64))
        (func (export "spin") (param i64)
            (loop (call $wide (local.get 0) (local.get 0) (local.get 0) (local.get 0) (local.get 0)
                              (local.get 0) (local.get 0) (local.get 0) (local.get 0)) (br 0)))"#;
    let (module, limits) = (
        module("", items, &["spin"], ALLOCATE),
        Limits::new().deadline(Duration::from_micros(200)),
    );
    for _ in 0..300 {
        let mut sandbox: Sandbox<Context> = instantiate(module, limits.clone()).unwrap();
        assert_eq!(fault(spin(&mut sandbox, 0x4141_4141_4141)), FaultKind::Timeout);
    }
}
