//! Shares slots and memory among the instances of all patched crates. Those that have been idle for
//! longest give way.

use std::collections::VecDeque;
use std::mem::replace;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, Mutex, Weak};
use std::time::{Duration, Instant};

use wasmify_mpk::__private::{OnFork, data_limit, without_fork};
use wasmify_mpk::Budget;

use super::reentry::is_in_callback;
use crate::Result;
use crate::poison::lock;
use crate::pool::release_idle_slots;

/// The most instances that keep a slot between calls.
/// All of a slot's open pages count against `ulimit -d`, so under that there are fewer.
static MAX_RESIDENTS: LazyLock<usize> = LazyLock::new(|| (data_limit() / (128 << 20)).min(2048));
/// The most bytes of large arguments' copies that stay in memory for their instances' next calls.
const MAX_WARM: usize = 64 << 20;
/// How long a call waits for the slots that other threads' calls have, and how often it looks.
const MAX_WAIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_micros(200);

/// An instance, as far as it can give way. Neither method waits for a call that is running.
pub(super) trait Resident: Send + Sync {
    /// Gives up the slot, unless the instance has been used since the last attempt or the host has
    /// no memory to save it in. Says whether it has no slot now.
    fn park(&self) -> bool;

    /// Gives up the pages of its arguments' copies. Says whether it could.
    fn cool(&self) -> bool;
}

static RESIDENTS: Mutex<VecDeque<Weak<dyn Resident>>> = Mutex::new(VecDeque::new());
static WARM: Mutex<Warm> = Mutex::new(Warm { holders: VecDeque::new(), bytes: 0 });
/// How many slots are in use, or being asked for.
static OCCUPIED: AtomicUsize = AtomicUsize::new(0);
/// Set while a thread waits for room, so that others do not take it first.
static RESERVED: AtomicBool = AtomicBool::new(false);

struct Warm {
    holders: VecDeque<(Weak<dyn Resident>, usize)>,
    bytes: usize,
}

/// Counts a slot as in use. It must be dropped after the slot's sandbox.
pub(super) struct Occupancy(());

impl Occupancy {
    /// For a slot that has not been asked for, since a thread had it to spare.
    pub fn new() -> Self {
        OCCUPIED.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Occupancy {
    fn drop(&mut self) {
        OCCUPIED.fetch_sub(1, SeqCst);
    }
}

/// Notes an instance that has got a slot and may keep it for long. Parks another if there are too
/// many.
pub(super) fn admit(resident: Weak<dyn Resident>) {
    without_fork(|| {
        let mut residents = lock(&RESIDENTS);
        if residents.len() > 2 * OCCUPIED.load(SeqCst) + 16 {
            residents.retain(|it| it.strong_count() > 0);
        }
        residents.push_back(resident);
        drop(residents);
        while OCCUPIED.load(SeqCst) > *MAX_RESIDENTS && park_oldest() {}
    });
}

/// Notes that an instance holds this many more bytes of copies, and cools others if that is too much.
pub(super) fn note_warm(resident: Weak<dyn Resident>, bytes: usize) {
    without_fork(|| {
        let mut warm = lock(&WARM);
        warm.holders.push_back((resident, bytes));
        warm.bytes += bytes;
        for _ in 0..warm.holders.len() {
            let is_over = warm.bytes > MAX_WARM;
            let Some((holder, bytes)) = warm.holders.pop_front_if(|_| is_over) else { break };
            warm.bytes -= bytes;
            drop(warm);
            let is_cool = holder.upgrade().is_none_or(|it| it.cool());
            warm = lock(&WARM);
            if !is_cool {
                warm.holders.push_back((holder, bytes));
                warm.bytes += bytes;
            }
        }
    });
}

/// Calls `take`, which takes a slot. While the process has no room for that, it frees idle slots,
/// parks idle instances, and waits for the calls of other threads.
pub(super) fn with_room<T>(mut take: impl FnMut() -> Result<T>) -> Result<(T, Occupancy)> {
    extern "C" fn forget() {
        RESERVED.store(false, SeqCst);
    }
    static FORGET: OnFork = OnFork::new(forget);

    let mut has_reserved = scopeguard::guard(false, |it| _ = it.then(|| forget()));
    let (mut since, mut has_had_all_room) = (None, false);
    loop {
        let is_late = since.is_some_and(|since: Instant| since.elapsed() > MAX_WAIT);
        // A callback's thread has a slot, which others may be waiting for.
        let cannot_wait = is_late || is_in_callback();
        if *has_reserved || !RESERVED.load(SeqCst) || cannot_wait {
            let (others, occupancy) = (OCCUPIED.fetch_add(1, SeqCst), Occupancy(()));
            let error = match without_fork(&mut take) {
                Err(error) if error.is_shortage() && !is_late => error,
                outcome => return outcome.map(|taken| (taken, occupancy)),
            };
            drop(occupancy);
            since.get_or_insert_with(Instant::now);
            let is_last = cannot_wait || *has_reserved && others == 0;
            *has_reserved |= FORGET.register() && !RESERVED.swap(true, SeqCst);
            // A failed attempt may itself leave an idle slot, and to free that again is no progress.
            if release_idle_slots() && !(is_last && replace(&mut has_had_all_room, true)) {
                continue;
            }
            if without_fork(park_oldest) {
                has_had_all_room = false;
                continue;
            }
            if is_last {
                return Err(error);
            }
        }
        since.get_or_insert_with(Instant::now);
        std::thread::sleep(POLL);
    }
}

/// Whether sandboxes that no instance has may keep their slots, since no shortage is to be expected.
pub(super) fn has_plenty_of_room() -> bool {
    data_limit() == usize::MAX && Budget::limit().address_space >= 1 << 45
}

/// Takes one instance off the list, and says whether any would go. Each is passed over once if it
/// has been used since its last turn.
fn park_oldest() -> bool {
    let turns = 2 * lock(&RESIDENTS).len();
    (0..turns).any(|_| {
        let Some(oldest) = lock(&RESIDENTS).pop_front() else { return false };
        let is_gone = oldest.upgrade().is_none_or(|it| it.park());
        if !is_gone {
            lock(&RESIDENTS).push_back(oldest);
        }
        is_gone
    })
}
