//! The names that backtraces and messages show.

use walrus::{FunctionId, Module};

use crate::console;

/// Demangles the functions' names and drops all others.
///
/// Rust's symbols hold hashes of the folder that they were built in, which would make the module's
/// bytes depend on it.
pub fn tidy(module: &mut Module) {
    module.name = None;
    for function in module.funcs.iter_mut() {
        function.name = function.name.as_deref().map(readable);
    }
    for local in module.locals.iter().map(walrus::Local::id).collect::<Vec<_>>() {
        module.locals.get_mut(local).name = None;
    }
    for data in module.data.iter().map(walrus::Data::id).collect::<Vec<_>>() {
        module.data.get_mut(data).name = None;
    }
    for global in module.globals.iter().map(walrus::Global::id).collect::<Vec<_>>() {
        module.globals.get_mut(global).name = None;
    }
}

pub fn of(module: &Module, function: FunctionId) -> String {
    let import = module.imports.get_imported_func(function).map(|import| &import.name);
    let name = import.or(module.funcs.get(function).name.as_ref());
    name.map_or("(unnamed)".into(), |name| readable(name))
}

/// Whether this is a symbol that rustc has made. C++ has no hash at the end of its own.
pub fn is_rust(symbol: &str) -> bool {
    rustc_demangle::try_demangle(symbol).is_ok_and(|it| format!("{it}") != format!("{it:#}"))
}

pub fn readable(symbol: &str) -> String {
    let symbol = symbol.split(".llvm.").next().unwrap_or(symbol);
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    let cpp =
        symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok());
    // A linker that demangles Rust's names leaves their hashes on.
    let is_hash =
        |hash: &str| hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
    let unhashed =
        symbol.rsplit_once("::h").filter(|(_, hash)| is_hash(hash)).map(|(name, _)| name);
    cpp.flatten().unwrap_or_else(|| unhashed.unwrap_or(symbol).into())
}

/// "`a`, `b`, `c` and 2 more".
pub fn list(names: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 3;
    let names: std::collections::BTreeSet<String> = names.into_iter().collect();
    console::abridged(&Vec::from_iter(names.iter().map(|name| format!("`{name}`"))), SHOWN)
}
