//! `memory.copy`, `memory.fill` and `memory.init`.
//!
//! These run outside the module's code, where neither a fault nor a deadline's signal can end a
//! call. So they check their bounds first, and look at the deadline after each piece.

use std::ptr;

use crate::abi::{Header, Trap};
use crate::instance::RuntimeState;
use crate::thread;

const PIECE: usize = 256 << 10;

pub(crate) unsafe extern "C" fn copy(to: u32, from: u32, len: u32) -> bool {
    let (to, from, len) = (to as usize, from as usize, len as usize);
    // SAFETY: only guest code calls this, and `in_pieces` checks the higher range.
    unsafe {
        let header = thread::running_header();
        let memory = (*header).memory;
        in_pieces(header, to.max(from), len, |done, piece| {
            // Overlapping ranges are copied from the end that is not overwritten first.
            let at = if to > from { len - done - piece } else { done };
            ptr::copy(memory.add(from + at), memory.add(to + at), piece);
        })
    }
}

pub(crate) unsafe extern "C" fn fill(to: u32, byte: u32, len: u32) -> bool {
    // SAFETY: only guest code calls this, and `in_pieces` checks the range.
    unsafe {
        let header = thread::running_header();
        let memory = (*header).memory;
        in_pieces(header, to as usize, len as usize, |done, piece| {
            memory.add(to as usize + done).write_bytes(byte as u8, piece);
        })
    }
}

/// # Safety
///
/// The instance with this header must be running on this thread.
pub(crate) unsafe fn write(header: *mut Header, to: usize, bytes: &[u8]) -> bool {
    // SAFETY: `in_pieces` checks the range.
    unsafe {
        let memory = (*header).memory;
        in_pieces(header, to, bytes.len(), |done, piece| {
            memory.add(to + done).copy_from_nonoverlapping(bytes[done..].as_ptr(), piece);
        })
    }
}

/// If `len` bytes at `start` are in bounds, gives `work` the bytes done and the next piece's length.
#[inline(always)]
unsafe fn in_pieces(
    header: *mut Header,
    start: usize,
    len: usize,
    mut work: impl FnMut(usize, usize),
) -> bool {
    // SAFETY: the caller's instance is running. Both numbers have 32 bits, so the sum is exact.
    unsafe {
        if start + len > (*header).memory_len {
            (*header).trap = Trap::OutOfBounds;
            return false;
        }
        let mut done = 0;
        loop {
            let piece = PIECE.min(len - done);
            work(done, piece);
            done += piece;
            if is_overdue(header) {
                return false;
            } else if done == len {
                return true;
            }
        }
    }
}

/// Whether the call must end. If so, the header says why.
///
/// # Safety
///
/// The instance with this header must be running on this thread.
#[inline(always)]
pub(crate) unsafe fn is_overdue(header: *mut Header) -> bool {
    // SAFETY: the call has the instance.
    unsafe {
        let overdue =
            (*thread::current()).deadline != 0 && RuntimeState::of(header).watch.is_overdue();
        if overdue {
            (*header).trap = Trap::Interrupted;
        }
        overdue
    }
}
