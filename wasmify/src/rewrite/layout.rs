//! The shadow stack and the function table, which the runtime reaches by fixed names.

use anyhow::{Context, Result, ensure};
use walrus::ir::Value;
use walrus::{ConstExpr, DataKind, ExportItem, Global, GlobalKind, Module, RefType, ValType};
use wasmify_runtime::__private::tool;

pub fn stack_pointer(module: &Module) -> Option<&Global> {
    let first = module.globals.iter().find(|global| global.mutable && global.ty == ValType::I64);
    let named =
        module.globals.iter().find(|global| global.name.as_deref() == Some("__stack_pointer"));
    // The linker puts the stack pointer first, whether or not it keeps names.
    named.or(first)
}

/// Returns the stack's size. The stack grows down towards the origin, below which every address
/// traps.
pub fn export_stack_pointer(module: &mut Module) -> Result<u32> {
    let global = stack_pointer(module).context("the module has no stack pointer")?;
    let top = match &global.kind {
        GlobalKind::Local(value) => address(value),
        GlobalKind::Import(_) => None,
    };
    let top =
        top.context("the module's stack has no fixed place; look for a flag such as -shared")?;
    for data in module.data.iter() {
        if let DataKind::Active { offset, .. } = &data.kind {
            ensure!(
                address(offset).is_some_and(|start| start >= top),
                "the module has data below its stack, which a stack overflow would overwrite; \
                 look for a linker flag that undoes --stack-first"
            );
        }
    }
    let id = global.id();
    export(module, tool::STACK_POINTER, id.into());
    top.checked_sub(tool::ORIGIN).context("a linker flag has changed the size of the stack")
}

/// The runtime adds the host's callbacks to the table, and sets the limit itself.
pub fn export_table(module: &mut Module) -> Result<()> {
    // Slot 0 stays empty: it is C's null function pointer.
    let table = module.tables.main_function_table()?;
    let table = table.unwrap_or_else(|| module.tables.add_local(true, 1, None, RefType::FUNCREF));
    module.tables.get_mut(table).maximum = None;
    export(module, tool::TABLE, table.into());
    Ok(())
}

/// A pool's snapshot and a parked instance can save only the globals that are exported.
pub fn export_mutable_globals(module: &mut Module) {
    let hidden = module.globals.iter().filter(|global| {
        global.mutable && module.exports.get_exported_global(global.id()).is_none()
    });
    for (number, id) in hidden.map(Global::id).collect::<Vec<_>>().into_iter().enumerate() {
        export(module, &tool::hidden_global(number), id.into());
    }
}

fn export(module: &mut Module, name: &str, item: ExportItem) {
    let old = module.exports.iter().find(|export| export.name == name).map(walrus::Export::id);
    if let Some(old) = old {
        module.exports.delete(old);
    }
    module.exports.add(name, item);
}

fn address(expr: &ConstExpr) -> Option<u32> {
    match expr {
        ConstExpr::Value(Value::I64(address)) => (*address).try_into().ok(),
        _ => None,
    }
}
