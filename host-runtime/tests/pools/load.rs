//! Capacity, limits, budgets and counters.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};
use wasmify_runtime::{Budget, ErrorKind, FaultKind, Limits, PoolOptions, Sandbox};

use crate::guest::{fault, kind};
use crate::process::{alone, eventually, mappings, resident};
use crate::tenant::{Tenant, memory, pool};

#[test]
fn a_full_pool_refuses_times_out_or_serves_in_order() {
    let pool = pool(1);
    let held = pool.get().unwrap();
    assert_eq!(kind(pool.try_get()), ErrorKind::Full);
    let (start, timeout) = (Instant::now(), Duration::from_millis(30));
    assert_eq!(kind(pool.get_timeout(timeout)), ErrorKind::Full);
    assert!(start.elapsed() >= timeout);

    let served = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for number in 0..5 {
            let (pool, served) = (&pool, &served);
            scope.spawn(move || {
                let _tenant = pool.get().unwrap();
                served.lock().unwrap().push(number);
            });
            eventually(|| pool.stats().waiting == number + 1);
        }
        drop(held);
    });
    assert_eq!(served.into_inner().unwrap(), [0, 1, 2, 3, 4]);
    let stats = pool.stats();
    assert_eq!((stats.live, stats.waiting, stats.slots), (0, 0, 1));
    assert_eq!((stats.instances, stats.resets, stats.waits, stats.refused), (6, 6, 6, 2));
    assert!(stats.waited >= timeout);
}

#[test]
fn timeouts_that_race_with_releases_lose_no_capacity() {
    let pool = pool(2);
    thread::scope(|scope| {
        for number in 0..8 {
            let pool = &pool;
            scope.spawn(move || {
                for _ in 0..1000 {
                    if let Ok(mut tenant) = pool.get_timeout(Duration::from_micros(number * 5)) {
                        assert_eq!(tenant.swap_global(number).unwrap(), 7);
                        thread::yield_now();
                    }
                }
            });
        }
    });
    let stats = pool.stats();
    assert_eq!((stats.live, stats.waiting, stats.instances + stats.refused), (0, 0, 8000));
}

#[test]
fn limits_are_per_instance() {
    let pool = pool(2);
    let limits = Limits::new().memory(1 << 20).deadline(Duration::from_millis(100));
    let strict = pool.with_limits(limits).unwrap();
    assert_eq!(fault(strict.get().unwrap().grow(32)), FaultKind::MemoryLimit);
    assert_eq!(fault(strict.get().unwrap().spin()), FaultKind::Timeout);
    pool.get().unwrap().grow(32).unwrap();
    assert_eq!(fault(pool.get().unwrap().grow(1024)), FaultKind::MemoryLimit);
    assert_eq!(kind(pool.with_limits(Limits::new().memory(65 << 20))), ErrorKind::Setup);

    let _both = (pool.get().unwrap(), strict.get().unwrap());
    assert_eq!(kind(strict.try_get()), ErrorKind::Full);
    assert_eq!(pool.stats().faults, 3);
}

#[test]
fn a_trap_that_races_with_the_deadline_ends_its_call() {
    let pool = pool(4);
    let (done, all_done) = std::sync::mpsc::channel();
    for _ in 0..4 {
        let (pool, done) = (pool.clone(), done.clone());
        thread::spawn(move || {
            for round in 0..1000 {
                let deadline = Duration::from_micros(20 + round % 100);
                let hasty = pool.with_limits(Limits::new().memory(1 << 20).deadline(deadline));
                let mut tenant = hasty.unwrap().get().unwrap();
                let ended = tenant.count_and_trap(50_000 + 200 * round as u32);
                assert!(matches!(fault(ended), FaultKind::Abort | FaultKind::Timeout));
            }
            done.send(()).unwrap();
        });
    }
    drop(done);
    (0..4).for_each(|_| all_done.recv_timeout(Duration::from_secs(60)).expect("a call hangs"));
}

