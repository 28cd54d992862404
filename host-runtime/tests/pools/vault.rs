//! Vaults. A stray access kills its process, so each case runs in a child.
//!
//! `scripts/test-mpk` runs these where there are keys.

use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::{fs, io, ptr, thread};

use wasmify_mpk::Key;
use wasmify_runtime::__private::scoped;
use wasmify_runtime::Context;
use wasmify_runtime::vault::{Vault, lock_down};

use crate::process::{again, alone, case};
use crate::stripes::{limits, striped, with_keys};
use crate::tenant::{Tenant, Thunk, pool, tenants};

type Secret = Vault<[u8; 32]>;

/// Runs a test in a child with `mprotect` and in one with a key. `survives` has the outcome of each.
fn each_way(survives: [bool; 2], test: impl FnOnce(Secret, usize)) {
    if let Some(way) = case() {
        unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
        let mut vault = Vault::new([7; 32]).unwrap();
        if way == "mprotect" {
            vault = vault.for_all_threads().unwrap();
        }
        assert_eq!(vault.has_key(), way == "key");
        let address = vault.get_mut().as_mut_ptr().expose_provenance();
        println!("started");
        return test(vault, address);
    }
    for (way, survives) in ["mprotect", "key"].into_iter().zip(survives) {
        if let ("key", Err(why), None) = (way, Key::new(), std::env::var_os("WASMIFY_TEST_MPK")) {
            return eprintln!("SKIPPED the vault with a key: {why}");
        }
        let output = again(way);
        assert!(String::from_utf8_lossy(&output.stdout).contains("started"), "{way}: {output:?}");
        let outcome = (output.status.success(), output.status.signal() == Some(libc::SIGSEGV));
        assert_eq!(outcome, (survives, !survives), "{way}: {output:?}");
    }
}

fn peek(address: usize) -> u8 {
    unsafe { ptr::with_exposed_provenance::<u8>(address).read_volatile() }
}

fn poke(address: usize) {
    unsafe { ptr::with_exposed_provenance_mut::<u8>(address).write_volatile(1) }
}

/// Whether the kernel can read the address on this thread's behalf.
fn is_open(address: usize) -> bool {
    let (_reader, writer) = io::pipe().unwrap();
    let fd = std::os::fd::AsRawFd::as_raw_fd(&writer);
    unsafe { libc::write(fd, ptr::with_exposed_provenance(address), 1) == 1 }
}

#[test]
fn a_read_of_a_private_value_is_stopped() {
    each_way([false; 2], |mut vault, address| assert_eq!(vault.private(|| peek(address)), 7));
}

#[test]
fn a_write_to_a_private_value_is_stopped() {
    each_way([false; 2], |mut vault, address| vault.private(|| poke(address)));
}

#[test]
fn a_write_to_an_immutable_value_is_stopped() {
    each_way([false; 2], |mut vault, address| vault.immutable(|_| poke(address)));
}

#[test]
fn a_read_past_an_exposed_value_is_stopped() {
    each_way([false; 2], |_vault, address| {
        let _next = Vault::new([8u8; 32]).unwrap();
        peek(address + 4096);
    });
}

#[test]
fn only_mprotect_stops_an_older_thread() {
    each_way([false, true], |mut vault, address| {
        let (go, wait) = mpsc::channel();
        let older = thread::spawn(move || wait.recv().map(|()| peek(address)));
        vault.private(|| assert_eq!((go.send(()), older.join().unwrap()), (Ok(()), Ok(7))));
    });
}

#[test]
fn access_returns_after_a_scope_and_after_a_panic() {
    each_way([true; 2], |mut vault, address| {
        vault.immutable(|value| assert_eq!((value[0], peek(address)), (7, 7)));
        let inside = || {
            assert!(!is_open(address));
            panic!("sealed");
        };
        let panic = catch_unwind(AssertUnwindSafe(|| vault.private(inside))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"sealed"));
        poke(address);
        assert_eq!(vault.get()[..2], [1, 7]);

        let (send, receive) = mpsc::channel::<Secret>();
        let born_sealed = vault.private(|| thread::spawn(move || receive.recv().unwrap().get()[1]));
        send.send(vault).unwrap();
        assert_eq!(born_sealed.join().unwrap(), 7);
    });
}

#[test]
fn any_thread_can_read_a_reference_and_vaults_outnumber_keys() {
    alone(|| {
        let (send, receive) = mpsc::channel::<&'static [u8]>();
        let older = thread::spawn(move || receive.iter().map(|bytes| bytes[5000]).sum::<u8>());
        let vaults: Vec<_> =
            (0..20).map(|_| Box::leak(Box::new(Vault::zeroed(5001).unwrap()))).collect();
        assert!(vaults.iter().filter(|vault| vault.has_key()).count() <= 2);
        for vault in vaults {
            vault.get_mut()[5000] = 1;
            send.send(vault.get()).unwrap();
        }
        drop(send);
        assert_eq!(older.join().unwrap(), 20);
        assert_eq!(Vault::zeroed(usize::MAX).unwrap_err().kind(), io::ErrorKind::OutOfMemory);
    });
}

#[test]
fn a_value_is_out_of_core_dumps_and_gone_after_a_drop() {
    each_way([true; 2], |vault, address| {
        let maps = fs::read_to_string("/proc/self/smaps").unwrap();
        let own = &maps[maps.find(&format!("{address:x}-")).unwrap()..];
        let flags = own.lines().find(|line| line.starts_with("VmFlags:")).unwrap();
        assert!(flags.contains(" dd"), "{flags}");
        drop(vault);
        assert!(!is_open(address));
        let next = Vault::zeroed(4096).unwrap();
        assert_eq!((next.get().as_ptr().addr(), next.get()), (address, &[0; 4096][..]));
    });
}

