//! The thread that signals calls whose time is up. It sleeps until the earliest deadline that it
//! has been told of, so a stream of calls wakes it about once for each deadline's length.

use std::io;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use wasmify_mpk::__private::OnFork;

use super::{IDLE, Watch, now};

/// A signal has no effect if it finds its thread between host and guest. It is then repeated after
/// this many nanoseconds.
const RETRY: u64 = 200_000;

/// This process's watchdog. It is never freed, so its address identifies it.
static WATCHDOG: AtomicPtr<Watchdog> = AtomicPtr::new(null_mut());

pub(super) struct Watchdog {
    list: Mutex<Vec<Arc<Watch>>>,
    /// When the thread looks at the list next. Changed only under the lock.
    alarm: AtomicU64,
    changed: Condvar,
}

impl Watchdog {
    #[inline]
    pub fn get() -> io::Result<&'static Self> {
        // SAFETY: `start` has leaked it.
        unsafe { WATCHDOG.load(Acquire).as_ref() }.map_or_else(Self::start, Ok)
    }

    /// Starts the thread. This takes no global lock, because a forked child might inherit that
    /// locked.
    #[cold]
    fn start() -> io::Result<&'static Self> {
        extern "C" fn forget() {
            WATCHDOG.store(null_mut(), SeqCst);
        }
        // A child has no watchdog's thread.
        static FORGET: OnFork = OnFork::new(forget);
        FORGET.register();

        let watchdog = Arc::new(Self {
            list: Mutex::default(),
            alarm: u64::MAX.into(),
            changed: Condvar::new(),
        });
        let own = watchdog.clone();
        // The thread starts to work once it is known whether another has won the race.
        let undecided = watchdog.lock();
        std::thread::Builder::new().name("wasmify-deadline".into()).spawn(move || own.run())?;
        let address = Arc::as_ptr(&watchdog).cast_mut();
        if WATCHDOG.compare_exchange(null_mut(), address, SeqCst, SeqCst).is_ok() {
            std::mem::forget(watchdog.clone());
        }
        drop(undecided);
        Self::get()
    }

    /// Makes sure that the thread looks at the watch by this deadline, which the watch holds
    /// already.
    #[inline]
    pub fn watch(&self, watch: &Arc<Watch>, deadline: u64) {
        if watch.listed.load(SeqCst) != self.address() || deadline < self.alarm.load(SeqCst) {
            self.add(watch, deadline);
        }
    }

    #[cold]
    fn add(&self, watch: &Arc<Watch>, deadline: u64) {
        let mut list = self.lock();
        if list.len() == list.capacity() {
            self.prune(&mut list);
            let len = list.len();
            list.reserve(len.max(64));
        }
        if watch.listed.swap(self.address(), SeqCst) != self.address() {
            list.push(watch.clone());
        }
        self.advance(deadline);
    }

    pub fn look_now(&self) {
        let _list = self.lock();
        self.advance(0);
    }

    fn advance(&self, alarm: u64) {
        if self.alarm.fetch_min(alarm, SeqCst) > alarm {
            self.changed.notify_one();
        }
    }

    /// Removes the idle watches from the list. If a call begins meanwhile, its watch either stays,
    /// or finds that it is not listed and adds itself.
    fn prune(&self, list: &mut Vec<Arc<Watch>>) {
        list.retain(|watch| {
            watch.listed.store(0, SeqCst);
            let running = watch.word.load(SeqCst) != IDLE;
            if running {
                watch.listed.store(self.address(), SeqCst);
            }
            running
        });
    }

    fn run(&self) {
        let mut list = self.lock();
        while WATCHDOG.load(SeqCst).addr() == self.address() {
            let (now, alarm) = (now(), self.alarm.load(SeqCst));
            if now < alarm {
                let woken = self.changed.wait_timeout(list, Duration::from_nanos(alarm - now));
                list = woken.unwrap_or_else(PoisonError::into_inner).0;
                continue;
            }
            // A call that begins during the round finds no alarm set, and waits for the lock.
            self.alarm.store(u64::MAX, SeqCst);
            self.prune(&mut list);
            let next = list.iter().map(|watch| match watch.word.load(SeqCst) {
                IDLE => u64::MAX,
                deadline if deadline <= now || watch.cancelled.load(SeqCst) => {
                    watch.interrupt(deadline);
                    now + RETRY
                }
                deadline => deadline,
            });
            self.alarm.store(next.min().unwrap_or(u64::MAX), SeqCst);
        }
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Arc<Watch>>> {
        self.list.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
