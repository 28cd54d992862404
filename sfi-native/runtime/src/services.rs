//! The rare instructions that compiled code leaves to the runtime: growth, segments and tables.

use std::ops::Range;

use crate::abi::{Header, PAGE, STOP, Service, Trap};
use crate::instance::{RuntimeState, mirror_table};
use crate::{Embedder, Growth, bulk, host};

/// The result of a `grow` instruction that has failed.
const FAILED: u64 = u32::MAX as u64;

pub(crate) unsafe extern "C" fn serve<E: Embedder>(
    header: *mut Header,
    service: Service,
    operands: *const [u64; 5],
) -> u64 {
    // SAFETY: compiled code passes its own header, and validated operands that are all set.
    unsafe {
        match run::<E>(header, service, (*operands).map(|word| word as usize)) {
            Ok(_) if bulk::is_overdue(header) => STOP,
            Ok(result) => result,
            Err(trap) => {
                (*header).trap = trap;
                STOP
            }
        }
    }
}

unsafe fn run<E: Embedder>(
    header: *mut Header,
    service: Service,
    operands: [usize; 5],
) -> Result<u64, Trap> {
    // SAFETY: the instance is running, and `state` is not used after a call that takes the header.
    unsafe {
        let state = RuntimeState::of(header);
        match (service, operands) {
            (Service::MemoryGrow, [pages, ..]) => {
                let allowed = pages == 0 || allowed::<E>(header, pages * PAGE)?;
                let grown = allowed.then(|| extend_memory(header, pages * PAGE));
                return Ok(grown.flatten().map_or(FAILED, |old| (old / PAGE) as u64));
            }
            (Service::TableGrow, [table, value, count, ..]) => {
                let allowed = allowed::<E>(header, count * size_of::<u64>())?;
                let grown = allowed.then(|| extend_table(header, table, count, value as u64));
                return Ok(grown.flatten().map_or(FAILED, |old| old as u64));
            }
            (Service::MemoryInit, [segment, to, from, len, _]) => {
                let module = state.module;
                let bytes =
                    if state.dropped_data[segment] { &[] } else { &*module.data[segment].items };
                if !bulk::write(header, to, bytes.get(from..from + len).ok_or(Trap::OutOfBounds)?) {
                    return Err((*header).trap);
                }
            }
            (Service::DataDrop, [segment, ..]) => state.dropped_data[segment] = true,
            (Service::ElemDrop, [segment, ..]) => state.dropped_elements[segment] = true,
            (Service::TableFill, [table, to, value, len, _]) => {
                let to = within(&state.tables[table], to, len)?;
                state.tables[table][to].fill(value as u64);
            }
            (Service::TableCopy, [target, source, to, from, len]) => {
                let to = within(&state.tables[target], to, len)?;
                let from = within(&state.tables[source], from, len)?;
                match state.tables.get_disjoint_mut([target, source]) {
                    Ok([target, source]) => target[to].copy_from_slice(&source[from]),
                    Err(_) => state.tables[target].copy_within(from, to.start),
                }
            }
            (Service::TableInit, [table, segment, to, from, len]) => {
                state.init_table(table, segment, to, from, len)?;
            }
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

/// Appends entries to a table, if its type and the system allow, and returns its old length.
///
/// # Safety
///
/// The caller must have the instance with this header mutably, and the value must suit the table.
pub(crate) unsafe fn extend_table(
    header: *mut Header,
    table: usize,
    count: usize,
    value: u64,
) -> Option<usize> {
    // SAFETY: the caller has the instance.
    let state = unsafe { RuntimeState::of(header) };
    let entries = state.tables.get_mut(table)?;
    let old = entries.len();
    if old + count > state.module.tables[table].most || entries.try_reserve(count).is_err() {
        return None;
    }
    entries.resize(old + count, value);
    // SAFETY: the caller has the instance, and these are that table's entries.
    unsafe { mirror_table(header, table, entries) };
    Some(old)
}

impl RuntimeState {
    pub(crate) fn init_table(
        &mut self,
        table: usize,
        segment: usize,
        to: usize,
        from: usize,
        len: usize,
    ) -> Result<(), Trap> {
        let items = &*self.module.elements[segment].items;
        let items = if self.dropped_elements[segment] { &[] } else { items };
        let (to, from) = (within(&self.tables[table], to, len)?, within(items, from, len)?);
        for (entry, item) in self.tables[table][to].iter_mut().zip(&items[from]) {
            *entry = Self::reference(self.code, u64::from(*item));
        }
        Ok(())
    }
}

fn within<T>(entries: &[T], start: usize, len: usize) -> Result<Range<usize>, Trap> {
    Some(start..start + len)
        .filter(|range| range.end <= entries.len())
        .ok_or(Trap::TableOutOfBounds)
}
