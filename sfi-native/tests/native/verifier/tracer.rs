//! Runs guest code an instruction at a time, and checks each access before it happens, with the values
//! that the registers really have. It finds the accesses that no fault would show.

use std::arch::asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory, OpAccess, Register};
use libc::{REG_EFL, REG_RIP, REG_RSP, greg_t};
use wasmify_sfi_runtime::abi::{CELL, Header, MAX_FRAME};

use crate::guest::Guest;

/// The process ends with this status when an access is outside.
pub const OUTSIDE: i32 = 77;
const TRAP_FLAG: greg_t = 0x100;
const MAX_STEPS: usize = 3000;
/// The position of the number of cells among the descriptor's words.
const CELLS_FIELD: usize = 6;

#[derive(Clone, Default)]
struct Trace {
    library: usize,
    base: usize,
    reservation: Range<usize>,
    cells: Range<usize>,
    /// The stack pointer at the guest's first instruction.
    stack: Option<usize>,
    steps: usize,
}

thread_local!(static TRACE: Cell<Trace> = Cell::default());

/// Calls an export, follows it until it first leaves the module's code, and gives the number of steps.
pub fn call(guest: &mut Guest, name: &str, args: &[u64]) -> usize {
    let (instance, module) = (&guest.instance, std::ptr::from_ref(guest.instance.module()));
    let cells = instance.words().as_ptr().addr();
    TRACE.set(Trace {
        library: library_at(module.addr()),
        base: instance.memory().as_ptr().addr(),
        reservation: instance.reservation(),
        cells: cells..cells + unsafe { module.cast::<usize>().add(CELLS_FIELD).read() } * CELL,
        ..Trace::default()
    });
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = ((step as *const ()).addr(), libc::SA_SIGINFO);
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut());
        asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const TRAP_FLAG);
    }
    _ = guest.call(name, args);
    TRACE.take().steps
}

fn library_at(address: usize) -> usize {
    let mut found: libc::Dl_info = unsafe { std::mem::zeroed() };
    unsafe { libc::dladdr(address as *const c_void, &mut found) };
    found.dli_fbase.addr()
}

extern "C" fn step(_: c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    let (registers, mut trace) = (unsafe { &mut (*context).uc_mcontext.gregs }, TRACE.take());
    let pc = registers[REG_RIP as usize] as usize;
    // The two are mapped far apart, and the look-up is slow.
    if pc.abs_diff(trace.library) < 1 << 20
        && library_at(pc) == trace.library
        && trace.steps < MAX_STEPS
    {
        trace.steps += 1;
        trace.stack.get_or_insert(registers[REG_RSP as usize] as usize);
        trace.check(pc, registers);
    } else if trace.stack.is_some() {
        registers[REG_EFL as usize] &= !TRAP_FLAG;
    }
    TRACE.set(trace);
}

impl Trace {
    fn check(&self, pc: usize, registers: &[greg_t]) {
        use libc::*;
        const ORDER: [c_int; 16] = [
            REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
            REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
        ];
        let bytes = unsafe { std::slice::from_raw_parts(pc as *const u8, 15) };
        let instruction = Decoder::with_ip(64, bytes, pc as u64, DecoderOptions::NONE).decode();
        let value = |register: Register, _, _| match register {
            Register::GS => Some(self.base as u64),
            _ if register.is_segment_register() => Some(0),
            _ => Some(registers[ORDER[register.full_register().number()] as usize] as u64),
        };
        for access in InstructionInfoFactory::new().info(&instruction).used_memory() {
            let start = access.virtual_address(0, value).unwrap() as usize;
            let within = |range: Range<usize>| {
                range.start <= start && start + access.memory_size().size() <= range.end
            };
            let (top, pointer) = (self.stack.unwrap(), registers[REG_RSP as usize] as usize);
            let is_readable = within(self.cells.start - size_of::<Header>()..self.cells.start)
                || within(top..top + 8)
                || library_at(start) == self.library;
            let is_own = within(self.reservation.clone())
                || within(self.cells.clone())
                || within(pointer - 128..top.min(pointer + MAX_FRAME));
            if !(is_own || is_readable && access.access() == OpAccess::Read) {
                eprintln!("{:?} at {:#x} uses {start:#x}", instruction.code(), pc - self.library);
                std::process::exit(OUTSIDE);
            }
        }
    }
}
