//! A slot's next tenant finds nothing of the last one's.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{ptr, thread};

use wasmify_runtime::__private::{builder, call, callback, mark_remapped};
use wasmify_runtime::{Context, FaultKind, Limits, Mpk, Pool, PoolOptions, Sandbox};

use crate::guest::{self, STACK_TOP, fault};
use crate::process::alone;
use crate::tenant::{GREETING, PAGE, Tenant, Thunk, base, memory, pool, tenants};

const SECRET: u8 = 0xa5;
/// How far a tenant grows: 4 MiB, which is more than a slot keeps by default.
const GROWN: u32 = 64;

/// What each of a pool's instances must start with.
pub struct Pristine {
    memory: Vec<u8>,
    global: u64,
}

impl Pristine {
    /// From the first instance in a new slot.
    pub fn of(pool: &Pool<Context>) -> Self {
        let mut first = pool.get().unwrap();
        let memory = memory(&mut first).to_vec();
        assert!(memory[GREETING.0 as usize..].starts_with(GREETING.1));
        Self { memory, global: first.swap_global(0).unwrap() }
    }

    /// Also grows the instance, to look at the pages that an earlier tenant has grown.
    #[track_caller]
    pub fn check(&self, cx: &mut Context) {
        assert!(cx.fault().is_none() && cx.stderr().is_empty());
        assert!(memory(cx) == self.memory, "the memory differs from the snapshot");
        assert_eq!(cx.load(0).unwrap(), 0);
        assert_eq!(cx.swap_global(0).unwrap(), self.global);
        assert_eq!((cx.stack_pointer().unwrap(), cx.table_size().unwrap()), (STACK_TOP, 2));
        assert_eq!(cx.invoke(Thunk::from_address(1)).unwrap(), 1);
        cx.grow(GROWN).unwrap();
        assert!(memory(cx)[self.memory.len()..].iter().all(|byte| *byte == 0));
    }
}

pub fn hide(cx: &mut Context) {
    cx.grow(GROWN).unwrap();
    cx.hide(SECRET.into()).unwrap();
    assert!(memory(cx).iter().all(|byte| *byte == SECRET) && !cx.stderr().is_empty());
}

/// A pool for each way in which a slot is wiped or restored.
pub fn pools(capacity: usize, limits: &Limits) -> Vec<Pool<Context>> {
    let (usual, builder) =
        (PoolOptions::new(capacity), || tenants(limits.clone().memory(64 << 20)));
    let plain = [0, 64 << 10, 2 << 20, 64 << 20].map(|bytes| usual.clone().keep_resident(bytes));
    let mut pools: Vec<_> = plain.map(|options| builder().pool(options).unwrap()).into();
    for (options, len) in
        [(usual.clone(), 100_000), (usual.clone(), 1 << 20), (usual.mpk(Mpk::Auto), 1 << 20)]
    {
        let prepare = |cx: &mut Context| {
            cx.swap_global(99)?;
            let filled = cx.copy_in(&vec![0x11u8; len])?;
            cx.view_mut(guest::at::<u8>(GREETING.0).span(5))?.copy_from_slice(GREETING.1);
            Ok(filled)
        };
        pools.push(builder().pool_with(options, prepare).unwrap().0);
    }
    pools
}

/// Runs `tenancy` in each kind of pool, and then looks into the same slot.
fn leaves_nothing(limits: &Limits, tenancy: impl Fn(Sandbox<Context>)) {
    for pool in pools(1, limits) {
        let pristine = Pristine::of(&pool);
        for _ in 0..2 {
            let mut first = pool.get().unwrap();
            let slot = base(&mut first);
            tenancy(first);
            let mut next = pool.get().unwrap();
            assert_eq!(base(&mut next), slot, "the slot is not used again");
            pristine.check(&mut next);
        }
        let past_the_end = pristine.memory.len() as u32;
        assert_eq!(fault(pool.get().unwrap().load(past_the_end)), FaultKind::OutOfBounds);
    }
}

#[test]
fn after_a_return() {
    leaves_nothing(&Limits::new(), |mut tenant| hide(&mut tenant));
}

#[test]
fn after_a_trap() {
    leaves_nothing(&Limits::new(), |mut tenant| {
        hide(&mut tenant);
        assert_eq!(fault(tenant.trap()), FaultKind::Abort);
    });
}

#[test]
fn after_a_deadline() {
    leaves_nothing(&Limits::new().deadline(Duration::from_millis(250)), |mut tenant| {
        hide(&mut tenant);
        assert_eq!(fault(tenant.spin()), FaultKind::Timeout);
    });
}

