//! Slots that have neighbours of other colours in place of guard regions.
//!
//! `scripts/test-mpk` runs these where there are keys, and sets `WASMIFY_TEST_MPK` so that a test
//! fails where it would otherwise be skipped.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use wasmify_mpk::{Access, Key};
use wasmify_runtime::__private::scoped;
use wasmify_runtime::exchange::{Array, Exchange, Object};
use wasmify_runtime::{Budget, Context, FaultKind, Limits, Mpk, Pool, PoolOptions, Sandbox};

use crate::guest::{ORIGIN, at, fault};
use crate::process::{alone, is_alone, status};
use crate::tenant::{GREETING, PAGE, Tenant, Thunk, base, memory, pool, tenants};

pub fn limits() -> Limits {
    Limits::new().memory(64 << 20)
}

pub fn striped(capacity: usize) -> PoolOptions {
    PoolOptions::new(capacity).mpk(Mpk::Required)
}

/// Runs a test in a process that has no stripes yet, where there can be any.
pub fn with_keys(test: impl FnOnce()) {
    let sure = is_alone() || std::env::var_os("WASMIFY_TEST_MPK").is_some();
    match (!sure).then(|| tenants(limits()).pool(striped(1))) {
        Some(Err(why)) => eprintln!("SKIPPED: {why}"),
        _ => alone(test),
    }
}

/// The same, for a test that may get stripes from the start.
fn with_pool(capacity: usize, test: impl FnOnce(Pool<Context>)) {
    with_keys(|| test(tenants(limits()).pool(striped(capacity)).unwrap()));
}

/// Has a tenant in each slot, and lets each one read and write every neighbour within its reach:
/// its zeros, its image and its last page. Gives the number of attempts.
fn probe_neighbours(pool: &Pool<Context>, grown: u32) -> usize {
    let admit = || {
        let mut tenant = pool.get().unwrap();
        let size = (tenant.grow(grown).unwrap() + grown) * PAGE;
        tenant.store(size - 4, 0x5ec2e7).unwrap();
        (base(&mut tenant), size, tenant)
    };
    let mut live: Vec<_> = (0..pool.stats().capacity).map(|_| admit()).collect();
    let slots: Vec<_> = live.iter().map(|(base, size, _)| (*base, *size)).collect();
    let mut attempts = 0;
    for &(own, _) in &slots {
        for &(other, size) in slots.iter().filter(|(other, _)| *other > own) {
            for (place, write) in
                [(0, true), (GREETING.0, false), (size / 2, false), (size - 4, true)]
            {
                let Ok(address) = u32::try_from(other - own + place as usize) else { continue };
                // A fault ends a tenant, and the only free slot is then its own.
                let at = live.iter().position(|(base, ..)| *base == own).unwrap();
                let (.., mut tenant) = live.swap_remove(at);
                let access =
                    if write { tenant.store(address, 1) } else { tenant.load(address).map(drop) };
                assert_eq!(fault(access), FaultKind::OutOfBounds, "{address:#x} from {own:#x}");
                drop(tenant);
                live.push(admit());
                attempts += 1;
            }
        }
    }
    for (_, size, tenant) in &mut live {
        assert_eq!((tenant.load(0).unwrap(), tenant.load(*size - 4).unwrap()), (0, 0x5ec2e7));
    }
    attempts
}

#[test]
fn every_slot_within_reach_traps() {
    with_pool(16, |plain| {
        let prepare = |cx: &mut Context| cx.copy_in(&vec![1u8; 1 << 20]);
        let (mapped, _) = tenants(limits()).pool_with(striped(16), prepare).unwrap();
        for (pool, grown) in [(&plain, 0), (&plain, 3), (&mapped, 2)] {
            // The first of 16 slots reaches 12 others, and so on: 114 pairs.
            assert!(probe_neighbours(pool, grown) >= 4 * 100);
        }
    });
}

