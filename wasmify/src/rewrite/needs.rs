//! Tells the user which calls cannot work in a sandbox, and who makes them.

use std::collections::{BTreeMap, BTreeSet};

use walrus::{ExportItem, FunctionId, Module};

use super::absent::{self, Failure, Need};
use super::calls::Calls;
use super::imports::FAILING;
use super::names;

/// The end of a sentence that has just named a missing symbol.
pub fn explain(symbol: &str) -> String {
    match absent::find(symbol) {
        Some((need, _)) => lacking(need),
        None => "which nothing in the build defines: turn on the cargo feature or add the source \
                 file that has it, or, if it is written in assembly, choose the library's portable C"
            .into(),
    }
}

fn lacking(Need { what, advice, .. }: &Need) -> String {
    format!("which needs {what}, and a sandbox has none: {advice}")
}

/// Names the calls that link and then fail, with one warning for each need. They do not unbind their
/// callers, because a library often has a way to go on without them.
pub fn warnings(module: &Module) -> Vec<String> {
    let mut failing: BTreeMap<&str, (&Need, BTreeMap<FunctionId, &str>)> = BTreeMap::new();
    for function in module.funcs.iter() {
        let Some(name) = function.name.as_deref() else { continue };
        let import = module.imports.get_imported_func(function.id());
        let own = name.strip_prefix(FAILING).unwrap_or(name);
        let symbol = import.map_or(own, |import| &import.name).trim_start_matches('_');
        let symbol = symbol.trim_start_matches("wasi_");
        if let Some((need, failure)) = absent::find(symbol)
            && (matches!(failure, Failure::InLibc) || name.starts_with(FAILING))
        {
            failing
                .entry(need.what)
                .or_insert((need, BTreeMap::new()))
                .1
                .insert(function.id(), symbol);
        }
    }
    let calls = Calls::of(module);
    let warnings = failing.values().filter_map(|(need, functions)| {
        // The C library has functions that only pass the call on to another of these.
        let callers_of = |callee| calls.callers(callee).filter(|it| !functions.contains_key(it));
        let called = functions.iter().filter(|(id, _)| callers_of(**id).next().is_some());
        let called: BTreeMap<FunctionId, &str> = called.map(|(id, name)| (*id, *name)).collect();
        let callers = called.keys().flat_map(|id| callers_of(*id));
        let callers = names::list(callers.map(|caller| names::of(module, caller)));
        let entries = names::list(entries(module, &calls, called.keys().copied()));
        let are_imports = called.keys().all(|id| module.imports.get_imported_func(*id).is_some());
        let who = if entries.is_empty() || entries == callers {
            callers
        } else if are_imports {
            entries
        } else {
            format!("{entries}, by way of {callers},")
        };
        let symbols = names::list(called.values().map(|&symbol| symbol.to_owned()));
        (!called.is_empty())
            .then(|| format!("{who} will get an error from {symbols}, {}", lacking(need)))
    });
    warnings.collect()
}

/// The bound functions that reach one of `goals`. Each is what the wrapper with an export's name calls.
fn entries(
    module: &Module,
    calls: &Calls,
    goals: impl Iterator<Item = FunctionId>,
) -> BTreeSet<String> {
    let routes = calls.routes_to(goals);
    let entries = module.exports.iter().filter_map(|export| {
        let ExportItem::Function(start) = export.item else { return None };
        let route = routes.from(start)?;
        let route = route[..route.len() - 1].iter().map(|&function| names::of(module, function));
        route.skip_while(|name| *name != export.name).nth(1)
    });
    entries.collect()
}
