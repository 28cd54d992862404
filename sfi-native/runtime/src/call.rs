//! Calls from the host to the guest.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::time::Instant;

use crate::abi::{Function, Header, Trap};
use crate::instance::{RuntimeState, words};
use crate::{Embedder, Instance, cpu, thread, watch};

/// What a call may use.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// The lowest address on this stack at which the guest may make a call.
    pub stack_limit: usize,
    /// When the call is interrupted. Only a call that has one can be cancelled.
    pub deadline: Option<Instant>,
}

/// A call in progress. It lies in the caller's frame.
pub(crate) struct Activation {
    pub header: *mut Header,
    pub embedder: *mut c_void,
    pub stack_limit: usize,
    /// The deadline in nanoseconds of the monotonic clock, or 0 if the call has none.
    pub deadline: u64,
    /// The stack pointer that a trap returns with.
    pub landing: MaybeUninit<usize>,
    /// The call that a signal handler has interrupted to make this one, or [`thread::IDLE`].
    pub outer: *mut Activation,
}

/// How a call ended that did not return.
#[derive(Debug)]
pub struct Stop {
    /// The reason.
    pub trap: Trap,
    /// The names of the guest's functions that were running, innermost first.
    pub backtrace: Vec<&'static str>,
    /// The host address of the access, if the CPU stopped one.
    pub address: Option<usize>,
}

/// Calls a function of the embedder's instance, whose [`words`](Instance::words) then have the results.
///
/// # Safety
///
/// - `function` must be of that instance's module and level.
/// - `args` must be no longer than the words of its parameters.
/// - Below the stack limit there must be room for two frames of [`MAX_FRAME`](crate::abi::MAX_FRAME)
///   bytes, and then for the embedder's functions or a signal handler.
#[inline(always)]
pub unsafe fn call<E: Embedder>(
    embedder: &mut E,
    function: &Function,
    args: &[u64],
    bounds: Bounds,
) -> Result<(), Box<Stop>> {
    let header = embedder.instance().header;
    let (stack_limit, deadline) = (bounds.stack_limit, bounds.deadline.map_or(0, watch::count));
    // SAFETY: the header lives as long as the embedder, and has room for any function's arguments.
    let striped = unsafe {
        // The stores are volatile so that they do not become a call of `memcpy`.
        args.iter().enumerate().for_each(|(at, word)| words(header).add(at).write_volatile(*word));
        (*header).target = function.code;
        (*header).striped
    };
    if thread::current() != thread::IDLE || deadline != 0 || striped {
        // SAFETY: the caller upholds the three rules of this function.
        return unsafe { run_slow(embedder, function, (stack_limit, deadline)) };
    }
    // SAFETY: the caller upholds the three rules of this function.
    unsafe { run::<E, false>(embedder, function, (stack_limit, 0), thread::IDLE) }
}

/// A thread's first call, one in a signal handler, and any call with a deadline or a stripe. It is a
/// function of its own, so that the usual call makes no other call and saves few registers.
#[inline(never)]
unsafe fn run_slow<E: Embedder>(
    embedder: &mut E,
    function: &Function,
    bounds: (usize, u64),
) -> Result<(), Box<Stop>> {
    let outer = thread::prepare();
    // The kernel does not put the base back when a signal handler returns to a guest.
    let interrupted = (outer != thread::IDLE).then(cpu::base);
    // SAFETY: as for `call`.
    let outcome = unsafe { run::<E, true>(embedder, function, bounds, outer) };
    if interrupted.is_some_and(|base| !cpu::set_base(base)) {
        std::process::abort();
    }
    outcome
}

/// Without `SLOW`, the call must have neither a deadline nor a stripe.
#[inline(always)]
unsafe fn run<E: Embedder, const SLOW: bool>(
    embedder: &mut E,
    function: &Function,
    (stack_limit, deadline): (usize, u64),
    outer: *mut Activation,
) -> Result<(), Box<Stop>> {
    let header = embedder.instance().header;
    let mut activation = Activation {
        header,
        embedder: std::ptr::from_mut(embedder).cast(),
        stack_limit,
        deadline,
        landing: MaybeUninit::uninit(),
        outer,
    };
    let activation = &raw mut activation;
    thread::set_running(activation);
    // SAFETY: the header lives as long as the embedder, which is lent to the activation.
    let returned = unsafe {
        let returned = resume(header, stack_limit, deadline)
            && cpu::enter((&raw mut (*activation).landing).cast(), header, function.entry);
        if SLOW {
            pause(header, deadline);
        }
        returned
    };
    thread::set_running(outer);
    if returned { Ok(()) } else { Err(stopped(embedder.instance())) }
}

/// Readies the thread for guest code. On `false` that must not run, and the header says why.
///
/// # Safety
///
/// The thread's running call must be one with these values.
#[inline(always)]
pub(crate) unsafe fn resume(header: *mut Header, stack_limit: usize, deadline: u64) -> bool {
    // SAFETY: the call has the instance.
    unsafe {
        // The limit seldom changes, and a needless store here would hold up the loads after it.
        if (*header).stack_limit != stack_limit {
            (*header).stack_limit = stack_limit;
        }
        let ready = cpu::set_base((*header).base)
            && (deadline == 0 || RuntimeState::of(header).watch.begin(deadline));
        if !ready {
            (*header).trap = Trap::Interrupted;
        } else if (*header).striped {
            switch(header, true);
        }
        ready
    }
}

/// Readies the thread for host code.
///
/// # Safety
///
/// As for [`resume`].
#[inline(always)]
pub(crate) unsafe fn pause(header: *mut Header, deadline: u64) {
    // SAFETY: the call has the instance.
    unsafe {
        if deadline != 0 {
            RuntimeState::of(header).watch.end();
        }
        if (*header).striped {
            switch(header, false);
        }
    }
}

/// Gives the thread the guest's rights to stripes, or the host's.
///
/// # Safety
///
/// As for [`resume`].
#[cold]
#[inline(never)]
unsafe fn switch(header: *mut Header, to_guest: bool) {
    // SAFETY: the call has the instance. Between `resume` and `pause` there runs only guest code,
    // and code of this crate's that touches no other memory.
    unsafe {
        match RuntimeState::of(header).memory.stripe() {
            Some(stripe) if to_guest => stripe.enter(),
            Some(stripe) => stripe.leave(),
            None => {}
        }
    }
}

#[cold]
#[inline(never)]
fn stopped<E>(instance: &mut Instance<E>) -> Box<Stop> {
    // SAFETY: this has the instance mutably.
    let trap = unsafe { (*instance.header).trap };
    let state = instance.state_mut();
    let backtrace = state.backtrace();
    state.backtrace.clear();
    Box::new(Stop { trap, backtrace, address: state.fault_address.take() })
}
