//! Tables, and the references in them.
//!
//! Compiled code knows a function only by its *number*: 0 for null, then the module's functions, and
//! then the host's. A table of functions holds the addresses of their records, which never reach
//! compiled code. Every number is checked on its way into a table.

use std::ops::Range;
use std::ptr;

use crate::abi::{Function, Trap, ValType};
use crate::cpu;
use crate::host::Installed;
use crate::instance::RuntimeState;

/// The routine for indirect calls reads the first two fields.
#[repr(C)]
pub(crate) struct Table {
    pub first: *const u64,
    /// The number of entries, or 0 if they are not functions.
    pub callable: usize,
    entries: Vec<u64>,
    has_functions: bool,
}

impl Table {
    pub fn new(ty: ValType) -> Self {
        let has_functions = ty == ValType::FuncRef;
        Self { first: ptr::null(), callable: 0, entries: Vec::new(), has_functions }
    }

    pub fn entries(&self) -> &[u64] {
        &self.entries
    }

    /// The entries must stay ones that [`RuntimeState::entry_for`] has given for this table.
    #[inline]
    pub fn change<R>(&mut self, change: impl FnOnce(&mut Vec<u64>) -> R) -> R {
        let result = change(&mut self.entries);
        self.first = self.entries.as_ptr();
        self.callable = if self.has_functions { self.entries.len() } else { 0 };
        result
    }

    /// The record at this index, unless that is null, out of bounds or no function.
    pub fn function(&self, index: usize) -> Option<*const Function> {
        let entry = *self.entries.get(index).filter(|it| self.has_functions && **it != 0)?;
        Some(ptr::with_exposed_provenance(entry as usize))
    }
}

impl RuntimeState {
    pub fn table(&mut self, table: usize) -> Result<&mut Table, Trap> {
        self.tables.get_mut(table).ok_or(Trap::TableOutOfBounds)
    }

    /// What a table holds for a reference that compiled code or a segment has.
    pub fn entry_for(&mut self, table: usize, reference: u64) -> Result<u64, Trap> {
        let has_functions = self.table(table)?.has_functions;
        let Some(index) = (reference as usize).checked_sub(1).filter(|_| has_functions) else {
            return Ok(reference);
        };
        let record = match index.checked_sub(self.code.functions.len()) {
            None if self.code.functions[index].entry == 0 => return Err(Trap::NullCall),
            None => ptr::from_ref(&self.code.functions[index]),
            Some(position) => {
                std::sync::Arc::as_ptr(self.callbacks.get(position).ok_or(Trap::NullCall)?).cast()
            }
        };
        Ok(record.expose_provenance() as u64)
    }

    /// The position of a record among the host's functions, unless it is one of the module's.
    ///
    /// # Safety
    ///
    /// The record must have come from one of this instance's tables.
    #[inline]
    pub unsafe fn host_position(&self, record: *const Function) -> Option<usize> {
        let is_own = self.code.functions.as_ptr_range().contains(&record);
        // SAFETY: every other record in a table is the start of an installed function.
        (!is_own).then(|| unsafe { (*record.cast::<Installed<()>>()).position })
    }

    /// `table.get`.
    pub fn reference_at(&mut self, table: usize, index: usize) -> Result<u64, Trap> {
        let table = self.table(table)?;
        let index = within(table.entries(), index, 1)?.start;
        let Some(record) = table.function(index) else { return Ok(table.entries[index]) };
        let functions = &self.code.functions;
        // SAFETY: it is from a table.
        let index = match unsafe { self.host_position(record) } {
            Some(position) => functions.len() + position,
            None => (record.addr() - functions.as_ptr().addr()) / size_of::<Function>(),
        };
        Ok(index as u64 + 1)
    }

    /// Appends entries, if the table's type and the system allow, and returns its old length.
    pub fn extend_table(&mut self, table: usize, count: usize, entry: u64) -> Option<usize> {
        let most = self.module.tables.get(table)?.most;
        self.tables[table].change(|entries| {
            let old = entries.len();
            let fits = count <= most.saturating_sub(old) && entries.try_reserve(count).is_ok();
            fits.then(|| entries.resize(old + count, entry)).map(|()| old)
        })
    }

    pub fn fill_table(
        &mut self,
        table: usize,
        to: usize,
        with: u64,
        len: usize,
    ) -> Result<(), Trap> {
        let entry = self.entry_for(table, with)?;
        self.table(table)?
            .change(|entries| within(entries, to, len).map(|to| entries[to].fill(entry)))
    }

    pub fn copy_table(&mut self, [target, source, to, from, len]: [usize; 5]) -> Result<(), Trap> {
        let to = within(self.table(target)?.entries(), to, len)?;
        let from = within(self.table(source)?.entries(), from, len)?;
        match self.tables.get_disjoint_mut([target, source]) {
            Ok([target, source]) if target.has_functions == source.has_functions => {
                target.entries[to].copy_from_slice(&source.entries[from]);
            }
            Ok(_) => return Err(Trap::BadSignature),
            Err(_) => self.tables[target].entries.copy_within(from, to.start),
        }
        Ok(())
    }

    pub fn init_table(&mut self, [table, segment, to, from, len]: [usize; 5]) -> Result<(), Trap> {
        let items = self.module.elements.get(segment).ok_or(Trap::TableOutOfBounds)?;
        let items = if self.dropped_elements[segment] { &[] } else { &*items.items };
        let to = within(self.table(table)?.entries(), to, len)?;
        for (at, item) in to.zip(&items[within(items, from, len)?]) {
            self.tables[table].entries[at] = self.entry_for(table, u64::from(*item))?;
        }
        Ok(())
    }
}

/// Even on a mispredicted path, the range starts inside the entries or at their end.
fn within<T>(entries: &[T], start: usize, len: usize) -> Result<Range<usize>, Trap> {
    let end = start.checked_add(len).filter(|end| *end <= entries.len());
    let end = end.ok_or(Trap::TableOutOfBounds)?;
    Ok(cpu::clamp(start, entries.len())..end)
}