#[test]
fn after_a_panic_of_the_host() {
    leaves_nothing(&Limits::new(), |mut tenant| {
        let captured = Arc::new(());
        let held = captured.clone();
        let panicked = catch_unwind(AssertUnwindSafe(move || {
            let panics = callback::<Context, Thunk>(&mut tenant, move |cx, ()| {
                let _ = &held;
                hide(cx);
                std::panic::resume_unwind(Box::new("on purpose"))
            });
            let panics = Box::leak(Box::new(panics.unwrap()));
            tenant.invoke(panics.ptr())
        }));
        assert_eq!(panicked.unwrap_err().downcast_ref(), Some(&"on purpose"));
        assert_eq!(Arc::strong_count(&captured), 1, "the callback outlives its tenant");
    });
}

#[test]
fn after_a_destructor_has_panicked() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            std::panic::resume_unwind(Box::new(()));
        }
    }
    for pool in pools(1, &Limits::new()) {
        let (pristine, mut tenant, bomb) = (Pristine::of(&pool), pool.get().unwrap(), Bomb);
        let armed =
            callback::<Context, Thunk>(&mut tenant, move |_, ()| Ok(size_of_val(&bomb) as u32));
        std::mem::forget(armed);
        hide(&mut tenant);
        assert!(catch_unwind(AssertUnwindSafe(|| drop(tenant))).is_err());
        pristine.check(&mut pool.try_get().unwrap());
    }
}

#[test]
fn after_a_reset() {
    for pool in pools(1, &Limits::new()) {
        let (pristine, mut tenant) = (Pristine::of(&pool), pool.get().unwrap());
        for _ in 0..3 {
            hide(&mut tenant);
            tenant.reset().unwrap();
            pristine.check(&mut tenant);
        }
        assert_eq!(pool.stats().live, 1);
    }
}

#[test]
fn in_scattered_pages_that_the_host_and_the_kernel_wrote() {
    leaves_nothing(&Limits::new(), |mut tenant| {
        tenant.grow(GROWN).unwrap();
        let mut random = File::open("/dev/urandom").unwrap();
        // More runs of pages than one scan reports.
        for (number, page) in memory(&mut tenant).chunks_mut(4096).enumerate() {
            match number % 6 {
                0 => page[number % 4000] = SECRET,
                2 => std::io::Read::read_exact(&mut random, &mut page[..64]).unwrap(),
                4 => drop(std::hint::black_box(page[0].to_string())),
                _ => {}
            }
        }
    });
}

/// Reads the page's entry in the kernel's page map, where bit 62 stands for swap.
fn is_swapped(address: usize) -> bool {
    let (map, mut entry) = (File::open("/proc/self/pagemap").unwrap(), [0; 8]);
    map.read_exact_at(&mut entry, address as u64 / 4096 * 8).unwrap();
    u64::from_ne_bytes(entry) >> 62 & 1 == 1
}

#[test]
fn in_pages_that_are_swapped_out() {
    if std::fs::read_to_string("/proc/swaps").unwrap_or_default().lines().count() < 2 {
        return eprintln!("SKIPPED: this machine has no swap");
    }
    alone(|| {
        leaves_nothing(&Limits::new(), |mut tenant| {
            hide(&mut tenant);
            let start = base(&mut tenant);
            let runs = || (start..start + (GROWN * PAGE) as usize).step_by(32 << 10);
            // The advice is only a hint, which a busy kernel may pass over.
            let is_out = (0..20).any(|attempt| {
                thread::sleep(Duration::from_millis(20 * attempt));
                for pages in runs().map(ptr::with_exposed_provenance_mut) {
                    assert_eq!(unsafe { libc::madvise(pages, 16 << 10, libc::MADV_PAGEOUT) }, 0);
                }
                runs().any(is_swapped)
            });
            assert!(is_out, "nothing has been swapped out");
        });
    });
}

#[test]
fn over_many_tenants_that_each_write_other_pages() {
    let pool = tenants(Limits::new()).pool(PoolOptions::new(1).heap(1 << 20)).unwrap();
    let pristine = Pristine::of(&pool);
    for round in 0..600 {
        let mut tenant = pool.get().unwrap();
        assert!(memory(&mut tenant) == pristine.memory, "in round {round}");
        let size = (tenant.grow(round % 3).unwrap() + round % 3) * PAGE;
        assert!(memory(&mut tenant)[pristine.memory.len()..].iter().all(|byte| *byte == 0));
        for address in [GREETING.0, round * 12_292 % (size - 4), size - 4] {
            tenant.store(address, u32::MAX).unwrap();
        }
    }
}

