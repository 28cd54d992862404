//! A wipe restores every byte, whichever way it learns of the written pages.

#![expect(clippy::undocumented_unsafe_blocks, reason = "each test owns the memory that it touches")]

use std::process::Command;
use std::sync::Arc;
use std::{env, slice, thread};

use super::{Arena, FaultCount, Image};
use crate::system::page_size;

const PAGES: usize = 48;

/// Has tenants write to seeded places. `first` runs when the slot has been made.
fn serve_tenants(first: impl FnOnce()) {
    let size = PAGES * page_size();
    let original: Vec<u8> = (0..size).map(|at| u8::from(at / page_size() % 5 == 2)).collect();
    let arena = Arena::new(2 * size, 2 * size, 0, 1, None);
    let mut slot = arena.take(Arc::new(Image::new(&original))).unwrap();
    let mut state = 1u32;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 8) as usize % limit
    };
    first();
    for tenant in 0..3000 {
        // Most tenants write where the last one did, so that their count of faults stays.
        let reach = if below(16) == 0 { size } else { 3 * page_size() };
        (0..4).for_each(|_| unsafe { slot.base().add(below(reach)).write_volatile(0xAA) });
        if below(64) == 0 {
            slot.grow(2 * size).unwrap();
            let last = unsafe { slot.base().add(2 * size - 1) };
            assert_eq!(unsafe { last.replace(0xBB) }, 0, "tenant {tenant}");
        }
        let keep = if below(32) == 0 { page_size() } else { size };
        unsafe { slot.wipe(keep, FaultCount::now()) }.unwrap();
        let memory = unsafe { slice::from_raw_parts(slot.base(), slot.size()) };
        assert!(memory == original, "tenant {tenant} has left something");
    }
}

/// Runs the calling test again in a process of its own, since it changes the whole process.
fn alone(scenario: fn()) {
    if env::var_os("IS_ALONE").is_some() {
        return scenario();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env("IS_ALONE", "1")
        .output()
        .unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(stdout.contains(" 1 passed"), "{stdout}");
}

#[test]
fn a_wipe_by_the_count_of_faults_leaves_nothing() {
    serve_tenants(|| {});
}

#[test]
fn a_wipe_without_the_page_map_leaves_nothing() {
    alone(|| {
        serve_tenants(|| {
            assert!(FaultCount::now().is_some());
            // With no descriptor to be had, `/proc` is as good as missing.
            let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &none) }, 0);
        });
    });
}

#[test]
fn a_count_of_faults_proves_nothing_once_another_thread_has_locked_all_memory() {
    alone(|| {
        let witness = FaultCount::now().unwrap().witness;
        // This is what `mlockall` does first, and it needs no more than the usual limit.
        let lock = move || unsafe { libc::mlock(witness as *const _, page_size()) };
        assert_eq!(thread::spawn(lock).join().unwrap(), 0);
        assert_eq!(FaultCount::now(), None);
    });
}