#[test]
fn a_frozen_buffer_keeps_its_slot_and_outlives_the_pool() {
    let pool = pool(1);
    let mut tenant = pool.get().unwrap();
    let buffer = tenant.copy_in(b"result").unwrap();
    let place = tenant.view(&buffer).unwrap().as_ptr();
    let frozen = Sandbox::freeze(tenant, buffer).unwrap();
    assert_eq!((frozen.as_ptr(), kind(pool.try_get())), (place, ErrorKind::Full));
    drop(frozen);

    let mut tenant = pool.try_get().unwrap();
    let stale = tenant.copy_in(b"stale").unwrap();
    tenant.reset().unwrap();
    assert_eq!(kind(Sandbox::freeze(tenant, stale)), ErrorKind::Invalid);

    let mut tenant = pool.try_get().unwrap();
    let buffer = tenant.copy_in(b"later").unwrap();
    let frozen = Sandbox::freeze(tenant, buffer).unwrap();
    drop(pool);
    thread::spawn(move || assert_eq!(frozen.as_ref(), b"later")).join().unwrap();
}

#[test]
fn pools_share_one_budget_and_keep_to_it() {
    alone(|| {
        let system = Budget::limit();
        let allowed: usize =
            std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap().trim().parse().unwrap();
        assert_eq!(system.mappings, allowed - 10_000);
        let (mut few_mappings, mut little_space) = (system, system);
        (few_mappings.mappings, little_space.address_space) = (600, 200 << 30);
        for (limit, cause) in [(few_mappings, "mappings"), (little_space, "address space")] {
            Budget::set_limit(limit);
            let pools = [pool(1_000_000), pool(1_000_000)];
            let (before, mut live) = (mappings(), Vec::new());
            let error = (0..1000).find_map(|turn| {
                let grown = pools[turn % 2].get().map(|mut tenant| {
                    tenant.grow(1).unwrap();
                    memory(&mut tenant).fill(1);
                    live.push(tenant);
                });
                grown.err()
            });
            let error = error.expect("the budget has not been enforced");
            assert!(
                error.kind() == ErrorKind::Full && error.to_string().contains(cause),
                "{error}"
            );
            assert!(live.len() > 20, "only {} instances fit", live.len());
            assert!(mappings() - before <= Budget::used().mappings);
            // Whichever pool was refused, a slot that comes back is there for the next caller.
            live.swap_remove(0);
            live.push(pools[0].get().unwrap());
            drop((live, pools));
            assert_eq!(Budget::used(), Budget::default());
        }
    });
}

#[test]
fn idle_memory_goes_back_to_the_system() {
    alone(|| {
        let pool = pool(PoolOptions::new(64).idle(Duration::from_millis(200)));
        // This one stays, and must keep neither its neighbours' pages nor lose its own.
        let mut resident_tenant = pool.get().unwrap();
        resident_tenant.store(100, 42).unwrap();
        let before = resident();
        let mut burst: Vec<_> = (0..40).map(|_| pool.get().unwrap()).collect();
        for tenant in &mut burst {
            tenant.grow(24).unwrap();
            memory(tenant).fill(1);
        }
        assert!(resident() > before + (50 << 20));
        drop(burst);
        eventually(|| resident() < before + (8 << 20) && pool.stats().slots == 1);
        assert_eq!(resident_tenant.load(100).unwrap(), 42);
        drop(resident_tenant);
        eventually(|| Budget::used() == Budget::default());
        pool.get().unwrap().load(0).unwrap();
    });
}

#[test]
fn tracing_shows_instances_faults_resets_and_waits() {
    static SEEN: Mutex<Vec<String>> = Mutex::new(Vec::new());
    struct Log;
    impl Subscriber for Log {
        fn enabled(&self, _: &Metadata<'_>) -> bool {
            true
        }
        fn new_span(&self, span: &Attributes<'_>) -> Id {
            SEEN.lock().unwrap().push(span.metadata().name().to_owned());
            Id::from_u64(1)
        }
        fn event(&self, event: &Event<'_>) {
            event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                SEEN.lock()
                    .unwrap()
                    .extend((field.name() == "message").then(|| format!("{value:?}")));
            });
        }
        fn record(&self, _: &Id, _: &Record<'_>) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }

    alone(|| {
        tracing::subscriber::set_global_default(Log).unwrap();
        let pool = pool(1);
        let mut tenant = pool.get().unwrap();
        pool.get_timeout(Duration::from_millis(1)).unwrap_err();
        tenant.trap().unwrap_err();
        drop(tenant);
        assert_eq!(*SEEN.lock().unwrap(), ["instance", "wait", "refused", "fault", "reset"]);
    });
}
