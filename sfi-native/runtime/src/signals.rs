//! Turns a guest's memory faults and deadlines into returns from its call.
//!
//! A signal is the guest's only if the thread is in the code of the instance that it is running,
//! and a memory fault only if it lies in that instance's reservation too. Any other goes to the
//! handler that was there before, or ends the process as it would have.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::OnceLock;

use libc::{SIGBUS, SIGSEGV};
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

static CHAIN: Chain<2> = Chain::new([SIGSEGV, SIGBUS]);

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
        let header = (*call).header;
        let state = (*header).state.cast::<RuntimeState>();
        let thread = Interrupted::new(context);
        let in_guest = (*state).module.has_code_at(thread.pc());
        let from_cpu = info.si_code > 0;
        let trap = match signal {
            // The watch, and not the sender, identifies the signal: beyond `RLIMIT_SIGPENDING` the
            // kernel no longer says who has sent one.
            INTERRUPT if !from_cpu && (*state).watch.acknowledge() => {
                if !in_guest {
                    // The thread is about to enter or leave guest code. Either it sees the deadline
                    // itself, or the watchdog signals it again.
                    return true;
                }
                Trap::Interrupted
            }
            _ if !(in_guest && from_cpu) => return false,
            _ if (*state).memory.reservation().contains(&info.si_addr().addr()) => {
                (*state).fault_address = Some(info.si_addr().addr());
                Trap::OutOfBounds
            }
            _ => return false,
        };
        // A deadline can stop the guest at any instruction. In a module with tail calls, the unwind
        // tables are wrong for a few instructions around each call, and an unwinder would follow
        // the guest's data. Such a stop gets no backtrace.
        thread.abandon(trap, trap != Trap::Interrupted || (*state).module.has_tail_calls == 0);
    }
    true
}