#[test]
fn the_filter_keeps_system_calls_from_opening_a_vault() {
    each_way([true; 2], |mut vault, address| {
        let pool = pool(2);
        lock_down().unwrap();
        let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let other = unsafe { libc::mmap(ptr::null_mut(), 4096, 3, private, -1, 0) }.addr();
        let (fixed, moved) = ((private | libc::MAP_FIXED) as usize, 3);
        let (this, mut copy) = (std::process::id() as usize, 0u8);
        let (local, remote) = ([(&raw mut copy).expose_provenance(), 1], [address, 1]);
        let [local, remote] = [&local, &remote].map(|it| it.as_ptr().expose_provenance());
        let call = |number, [a, b, c, d, e]: [usize; 5]| match unsafe {
            libc::syscall(number, a, b, c, d, e, 0usize)
        } {
            -1 => io::Error::last_os_error().raw_os_error(),
            _ => None,
        };
        let has_key = vault.has_key();
        vault.private(|| {
            for (number, args) in [
                (libc::SYS_mprotect, [address, 4096, 3, 0, 0]),
                (libc::SYS_mprotect, [address - (5 << 30), (5 << 30) + 4096, 3, 0, 0]),
                (libc::SYS_pkey_mprotect, [address, 4096, 3, 0, 0]),
                (libc::SYS_munmap, [address, 4096, 0, 0, 0]),
                (libc::SYS_madvise, [address, 4096, libc::MADV_DODUMP as usize, 0, 0]),
                (libc::SYS_mmap, [address, 4096, 3, fixed, usize::MAX]),
                (libc::SYS_mremap, [address, 4096, 4096, moved, other]),
                (libc::SYS_mremap, [other, 4096, 4096, moved, address]),
                (libc::SYS_process_vm_readv, [this, local, 1, remote, 1]),
                (libc::SYS_prctl, [libc::PR_SET_DUMPABLE as usize, 1, 0, 0, 0]),
            ] {
                assert_eq!(call(number, args), Some(libc::EPERM), "{number} {args:x?}");
            }
            if has_key {
                let refused = |key: &usize| {
                    call(libc::SYS_pkey_free, [*key, 0, 0, 0, 0]) == Some(libc::EPERM)
                };
                assert_eq!((1..16).filter(refused).count(), 2);
            }
            assert!(!is_open(address));
        });
        assert_eq!((vault.get(), copy), (&[7; 32], 0));

        // All else goes on: other mappings, sandboxes, new vaults and child processes.
        assert_eq!(call(libc::SYS_mprotect, [other, 4096, 1, 0, 0]), None);
        assert_eq!(call(libc::SYS_munmap, [other, 4096, 0, 0, 0]), None);
        (0..3).for_each(|_| assert_eq!(pool.get().unwrap().grow(2).unwrap(), 1));
        drop(vault);
        assert_eq!(Vault::new(3).unwrap().immutable(|value| *value), 3);
        assert!(std::process::Command::new("true").status().unwrap().success());
    });
}

#[test]
fn a_child_that_inherits_the_filter_has_vaults_of_its_own() {
    alone(|| {
        lock_down().unwrap();
        assert_eq!(Vault::new(3).unwrap().immutable(|value| *value), 3);
        if case().unwrap() != "grandchild" {
            assert!(again("grandchild").status.success());
        }
    });
}

#[test]
fn a_key_that_is_opened_to_a_thread_in_a_striped_call_stays_open() {
    with_keys(|| {
        let mut tenant = tenants(limits()).pool(striped(16)).unwrap().get().unwrap();
        let mut vault = None;
        let makes = |_: &mut Context, ()| {
            vault = thread::spawn(|| Vault::new(1u8).ok()).join().unwrap();
            Ok(0)
        };
        scoped::<_, Thunk, _>(&mut *tenant, makes, |cx, makes| cx.invoke(makes)).unwrap();
        let address = thread::scope(|it| {
            it.spawn(|| ptr::from_ref(vault.as_ref().unwrap().get()).addr()).join()
        });
        assert!(is_open(address.unwrap()) && vault.unwrap().has_key());
    });
}

#[test]
fn a_seal_holds_beside_stripes() {
    with_keys(|| {
        let mut before = Vault::new(1u8).unwrap();
        let pool = tenants(limits()).pool(striped(16)).unwrap();
        let mut after = Vault::new(2u8).unwrap();
        assert_eq!((before.has_key(), after.has_key(), pool.stats().stripes), (true, true, 13));
        let [first, second] =
            [&before, &after].map(|it| ptr::from_ref(it.get()).expose_provenance());
        before.private(|| {
            let intact = || assert_eq!((is_open(first), is_open(second)), (false, true));
            let nested = |cx: &mut Context, ()| {
                intact();
                after.private(|| cx.load(0).inspect(|_| assert!(!is_open(second))))
            };
            let mut tenant = pool.get().unwrap();
            scoped::<_, Thunk, _>(&mut *tenant, nested, |cx, nested| cx.invoke(nested)).unwrap();
            intact();
            tenant.store(1 << 30, 0).unwrap_err();
            intact();
        });
        assert_eq!((peek(first), peek(second)), (1, 2));
    });
}
