//! The captured standard error, which is a guest's only descriptor.

use super::pointer;
use super::wasi::{Answer, Failure};
use crate::Context;
use crate::memory::locate;

const STDERR: u64 = 2;
/// POSIX's `IOV_MAX`.
const MAX_PIECES: u64 = 1024;
const RIGHT_TO_WRITE: u64 = 1 << 6;

pub(super) fn write(cx: &mut Context, fd: u64, pieces: u64, count: u64, out: u64) -> Answer {
    if fd != STDERR {
        return Err(Failure::BAD_DESCRIPTOR);
    }
    if count > MAX_PIECES {
        return Err(Failure::INVALID);
    }
    let mut written = 0u32;
    for [start, len] in cx.copy_out(pointer::<[u32; 2]>(pieces).span(count as usize))? {
        let (memory, state) = cx.machine_mut().memory_mut();
        let piece = pointer::<u8>(start.into()).span(len as usize);
        state.wasi.write_stderr(&memory[locate(piece, state.owner, memory.len())?]);
        written = written.checked_add(len).ok_or(Failure::INVALID)?;
    }
    Ok(cx.set(pointer(out), written)?)
}

pub(super) fn describe(cx: &mut Context, fd: u64, out: u64) -> Answer {
    if fd != STDERR {
        return Err(Failure::BAD_DESCRIPTOR);
    }
    // A file of unknown type with no flags, then its rights and those that it passes on.
    Ok(cx.set(pointer(out), [0, RIGHT_TO_WRITE, 0])?)
}

pub(super) fn seek(fd: u64) -> Answer {
    Err(if fd == STDERR { Failure::NOT_SEEKABLE } else { Failure::BAD_DESCRIPTOR })
}
