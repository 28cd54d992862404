//! The native back end's signal handler beside Wasmtime's, Rust's and the application's, and a
//! process in trouble. Each case runs in a process of its own.

#![cfg(all(native, cranelift))]

mod guest;

use std::ffi::{c_int, c_void};
use std::os::unix::process::ExitStatusExt;
use std::process::Output;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::time::Duration;

use guest::fault;
use wasmify_runtime::__private::{Code, Module, builder, call, instantiate, scoped};
use wasmify_runtime::{Context, FaultKind, FnPtr, Limits, Result, Sandbox};

const CHILD: &str = "WASMIFY_TEST_CHILD";
const WAT: &str = r#"(module (memory (export "memory") 1) (table (export "__indirect_function_table") 1 funcref)
    (func (export "load") (param i32) (result i32) (i32.load (local.get 0)))
    (func (export "around") (param i64) (result i32)
        (i64.store (i32.const 16) (local.get 0))
        (call_indirect (i32.wrap_i64 (local.get 0)))
        (i64.eq (i64.load (i32.const 16)) (local.get 0)))
    (func (export "spin") (loop (br 0)))
    (func (export "abort") unreachable)
    (func (export "watch")
        (i32.store (i32.const 32) (i32.const 7))
        (loop (br_if 0 (i32.eq (i32.load (i32.const 32)) (i32.const 7))))))"#;

fn module(native: bool) -> &'static Module {
    let wasm = wat::parse_str(WAT).unwrap();
    let code = if native { guest::native(&wasm) } else { Code::wasm(wasm.leak()) };
    Box::leak(Box::new(Module::new(code, &["load", "around", "spin", "abort", "watch"])))
}

fn start(native: bool) -> Sandbox<Context> {
    instantiate(module(native), Limits::new().deadline(Duration::from_millis(500))).unwrap()
}

fn load(cx: &mut Context, offset: u32) -> Result<u32> {
    call(cx, 0, (offset,))
}

/// Runs `body` in a callback, and says whether the guest found its own memory again afterwards.
fn around(cx: &mut Context, mut body: impl FnMut(&mut Context)) -> Result<bool> {
    let body = |cx: &mut Context, ()| {
        body(cx);
        Ok(())
    };
    scoped::<_, FnPtr<(), ()>, _>(cx, body, |cx, function| call(cx, 1, (function,)))
}

/// Runs the present test again in a child, which does `case` and nothing else.
fn in_child(case: impl FnOnce()) -> Output {
    let name = std::thread::current().name().unwrap().to_owned();
    if std::env::var_os(CHILD).is_some() {
        let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: these only limit this process.
        unsafe { (libc::setrlimit(libc::RLIMIT_CORE, &no_core), libc::alarm(120)) };
        case();
        std::process::exit(0);
    }
    let mut child = guest::this_program();
    child.args(["--exact", &name, "--nocapture"]).env(CHILD, "1").output().unwrap()
}

