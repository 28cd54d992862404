//! Finds the exports that linked but cannot work.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use walrus::{FunctionId, Module};
use wasmparser::{ExternalKind, Operator, Parser, Payload, TypeRef};

use super::calls::Calls;
use super::mismatches::{INVALID_CAST, MISMATCH};
use super::{Parsed, absent, imports, names, needs};

/// How the reason for such a call starts.
pub const DISAGREES: &str = "its declaration disagrees with its C definition";

/// The reason for each export that cannot be kept. An export comes with the symbol that it wraps.
pub fn unusable(
    Parsed { wasm, module }: &Parsed,
    exports: &[(&str, &str)],
) -> Result<BTreeMap<String, String>> {
    let calls = Calls::of(module);
    let missing: BTreeMap<FunctionId, &str> = imports::unknown_functions(module).collect();
    let fatal = missing.iter().filter(|(_, name)| absent::outcome(name).is_none());
    let to_missing = calls.routes_to(fatal.map(|(function, _)| *function));
    let null_addresses = null_addresses(wasm)?;
    let mut by_name: HashMap<&str, Vec<FunctionId>> = HashMap::new();
    for function in module.funcs.iter() {
        let name = function.name.as_deref().unwrap_or_default();
        by_name.entry(name).or_default().push(function.id());
    }
    let named = |name: &str| by_name.get(name).cloned().unwrap_or_default();

    let mut reasons = BTreeMap::new();
    for &(export, symbol) in exports {
        let function = module.exports.get_func(export)?;
        let traps =
            [named(&format!("{MISMATCH}{symbol}")), named(&format!("{symbol}{INVALID_CAST}"))];
        let reason = if missing.values().any(|name| *name == symbol)
            || null_addresses.contains(export)
            || !named(&format!("undefined_weak:{symbol}")).is_empty()
        {
            "undefined".into()
        } else if let Some([.., trap]) = calls.routes_to(traps.concat()).from(function).as_deref() {
            let defined = named(symbol)
                .first()
                .map(|&it| format!(" and defined as {}", signature(module, it)));
            format!(
                "{DISAGREES}: in wasm's types it is declared as {}{}. Correct the declaration",
                signature(module, *trap),
                defined.unwrap_or_default()
            )
        } else if let Some([.., caller, import]) = to_missing.from(function).as_deref() {
            let (caller, name) = (names::of(module, *caller), missing[import]);
            let who = if caller == names::readable(symbol) {
                "it".into()
            } else {
                format!("it reaches `{caller}`, and that")
            };
            format!("{who} calls `{}`, {}", names::readable(name), needs::explain(name))
        } else {
            continue;
        };
        reasons.insert(export.to_owned(), reason);
    }
    Ok(reasons)
}

fn signature(module: &Module, function: FunctionId) -> String {
    let ty = module.types.get(module.funcs.get(function).ty());
    let list = |types: &[walrus::ValType]| {
        types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    };
    let arrow = if ty.results().is_empty() { "" } else { " -> " };
    format!("`({}){arrow}{}`", list(ty.params()), list(ty.results()))
}

/// The exports that return the address of an undefined variable.
///
/// The linker gives such a variable the address 0. It writes every address with the full ten
/// bytes, which tells this 0 from one that a function returns of its own accord.
fn null_addresses(wasm: &[u8]) -> Result<BTreeSet<&str>> {
    let (mut exports, mut null, mut index) = (Vec::new(), BTreeSet::new(), 0);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    index += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                }
            }
            Payload::ExportSection(section) => {
                exports = section.into_iter().collect::<Result<_, _>>()?
            }
            Payload::CodeSectionEntry(body) => {
                let mut reader = body.get_operators_reader()?;
                let mut returns_null = false;
                while !reader.eof() {
                    let (operator, start) = reader.read_with_offset()?;
                    returns_null = match operator {
                        Operator::End | Operator::Return => returns_null,
                        Operator::I64Const { value: 0 } => reader.original_position() - start == 11,
                        _ => false,
                    };
                }
                null.extend(returns_null.then_some(index));
                index += 1;
            }
            _ => {}
        }
    }
    let is_null = |export: &&wasmparser::Export| {
        export.kind == ExternalKind::Func && null.contains(&export.index)
    };
    Ok(exports.iter().filter(is_null).map(|export| export.name).collect())
}
