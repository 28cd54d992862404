//! Guests that use what is not theirs.

use wasmify_runtime::exchange::{Exchange, Object};
use wasmify_runtime::{ErrorKind, Limits, Ptr};

use crate::guest::{ORIGIN, kind};
use crate::member::*;

const EFAULT: u32 = 21;

#[test]
fn an_old_owner_neither_reads_nor_writes() {
    for (len, to_host) in SIZES.into_iter().flat_map(|len| [(len, false), (len, true)]) {
        let exchange = enforced();
        let (mut old, mut new) = (guests().start().unwrap(), member(&exchange));
        let buffer = old.alloc::<u8>(len).unwrap();
        exchange.admit(&mut old, usize::MAX).unwrap();
        let handle = exchange.give(filled(&exchange, len, 0xa5).unwrap(), &mut old).unwrap();
        let (at, size) = (payload(&mut old, handle, false), len as u32);
        assert!(sees(&mut old, 0xa5) && !sees(&mut new, 0xa5));
        let moved = match to_host {
            true => Err(exchange.take(&mut old, handle).unwrap()),
            false => Ok(exchange.pass(&mut old, handle, &mut new).unwrap()),
        };

        assert_eq!((old.load(at).unwrap(), old.load(at + size - 1).unwrap()), (0, 0));
        old.copy(buffer.ptr().address(), at, size).unwrap();
        assert!(old.view(&buffer).unwrap().iter().all(|byte| *byte == 0));
        assert_eq!((old.print(at, size).unwrap(), old.stderr()), (EFAULT, &[][..]));
        assert!(!sees(&mut old, 0xa5));
        assert_eq!(sees(&mut new, 0xa5), !to_host);

        old.store(at, 1).unwrap();
        old.fill(at - PAYLOAD, 2, size).unwrap();
        old.copy(at, buffer.ptr().address(), size).unwrap();
        assert_eq!(old.random(at, size).unwrap(), EFAULT);
        let object = moved.map_or_else(|object| object, |it| exchange.take(&mut new, it).unwrap());
        assert!(holds(&object, len, 0xa5));
    }
}

#[test]
fn an_owners_writes_move_with_the_object() {
    for (exchange, len) in both_modes().iter().flat_map(|it| SIZES.map(|len| (it, len))) {
        let (mut first, mut second) = (member(exchange), member(exchange));
        let handle = exchange.give(filled(exchange, len, 1).unwrap(), &mut first).unwrap();
        let at = payload(&mut first, handle, false);
        first.fill(at, 2, len as u32).unwrap();
        let handle = exchange.pass(&mut first, handle, &mut second).unwrap();
        let at = payload(&mut second, handle, false);
        assert_eq!(second.load(at + len as u32 - 1).unwrap(), 2);
        second.fill(at, 3, len as u32).unwrap();
        assert!(holds(&exchange.take(&mut second, handle).unwrap(), len, 3));
    }
}

#[test]
fn a_write_to_a_loan_reaches_nobody() {
    for len in SIZES {
        let exchange = enforced();
        let (mut writer, mut reader) = (member(&exchange), member(&exchange));
        let object = filled(&exchange, len, 0xa5).unwrap();
        let scope = |cx: &mut wasmify_runtime::Context, loan| {
            let at = payload(cx, loan, true);
            assert_eq!(cx.load(at + len as u32 - 1)?, 0xa5);
            cx.fill(at - PAYLOAD, 0x11, len as u32)?;
            cx.store(at + len as u32 - 1, 0x11)?;
            assert!(holds(&object, len, 0xa5));
            exchange
                .lend(&object, &mut *reader, |cx, _| Ok((sees(cx, 0xa5), sees(cx, 0x11))))
                .map(|seen| assert_eq!(seen, (true, false)))?;

            assert_eq!((cx.open(loan, ROOT, false)?, cx.release(loan)?), (0, false));
            assert_eq!(kind(exchange.take::<[u32; 2]>(cx, loan)), ErrorKind::Invalid);
            assert_eq!(kind(exchange.pass(cx, loan, &mut reader)), ErrorKind::Invalid);
            assert_eq!(kind(exchange.lend(&object, cx, |_, _| Ok(()))), ErrorKind::Invalid);
            Ok(loan)
        };
        let loan = exchange.lend(&object, &mut *writer, scope).unwrap();
        assert_eq!(writer.open(loan, ROOT, true).unwrap(), 0);
        assert!(!sees(&mut writer, 0xa5) && !sees(&mut reader, 0xa5) && holds(&object, len, 0xa5));
    }
}

