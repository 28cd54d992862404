//! The registers of a thread that a signal has interrupted.

use std::ffi::c_void;

use libc::{REG_RAX, REG_RIP, REG_RSI};

use super::trampoline::stop_at;
use crate::abi::Trap;

pub struct Interrupted<'a>(&'a mut [libc::greg_t]);

impl Interrupted<'_> {
    /// # Safety
    ///
    /// `context` must be the third argument of the running signal handler.
    pub unsafe fn new(context: *mut c_void) -> Self {
        // SAFETY: the kernel passes a `ucontext_t`.
        Self(unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs })
    }

    pub fn pc(&self) -> usize {
        self.0[REG_RIP as usize] as usize
    }

    /// Whether [`abandon`](Self::abandon) has redirected the thread, which has not run since.
    pub fn is_abandoned(&self) -> bool {
        self.pc() == (stop_at as *const ()).addr()
    }

    /// Makes the thread leave the guest when the handler returns.
    ///
    /// # Safety
    ///
    /// The thread must be in the code of its running call.
    pub unsafe fn abandon(self, trap: Trap) {
        self.0[REG_RAX as usize] = trap as libc::greg_t;
        // An unwinder takes the rules for the byte before a return address.
        self.0[REG_RSI as usize] = self.0[REG_RIP as usize] + 1;
        self.0[REG_RIP as usize] = (stop_at as *const ()).addr() as libc::greg_t;
    }
}