#[track_caller]
fn succeeds(output: Output) {
    assert!(
        output.status.success(),
        "{}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
}

fn crash(address: usize) {
    // SAFETY: none; the process is meant to end here.
    unsafe { std::arch::asm!("mov byte ptr [{}], 1", in(reg) address) };
}

fn each_back_end_keeps_its_faults(native_first: bool) {
    let [mut outer, mut inner] = [native_first, !native_first].map(start);
    let nested = around(&mut outer, |_| {
        assert_eq!(fault(load(&mut inner, 1 << 20)), FaultKind::OutOfBounds)
    });
    assert!(nested.unwrap());
    for mut sandbox in [outer, inner] {
        for (function, kind) in [(2, FaultKind::Timeout), (3, FaultKind::Abort)] {
            sandbox.reset().unwrap();
            assert_eq!(fault(call::<_, ()>(&mut sandbox, function, ())), kind);
        }
    }
}

#[test]
fn wasmtime_can_come_second() {
    succeeds(in_child(|| each_back_end_keeps_its_faults(true)));
}

#[test]
fn wasmtime_can_come_first() {
    succeeds(in_child(|| each_back_end_keeps_its_faults(false)));
}

#[test]
fn a_guest_has_its_own_memory_again_after_another_has_run() {
    let (mut outer, mut inner) = (start(true), start(true));
    assert!(around(&mut outer, |_| assert_eq!(load(&mut inner, 16).unwrap(), 0)).unwrap());
    // SAFETY: nothing in this process relies on `gs`.
    let other_user =
        |_: &mut Context| _ = unsafe { libc::syscall(libc::SYS_arch_prctl, 0x1001, 4096) };
    assert!(around(&mut outer, other_user).unwrap());
}

#[test]
fn a_crash_in_the_host_stays_a_crash() {
    let output = in_child(|| {
        assert_eq!(fault(load(&mut start(true), 1 << 20)), FaultKind::OutOfBounds);
        crash(8);
    });
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn a_callback_that_hits_the_guard_region_crashes_too() {
    let output = in_child(|| {
        let guard = |cx: &mut Context| {
            cx.view(guest::at::<u8>(8).span(1)).unwrap().as_ptr().addr() + (1 << 20)
        };
        _ = around(&mut start(true), |cx| crash(guard(cx)));
    });
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn a_signal_that_is_sent_does_what_it_would_have() {
    let output = in_child(|| {
        // SAFETY: the default action runs no code. Rust's own handler would swallow the signal.
        unsafe { libc::signal(libc::SIGBUS, libc::SIG_DFL) };
        // SAFETY: it only ends this process.
        _ = around(&mut start(true), |_| _ = unsafe { libc::raise(libc::SIGBUS) });
    });
    assert_eq!(output.status.signal(), Some(libc::SIGBUS));
}

#[test]
fn rust_still_reports_an_overflow_of_the_hosts_stack() {
    fn recurse(depth: u64) -> u64 {
        let frame = std::hint::black_box([depth; 64]);
        if depth == u64::MAX { 0 } else { recurse(depth + 1) ^ std::hint::black_box(frame)[1] }
    }
    let output = in_child(|| _ = around(&mut start(true), |_| _ = recurse(0)));
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    assert!(String::from_utf8_lossy(&output.stderr).contains("has overflowed its stack"));
}

#[test]
fn the_applications_handler_gets_its_own_faults_and_no_others() {
    extern "C" fn handle(_: libc::c_int) {
        // SAFETY: it is safe in a signal handler.
        unsafe { libc::_exit(42) }
    }
    let output = in_child(|| {
        // SAFETY: the handler only exits.
        unsafe { libc::signal(libc::SIGSEGV, (handle as *const ()).addr()) };
        assert_eq!(fault(load(&mut start(true), 1 << 20)), FaultKind::OutOfBounds);
        eprintln!("the guest has faulted");
        crash(8);
    });
    assert_eq!(output.status.code(), Some(42));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the guest has faulted"));
}

#[test]
fn a_thread_may_start_with_every_signal_blocked() {
    for mut sandbox in [true, false].map(start) {
        let thread = std::thread::spawn(move || {
            // SAFETY: the set is filled before it is used.
            unsafe {
                let mut all = std::mem::zeroed();
                libc::sigfillset(&mut all);
                libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
            }
            let timeout = fault(call::<_, ()>(&mut sandbox, 2, ()));
            sandbox.reset().unwrap();
            (timeout, fault(load(&mut sandbox, 1 << 20)))
        });
        assert_eq!(thread.join().unwrap(), (FaultKind::Timeout, FaultKind::OutOfBounds));
    }
}

#[test]
fn deadlines_work_after_a_fork() {
    succeeds(in_child(|| {
        for native in [true, false] {
            let mut sandbox = start(native);
            load(&mut sandbox, 0).unwrap();
            // SAFETY: the other threads hold no lock that the child needs.
            unsafe {
                let (child, mut status) = (libc::fork(), -1);
                if child == 0 {
                    libc::alarm(60);
                    let kind = fault(call::<_, ()>(&mut sandbox, 2, ()));
                    libc::_exit((kind != FaultKind::Timeout).into());
                }
                libc::waitpid(child, &mut status, 0);
                assert_eq!(status, 0, "native: {native}");
            }
        }
    }));
}

#[test]
fn exhausted_address_space_is_an_error_that_passes() {
    succeeds(in_child(|| {
        for native in [true, false] {
            let mut first = start(native);
            let module = module(native);
            let another = || instantiate::<Context>(module, Limits::new());
            drop(another().unwrap());
            let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
            let used = pages.split(' ').next().unwrap().parse::<u64>().unwrap() * 4096;
            let limit = |rlim_cur| {
                let limit = libc::rlimit { rlim_cur, rlim_max: libc::RLIM_INFINITY };
                // SAFETY: this only limits this process.
                assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
            };
            limit(used + (1 << 30));
            // The runtime may have a few idle slots.
            let error = (0..100).map(|_| another()).collect::<Result<Vec<_>>>().err().unwrap();
            assert!(error.to_string().contains("address space"), "{error}");
            assert_eq!(load(&mut first, 0).unwrap(), 0);
            limit(libc::RLIM_INFINITY);
            assert_eq!(load(&mut another().unwrap(), 0).unwrap(), 0);
        }
    }));
}

#[test]
fn a_call_works_on_a_nearly_full_stack() {
    fn descend(floor: usize, call: &mut dyn FnMut()) {
        let frame = std::hint::black_box([0_u8; 256]);
        if stacker::remaining_stack().unwrap() > floor {
            descend(floor, call)
        } else {
            call()
        }
        std::hint::black_box(&frame);
    }
    succeeds(in_child(|| {
        for native in [true, false] {
            let mut sandbox = start(native);
            descend(8 << 10, &mut || {
                assert_eq!(load(&mut sandbox, 0).unwrap(), 0);
                assert_eq!(fault(load(&mut sandbox, 1 << 20)), FaultKind::OutOfBounds);
            });
        }
    }));
}

/// Installs a handler that blocks these signals while it runs.
fn install(signal: c_int, handler: extern "C" fn(c_int), flags: c_int, blocked: &[c_int]) {
    // SAFETY: zeros are a valid action, and no handler in this file allocates.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = ((handler as *const ()).addr(), flags);
        blocked.iter().for_each(|other| _ = libc::sigaddset(&mut action.sa_mask, *other));
        assert_eq!(libc::sigaction(signal, &action, null_mut()), 0);
    }
}

/// Interrupts a guest that watches its own memory with `SIGUSR1`, and gives the fault that ends its call.
fn interrupted(sandbox: &mut Sandbox<Context>) -> FaultKind {
    // SAFETY: it has no preconditions.
    let thread = unsafe { libc::pthread_self() };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(200));
            // SAFETY: that thread waits for this one.
            unsafe { libc::pthread_kill(thread, libc::SIGUSR1) };
        });
        fault(call::<_, ()>(sandbox, 4, ()))
    })
}

