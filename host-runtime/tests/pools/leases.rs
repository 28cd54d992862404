//! Pools under tokio.

use std::sync::mpsc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use wasmify_runtime::{Context, ErrorKind, FaultKind, Limits, Result};

use crate::guest::{ORIGIN, fault, kind};
use crate::residue::{Pristine, hide, pools};
use crate::tenant::{Tenant, base, pool};

/// On one thread, so that whatever stalls the executor stalls the test.
fn block_on(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async { timeout(Duration::from_secs(120), test).await.unwrap() });
}

#[test]
fn a_dropped_future_stops_its_guest_and_leaves_nothing() {
    type Stall = fn(&mut Context) -> Result<()>;
    let many_calls: Stall = |cx| loop {
        cx.load(0)?;
    };
    let sleeps: Stall =
        |cx| (128..176).step_by(4).try_for_each(|at| cx.store(at, 0)).and(cx.sleep());
    block_on(async {
        for pool in pools(1, &Limits::new()) {
            let pristine = std::sync::Arc::new(Pristine::of(&pool));
            for stall in [Context::spin, many_calls, sleeps] {
                let (mut lease, (report, outcome)) = (pool.acquire().await, mpsc::channel());
                let hidden = lease.run(|tenant| {
                    hide(tenant);
                    Ok(base(tenant))
                });
                let slot = hidden.await.unwrap();
                let (started, mut has_started) = (report.clone(), false);
                let mut running = Box::pin(lease.run(move |tenant| {
                    started.send(Ok(())).unwrap();
                    report.send(stall(tenant)).unwrap();
                    Ok(())
                }));
                while !has_started {
                    has_started = outcome.try_recv().is_ok();
                    assert!(timeout(Duration::from_millis(3), &mut running).await.is_err());
                }
                drop(running);
                assert_eq!(fault(lease.run(|_| Ok(())).await), FaultKind::Cancelled);

                // The first lease still exists, and the slot comes back all the same.
                let (mut next, pristine) = (pool.acquire().await, pristine.clone());
                assert_eq!(fault(outcome.try_recv().unwrap()), FaultKind::Cancelled);
                let checked = next.run(move |tenant| {
                    pristine.check(tenant);
                    Ok(base(tenant))
                });
                assert_eq!(checked.await.unwrap(), slot);
            }
        }
    });
}

#[test]
fn tasks_wait_time_out_or_are_refused() {
    let pool = pool(1);
    block_on(async {
        let held = pool.acquire().await;
        assert_eq!(kind(pool.try_acquire()), ErrorKind::Full);
        assert_eq!(kind(pool.acquire_timeout(Duration::from_millis(5)).await), ErrorKind::Full);
        let tasks = (0..20).map(|number| {
            let pool = pool.clone();
            tokio::spawn(
                async move { pool.acquire().await.run(move |t| t.swap_global(number)).await },
            )
        });
        let tasks: Vec<_> = tasks.collect();
        while pool.stats().waiting < 20 {
            sleep(Duration::from_millis(1)).await;
        }
        // The first is let in, and is gone before it knows.
        drop(held);
        tasks[0].abort();
        for task in tasks.into_iter().skip(1) {
            assert_eq!(task.await.unwrap().unwrap(), 7);
        }
    });
    assert_eq!((pool.stats().live, pool.stats().instances), (0, 19));
}

#[test]
fn a_lease_keeps_its_instance_until_it_is_frozen() {
    block_on(async {
        let pool = pool(1);
        let mut lease = pool.acquire().await;
        let buffer = lease.run(|tenant| tenant.copy_in(b"abcd")).await.unwrap();
        let offset = buffer.ptr().address() - ORIGIN;
        lease.run(move |tenant| tenant.store(offset, u32::from_le_bytes(*b"wxyz"))).await.unwrap();
        assert_eq!(*lease.freeze(buffer).unwrap(), *b"wxyz");

        let limits = Limits::new().memory(1 << 20).deadline(Duration::from_millis(20));
        let mut lease = pool.with_limits(limits).unwrap().acquire().await;
        assert_eq!(fault(lease.run(|tenant| tenant.spin()).await), FaultKind::Timeout);
        lease.run(|tenant| tenant.reset()).await.unwrap();
        assert_eq!(lease.finish(|mut tenant| tenant.swap_global(0)).await.unwrap(), 7);
        assert_eq!(pool.stats().live, 0);
    });
}

#[test]
fn a_panic_reaches_the_task_and_returns_the_slot() {
    block_on(async {
        let pool = pool(1);
        let mut lease = pool.acquire().await;
        let panics =
            async move { lease.run::<()>(|_| std::panic::resume_unwind(Box::new(5))).await };
        let panic = tokio::spawn(panics).await.unwrap_err().into_panic();
        assert_eq!((panic.downcast_ref(), pool.stats().live), (Some(&5), 0));
    });
}
