//! A guest that runs on a second thread while the host has an object.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use wasmify_runtime::__private::scoped;
use wasmify_runtime::exchange::Exchange;
use wasmify_runtime::{Context, ErrorKind};

use crate::guest::{ORIGIN, kind};
use crate::member::*;

/// The old owner keeps writing where the object was. With mutual trust that reaches the object, but
/// never during a borrow.
#[test]
fn no_guest_writes_while_the_host_borrows() {
    for (trusting, len) in
        [(false, SIZES[0]), (false, SIZES[1]), (true, SIZES[0]), (true, SIZES[1])]
    {
        let exchange = both_modes()[usize::from(trusting)].clone();
        let (mut old, mut other) = (member(&exchange), member(&exchange));
        let handle = exchange.give(filled(&exchange, len, 0xa5).unwrap(), &mut old).unwrap();
        let at = payload(&mut old, handle, false);
        let mut object: Bytes = exchange.take(&mut old, handle).unwrap();
        let (done, calls, mut changed) = (AtomicBool::new(false), AtomicUsize::new(0), false);
        thread::scope(|scope| {
            scope.spawn(|| {
                for _ in (0..1_000_000).take_while(|_| !done.load(SeqCst)) {
                    old.flicker(at, len as u32, 10).unwrap();
                    calls.fetch_add(1, SeqCst);
                }
            });
            while calls.load(SeqCst) == 0 {
                thread::yield_now();
            }
            for _ in 0..300 {
                let steady = object.read(|it| {
                    let before = it.slice(**it)?.to_vec();
                    changed |= before[0] != 0xa5;
                    thread::yield_now();
                    Ok(before.iter().all(|byte| *byte == before[0])
                        && std::hint::black_box(it).slice(**it)? == before)
                });
                assert!(steady.unwrap());
                let handle = exchange.give(object, &mut other).unwrap();
                object = exchange.take(&mut other, handle).unwrap();
            }
            done.store(true, SeqCst);
        });
        assert_eq!(changed, trusting);
    }
}

#[test]
fn with_mutual_trust_one_thread_gets_an_error_and_no_deadlock() {
    let exchange = Exchange::with_mutual_trust(CAPACITY).unwrap();
    let (mut first, mut second, mut stranger) =
        (member(&exchange), member(&exchange), guests().start().unwrap());
    let (one, mut two) = (filled(&exchange, 10, 1).unwrap(), filled(&exchange, 10, 2).unwrap());
    assert_eq!(kind(one.read(|_| first.load(ORIGIN))), ErrorKind::Invalid);
    assert_eq!(one.read(|_| two.write(|_| stranger.load(ORIGIN))).unwrap(), 0);

    let callback = |_: &mut Context, ()| {
        assert_eq!(kind(one.read(|_| Ok(()))), ErrorKind::Invalid);
        second.load(ORIGIN).map(u32::from)
    };
    scoped::<_, Thunk, _>(&mut *first, callback, |cx, thunk| cx.invoke(thunk)).unwrap();
    // It would be running already, unseen.
    let joins = |cx: &mut Context, ()| Ok(u32::from(exchange.admit(cx, 1).is_ok()));
    assert_eq!(
        scoped::<_, Thunk, _>(&mut *stranger, joins, |cx, thunk| cx.invoke(thunk)).unwrap(),
        0
    );
    assert!(holds(&one, 10, 1));
}