#[test]
fn a_signal_handler_may_call_a_sandbox_while_another_runs() {
    static INNER: Mutex<Vec<Sandbox<Context>>> = Mutex::new(Vec::new());
    extern "C" fn call_both(_: c_int) {
        let mut inner = INNER.lock().unwrap();
        assert_eq!(load(&mut inner.pop().unwrap(), 32).unwrap(), 0);
        // The interrupted call's deadline passes during this one.
        inner
            .iter_mut()
            .for_each(|it| assert_eq!(fault(call::<_, ()>(it, 2, ())), FaultKind::Timeout));
    }
    succeeds(in_child(|| {
        install(libc::SIGUSR1, call_both, 0, &[]);
        for count in [1, 2] {
            INNER.lock().unwrap().extend((0..count).map(|_| start(true)));
            assert_eq!(interrupted(&mut start(true)), FaultKind::Timeout);
            assert_eq!(INNER.lock().unwrap().len(), count - 1);
        }
    }));
}

/// gVisor delivers the signal with the lowest number first. The handler here does the same by hand.
#[test]
fn a_deadline_may_overtake_a_fault() {
    type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    extern "C" fn deliver(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: zeros are valid for these, and the action is the runtime's, which takes a context.
        unsafe {
            let (mut set, mut info, mut action): (_, _, libc::sigaction) = std::mem::zeroed();
            libc::sigaction(libc::SIGSEGV, null_mut(), &mut action);
            let handler = std::mem::transmute::<usize, Handler>(action.sa_sigaction);
            libc::sigaddset(&mut set, libc::SIGBUS);
            handler(libc::sigwaitinfo(&set, &mut info), &mut info, context);
            (info.si_signo, info.si_code) = (libc::SIGSEGV, 2);
            handler(libc::SIGSEGV, &mut info, context);
        }
    }
    extern "C" fn crash_reporter(_: c_int) {
        std::process::abort();
    }
    succeeds(in_child(|| {
        install(libc::SIGSEGV, crash_reporter, 0, &[]);
        let mut sandbox = start(true);
        // SAFETY: the flag has the kernel pass all three arguments.
        let deliver = unsafe { std::mem::transmute::<Handler, extern "C" fn(c_int)>(deliver) };
        install(libc::SIGUSR1, deliver, libc::SA_SIGINFO, &[libc::SIGBUS]);
        assert_eq!(interrupted(&mut sandbox), FaultKind::Timeout);
    }));
}

