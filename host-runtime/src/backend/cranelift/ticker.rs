//! The thread that advances Wasmtime's epochs while a call with a deadline is running.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmify_mpk::__private::{OnFork, urgently_without_fork, without_fork};

use super::engine;
use crate::Result;
use crate::backend::stop;
use crate::poison::lock;

const TICK: Duration = Duration::from_millis(1);
/// The thread goes on for this many ticks after the last call, so that a series of calls wakes it
/// only once.
const LINGER: u32 = 100;

static GUARDS: AtomicUsize = AtomicUsize::new(0);
static TICKING: AtomicBool = AtomicBool::new(false);
/// Set in a forked child, where `THREAD` names a thread of the parent.
static FORKED: AtomicBool = AtomicBool::new(false);
static THREAD: Mutex<Option<Thread>> = Mutex::new(None);

/// Epochs advance for as long as one of these lives.
pub struct Ticking(());

impl Ticking {
    pub fn start() -> Result<Self> {
        GUARDS.fetch_add(1, SeqCst);
        let ticking = Self(());
        if !TICKING.load(SeqCst) {
            without_fork(wake)?;
        }
        Ok(ticking)
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        GUARDS.fetch_sub(1, SeqCst);
    }
}

fn wake() -> Result<()> {
    extern "C" fn forget() {
        FORKED.store(true, SeqCst);
        TICKING.store(false, SeqCst);
    }
    static FORGET: OnFork = OnFork::new(forget);
    FORGET.register();

    let mut thread = lock(&THREAD);
    if FORKED.swap(false, SeqCst) {
        *thread = None;
    }
    match &*thread {
        Some(thread) => thread.unpark(),
        None => {
            let spawned = thread::Builder::new().name("wasmify-deadline".into()).spawn(run);
            *thread = Some(spawned.map_err(stop::no_deadline_thread)?.thread().clone());
        }
    }
    Ok(())
}

fn run() {
    loop {
        TICKING.store(true, SeqCst);
        let mut idle = 0;
        while idle < LINGER {
            thread::sleep(TICK);
            // A fork may be waiting for a guest that only its deadline is going to stop.
            urgently_without_fork(engine::tick);
            idle = if GUARDS.load(SeqCst) == 0 { idle + 1 } else { 0 };
        }
        // A call that starts now is either counted below, or finds the flag clear and unparks this
        // thread.
        TICKING.store(false, SeqCst);
        if GUARDS.load(SeqCst) == 0 {
            thread::park();
        }
    }
}
