//! The code between host and guest, which turns words into arguments and back.

use std::collections::BTreeSet;
use std::mem::offset_of;

use wasmify_sfi_runtime::abi::{Header, Kind};
use wasmify_sfi_runtime::{Level, Trap, ValType};

use crate::convention::Callee;
use crate::cpu::{control, state};
use crate::ir::{Ir, Ty, Value, line, value};
use crate::layout::Offset;
use crate::module::Signature;
use crate::unit::{Plan, Unit};

/// The functions that the host can call, and how.
pub struct Entries {
    /// These have an entry of their own, with a direct call.
    direct: BTreeSet<u32>,
    /// The others in tables share one for each signature.
    signatures: BTreeSet<usize>,
}

impl Entries {
    pub fn of(plan: &Plan<'_>) -> Self {
        let module = &plan.module;
        let exported = module.exports.iter().filter(|(_, kind, _)| *kind == Kind::Function);
        let direct: BTreeSet<_> = exported.map(|export| export.2).chain(module.start).collect();
        let others = module.referenced.difference(&direct);
        let signatures = others.map(|index| module.functions[*index as usize]).collect();
        Self { direct, signatures }
    }

    /// The symbol of a function's entry, if it has one.
    pub fn symbol(&self, plan: &Plan<'_>, index: u32, level: Level) -> Option<String> {
        if self.direct.contains(&index) {
            return Some(plan.symbols.own("enter", index as usize, level));
        }
        let signature = plan.module.functions[index as usize];
        plan.module.referenced.contains(&index).then(|| shared_entry(plan, signature, level))
    }
}

fn shared_entry(plan: &Plan<'_>, signature: usize, level: Level) -> String {
    plan.symbols.own("enter_table", signature, level)
}

/// The symbol of the code that passes calls with this signature to a host function.
pub fn exit_symbol(plan: &Plan<'_>, signature: usize, level: Level) -> Option<String> {
    let used = plan.module.called_indirectly.contains(&signature);
    used.then(|| plan.symbols.own("callback", signature, level))
}

/// Defines the entries, the imports and the exits to callbacks.
pub fn define(unit: &mut Unit<'_>, entries: &Entries) {
    let (plan, level) = (unit.plan, unit.level);
    let module = &plan.module;
    for &index in &entries.direct {
        let (callee, throws) = (unit.function(index), plan.throws.function(index));
        if let Some(symbol) = entries.symbol(plan, index, level) {
            entry(unit, symbol, module.signature(index), throws, callee);
        }
    }
    for &signature in &entries.signatures {
        let (symbol, throws) =
            (shared_entry(plan, signature, level), plan.throws.indirect(signature));
        let callee = unit.runtime(offset_of!(Header, target));
        entry(unit, symbol, &module.signatures[signature], throws, callee);
    }
    for index in 0..module.imports.len() as u32 {
        let (symbol, import) = (plan.symbols.function(index, level), offset_of!(Header, import));
        exit(unit, symbol, module.signature(index), import, &format!("i32 {index}"));
    }
    for (index, signature) in module.signatures.iter().enumerate() {
        if let Some(symbol) = exit_symbol(plan, index, level) {
            exit(unit, symbol, signature, offset_of!(Header, callback), "");
        }
    }
    define_detours(unit);
}

/// Defines the functions that a failed check of the stack or of the fixed table leads to.
fn define_detours(unit: &mut Unit<'_>) {
    let (plan, level, mut ir) = (unit.plan, unit.level, Ir::default());
    control::trap(&mut ir, Trap::StackOverflow);
    unit.define(plan.overflow(level), "void", "", ir);
    for &signature in &plan.module.called_indirectly {
        let adapter = plan.adapters.functions.get(&signature).map(|index| unit.function(*index));
        let (bound, index) = (plan.adapters.first_entry, plan.layout.global(plan.adapters.global));
        for adapter in [None].into_iter().chain(adapter.as_deref().map(Some)) {
            let mut ir = Ir::default();
            control::miss(&mut ir, signature, adapter.map(|it| (it, bound, index)));
            unit.define(plan.miss(signature, adapter.is_some(), level), "void", "", ir);
        }
    }
}

fn entry(unit: &mut Unit<'_>, symbol: String, signature: &Signature, throws: bool, callee: String) {
    let (plan, mut ir) = (unit.plan, Ir::default());
    let args = read(&mut ir, plan, &signature.params);
    let results = plan.call(&mut ir, &Callee::direct(callee), signature, &args);
    if throws {
        let tag = ir.load_state(Ty::I32, plan.layout.exception);
        ir.store_state(Ty::I32, Value::Zero, plan.layout.exception);
        let uncaught = value!(ir, "icmp ne i32 {tag}, 0");
        ir.trap_if(uncaught, Trap::Exception);
    }
    write(&mut ir, plan, &signature.results, &results);
    if results.is_empty() {
        state::store(&mut ir, 64, Value::Zero, Offset::of_word(0));
    }
    line!(ir, "ret void");
    unit.define(symbol, "void", "", ir);
}

/// A guest function that passes its arguments on to the function in this field of the header.
fn exit(unit: &mut Unit<'_>, symbol: String, signature: &Signature, field: usize, args: &str) {
    let (plan, mut ir) = (unit.plan, Ir::default());
    let (list, params) = plan.receive(&mut ir, signature);
    write(&mut ir, plan, &signature.params, &params);
    for word in ValType::words(&signature.params)..ValType::words(&signature.results) {
        state::store(&mut ir, 64, Value::Zero, Offset::of_word(word));
    }
    ir.call_runtime(&unit.runtime(field), format_args!("{args}"));
    let results = read(&mut ir, plan, &signature.results);
    plan.ret(&mut ir, signature, &results);
    unit.define(symbol, &plan.returns(signature), &list, ir);
}

fn place(before: &[ValType]) -> Offset {
    Offset::of_word(ValType::words(before))
}

fn read(ir: &mut Ir, plan: &Plan<'_>, types: &[ValType]) -> Vec<Value> {
    let read = |(index, ty): (usize, &ValType)| match ty {
        ValType::ExnRef => Value::Zero,
        _ => ir.load_state(plan.layout.ty(*ty), place(&types[..index])),
    };
    types.iter().enumerate().map(read).collect()
}

/// Every word is written whole.
fn write(ir: &mut Ir, plan: &Plan<'_>, types: &[ValType], values: &[Value]) {
    for (index, (ty, value)) in types.iter().zip(values).enumerate() {
        let whole = if *ty == ValType::V128 { *ty } else { ValType::I64 };
        let value = plan.convert(ir, *value, *ty, whole);
        ir.store_state(plan.layout.ty(whole), value, place(&types[..index]));
    }
}
