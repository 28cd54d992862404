//! Snapshots after the user's own set-up.

use std::collections::HashSet;
use std::sync::Arc;

use wasmify_runtime::__private::{Handle, builder, call, callback, scoped};
use wasmify_runtime::{Context, Error, ErrorKind, FaultKind, Limits, PoolOptions};

use crate::guest::{self, at, fault, kind};
use crate::tenant::{PAGE, Tenant, Thunk, pool, tenants};

#[test]
fn what_the_set_up_made_works_in_every_instance_and_nowhere_else() {
    for len in [10, 3 << 20] {
        let words: Vec<_> = (0..len).map(|at| (at % 251) as u8).collect();
        let prepare = |cx: &mut Context| cx.copy_in(&words);
        let (pool, dictionary) = tenants(Limits::new()).pool_with(2, prepare).unwrap();
        for _ in 0..3 {
            let (mut one, other) = (pool.get().unwrap(), pool.get().unwrap());
            assert!(one.view(&dictionary).unwrap() == words);
            one.view_mut(&dictionary).unwrap().fill(1);
            assert!(other.view(&dictionary).unwrap() == words);

            let own = one.copy_in(&[dictionary.ptr()]).unwrap();
            assert!(own.ptr().address() > dictionary.ptr().address(), "the allocator forgets");
            assert_eq!(kind(other.get(own.ptr())), ErrorKind::Invalid);
            one.reset().unwrap();
            assert_eq!(kind(one.get(own.ptr())), ErrorKind::Invalid);
            assert!(one.view(&dictionary).unwrap() == words);
        }
        let (twin, _) = tenants(Limits::new()).pool_with(1, prepare).unwrap();
        for stranger in [twin.get(), tenants(Limits::new()).start()] {
            assert_eq!(kind(stranger.unwrap().view(&dictionary)), ErrorKind::Invalid);
        }
        drop(dictionary);
        let mut tenant = pool.get().unwrap();
        assert_eq!(tenant.load(guest::FREES).unwrap(), 0, "a snapshot's buffer has been freed");
    }
}

#[test]
fn what_an_instance_attaches_to_a_handle_of_the_snapshot_ends_with_that_instance() {
    let (early, late) = (Arc::new(()), Arc::new(()));
    let prepare = |cx: &mut Context| {
        let handle = Handle::new(cx, at(64), |_, _| Ok(()));
        handle.keep(cx, early.clone());
        Ok(handle)
    };
    let (pool, handle) = tenants(Limits::new()).pool_with(1, prepare).unwrap();
    let tenant = pool.get().unwrap();
    handle.keep(&tenant, late.clone());
    assert_eq!([&early, &late].map(Arc::strong_count), [2, 2]);
    drop(tenant);
    assert_eq!([&early, &late].map(Arc::strong_count), [2, 1]);
}

#[test]
fn instances_draw_different_random_numbers() {
    let (pool, ()) = tenants(Limits::new()).pool_with(1, |cx| cx.store(100, 1)).unwrap();
    let drawn: HashSet<_> = (0..20).map(|_| pool.get().unwrap().draw().unwrap()).collect();
    assert_eq!(drawn.len(), 20);
}

#[test]
fn entropy_enters_a_snapshot_only_on_request() {
    let error = tenants(Limits::new()).pool_with(1, |cx| cx.draw()).unwrap_err();
    assert!(error.kind() == ErrorKind::Setup && error.to_string().contains("share_entropy"));
    let options = PoolOptions::new(1).share_entropy();
    let (pool, seed) = tenants(Limits::new()).pool_with(options, |cx| cx.draw()).unwrap();
    assert_eq!(pool.get().unwrap().get(at::<u64>(64)).unwrap(), seed);
}

#[test]
fn constructors_that_draw_entropy_run_in_each_instance() {
    let random = r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#;
    let items = r#"(func (export "_initialize")
        (drop (call $random (call $address32 (i32.const 64)) (i32.const 8))))"#;
    let module = guest::module(random, items, &[], guest::ALLOCATE);
    let pool = builder::<Context>(module).pool(PoolOptions::new(1).heap(1 << 20)).unwrap();
    let seed = |_| pool.get().unwrap().get(at::<u64>(64)).unwrap();
    assert_eq!((0..5).map(seed).collect::<HashSet<_>>().len(), 5);
}

#[test]
fn a_callback_may_serve_the_set_up_but_not_outlast_it() {
    let used = |cx: &mut Context| scoped::<_, Thunk, _>(cx, |_, ()| Ok(5), |cx, f| cx.invoke(f));
    let (pool, answer) = tenants(Limits::new()).pool_with(1, used).unwrap();
    let mut tenant = pool.get().unwrap();
    assert_eq!((answer, tenant.table_size().unwrap(), used(&mut tenant).unwrap()), (5, 2, 5));

    let kept = |cx: &mut Context| callback::<_, Thunk>(cx, |_, ()| Ok(5));
    let error = tenants(Limits::new()).pool_with(1, kept).unwrap_err();
    assert!(error.to_string().contains("cannot hold a callback"), "{error}");
}

#[test]
fn a_set_up_that_fails_gives_no_pool() {
    let failing = |_: &mut Context| Err::<(), _>(Error::host("no dictionary"));
    assert_eq!(kind(tenants(Limits::new()).pool_with(1, failing)), ErrorKind::Host);
    let ignoring = |cx: &mut Context| Ok(cx.trap().is_err());
    assert_eq!(fault(tenants(Limits::new()).pool_with(1, ignoring)), FaultKind::Abort);
    assert_eq!(kind(tenants(Limits::new()).pool(0)), ErrorKind::Setup);
    assert_eq!(fault(tenants(Limits::new().memory(100)).pool(1)), FaultKind::MemoryLimit);
}

#[test]
fn a_heap_is_there_from_the_start_and_counts_against_each_limit() {
    let pool = pool(PoolOptions::new(1).heap(8 << 20));
    assert!(pool.get().unwrap().grow(0).unwrap() * PAGE > 8 << 20);
    let small = pool.with_limits(Limits::new().memory(1 << 20)).unwrap();
    assert_eq!(fault(small.get()), FaultKind::MemoryLimit);
    assert_eq!(
        kind(tenants(Limits::new()).pool(PoolOptions::new(1).heap(1 << 30))),
        ErrorKind::Limit
    );
    pool.try_get().unwrap();
}

#[test]
fn a_library_with_exceptions_has_a_pool_too() {
    let items = r#"(tag $tag (param i32))
        (func (export "catch") (param i32) (result i32)
            (block $caught (result i32) (try_table (catch $tag $caught) (throw $tag (local.get 0))) (i32.const 0)))"#;
    let module = guest::module("", items, &["catch"], guest::ALLOCATE);
    let prepare = |cx: &mut Context| cx.copy_in(&vec![9u8; 1 << 20]);
    let (pool, nines) = builder::<Context>(module).pool_with(3, prepare).unwrap();
    for round in 0..4u32 {
        for mut tenant in (0..3).map(|_| pool.get().unwrap()).collect::<Vec<_>>() {
            assert_eq!(call::<_, u32>(&mut tenant, 0, (round,)).unwrap(), round);
            assert!(tenant.view(&nines).unwrap().iter().all(|byte| *byte == 9));
            tenant.view_mut(&nines).unwrap().fill(1);
        }
    }
}
