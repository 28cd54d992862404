//! The entries of a module's first table that never change.
//!
//! C and Rust do not write to their table of functions, and the host only appends callbacks to it.
//! An indirect call can then find its callee in a constant array, with one load in the place of a
//! chain of four through the instance. Whatever that array does not allow takes the usual way,
//! which finds a callback or the right trap.

use crate::module::Module;

/// A larger table has only this many entries in the array.
const MAX_ENTRIES: u64 = 1 << 16;

/// The function in each entry, up to the last one that has any.
pub fn of(module: &Module<'_>) -> Vec<Option<u32>> {
    let Some((_, size, _)) = module.tables.first().filter(|_| !module.writes_tables) else {
        return Vec::new();
    };
    let mut entries = vec![None; MAX_ENTRIES.min(*size) as usize];
    for segment in module.elements.iter().filter(|segment| segment.table == 0) {
        let Some(offset) = segment.offset else { continue };
        for (entry, item) in entries.iter_mut().skip(offset as usize).zip(&segment.items) {
            *entry = item.checked_sub(1);
        }
    }
    entries.truncate(entries.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    entries
}