/// Has guests fault and time out while a handler that takes `BYTES` of stack and then unwinds it
/// interrupts their thread every few microseconds.
fn faults_while_sampled<const BYTES: usize>(flags: c_int) {
    unsafe extern "C" {
        fn _Unwind_Backtrace(
            visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
            data: *mut c_void,
        ) -> c_int;
    }
    static TIMER: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    static SAMPLES: AtomicUsize = AtomicUsize::new(0);

    /// Each sample asks for the next, so that the thread gets on however long one takes.
    fn schedule() {
        let after = |tv_nsec| libc::timespec { tv_sec: 0, tv_nsec };
        let pause = 20_000 + SAMPLES.fetch_add(1, Relaxed) % 97 * 500;
        let once = libc::itimerspec { it_interval: after(0), it_value: after(pause as _) };
        // SAFETY: the timer is made before the first sample, and is never deleted.
        unsafe { libc::timer_settime(TIMER.load(Relaxed), 0, &once, null_mut()) };
    }
    extern "C" fn sample<const BYTES: usize>(_: c_int) {
        extern "C" fn go_on(_: *mut c_void, _: *mut c_void) -> c_int {
            0
        }
        // The compiler's probes touch each page of this.
        std::hint::black_box(&mut std::mem::MaybeUninit::<[u8; BYTES]>::uninit());
        // SAFETY: the visitor ignores its arguments.
        unsafe { _Unwind_Backtrace(go_on, null_mut()) };
        schedule();
    }

    let work = move || {
        let limits = Limits::new().deadline(Duration::from_millis(2));
        let module = module(guest::is_native());
        let mut faulting = instantiate::<Context>(module, Limits::new()).unwrap();
        let mut spinning = instantiate::<Context>(module, limits).unwrap();
        load(&mut faulting, 0).unwrap();
        install(libc::SIGPROF, sample::<BYTES>, flags | libc::SA_RESTART, &[]);
        // SAFETY: zeros are a valid event, and the call writes only to `TIMER`.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = libc::gettid();
            assert_eq!(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, TIMER.as_ptr()), 0);
        }
        schedule();
        for _ in 0..2000 {
            assert_eq!(fault(load(&mut faulting, 1 << 20)), FaultKind::OutOfBounds);
            faulting.reset().unwrap();
            assert_eq!(fault(call::<_, ()>(&mut faulting, 3, ())), FaultKind::Abort);
            faulting.reset().unwrap();
        }
        for _ in 0..50 {
            assert_eq!(fault(call::<_, ()>(&mut spinning, 2, ())), FaultKind::Timeout);
            spinning.reset().unwrap();
        }
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(libc::SIGPROF, libc::SIG_IGN) };
        assert!(SAMPLES.load(Relaxed) > 100);
    };
    std::thread::Builder::new().stack_size(16 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_profiler_has_the_threads_own_stack_during_faults() {
    succeeds(in_child(|| faults_while_sampled::<{ 512 << 10 }>(0)));
}

#[test]
fn a_profiler_has_room_on_the_alternate_stack_during_faults() {
    succeeds(in_child(|| faults_while_sampled::<{ 128 << 10 }>(libc::SA_ONSTACK)));
}

#[test]
fn the_applications_handler_runs_under_its_own_mask() {
    const WATCHED: [c_int; 4] = [libc::SIGSEGV, libc::SIGUSR1, libc::SIGUSR2, libc::SIGPROF];
    extern "C" fn report(_: c_int) {
        // SAFETY: zeros are a valid set, and each call is safe in a signal handler.
        unsafe {
            let mut mask = std::mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
            libc::_exit(WATCHED.iter().fold(0, |all, it| all << 1 | libc::sigismember(&mask, *it)));
        }
    }
    let output = in_child(|| {
        install(libc::SIGSEGV, report, 0, &[libc::SIGUSR1]);
        let _sandboxes = [guest::is_native(), !guest::is_native()].map(start);
        // SAFETY: zeros are the empty set.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigaddset(&mut set, libc::SIGUSR2);
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, null_mut());
        }
        crash(8);
    });
    assert_eq!(output.status.code(), Some(0b1110));
}