#[test]
fn forged_stale_and_moved_handles_are_errors() {
    for exchange in both_modes() {
        let (mut guest, mut other) = (member(&exchange), member(&exchange));
        let give = |to: &mut _| exchange.give(filled(&exchange, 100, 9).unwrap(), to).unwrap();
        let (moved, foreign) = (give(&mut guest), give(&mut other));
        exchange.pass(&mut guest, moved, &mut other).unwrap();
        let freed = give(&mut guest);
        assert!(guest.release(freed).unwrap());
        let live = give(&mut guest);
        for bad in [0, 1, u64::MAX, live ^ 1, live ^ 1 << 16, live ^ 1 << 63, moved, freed, foreign]
        {
            assert_eq!(
                (guest.open(bad, ROOT, false).unwrap(), guest.release(bad).unwrap()),
                (0, false)
            );
            assert_eq!(kind(exchange.take::<[u32; 2]>(&mut guest, bad)), ErrorKind::Invalid);
            assert_eq!(kind(exchange.pass(&mut guest, bad, &mut other)), ErrorKind::Invalid);
        }
        assert_eq!(
            [(ROOT + 4, false), (ROOT, true)]
                .map(|(root, lent)| guest.open(live, root, lent).unwrap()),
            [0; 2]
        );
        assert_eq!(kind(exchange.take::<[u8; 4096]>(&mut guest, live)), ErrorKind::Invalid);
        assert_eq!(kind(enforced().take::<[u32; 2]>(&mut guest, live)), ErrorKind::Invalid);
        let stranger = exchange.give(filled(&enforced(), 1, 1).unwrap(), &mut guest).unwrap_err();
        assert!(stranger.error.kind() == ErrorKind::Invalid && holds(&stranger.object, 1, 1));
        assert!(holds(&exchange.take(&mut guest, live).unwrap(), 100, 9));
    }
}

#[test]
fn a_quota_bounds_what_a_guest_is_given_and_what_it_makes() {
    for exchange in both_modes() {
        let (mut small, mut large) = (guests().start().unwrap(), member(&exchange));
        assert_eq!(small.create(8, 8).unwrap(), 0);
        exchange.admit(&mut small, 4096).unwrap();
        let refused = exchange.give(filled(&exchange, 5000, 1).unwrap(), &mut small).unwrap_err();
        assert_eq!(refused.error.kind(), ErrorKind::Limit);
        let handle = exchange.give(refused.object, &mut large).unwrap();
        assert_eq!(kind(exchange.pass(&mut large, handle, &mut small)), ErrorKind::Limit);
        assert!(holds(&exchange.take(&mut large, handle).unwrap(), 5000, 1));

        let made: Vec<_> =
            (0..100).map(|_| small.create(8, 8).unwrap()).filter(|it| *it != 0).collect();
        assert_eq!((made.len(), exchange.used()), (4096 / 64, 4096));
        assert!(small.release(made[0]).unwrap() && small.create(8, 8).unwrap() != 0);
        for (root, room) in [(u32::MAX, u32::MAX), (8, u32::MAX), (8, CAPACITY as u32)] {
            assert_eq!(large.create(root, room).unwrap(), 0);
        }
        assert_eq!((0..70_000).filter(|_| large.create(0, 0).unwrap() != 0).count(), 65_536);
        assert_eq!(kind(exchange.create::<u8>(usize::MAX)), ErrorKind::Limit);
    }
}

#[test]
fn what_a_guest_makes_is_zeros_whatever_was_there() {
    for len in SIZES {
        let exchange = enforced();
        let mut guest = member(&exchange);
        drop(filled(&exchange, len, 0xa5));
        let end = guest.size().unwrap();
        guest.fill(ORIGIN + (1 << 16), 0xa5, end - (1 << 16)).unwrap();
        let handle = guest.create(ROOT, len as u32).unwrap();
        let mut object: Bytes = exchange.take(&mut guest, handle).unwrap();
        let zeros = object.write(|it| {
            let all = it.new_array::<u8>(len)?;
            Ok(it.is_empty() && it.slice(all)?.iter().all(|byte| *byte == 0))
        });
        assert!(zeros.unwrap());
    }
}

#[test]
fn views_exclude_the_window() {
    for exchange in both_modes() {
        let mut guest = member(&exchange);
        let handle = exchange.give(filled(&exchange, 100, 0).unwrap(), &mut guest).unwrap();
        let start = payload(&mut guest, handle, false) - PAYLOAD;
        let at = Ptr::<u8>::from_address;
        for (first, len) in [
            (start, 1),
            (start - 1, 2),
            (start + CAPACITY as u32 - 1, 1),
            (ORIGIN + 8, start - ORIGIN),
        ] {
            assert_eq!(kind(guest.view(at(first).span(len as usize))), ErrorKind::Invalid);
            assert_eq!(kind(guest.views_mut([at(first).span(len as usize)])), ErrorKind::Invalid);
        }
        guest.view_mut(at(start - 4).span(4)).unwrap().fill(b'a');
        assert_eq!(kind(guest.view_c_str(at(start - 4))), ErrorKind::Invalid);
    }
}

#[test]
fn admission_has_its_limits() {
    let exchange = enforced();
    let mut guest = guests().limits(Limits::new().memory(CAPACITY)).start().unwrap();
    assert_eq!(kind(exchange.admit(&mut guest, 1)), ErrorKind::Limit);
    assert_eq!(guest.load(ORIGIN).unwrap(), 0);
    assert_eq!(kind(exchange.admit(&mut member(&exchange), 1)), ErrorKind::Invalid);
    assert_eq!(kind(guests().pool_with(1, |cx| exchange.admit(cx, 1))), ErrorKind::Setup);
    assert_eq!([0, usize::MAX].map(|size| kind(Exchange::new(size))), [ErrorKind::Invalid; 2]);
    let _: Object<u8> = exchange.create(0).unwrap();
}
