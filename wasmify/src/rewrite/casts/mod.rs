//! Lets C call a function through a pointer of another type, wherever x86-64 would.
//!
//! In wasm such a call traps. So each type that C calls through a pointer gets an *adapter* of that
//! type, at the end of the table. It passes the arguments on as `registers` says, with an indirect
//! call of the callee's own type. Every call is thus still checked.
//!
//! A call must find its way to the adapter, and leave its table index in a global. The native back
//! end does that where it would otherwise trap, so a call of the right type costs nothing more.
//! Cranelift has no such place, and there each call gets a `guard`.
//!
//! - `records` describes each function of the table, in the guest's memory.
//! - `adapters` writes the adapters, and `guard` the few instructions before a call.

mod adapters;
mod guard;
mod records;

use std::collections::BTreeSet;

use anyhow::Result;
use walrus::ir::{CallIndirect, Value, Visitor, dfs_in_order};
use walrus::{
    ConstExpr, ElementItems, ElementKind, Function, FunctionId, GlobalId, Module, RawCustomSection,
    TableId, TypeId, ValType,
};

use self::records::Records;
use super::names;

/// What has been added to a module.
pub struct Casts {
    table: TableId,
    records: Records,
    /// The table index of the call that an adapter is to make.
    callee: GlobalId,
    /// The types that have adapters, in the order of their entries from `first_entry` on.
    adapted: Vec<TypeId>,
    first_entry: u32,
    /// The functions whose calls are guarded.
    callers: BTreeSet<FunctionId>,
}

/// The functions that come from C or C++. Rust's are called with the right types. The names must be
/// the linker's.
pub fn foreign_functions(module: &Module) -> BTreeSet<FunctionId> {
    let is_foreign = |function: &&Function| !function.name.as_deref().is_some_and(names::is_rust);
    module.funcs.iter().filter(is_foreign).map(Function::id).collect()
}

/// Adds the adapters and the guards to a lowered module, unless none of its calls can go wrong.
pub fn adapt(module: &mut Module, foreign: &BTreeSet<FunctionId>) -> Result<Option<Casts>> {
    let Some(table) = module.tables.main_function_table()? else { return Ok(None) };
    let (mut callers, mut called) = (BTreeSet::new(), BTreeSet::new());
    for (caller, code) in module.funcs.iter_local().filter(|(id, _)| foreign.contains(id)) {
        let mut types = CalledTypes::default();
        dfs_in_order(&mut types, code, code.entry_block());
        callers.extend((!types.0.is_empty()).then_some(caller));
        called.extend(types.0);
    }
    let mut records = Records::of(module, foreign);
    let needs_adapter =
        |ty: &TypeId| is_plain(module, *ty) && records.types.iter().any(|it| it != ty);
    let adapted: Vec<TypeId> = called.into_iter().filter(needs_adapter).collect();
    if adapted.is_empty() {
        return Ok(None);
    }

    let first_entry = u32::try_from(module.tables.get(table).initial)?;
    records.store(module, first_entry + u32::try_from(adapted.len())?)?;
    let callee =
        module.globals.add_local(ValType::I32, true, false, ConstExpr::Value(Value::I32(0)));
    let casts = Casts { table, records, callee, adapted, first_entry, callers };
    let functions = adapters::write(module, &casts)?;
    let offset = ConstExpr::Value(Value::I32(first_entry.cast_signed()));
    module.tables.get_mut(table).initial += functions.len() as u64;
    let element = module
        .elements
        .add(ElementKind::Active { table, offset }, ElementItems::Functions(functions));
    module.tables.get_mut(table).elem_segments.insert(element);
    guard::insert(module, &casts)?;
    Ok(Some(casts))
}

impl Casts {
    /// Takes the guards out, and tells the native back end where the adapters are. No global may be
    /// removed after this.
    pub fn leave_to_native(&self, module: &mut Module) {
        guard::remove(module, self);
        let global = module.globals.iter().take_while(|it| it.id() != self.callee).count();
        let numbers = [global as u32, self.first_entry, self.adapted.len() as u32];
        let data = numbers.map(u32::to_le_bytes).concat();
        module.customs.add(RawCustomSection { name: wasmify_sfi::ADAPTERS.to_owned(), data });
    }
}

/// Whether a type has only what C passes in registers.
fn is_plain(module: &Module, ty: TypeId) -> bool {
    use ValType::*;
    let (params, results) = module.types.params_results(ty);
    results.len() <= 1 && params.iter().chain(results).all(|it| matches!(it, I32 | I64 | F32 | F64))
}

#[derive(Default)]
struct CalledTypes(Vec<TypeId>);

impl Visitor<'_> for CalledTypes {
    fn visit_call_indirect(&mut self, call: &CallIndirect) {
        self.0.push(call.ty);
    }
}
