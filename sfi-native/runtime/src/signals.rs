//! Turns a guest's memory faults and deadlines into returns from its call.
//!
//! A signal is the guest's only if the thread is in the code of the instance that it is running,
//! and a memory fault only if it lies in that instance's reservation too. Any other goes to the
//! handler that was there before, or ends the process as it would have.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::OnceLock;

use libc::{SIGBUS, SIGFPE, SIGSEGV};
use wasmify_mpk::__private::Chain;

use crate::abi::Trap;
use crate::call::Activation;
use crate::cpu::{self, Interrupted};
use crate::instance::RuntimeState;
use crate::thread;

/// The signal for deadlines. Faults need a handler for it anyway, so the application loses no
/// signal. Guest code never raises this one, which matters because the kernel drops a signal while
/// the same one is pending.
pub(crate) const INTERRUPT: c_int = SIGBUS;

static CHAIN: Chain<3> = Chain::new([SIGSEGV, SIGBUS, SIGFPE]);

pub(crate) fn install() -> io::Result<()> {
    static OUTCOME: OnceLock<Result<(), io::ErrorKind>> = OnceLock::new();
    let outcome = OUTCOME.get_or_init(|| {
        cpu::detect();
        // SAFETY: `handle` takes no lock, and touches a call only on the thread that runs it.
        unsafe { CHAIN.install(handle) }.map_err(|error| error.kind())
    });
    outcome.map_err(io::Error::from)
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes these, and the running call is live.
    unsafe {
        if !thread::running().is_some_and(|call| handle_if_guests(call, signal, &*info, context)) {
            CHAIN.pass_on(signal, info, context);
        }
    }
}

/// Deals with the signal if it is the guest's, and says whether it is.
unsafe fn handle_if_guests(
    call: *mut Activation,
    signal: c_int,
    info: &libc::siginfo_t,
    context: *mut c_void,
) -> bool {
    // SAFETY: host code may be using the instance's state, so it is written only if guest code is
    // running. The fields that are read before that check never change.
    unsafe {
        let state = state_of(call);
        let thread = Interrupted::new(context);
        let in_guest = (*state).module.has_code_at(thread.pc());
        let from_cpu = info.si_code > 0;
        let trap = match signal {
            // The watch, and not the sender, identifies the signal: beyond `RLIMIT_SIGPENDING` the
            // kernel no longer says who has sent one.
            INTERRUPT if !from_cpu => {
                let is_ours = acknowledge((*call).outer) | (*state).watch.acknowledge();
                if !(is_ours && in_guest && (*state).watch.is_overdue()) {
                    // The thread is about to enter or leave guest code, or is in a signal handler.
                    // Either it sees the deadline itself, or the watchdog signals it again.
                    return is_ours;
                }
                Trap::Interrupted
            }
            _ if !from_cpu => return false,
            // A deadline's signal has overtaken a fault. Linux delivers the fault first, but gVisor
            // takes the lowest number.
            _ if thread.is_abandoned() => return true,
            _ if !in_guest => return false,
            // Only code that was compiled wrongly divides by zero, or needs an alignment.
            SIGFPE => Trap::DivisionByZero,
            _ if info.si_code == libc::SI_KERNEL => Trap::OutOfBounds,
            _ if (*state).memory.reservation().contains(&info.si_addr().addr()) => {
                (*state).fault_address = Some(info.si_addr().addr());
                Trap::OutOfBounds
            }
            _ => return false,
        };
        thread.abandon(trap);
    }
    true
}

unsafe fn state_of(call: *mut Activation) -> *mut RuntimeState {
    // SAFETY: the caller's call is live.
    unsafe { (*(*call).header).state.cast() }
}

/// Whether a deadline's signal was on its way to this interrupted call, or to one that it interrupts.
unsafe fn acknowledge(call: *mut Activation) -> bool {
    // SAFETY: a call lives until the handler that has interrupted it returns.
    call != thread::IDLE
        && unsafe { acknowledge((*call).outer) | (*state_of(call)).watch.acknowledge() }
}
