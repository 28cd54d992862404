//! Makes the functions that headers define callable.
//!
//! An alias makes the compiler emit a function, and needs no knowledge of its type.

use std::collections::BTreeSet;

use anyhow::Result;
use syn::Item;

use super::clang::Clang;
use super::items::{functions, link, names, symbol};
use crate::frontend::names::unique;

pub const ALIAS: &str = "wasmify_inline_";

/// Adds to `file` what only `with_static` has. Returns the source that defines the symbols, and
/// whether there are any. The `replaced` symbols need none.
pub fn bind(
    clang: &Clang,
    includes: &str,
    file: &mut syn::File,
    mut with_static: syn::File,
    replaced: &BTreeSet<&str>,
) -> Result<(String, bool)> {
    let symbols = |file: &mut syn::File| {
        functions(&mut file.items).map(|it| symbol(it)).collect::<BTreeSet<_>>()
    };
    let (first, second) = (symbols(file), symbols(&mut with_static));
    let linked = |items: &mut [Item]| {
        functions(items).map(|it| (it.sig.ident.to_string(), symbol(it))).collect::<Vec<_>>()
    };
    // An assembler label gives a C function another symbol, which only the first file knows.
    let labelled: BTreeSet<String> = linked(&mut file.items)
        .into_iter()
        .filter(|(name, symbol)| !clang.cxx && name != symbol && !second.contains(symbol))
        .flat_map(|(name, symbol)| [name, symbol])
        .collect();
    let only = |of: &BTreeSet<String>, other| {
        of.difference(other)
            .filter(|it| is_identifier(it) && !labelled.contains(*it))
            .cloned()
            .collect::<Vec<_>>()
    };
    let (external, internal) = (only(&first, &second), only(&second, &first));
    merge(file, with_static, &internal);

    // A C inline definition becomes an external one by a declaration, and an alias cannot refer to
    // it before that. It is weak because one of the library's files may do the same.
    let (redeclared, mut aliased) =
        if clang.cxx { (Vec::new(), [external, internal].concat()) } else { (external, internal) };
    aliased.retain(|symbol| !replaced.contains(&**symbol));
    let weak: String = redeclared.iter().map(|name| format!("#pragma weak {name}\n")).collect();
    let linkage = if clang.cxx { "extern \"C\" " } else { "" };
    let aliases = aliased
        .iter()
        .map(|it| format!("{linkage}void {ALIAS}{it}(void) __attribute__((alias(\"{it}\")));"));
    let mut lines: Vec<String> = aliases
        .chain(redeclared.iter().map(|it| format!("extern __typeof__({it}) {it};")))
        .collect();
    let prelude = weak + includes;
    clang.keep_valid(&prelude, &mut lines)?;

    let defined: BTreeSet<&String> =
        aliased.iter().zip(&lines).filter(|(_, line)| !line.is_empty()).map(|(it, _)| it).collect();
    for function in functions(&mut file.items) {
        let symbol = symbol(function);
        if defined.contains(&symbol) {
            link(function, &format!("{ALIAS}{symbol}"));
        }
    }
    Ok((format!("{prelude}{}\n", lines.join("\n")), lines.iter().any(|line| !line.is_empty())))
}

/// Adds the functions with these symbols, and the types that only they use.
fn merge(file: &mut syn::File, other: syn::File, wanted: &[String]) {
    let mut taken: BTreeSet<String> = file.items.iter().flat_map(names).collect();
    for mut item in other.items {
        let is_new = names(&item).iter().any(|name| !taken.contains(name));
        let keep = match &item {
            Item::Struct(_) | Item::Union(_) | Item::Type(_) | Item::Mod(_) | Item::Use(_) => {
                is_new
            }
            _ => functions(std::slice::from_mut(&mut item)).next().is_some_and(|function| {
                let symbol = symbol(function);
                let name = function.sig.ident.to_string();
                // Each file numbers C++ overloads by itself.
                if wanted.contains(&symbol) && taken.contains(&name) {
                    function.sig.ident =
                        quote::format_ident!("{}", unique(name, |it| taken.contains(it)));
                }
                wanted.contains(&symbol)
            }),
        };
        if keep {
            taken.extend(names(&item));
            file.items.push(item);
        }
    }
}

/// Whether a symbol can be written in C source. A header can give a function any text as its
/// symbol.
fn is_identifier(symbol: &str) -> bool {
    symbol.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '$')
}