#[test]
fn a_stop_that_our_own_code_decides_on_needs_no_signal() {
    extern "C" fn crash_reporter(signal: c_int) {
        // SAFETY: it is safe in a signal handler.
        unsafe { libc::_exit(signal) }
    }
    use FaultKind::*;
    let in_the_runtime = [
        ("(loop (drop (memory.grow (i32.const 1))) (br 0))", MemoryLimit),
        ("(call $exit (i32.const 3))", Exit(3)),
        ("(call $abort)", Abort),
    ];
    // Cranelift compiles these to illegal instructions.
    let in_compiled_code = [
        ("unreachable", Abort),
        ("(call $inner (i32.const 0))", StackOverflow),
        ("(drop (i32.div_u (i32.const 1) (local.get 0)))", Arithmetic),
        ("(drop (i32.trunc_f32_s (f32.const nan)))", Arithmetic),
        ("(call_indirect (local.get 0))", BadCall),
        ("(memory.fill (i32.const 0) (i32.const 0) (i32.const -1))", OutOfBounds),
    ];
    succeeds(in_child(|| {
        let cases = in_compiled_code.into_iter().filter(|_| guest::is_native());
        let start = |(body, kind)| {
            let imports = r#"(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
                (import "wasmify:guest/host" "abort" (func $abort))"#;
            let items = format!(
                r#"(func $inner (param i32) {body})
                (func $outer (export "run") (param i32) (call $inner (local.get 0)))"#
            );
            let module = guest::module(imports, &items, &["run"], guest::ALLOCATE);
            (instantiate::<Context>(module, Limits::new().memory(4 << 20)).unwrap(), body, kind)
        };
        let guests: Vec<_> = cases.chain(in_the_runtime).map(start).collect();
        for signal in [libc::SIGILL, libc::SIGFPE, libc::SIGSEGV, libc::SIGBUS, libc::SIGTRAP] {
            install(signal, crash_reporter, 0, &[]);
        }
        for (mut sandbox, body, kind) in guests {
            let error = call::<_, ()>(&mut sandbox, 0, (0,)).unwrap_err();
            let fault = error.fault().expect(body);
            let caller = if kind == StackOverflow { "inner" } else { "outer" };
            assert_eq!(fault.kind(), kind, "{body}");
            assert_eq!(fault.backtrace().take(2).collect::<Vec<_>>(), ["inner", caller], "{body}");
        }
    }));
}

/// A pool's slot has no slack past the module's reach, and no offset in this module widens that.
#[test]
fn a_short_copy_or_fill_at_the_last_address_is_the_guests_fault_in_a_pool() {
    const ITEMS: &str = r#"
        (func (export "from") (param i32) (memory.copy (i32.const 0) (local.get 0) (i32.const 64)))
        (func (export "to") (param i32) (memory.copy (local.get 0) (i32.const 0) (i32.const 64)))
        (func (export "fill") (param i32) (memory.fill (local.get 0) (i32.const 0) (i32.const 64)))"#;
    succeeds(in_child(|| {
        let module = guest::module("", ITEMS, &["from", "to", "fill"], guest::ALLOCATE);
        let pool = builder::<Context>(module).pool(1).unwrap();
        for function in 0..3 {
            let outcome = call::<_, ()>(&mut pool.get().unwrap(), function, (u32::MAX,));
            assert_eq!(fault(outcome), FaultKind::OutOfBounds);
        }
    }));
}