#[test]
fn an_object_of_an_exchange_has_its_owners_colour() {
    with_pool(16, |pool| {
        for exchange in [Exchange::new(4 << 20), Exchange::with_mutual_trust(4 << 20)] {
            let exchange = exchange.unwrap();
            let mut live: Vec<_> = (0..16).map(|_| pool.get().unwrap()).collect();
            live.sort_by_cached_key(|tenant| tenant.view(at::<u8>(1).span(1)).unwrap().as_ptr());
            let bases: Vec<_> = live.iter_mut().map(|tenant| base(tenant)).collect();
            let [outsider, sender, other, owner, ..] = &mut live[..] else { unreachable!() };
            let mut object: Object<Array<u32>> = exchange.create(2 << 20).unwrap();
            let fill = |it: &mut wasmify_runtime::exchange::Contents<Array<u32>>| {
                **it = it.new_array(1 << 19)?;
                it.slice_mut(**it)?.fill(7);
                Ok(**it)
            };
            let array = object.write(fill).unwrap();
            exchange.admit(sender, usize::MAX).unwrap();
            exchange.admit(owner, usize::MAX).unwrap();
            let read = |cx: &mut Context, handle| {
                let offset = exchange.pointer(cx, handle, array)?.address() - ORIGIN;
                assert_eq!(cx.load(offset)?, 7);
                wasmify_runtime::Result::<_>::Ok(offset as usize)
            };
            exchange
                .lend(&object, &mut **owner, |cx, loan| {
                    let address = read(cx, loan)? + bases[3] - bases[2];
                    assert_eq!(fault(other.load(address as u32)), FaultKind::OutOfBounds);
                    Ok(())
                })
                .unwrap();
            let handle = exchange.give(object, sender).unwrap();
            let left = read(sender, handle).unwrap() + bases[1] - bases[0];
            let handle = exchange.pass(sender, handle, owner).unwrap();
            let address = read(owner, handle).unwrap() + bases[3] - bases[1];
            assert_eq!(fault(sender.load(address as u32)), FaultKind::OutOfBounds);
            assert_eq!(fault(outsider.load(left as u32)), FaultKind::OutOfBounds);
            let object: Object<Array<u32>> = exchange.take(owner, handle).unwrap();
            assert_eq!(object.read(|it| Ok(it.slice(array)?[9])).unwrap(), 7);
        }
        assert!(probe_neighbours(&pool, 70) >= 4 * 100);
    });
}

#[test]
fn ten_times_as_many_slots_fit() {
    with_keys(|| {
        let mut limit = Budget::limit();
        limit.address_space = 256 << 30;
        Budget::set_limit(limit);
        let fit = |mpk| {
            let pool = tenants(limits()).pool(PoolOptions::new(2000).mpk(mpk)).unwrap();
            let before = status("VmSize:");
            let mut live: Vec<_> = (0..2000).map_while(|_| pool.get().ok()).collect();
            assert!((status("VmSize:") - before) as u64 <= limit.address_space + (1 << 30));
            let bases: HashSet<_> = live.iter_mut().map(|tenant| base(tenant)).collect();
            assert_eq!(live.last_mut().unwrap().grow(1000).unwrap(), 1);
            bases.len()
        };
        let (guarded, striped) = (fit(Mpk::Off), fit(Mpk::Required));
        eprintln!(
            "256 GiB hold {guarded} slots of 64 MiB with guard regions and {striped} with stripes"
        );
        assert!(striped >= 10 * guarded && guarded > 50);
    });
}

#[test]
fn a_thread_that_is_older_than_the_keys_can_read_a_view() {
    with_keys(|| {
        let (views, inbox) = mpsc::channel::<&'static [u8]>();
        let older = thread::spawn(move || {
            // The kernel reads it, so no fault handler could step in.
            let (view, (mut reader, mut writer)) =
                (inbox.recv().unwrap(), std::io::pipe().unwrap());
            writer.write_all(view).unwrap();
            let mut copy = [0; 5];
            reader.read_exact(&mut copy).unwrap();
            assert_eq!((view, &copy), (&b"bytes"[..], b"bytes"));
        });
        let mut tenant = tenants(limits()).pool(striped(16)).unwrap().get().unwrap();
        let buffer = tenant.copy_in(b"bytes").unwrap();
        views.send(Box::leak(Box::new(Sandbox::freeze(tenant, buffer).unwrap()))).unwrap();
        older.join().unwrap();
    });
}

#[test]
fn a_callback_has_the_hosts_rights_and_its_caller_gets_only_its_own_back() {
    with_pool(16, |pool| {
        let mut live: Vec<_> = (0..16).map(|_| pool.get().unwrap()).collect();
        live.sort_by_cached_key(|tenant| tenant.view(at::<u8>(1).span(1)).unwrap().as_ptr());
        let [outer, inner, failing, ..] = &mut live[..] else { unreachable!() };
        let distance = (base(inner) - base(outer)) as u32;
        let mut plain = tenants(limits()).start().unwrap();
        let nested = |cx: &mut Context, ()| {
            inner.store(100, 5)?;
            assert_eq!(fault(failing.trap()), FaultKind::Abort);
            assert_eq!((memory(inner)[100], plain.load(100)?, cx.load(100)?), (5, 0, 0));
            Ok(distance + 100)
        };
        let peek = scoped::<_, Thunk, _>(&mut **outer, nested, |cx, nested| cx.load_from(nested));
        assert_eq!(fault(peek), FaultKind::OutOfBounds);
        assert_eq!(memory(inner)[100], 5);
    });
}

