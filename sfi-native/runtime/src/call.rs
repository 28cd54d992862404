//! Calls from the host to the guest.

use std::time::Instant;

use crate::abi::{Function, Header, Trap};
use crate::instance::Parts;
use crate::{Embedder, Instance, cpu, signals, watch};

/// What a call may use.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// The lowest address on this stack at which the guest may make a call.
    pub stack_limit: usize,
    /// When the call is interrupted. Only a call that has one can be cancelled.
    pub deadline: Option<Instant>,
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

/// Calls a function of the embedder's instance.
///
/// # Safety
///
/// - `function` must be of that instance's module and level.
/// - `args` must hold the words of its parameters, and `results` have room for those of its
///   results. A function reference must be null or have come from that instance.
/// - Below the stack limit there must be room for two frames of [`MAX_FRAME`](crate::abi::MAX_FRAME)
///   bytes, and then for the embedder's functions or a signal handler.
#[inline(always)]
pub unsafe fn call<E: Embedder>(
    embedder: &mut E,
    function: &Function,
    args: *const u64,
    results: *mut u64,
    bounds: Bounds,
) -> Result<(), Box<Stop>> {
    let header = embedder.instance().header;
    let outer = signals::running();
    // SAFETY: the header lives as long as the embedder, which is lent to it for the call. What a
    // nested call overwrites, it puts back.
    let returned = unsafe {
        let saved = (
            (*header).resume,
            (*header).embedder,
            (*header).stack_limit,
            (*header).deadline,
        );
        (*header).embedder = std::ptr::from_mut(embedder).cast();
        (*header).stack_limit = bounds.stack_limit;
        (*header).deadline = bounds.deadline.map_or(0, watch::count);
        let returned = resume(header) && cpu::enter(header, args, results, function);
        pause(header);
        ((*header).resume, (*header).embedder, (*header).stack_limit, (*header).deadline) = saved;
        returned
    };
    signals::set_running(outer);
    if returned { Ok(()) } else { Err(stopped(embedder.instance())) }
}

/// Readies the thread for guest code. On `false` that must not run, and the header says why.
///
/// # Safety
///
/// A call to the instance with this header must be in progress on this thread.
#[inline(always)]
pub(crate) unsafe fn resume(header: *mut Header) -> bool {
    signals::set_running(header);
    // SAFETY: the call has the instance.
    unsafe {
        let ready = cpu::set_base((*header).memory)
            && ((*header).deadline == 0 || Parts::of(header).watch.begin((*header).deadline));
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
pub(crate) unsafe fn pause(header: *mut Header) {
    // SAFETY: the call has the instance.
    unsafe {
        if (*header).deadline != 0 {
            Parts::of(header).watch.end();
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
#[inline(never)]
unsafe fn switch(header: *mut Header, to_guest: bool) {
    // SAFETY: the call has the instance. Between `resume` and `pause` there runs only guest code,
    // and code of this crate's that touches no other memory.
    unsafe {
        match Parts::of(header).memory.stripe() {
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
    let parts = instance.parts_mut();
    let backtrace = parts.backtrace();
    parts.backtrace.clear();
    Box::new(Stop { trap, backtrace, address: parts.fault_address.take() })
}
