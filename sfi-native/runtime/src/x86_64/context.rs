//! The registers of a thread that a signal has interrupted.

use std::ffi::c_void;

use libc::{REG_RAX, REG_RIP, REG_RSI};

use super::trampoline::stop;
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

    /// Makes the thread leave the guest when the handler returns. Unless `unwindable`, the stack
    /// seems to end there.
    ///
    /// # Safety
    ///
    /// The thread must be in the code of its running call.
    pub unsafe fn abandon(self, trap: Trap, unwindable: bool) {
        self.0[REG_RAX as usize] = trap as libc::greg_t;
        // An unwinder takes the rules for the byte before a return address. Unwinders differ on
        // frames that a signal has interrupted, and wrong rules would follow the guest's data.
        self.0[REG_RSI as usize] = if unwindable { self.0[REG_RIP as usize] + 1 } else { 0 };
        self.0[REG_RIP as usize] = (stop as *const ()).addr() as libc::greg_t;
    }
}
