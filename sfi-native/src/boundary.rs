//! The code between host and guest, which turns words into arguments and back.

use std::collections::BTreeSet;
use std::mem::offset_of;

use wasmify_sfi_runtime::abi::{Callback, Function, Header, Kind};
use wasmify_sfi_runtime::{Level, Trap, ValType};

use crate::ir::{Ir, Value, line, value};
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
            entry(unit, symbol, module.signature(index), throws, |_| callee);
        }
    }
    for &signature in &entries.signatures {
        let (symbol, throws) =
            (shared_entry(plan, signature, level), plan.throws.indirect(signature));
        entry(unit, symbol, &module.signatures[signature], throws, |ir| {
            let code = ir.byte_at("%record", offset_of!(Function, code));
            value!(ir, "load ptr, ptr {code}").to_string()
        });
    }
    for index in 0..module.imports.len() as u32 {
        exit(unit, plan.symbols.function(index, level), module.signature(index), |ir, words| {
            let import = ir.load_state("ptr", offset_of!(Header, import));
            ir.call_runtime(import, format_args!("ptr {words}, i64 {index}"));
        });
    }
    for (index, signature) in module.signatures.iter().enumerate() {
        let Some(symbol) = exit_symbol(plan, index, level) else { continue };
        exit(unit, symbol, signature, |ir, words| {
            let record = ir.load_state("ptr", offset_of!(Header, callee));
            let run = ir.byte_at(record, offset_of!(Callback, run));
            let run = value!(ir, "load ptr, ptr {run}");
            ir.call_runtime(run, format_args!("ptr {words}, ptr {record}"));
        });
    }
}

fn entry(
    unit: &mut Unit<'_>,
    symbol: String,
    signature: &Signature,
    throws: bool,
    callee: impl FnOnce(&mut Ir) -> String,
) {
    let (plan, mut ir) = (unit.plan, Ir::default());
    let args = read(&mut ir, plan, "%args", &signature.params);
    let callee = callee(&mut ir);
    let results = plan.call(&mut ir, &callee, signature, &args);
    if throws {
        let tag = ir.load_state("i32", plan.layout.exception);
        ir.store_state("i32", Value::Zero, plan.layout.exception);
        let uncaught = value!(ir, "icmp ne i32 {tag}, 0");
        ir.trap_if(uncaught, Trap::Exception);
    }
    write(&mut ir, plan, "%results", &signature.results, &results);
    line!(ir, "ret void");
    unit.define(symbol, "void", "ptr %vm, ptr %args, ptr %results, ptr %record", ir);
}

/// A function of the guest's convention that has `call` pass its arguments to the host.
fn exit(
    unit: &mut Unit<'_>,
    symbol: String,
    signature: &Signature,
    call: impl FnOnce(&mut Ir, Value),
) {
    let (plan, mut ir) = (unit.plan, Ir::default());
    let params: Vec<_> = signature.params.iter().map(|_| ir.temporary()).collect();
    let given = ValType::words(&signature.params);
    let room = given.max(ValType::words(&signature.results));
    let words = ir.slot(format_args!("[{room} x i64]"));
    write(&mut ir, plan, &words.to_string(), &signature.params, &params);
    for word in given..room {
        let at = ir.word_at(words, word);
        line!(ir, "store i64 0, ptr {at}");
    }
    call(&mut ir, words);
    let results = read(&mut ir, plan, &words.to_string(), &signature.results);
    plan.ret(&mut ir, signature, &results);
    unit.define(symbol, &plan.returns(signature), &plan.list(signature, &params), ir);
}

fn place(ir: &mut Ir, words: &str, before: &[ValType]) -> Value {
    ir.word_at(words, ValType::words(before))
}

fn read(ir: &mut Ir, plan: &Plan<'_>, words: &str, types: &[ValType]) -> Vec<Value> {
    let read = |(index, ty): (usize, &ValType)| {
        if *ty == ValType::ExnRef {
            return Value::Zero;
        }
        let (ty, at) = (plan.layout.ty(*ty), place(ir, words, &types[..index]));
        value!(ir, "load {ty}, ptr {at}, align 8")
    };
    types.iter().enumerate().map(read).collect()
}

/// Every word is written whole.
fn write(ir: &mut Ir, plan: &Plan<'_>, words: &str, types: &[ValType], values: &[Value]) {
    for (index, (ty, value)) in types.iter().zip(values).enumerate() {
        let (at, own) = (place(ir, words, &types[..index]), plan.layout.ty(*ty));
        let narrow = match ty {
            ValType::I32 => *value,
            ValType::F32 => value!(ir, "bitcast float {value} to i32"),
            ValType::ExnRef => value!(ir, "trunc {own} {value} to i32"),
            _ => {
                line!(ir, "store {own} {value}, ptr {at}, align 8");
                continue;
            }
        };
        let word = value!(ir, "zext i32 {narrow} to i64");
        line!(ir, "store i64 {word}, ptr {at}");
    }
}
