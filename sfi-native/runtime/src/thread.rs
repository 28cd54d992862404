//! What the runtime keeps for each thread.

use std::cell::Cell;
use std::ops::Range;
use std::ptr::null_mut;

use rustix::process::{Resource, getpid, getrlimit};

use crate::abi::Header;
use crate::call::Activation;

/// What [`RUNNING`] holds while the host's code runs, once the thread has made a call.
pub(crate) const IDLE: *mut Activation = std::ptr::dangling_mut();

thread_local! {
    /// The call whose guest code is running. Another one starts meanwhile only in a signal handler.
    static RUNNING: Cell<*mut Activation> = const { Cell::new(null_mut()) };
    /// The bounds of the thread's own stack, once it has made a call.
    static STACK: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Whether the caller is on its thread's own stack, with this many bytes to spare. It is a quick
/// test, which says no until the thread has made a call.
#[inline(always)]
pub fn has_stack(bytes: usize) -> bool {
    let ((start, end), marker) = (STACK.get(), 0u8);
    (start.saturating_add(bytes)..end).contains(&(&raw const marker).addr())
}

/// The running call, if there is one.
#[inline(always)]
pub(crate) fn running() -> Option<*mut Activation> {
    Some(RUNNING.get()).filter(|running| !running.is_null() && *running != IDLE)
}

/// The running call, for code that runs only in one. It is null until [`prepare`] has run.
#[inline(always)]
pub(crate) fn current() -> *mut Activation {
    RUNNING.get()
}

/// The header of the running call's instance.
///
/// # Safety
///
/// Guest code must have called the caller.
#[inline(always)]
pub(crate) unsafe fn running_header() -> *mut Header {
    // SAFETY: guest code runs only while its call is the thread's running one.
    unsafe { (*current()).header }
}

/// Readies the thread for a call, and gives what [`set_running`] needs when that has ended.
#[inline(always)]
pub(crate) fn prepare() -> *mut Activation {
    let outer = RUNNING.get();
    if outer.is_null() { first_call() } else { outer }
}

#[inline(always)]
pub(crate) fn set_running(call: *mut Activation) {
    RUNNING.set(call);
}

#[cold]
#[inline(never)]
fn first_call() -> *mut Activation {
    wasmify_mpk::__private::unblock_traps();
    wasmify_mpk::__private::widen_alternate_stack();
    STACK.set(stack().map_or((0, 0), |stack| (stack.start, stack.end)));
    IDLE
}

fn stack() -> Option<Range<usize>> {
    // SAFETY: each call writes only to what it is given, and the attributes are read only if they
    // have been made.
    unsafe {
        let (mut attributes, mut start, mut len) = (std::mem::zeroed(), null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
            return None;
        }
        let known = libc::pthread_attr_getstack(&attributes, &mut start, &mut len) == 0;
        libc::pthread_attr_destroy(&mut attributes);
        let end = start.addr() + len;
        // musl gives only as much of the main thread's stack as has been used so far.
        if cfg!(target_env = "musl") && libc::gettid() == getpid().as_raw_nonzero().get() {
            let limit = getrlimit(Resource::Stack).current.unwrap_or(u64::MAX);
            // The arguments and the environment may take a quarter.
            len = len.max(limit.min(8 << 20) as usize / 2);
        }
        known.then(|| end - len..end)
    }
}
