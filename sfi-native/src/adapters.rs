//! Reads the section [`ADAPTERS`](crate::ADAPTERS), and checks what the translation relies on.

use std::collections::BTreeMap;

use wasmify_sfi_runtime::ValType;

use crate::error::{Result, unsupported};
use crate::module::Module;

#[derive(Default)]
pub struct Adapters {
    pub global: u32,
    /// The calls of the entries before this one are adapted.
    pub first_entry: u32,
    /// The function for each signature.
    pub functions: BTreeMap<usize, u32>,
}

impl Adapters {
    pub fn of(module: &Module<'_>, fixed_table: &[Option<u32>]) -> Result<Self> {
        let read = |section: &[u8]| {
            let (&[global, first_entry, count], []) = section.as_chunks::<4>() else { return None };
            let [global, first_entry, count] = [global, first_entry, count].map(u32::from_le_bytes);
            module.globals.get(global as usize).filter(|it| it.mutable && it.ty == ValType::I32)?;
            // An import expects to be called through its record.
            let entries = fixed_table.iter().skip(first_entry as usize).take(count as usize);
            let defined = entries.flatten().filter(|index| module.body(**index).is_some());
            let functions = defined.map(|&index| (module.functions[index as usize], index));
            Some(Adapters { global, first_entry, functions: functions.collect() })
        };
        match module.adapters.map(read) {
            Some(None) => unsupported("this list of adapters"),
            found => Ok(found.flatten().unwrap_or_default()),
        }
    }

    /// Whether a call of this signature that `caller` makes may go to an adapter.
    pub fn adapts(&self, caller: u32, signature: usize) -> bool {
        self.functions.get(&signature).is_some_and(|adapter| *adapter != caller)
    }
}
