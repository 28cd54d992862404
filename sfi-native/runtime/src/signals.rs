//! Turns a guest's faults, traps and deadlines into returns from its call.
//!
//! A signal is the guest's only if the thread is in the code of the instance that it is running,
//! and a memory fault only if it lies in that instance's reservation too. Any other goes to the
//! handler that was there before, or ends the process as it would have.

use std::ffi::{c_int, c_void};
use std::io;
use std::ptr::null_mut;
use std::sync::OnceLock;

use libc::{SA_NODEFER, SA_ONSTACK, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGBUS, SIGILL, SIGSEGV};

use crate::abi::Trap;
use crate::call::Activation;
use crate::cpu::{self, Interrupted};
use crate::instance::Parts;
use crate::thread;

const SIGNALS: [c_int; 3] = [SIGSEGV, SIGBUS, SIGILL];
/// A deadline uses a signal that faults need anyway, and so takes none from the application. It is
/// one that guest code never raises: the kernel drops a signal if the same one is pending.
pub(crate) const INTERRUPT: c_int = SIGBUS;

static PREVIOUS: [OnceLock<libc::sigaction>; SIGNALS.len()] = [const { OnceLock::new() }; _];

pub(crate) fn install() -> io::Result<()> {
    static OUTCOME: OnceLock<Result<(), io::ErrorKind>> = OnceLock::new();
    let outcome = OUTCOME.get_or_init(|| {
        cpu::detect();
        for (signal, previous) in SIGNALS.into_iter().zip(&PREVIOUS) {
            // SAFETY: the structs are plain data. The handler before is known before ours can run.
            // Ours runs on the alternate stack, since Rust's handler for a full stack needs that.
            let failed = unsafe {
                let (mut old, mut ours): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut old);
                previous.get_or_init(|| old);
                ours.sa_sigaction = (handle as *const ()).addr();
                ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
                // A deadline must not arrive in the middle of a fault's handling.
                libc::sigaddset(&mut ours.sa_mask, INTERRUPT);
                libc::sigaction(signal, &ours, null_mut()) != 0
            };
            if failed {
                return Err(io::Error::last_os_error().kind());
            }
        }
        Ok(())
    });
    outcome.map_err(io::Error::from)
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes these, and the running call is live.
    unsafe {
        if !thread::running().is_some_and(|call| claim(call, signal, &*info, context)) {
            pass_on(signal, info, context);
        }
    }
}

/// Deals with the signal if it is the guest's, and says whether it is.
unsafe fn claim(
    call: *mut Activation,
    signal: c_int,
    info: &libc::siginfo_t,
    context: *mut c_void,
) -> bool {
    // SAFETY: host code may be using the parts, so they are written only if guest code is running.
    // The fields that are read before that never change.
    unsafe {
        let header = (*call).header;
        let parts = (*header).parts.cast::<Parts>();
        let thread = Interrupted::new(context);
        let in_guest = (*parts).module.has_code_at(thread.pc());
        let from_cpu = info.si_code > 0;
        let trap = match signal {
            // Beyond `RLIMIT_SIGPENDING` the kernel no longer says who has sent a signal.
            INTERRUPT if !from_cpu && (*parts).watch.acknowledge() => {
                if !in_guest {
                    // The thread is about to enter or leave. It looks, or it is signalled again.
                    return true;
                }
                Trap::Interrupted
            }
            _ if !(in_guest && from_cpu) => return false,
            SIGILL => match thread.trap() {
                Some(Trap::Host) => (*header).trap,
                Some(trap) => trap,
                None => return false,
            },
            _ if (*parts).memory.reservation().contains(&info.si_addr().addr()) => {
                (*parts).fault_address = Some(info.si_addr().addr());
                Trap::OutOfBounds
            }
            _ => return false,
        };
        (*header).trap = trap;
        thread.abandon(call);
    }
    true
}

unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Simple = unsafe extern "C" fn(c_int);
    type Full = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

    let slot = SIGNALS.into_iter().zip(&PREVIOUS).find(|(other, _)| *other == signal);
    let Some(previous) = slot.and_then(|(_, previous)| previous.get()) else { return };
    // SAFETY: this does what the kernel would have done with the action.
    unsafe {
        let from_cpu = (*info).si_code > 0;
        match previous.sa_sigaction {
            SIG_IGN if !from_cpu => {}
            // A fault happens again when the handler returns, and a signal that was sent does not.
            SIG_DFL | SIG_IGN => {
                libc::signal(signal, SIG_DFL);
                if !from_cpu {
                    libc::raise(signal);
                }
            }
            handler => {
                if previous.sa_flags & libc::SA_RESETHAND != 0 {
                    libc::signal(signal, SIG_DFL);
                }
                if previous.sa_flags & SA_SIGINFO != 0 {
                    std::mem::transmute::<usize, Full>(handler)(signal, info, context);
                } else {
                    std::mem::transmute::<usize, Simple>(handler)(signal);
                }
            }
        }
    }
}
