//! Reading and writing through a descriptor.

use super::errno::{WasiError, WasiResult};
use super::{Wasi, length, pointer};
use crate::Context;
use crate::access::locate;

/// POSIX's `IOV_MAX`.
const MAX_VECTORS: u64 = 1024;
/// The deadline is checked between pieces of this size.
const PIECE: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Read,
    Write,
}

/// Moves data at the position `at`, or else at the descriptor's own.
pub(super) fn transfer(
    cx: &mut Context,
    direction: Direction,
    [fd, vectors, count, out]: [u64; 4],
    at: Option<u64>,
) -> WasiResult {
    let reading = direction == Direction::Read;
    Wasi::of(cx.state_mut()).observed_host |= reading;
    let descriptor = Wasi::of(cx.state_mut()).descriptors.get(fd)?.clone();
    let access = descriptor.access;
    if !(if reading { access.read } else { access.write }) {
        return Err(WasiError::BAD_DESCRIPTOR);
    } else if at.is_some() && !access.seek {
        return Err(WasiError::NOT_SEEKABLE);
    } else if count > MAX_VECTORS || at.is_some_and(|at| at.cast_signed() < 0) {
        return Err(WasiError::INVALID);
    }
    // Every address is checked first, so that a call that fails for one has moved nothing.
    cx.get(pointer::<u64>(out))?;
    let vectors = cx.copy_out(pointer::<[u64; 2]>(vectors).span(count as usize))?;
    let (memory, state) = cx.machine_mut().memory_mut();
    let mut ranges = Vec::new();
    for [start, len] in &vectors {
        let span = pointer::<u8>(*start).span(length(*len));
        ranges.push(locate(span, state, memory.len())?);
    }
    // Vectors may overlap, so memory is no bound on their sum.
    u32::try_from(vectors.iter().map(|[_, len]| len).sum::<u64>())
        .map_err(|_| WasiError::INVALID)?;

    let start = match access.append && !reading {
        true => descriptor.status()?.size,
        false => at.unwrap_or(descriptor.position),
    };
    let mut moved = 0;
    'vectors: for range in ranges {
        for piece in memory[range].chunks_mut(PIECE) {
            let place = start.saturating_add(moved);
            let result = match &descriptor.io {
                Some(io) if reading => io.read(piece, place, state.wait_limit()),
                Some(io) => io.write(piece, place, state.wait_limit()),
                None => Ok(piece.len()),
            };
            state.check_deadline()?;
            let count = match result {
                Ok(count) => count,
                Err(_) if moved > 0 => break 'vectors,
                Err(error) => return Err(error),
            };
            if descriptor.is_captured {
                state.write_stderr(&piece[..count]);
            }
            moved += count as u64;
            // Reading on from a stream could wait, although there is data to return.
            if count < piece.len() || (reading && !access.seek) {
                break 'vectors;
            }
        }
    }
    if at.is_none() && access.seek {
        Wasi::of(state).descriptors.get(fd)?.position = start.saturating_add(moved);
    }
    Ok(cx.set(pointer(out), moved)?)
}
