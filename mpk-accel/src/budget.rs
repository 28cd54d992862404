//! The address space and the mappings that all pools of a process share.

use std::io;
use std::sync::{LazyLock, Mutex, MutexGuard};

use rustix::process::{Resource, getrlimit};

use crate::poison::lock;

/// Mappings that pools leave to the rest of the program.
const HOST_MAPPINGS: usize = 10_000;
/// Linux's default for `vm.max_map_count`.
const USUAL_MAPPINGS: usize = 65_530;
/// What a process can address unless it asks for more.
const ADDRESS_SPACE: u64 = if cfg!(target_pointer_width = "64") { 1 << 47 } else { 1 << 31 };

/// An amount of address space and of memory mappings. All pools of a process draw on one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// In bytes. Reserved address space costs no memory.
    pub address_space: u64,
    /// As the kernel counts them against `vm.max_map_count`.
    pub mappings: usize,
}

struct Ledger {
    limit: Budget,
    used: Budget,
}

fn ledger() -> MutexGuard<'static, Ledger> {
    static LEDGER: LazyLock<Mutex<Ledger>> =
        LazyLock::new(|| Mutex::new(Ledger { limit: Budget::system(), used: Budget::default() }));
    lock(&LEDGER)
}

impl Budget {
    /// The most that pools may take together. At first that is seven eighths of the process's
    /// address space, and all but 10,000 of its mappings.
    pub fn limit() -> Self {
        ledger().limit
    }

    /// What pools hold now.
    pub fn used() -> Self {
        ledger().used
    }

    /// Changes the limit, but never to more than the system's. Slots that exist stay.
    pub fn set_limit(limit: Self) {
        let most = Self::system();
        ledger().limit = Self {
            address_space: limit.address_space.min(most.address_space),
            mappings: limit.mappings.min(most.mappings),
        };
    }

    fn system() -> Self {
        let mappings = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap_or_default();
        let mappings = mappings.trim().parse().unwrap_or(USUAL_MAPPINGS);
        let allowed = getrlimit(Resource::As).current;
        Self {
            address_space: allowed.unwrap_or(u64::MAX).min(ADDRESS_SPACE) / 8 * 7,
            mappings: mappings.saturating_sub(HOST_MAPPINGS),
        }
    }
}

/// A part of the budget, which goes back when this is dropped.
#[derive(Debug)]
pub struct Claim(Budget);

impl Claim {
    /// Fails with [`io::ErrorKind::QuotaExceeded`].
    pub fn new(address_space: u64, mappings: usize) -> io::Result<Self> {
        let Ledger { limit, used } = &mut *ledger();
        let problem = if used.address_space.saturating_add(address_space) > limit.address_space {
            format!(
                "pools have used up their {} GiB of address space; raise the `Budget` or \
                 `ulimit -v`, or stripe the slots with `Mpk::Auto`",
                limit.address_space >> 30
            )
        } else if used.mappings.saturating_add(mappings) > limit.mappings {
            format!(
                "pools have used up their {} mappings; raise the `Budget` or `vm.max_map_count`",
                limit.mappings
            )
        } else {
            used.address_space += address_space;
            used.mappings += mappings;
            return Ok(Self(Budget { address_space, mappings }));
        };
        Err(io::Error::new(io::ErrorKind::QuotaExceeded, problem))
    }

    /// Calls `make` for `count` slots, and halves the count after each failure, down to 1.
    pub fn most<T, E>(
        mut count: usize,
        mut make: impl FnMut(usize) -> Result<T, E>,
    ) -> Result<T, E> {
        loop {
            match make(count) {
                Err(_) if count > 1 => count /= 2,
                result => return result,
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let used = &mut ledger().used;
        used.address_space -= self.0.address_space;
        used.mappings -= self.0.mappings;
    }
}

/// How many slots the next slab gets, in a pool that has `made` and needs up to `capacity`.
/// Slabs grow fast, since each ends in a guard region that stripes cannot share.
pub fn next_slab(made: usize, capacity: usize, colours: usize) -> usize {
    (made * 3).clamp(16 * colours, 1024).min(capacity.saturating_sub(made)).max(1)
}