#[test]
fn other_users_keep_their_keys_and_their_rights() {
    with_keys(|| {
        let theirs = unsafe { libc::syscall(libc::SYS_pkey_alloc, 0, 1) };
        let their_rights = || {
            let rights: u32;
            unsafe { std::arch::asm!("rdpkru", in("ecx") 0, out("eax") rights, out("edx") _) };
            rights >> (2 * theirs) & 0b11
        };
        let limits = limits().deadline(Duration::from_millis(200));
        let pool = tenants(limits).pool(striped(16)).unwrap();
        let (key, _second) = (Key::new().unwrap(), Key::new().unwrap());
        assert!(Key::new().is_err() && pool.stats().stripes == 12);
        key.with_access(Access::Read, || {
            let intact = || assert_eq!((key.access(), their_rights()), (Access::Read, 1));
            let nested = |cx: &mut Context, ()| {
                intact();
                key.with_access(Access::None, || cx.load(0))
            };
            let mut tenant = pool.get().unwrap();
            scoped::<_, Thunk, _>(&mut *tenant, nested, |cx, nested| cx.invoke(nested)).unwrap();
            intact();
            for end in [|cx: &mut Context| cx.store(1 << 30, 0), Context::trap, Context::spin] {
                end(&mut pool.get().unwrap()).unwrap_err();
                intact();
            }
        });
        assert_eq!(key.access(), Access::ReadWrite);
    });
}

#[test]
fn a_signal_handler_leaves_a_running_guest_confined() {
    static HANDLED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: i32) {
        HANDLED.fetch_add(1, Ordering::SeqCst);
    }
    with_pool(16, |pool| {
        let mut live: Vec<_> = (0..16).map(|_| pool.get().unwrap()).collect();
        let mut slots: Vec<_> = live.iter_mut().map(|tenant| (base(tenant), tenant)).collect();
        slots.sort_by_key(|(base, _)| *base);
        let (own, neighbour, this) = (slots[0].0, slots[1].0, unsafe { libc::pthread_self() });
        unsafe { libc::signal(libc::SIGUSR2, count as *const () as usize) };
        let signals = thread::spawn(move || {
            let word = |at| unsafe {
                std::sync::atomic::AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(own + at))
            };
            crate::process::eventually(|| word(104).load(Ordering::SeqCst) == 1);
            unsafe { libc::pthread_kill(this, libc::SIGUSR2) };
            crate::process::eventually(|| HANDLED.load(Ordering::SeqCst) == 1);
            word(100).store((neighbour - own) as u32, Ordering::SeqCst);
        });
        assert_eq!(fault(slots[0].1.await_address()), FaultKind::OutOfBounds);
        signals.join().unwrap();
    });
}

#[test]
fn auto_falls_back_where_required_says_why() {
    alone(|| {
        let taken: Vec<_> = std::iter::from_fn(|| Key::new().ok()).collect();
        let auto = pool(PoolOptions::new(2).mpk(Mpk::Auto));
        assert_eq!((auto.stats().stripes, auto.get().unwrap().load(0).unwrap()), (0, 0));
        let error = tenants(limits()).pool(striped(2)).unwrap_err().to_string();
        assert!(error.contains("protection keys") && error.contains("Mpk::Auto"), "{error}");
        drop(taken);
    });
}

#[test]
fn a_thread_that_cannot_be_given_the_keys_rules_stripes_out() {
    with_keys(|| {
        let ((blocked, is_blocked), (_keep, kept)) = (mpsc::channel(), mpsc::channel::<()>());
        thread::spawn(move || unsafe {
            let mut all = mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, ptr::null_mut());
            blocked.send(()).unwrap();
            kept.recv()
        });
        is_blocked.recv().unwrap();
        let error = tenants(limits()).pool(striped(2)).unwrap_err().to_string();
        assert!(error.contains("blocks signals"), "{error}");
        assert_eq!(std::iter::from_fn(|| Key::new().ok()).collect::<Vec<_>>().len(), 15);
    });
}

#[test]
fn a_thread_that_is_in_a_handler_gets_access_after_it() {
    static INSIDE: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn dawdle(_: libc::c_int) {
        INSIDE.store(1, Ordering::SeqCst);
        // One long sleep would be stretched by each signal that interrupts it.
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(1500) {
            thread::sleep(Duration::from_millis(10));
        }
    }
    with_keys(|| {
        // The module is compiled beforehand, so that the stripes come while the handler runs.
        drop(tenants(limits()).start().unwrap());
        let (send, receive) = mpsc::channel::<Sandbox<Context>>();
        let thread = thread::spawn(move || {
            // SAFETY: the stack is never freed, and the handler only stores and sleeps.
            unsafe {
                let room = vec![0u8; 256 << 10].leak();
                let (ss_sp, ss_size) = (room.as_mut_ptr().cast(), room.len());
                libc::sigaltstack(&libc::stack_t { ss_sp, ss_size, ss_flags: 0 }, ptr::null_mut());
                let mut action: libc::sigaction = mem::zeroed();
                action.sa_sigaction = (dawdle as *const ()).addr();
                action.sa_flags = libc::SA_ONSTACK;
                libc::sigaction(libc::SIGUSR2, &action, ptr::null_mut());
                libc::raise(libc::SIGUSR2);
            }
            let tenant = receive.recv().unwrap();
            tenant.get(at::<u8>(GREETING.0)).unwrap()
        });
        crate::process::eventually(|| INSIDE.load(Ordering::SeqCst) == 1);
        send.send(tenants(limits()).pool(striped(4)).unwrap().get().unwrap()).unwrap();
        assert_eq!(thread.join().unwrap(), b'h');
    });
}
