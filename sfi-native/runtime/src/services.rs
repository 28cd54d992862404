//! The rare instructions that compiled code leaves to the runtime: growth, segments and tables.
//! No operand is trusted, not even the index of a table or a segment.

use crate::abi::{Header, PAGE, Service, Trap};
use crate::instance::{RuntimeState, words};
use crate::{Embedder, Growth, bulk, host, thread};

/// The result of a `grow` instruction that has failed.
const FAILED: u64 = u32::MAX as u64;

pub(crate) unsafe extern "C" fn serve<E: Embedder>(
    service: u32,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
) -> bool {
    // SAFETY: only the code of the running instance calls this, and it has at least one word.
    unsafe {
        let header = thread::running_header();
        let service = Service::ALL.get(service as usize).ok_or(Trap::Unreachable);
        match service.and_then(|service| run::<E>(header, *service, [a, b, c, d, e])) {
            Ok(result) => {
                words(header).write(result);
                !bulk::is_overdue(header)
            }
            Err(trap) => {
                (*header).trap = trap;
                false
            }
        }
    }
}

unsafe fn run<E: Embedder>(
    header: *mut Header,
    service: Service,
    operands: [u64; 5],
) -> Result<u64, Trap> {
    // All but references have 32 bits, so that no sum or product here overflows.
    let numbers = operands.map(|word| word as u32 as usize);
    // SAFETY: the instance is running, and `state` is not used after a call that takes the header.
    unsafe {
        let state = RuntimeState::of(header);
        match (service, numbers) {
            (Service::MemoryGrow, [pages, ..]) => {
                let allowed = pages == 0 || allowed::<E>(header, pages * PAGE)?;
                let grown = allowed.then(|| extend_memory(header, pages * PAGE));
                return Ok(grown.flatten().map_or(FAILED, |old| (old / PAGE) as u64));
            }
            (Service::MemoryInit, [segment, to, from, len, _]) => {
                let bytes = state.module.data.get(segment).ok_or(Trap::OutOfBounds)?;
                let bytes = if state.dropped_data[segment] { &[] } else { &*bytes.items };
                if !bulk::write(header, to, bytes.get(from..from + len).ok_or(Trap::OutOfBounds)?) {
                    return Err((*header).trap);
                }
            }
            (Service::DataDrop, [segment, ..]) => {
                *state.dropped_data.get_mut(segment).ok_or(Trap::OutOfBounds)? = true;
            }
            (Service::ElemDrop, [segment, ..]) => {
                *state.dropped_elements.get_mut(segment).ok_or(Trap::TableOutOfBounds)? = true;
            }
            (Service::TableGet, [table, index, ..]) => return state.reference_at(table, index),
            (Service::TableSize, [table, ..]) => {
                return Ok(state.table(table)?.entries().len() as u64);
            }
            (Service::TableGrow, [table, _, count, ..]) => {
                let entry = state.entry_for(table, operands[1])?;
                let allowed = allowed::<E>(header, count * size_of::<u64>())?;
                let grown =
                    allowed.then(|| RuntimeState::of(header).extend_table(table, count, entry));
                return Ok(grown.flatten().map_or(FAILED, |old| old as u64));
            }
            (Service::TableFill, [table, to, _, len, _]) => {
                state.fill_table(table, to, operands[2], len)?;
            }
            (Service::TableCopy, _) => state.copy_table(numbers)?,
            (Service::TableInit, _) => state.init_table(numbers)?,
        }
        Ok(0)
    }
}

/// Asks the embedder for more bytes.
unsafe fn allowed<E: Embedder>(header: *mut Header, bytes: usize) -> Result<bool, Trap> {
    let mut growth = Growth::Fatal;
    let ask = |embedder: &mut E| {
        growth = embedder.grow(bytes);
        growth != Growth::Fatal
    };
    // SAFETY: the instance is running.
    unsafe {
        if host::run_host_code(header, ask) {
            Ok(growth == Growth::Granted)
        } else {
            Err((*header).trap)
        }
    }
}

/// Appends whole pages to memory, if its type and the system allow, and returns its old length.
///
/// # Safety
///
/// The caller must have the instance with this header mutably.
pub(crate) unsafe fn extend_memory(header: *mut Header, bytes: usize) -> Option<usize> {
    // SAFETY: the caller has the instance.
    unsafe {
        let (state, old) = (RuntimeState::of(header), (*header).memory_len);
        let len = old.checked_add(bytes).filter(|len| *len <= state.module.memory[1])?;
        state.memory.grow_to(len).ok()?;
        (*header).memory_len = len;
        Some(old)
    }
}
