//! Tells a wipe that no page has joined those that it knows to be written.
//!
//! The first write to a page of a private mapping is a page fault, and the kernel counts each
//! thread's faults. So if only one thread has used a memory, and its count has not moved, only pages
//! that had been written before can have been written. Asking for the count is much quicker than
//! asking the page tables.
//!
//! Only `mlockall` makes pages writable for one thread through the faults of another. It goes
//! through memory in the order of addresses, so a *witness* page below all slots shows it first.

use std::cell::Cell;
use std::os::fd::AsFd;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use rustix::mm::{MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

use super::pages::{self, Backing};
use crate::fork::{OnFork, without_fork};
use crate::system::page_size;

/// Where the witness is asked for. The system puts its own choices far above this.
const LOW_ADDRESS: usize = 1 << 36;
/// Threads use different parts of the witness, each with a cache line of its own.
const LANES: usize = 32;
const LANE_WORDS: usize = 16;

/// A child's counts start again, so each `fork` makes all earlier ones unlike any later one.
static FORKS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// A number that no other thread has had, or 0 before its first use.
    static THREAD: Cell<u64> = const { Cell::new(0) };
    /// The faults that wipes have caused, on pages that they have accounted for.
    static EXCUSED: Cell<u64> = const { Cell::new(0) };
}

/// How many page faults one thread has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultCount {
    forks: u64,
    thread: u64,
    faults: u64,
    pub(super) witness: usize,
}

/// Two mappings of one page of a file. The private one follows the shared one until something gives
/// it a copy of its own.
struct Witness {
    shared: &'static [AtomicU64; LANES * LANE_WORDS],
    private: &'static [AtomicU64; LANES * LANE_WORDS],
}

impl FaultCount {
    /// This thread's count, or `None` if the system's counts prove nothing.
    pub fn now() -> Option<Self> {
        static WITNESS: OnceLock<Option<Witness>> = OnceLock::new();
        static THREADS: AtomicU64 = AtomicU64::new(1);
        let first = || without_fork(|| WITNESS.get_or_init(Witness::new));
        let witness = WITNESS.get().unwrap_or_else(first).as_ref()?;
        if THREAD.get() == 0 {
            THREAD.set(THREADS.fetch_add(1, Relaxed));
        }
        let (forks, thread) = (FORKS.load(Relaxed), THREAD.get());
        let word = thread as usize % LANES * LANE_WORDS;
        let is_following =
            witness.shared[word].fetch_add(1, SeqCst) < witness.private[word].load(SeqCst);
        let faults = faults().filter(|_| is_following)?.wrapping_sub(EXCUSED.get());
        Some(Self { forks, thread, faults, witness: witness.private.as_ptr().addr() })
    }

    /// Whether the count says anything of the memory at this address.
    pub(super) fn covers(self, address: usize) -> bool {
        self.witness < address
    }
}

/// Runs `work`, whose faults must make no page writable that its wipe does not know of.
pub(super) fn excusing<T>(work: impl FnOnce() -> T) -> T {
    let (before, result, after) = (faults(), work(), faults());
    EXCUSED.set(EXCUSED.get() + after.zip(before).map_or(0, |(after, before)| after - before));
    result
}

impl Witness {
    fn new() -> Option<Self> {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Relaxed);
        }
        static COUNT_FORK: OnFork = OnFork::new(count_fork);
        // A file beyond this limit would kill the process.
        let size = page_size() as u64;
        if getrlimit(Resource::Fsize).current.is_some_and(|most| most < size)
            || !COUNT_FORK.register()
        {
            return None;
        }
        let file = pages::memory_file(c"wasmify-witness").ok()?;
        file.set_len(size).ok()?;
        let map = |backing: Backing<'_>| {
            let (hint, access) =
                (ptr::without_provenance_mut(LOW_ADDRESS), ProtFlags::READ | ProtFlags::WRITE);
            // SAFETY: without `FIXED` the kernel picks a free address. A page has room for the
            // lanes, and this one is never unmapped.
            unsafe {
                Some(&*backing.map(hint, page_size(), access, MapFlags::empty()).ok()?.cast())
            }
        };
        let private = map(Backing::Private(file.as_fd(), 0))?;
        let witness = Self { private, shared: map(Backing::Shared(file.as_fd(), 0))? };
        // An emulator of Linux may count no faults at all.
        let before = faults()?;
        witness.shared[0].fetch_add(1, SeqCst);
        (faults()? > before).then_some(witness)
    }
}

fn faults() -> Option<u64> {
    // SAFETY: zeros are a valid `rusage`, and the call only writes to it.
    let (status, usage) = unsafe {
        let mut usage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &mut usage), usage)
    };
    (status == 0).then_some((usage.ru_minflt + usage.ru_majflt) as u64)
}
