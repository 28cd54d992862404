//! Lowers a module with 64-bit addresses to wasm32.
//!
//! Pointers stay 64 bits wide in locals, in memory and in signatures, so a guest computes as native
//! code would. A pointer is cut to 32 bits only where an instruction uses it as the address of data
//! or of a function. An address of 4 GiB or more then stands for a lower one, which is confined
//! like any other.
//!
//! Memory starts at the address [`ORIGIN`], which is subtracted from each. A null pointer, and one
//! that is a field or an index away from null, thus wraps around to where no memory is.
//!
//! A length or a count of pages is never cut: one that does not fit becomes the largest that does,
//! which fails.
//!
//! This file lowers the memory, the tables and the segments, and `code` lowers the instructions.

mod code;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail, ensure};
use walrus::ir::Value;
use walrus::{ConstExpr, DataKind, ElementKind, Module};
use wasmify_runtime::__private::tool::ORIGIN;

const PAGE: u64 = 1 << 16;
const PAGES_BELOW: u64 = ORIGIN as u64 / PAGE;
const MAX_PAGES: u64 = 1 << 16;

pub fn lower(module: &mut Module) -> Result<()> {
    let memory = module.memories.get_mut(module.get_memory_id()?);
    ensure!(
        memory.memory64 && module.tables.iter().all(|table| table.table64),
        "the module has 32-bit pointers; look for a compiler or linker flag that names wasm32"
    );
    memory.memory64 = false;
    ensure!(
        (PAGES_BELOW..=MAX_PAGES).contains(&memory.initial),
        "the module's data and stack do not fit in 4 GiB, or a linker flag has moved them"
    );
    memory.initial -= PAGES_BELOW;
    let initial = memory.initial;
    memory.maximum =
        memory.maximum.map(|it| it.saturating_sub(PAGES_BELOW).clamp(initial, MAX_PAGES));
    for table in module.tables.iter_mut() {
        ensure!(u32::try_from(table.initial).is_ok(), "the module's table is too large");
        (table.table64, table.maximum) = (false, None);
    }
    for id in module.data.iter().map(walrus::Data::id).collect::<Vec<_>>() {
        if let DataKind::Active { offset, .. } = &mut module.data.get_mut(id).kind {
            move_down(offset, ORIGIN)?;
        }
    }
    for element in module.elements.iter_mut() {
        if let ElementKind::Active { offset, .. } = &mut element.kind {
            move_down(offset, 0)?;
        }
    }
    ensure!(
        code::lower(module),
        "the module has `memory.init` or an instruction on tables, which C and Rust do not need; \
         look for a flag such as --shared-memory, or for assembly"
    );
    Ok(())
}

fn move_down(offset: &mut ConstExpr, by: u32) -> Result<()> {
    let ConstExpr::Value(Value::I64(address)) = *offset else {
        bail!("a segment of the module has no fixed place; look for a flag such as -shared");
    };
    let Some(moved) = u32::try_from(address).ok().and_then(|address| address.checked_sub(by))
    else {
        bail!("the module has data outside its memory; look for a linker flag that places data");
    };
    *offset = ConstExpr::Value(Value::I32(moved.cast_signed()));
    Ok(())
}
