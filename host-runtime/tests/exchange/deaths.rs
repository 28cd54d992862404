//! Sandboxes that end while objects are on their way.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use wasmify_runtime::__private::scoped;
use wasmify_runtime::{Context, ErrorKind, Limits, Sandbox};

use crate::guest::{ORIGIN, kind};
use crate::member::*;

const ENDS: [fn(&mut Sandbox<Context>); 5] = [
    |it| drop(it.trap().unwrap_err()),
    |it| drop(it.spin().unwrap_err()),
    |it| it.reset().unwrap(),
    |it| *it = guests().start().unwrap(),
    |it| {
        let panics = |_: &mut Context, ()| std::panic::resume_unwind(Box::new(()));
        let call = || scoped::<_, Thunk, _>(&mut **it, panics, |cx, thunk| cx.invoke(thunk));
        catch_unwind(AssertUnwindSafe(call)).unwrap_err();
    },
];

/// The object goes from the host to a sender, to a receiver and back. One of the two ends before
/// one of the steps.
#[test]
fn a_crash_at_each_step_of_a_hand_over_frees_only_what_the_dead_one_has() {
    let limits = Limits::new().memory(64 << 20).deadline(Duration::from_millis(3));
    for (exchange, len) in
        both_modes().iter().flat_map(|it| [SIZES[0], SIZES[1]].map(|len| (it, len)))
    {
        for (end, step, victim) in (0..40).map(|case| (case / 8, case / 2 % 4, case % 2)) {
            let limits = if end == 1 { limits.clone() } else { Limits::new() };
            let mut pair = [(); 2].map(|()| guests().limits(limits.clone()).start().unwrap());
            pair.iter_mut().for_each(|it| exchange.admit(it, usize::MAX).unwrap());
            let strike =
                |pair: &mut [_; 2], now| (now == step).then(|| ENDS[end](&mut pair[victim]));

            let journey = |[sender, receiver]: [Sandbox<Context>; 2]| {
                let mut pair = [sender, receiver];
                let object = filled(exchange, len, 0xa5).unwrap();
                strike(&mut pair, 0);
                let handle = match exchange.give(object, &mut pair[0]) {
                    Ok(handle) => handle,
                    Err(refused) => return (Some(refused.object), pair),
                };
                strike(&mut pair, 1);
                let [sender, receiver] = &mut pair;
                let Ok(handle) = exchange.pass(sender, handle, receiver) else {
                    return (exchange.take(sender, handle).ok(), pair);
                };
                strike(&mut pair, 2);
                let object = exchange.take(&mut pair[1], handle).ok();
                strike(&mut pair, 3);
                (object, pair)
            };
            let (object, _pair) = journey(pair);
            let owner_ended = matches!((step, victim), (1, 0) | (2, 1));
            assert_eq!(object.is_none(), owner_ended, "end {end}, step {step}, victim {victim}");
            assert!(object.is_none_or(|object| holds(&object, len, 0xa5)));
            assert_eq!(exchange.used(), 0);
        }
    }
}

#[test]
fn a_loan_is_settled_however_its_scope_ends() {
    for (exchange, len) in both_modes().iter().flat_map(|it| SIZES.map(|len| (it, len))) {
        let (object, mut borrower) = (filled(exchange, len, 0xa5).unwrap(), member(exchange));
        let mut handle = 0;
        let panics = |_: &mut Context, loan| -> wasmify_runtime::Result<()> {
            handle = loan;
            std::panic::resume_unwind(Box::new(()))
        };
        catch_unwind(AssertUnwindSafe(|| exchange.lend(&object, &mut *borrower, panics)))
            .unwrap_err();
        assert_eq!(borrower.open(handle, ROOT, true).unwrap(), 0);
        assert_eq!(
            kind(exchange.lend(&object, &mut *borrower, |cx, _| cx.trap())),
            ErrorKind::Fault
        );
        drop(borrower);
        assert!(holds(&object, len, 0xa5));
    }
}

#[test]
fn a_slots_next_tenant_has_nothing_mapped() {
    for (exchange, crashes) in both_modes().iter().flat_map(|it| [(it, false), (it, true)]) {
        let pool = guests().pool(1).unwrap();
        let (mut tenant, lent) = (pool.get().unwrap(), filled(exchange, SIZES[1], 0xa5).unwrap());
        exchange.admit(&mut tenant, usize::MAX).unwrap();
        for len in SIZES {
            exchange.give(filled(exchange, len, 0xa5).unwrap(), &mut tenant).unwrap();
        }
        let _ =
            exchange.lend(&lent, &mut *tenant, |cx, _| if crashes { cx.trap() } else { Ok(()) });
        drop(tenant);

        // These lie where the tenant's objects were.
        let others = SIZES.map(|len| filled(exchange, len, 0xa5).unwrap());
        let mut next = pool.get().unwrap();
        assert_eq!(next.create(8, 8).unwrap(), 0);
        let all = next.alloc::<u8>(0).unwrap().ptr().address();
        std::mem::forget(next.read_from(std::io::empty(), 2 * CAPACITY).unwrap());
        assert!(next.size().unwrap() as usize > CAPACITY && !sees(&mut next, 0xa5));
        let end = ORIGIN + next.size().unwrap();
        next.fill(all, 1, end - all).unwrap();
        assert!(others.iter().zip(SIZES).all(|(object, len)| holds(object, len, 0xa5)));
        assert!(holds(&lent, SIZES[1], 0xa5) && pool.stats().retired == 0);
    }
}
