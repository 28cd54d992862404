//! The registers of a thread that a signal has interrupted.

use std::ffi::c_void;

use libc::{REG_RDI, REG_RDX, REG_RIP, REG_RSI};

use super::trampoline::abandon;
use crate::abi::Trap;
use crate::call::Activation;

/// `ud2`, and the opcode of a `mov` whose operand is the trap.
const TRAP: [u8; 3] = [0x0f, 0x0b, 0xb0];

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

    /// The trap that the illegal instruction here stands for, if it stands for one.
    ///
    /// # Safety
    ///
    /// The program counter must be in a module's code.
    pub unsafe fn trap(&self) -> Option<Trap> {
        let code = std::ptr::with_exposed_provenance::<u8>(self.pc());
        // SAFETY: each byte is read only if those before it say that it belongs to the trap.
        unsafe {
            let marked = TRAP.iter().enumerate().all(|(at, byte)| code.add(at).read() == *byte);
            marked.then(|| Trap::from_code(code.add(TRAP.len()).read()))?
        }
    }

    /// Makes the thread leave the guest when the handler returns. Unless `unwindable`, the stack
    /// seems to end there.
    ///
    /// # Safety
    ///
    /// The thread must be running the code of this call.
    pub unsafe fn abandon(self, call: *mut Activation, unwindable: bool) {
        // SAFETY: the call is in progress.
        let (header, landing) = unsafe { ((*call).header, &raw mut (*call).landing) };
        self.0[REG_RDX as usize] = landing.expose_provenance() as libc::greg_t;
        // An unwinder takes the rules for the byte before a return address. Unwinders differ on
        // frames that a signal has interrupted, and wrong rules would follow the guest's data.
        self.0[REG_RSI as usize] = if unwindable { self.0[REG_RIP as usize] + 1 } else { 0 };
        self.0[REG_RDI as usize] = header.expose_provenance() as libc::greg_t;
        self.0[REG_RIP as usize] = (abandon as *const ()).addr() as libc::greg_t;
    }
}