#[test]
fn for_a_smaller_module_that_comes_next() {
    let grow = r#"(func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))"#;
    let smaller = guest::module("", grow, &["grow"], guest::ALLOCATE);
    for pool in pools(4, &Limits::new()) {
        let mut tenants: Vec<_> = (0..4).map(|_| pool.get().unwrap()).collect();
        tenants.iter_mut().for_each(|tenant| hide(tenant));
        drop((tenants, pool));
        let next = builder::<Context>(smaller).pool(4).unwrap();
        for mut tenant in (0..4).map(|_| next.get().unwrap()).collect::<Vec<_>>() {
            assert_eq!(call::<_, u32>(&mut tenant, 0, (2 * GROWN,)).unwrap(), 1);
            let all = guest::at::<u8>(0).span(((2 * GROWN + 1) * PAGE) as usize);
            assert!(tenant.view(all).unwrap().iter().all(|byte| *byte == 0));
        }
    }
}

#[test]
fn while_threads_release_and_take_slots_at_once() {
    for pool in pools(3, &Limits::new()) {
        let pristine = Pristine::of(&pool);
        thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| {
                    for round in 0..6 {
                        let mut tenant = pool.get().unwrap();
                        pristine.check(&mut tenant);
                        tenant.hide(SECRET.into()).unwrap();
                        if round % 2 == 0 {
                            tenant.trap().unwrap_err();
                        }
                    }
                });
            }
        });
        assert_eq!((pool.stats().resets, pool.stats().faults), (37, 18));
    }
}

#[test]
fn when_the_kernel_refuses_to_discard_pages() {
    let pool = pool(PoolOptions::new(1).keep_resident(0));
    let (pristine, mut tenant) = (Pristine::of(&pool), pool.get().unwrap());
    hide(&mut tenant);
    // A locked page makes `madvise` fail.
    let page = ptr::with_exposed_provenance(base(&mut tenant) + PAGE as usize);
    assert_eq!(unsafe { libc::mlock(page, 4096) }, 0);
    drop(tenant);
    pristine.check(&mut pool.get().unwrap());
    // Wasmtime notices the failure itself, and maps the slot anew.
    assert_eq!(pool.stats().retired, u64::from(guest::is_native()));
}

#[test]
fn of_pages_that_were_mapped_over_its_memory() {
    for at in [0x8000, 40 * PAGE as usize] {
        for pool in pools(1, &Limits::new()) {
            let (pristine, mut tenant) = (Pristine::of(&pool), pool.get().unwrap());
            tenant.grow(GROWN).unwrap();
            let file = File::open(std::env::current_exe().unwrap()).unwrap();
            let place = ptr::with_exposed_provenance_mut(base(&mut tenant) + at);
            let (access, flags) =
                (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_FIXED);
            assert_eq!(
                unsafe { libc::mmap(place, 8192, access, flags, file.as_raw_fd(), 0) },
                place
            );
            mark_remapped(&mut tenant, at..at + 8192);
            assert_eq!(tenant.load(at as u32).unwrap().to_le_bytes(), *b"\x7fELF");
            drop(tenant);
            pristine.check(&mut pool.get().unwrap());
        }
    }
}

#[test]
fn in_a_forked_child() {
    alone(|| {
        let pool = pool(PoolOptions::new(1).keep_resident(64 << 20).idle(Duration::MAX));
        let pristine = Pristine::of(&pool);
        match unsafe { libc::fork() } {
            0 => {
                let clean = catch_unwind(AssertUnwindSafe(|| {
                    hide(&mut pool.get().unwrap());
                    pristine.check(&mut pool.get().unwrap());
                }));
                unsafe { libc::_exit(clean.is_err().into()) }
            }
            child => {
                let mut status = -1;
                assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
            }
        }
    });
}

#[cfg(feature = "grants")]
#[test]
fn of_its_grants() {
    use std::io::Read;

    let pool = pool(1);
    let (mut reader, writer) = std::io::pipe().unwrap();
    let granted = pool.with_grants(wasmify_runtime::Grants::new().stderr(writer, 100)).unwrap();
    let mut tenant = granted.get().unwrap();
    drop(granted);
    hide(&mut tenant);
    drop(tenant);
    hide(&mut pool.get().unwrap());
    // This ends only if the first tenant's grant has been closed.
    let mut written = Vec::new();
    reader.read_to_end(&mut written).unwrap();
    assert_eq!(written, b"ZZZZZZZZ");
}
