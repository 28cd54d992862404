//! The module that a patched crate gains.

use std::fmt::Write;

use proc_macro2::Literal;
use quote::quote;
use serde::{Deserialize, Serialize};

use super::{Mapped, Tables, layout, number};
use crate::guest::{self, Item, source_name};
use crate::names::Namer;
use crate::rust_file;

/// The module's name. It goes at the crate's root, with `#[macro_use]`.
pub const MODULE: &str = "__wasmify";
/// The macro that takes the place of `extern "C"` before each block.
pub const MACRO: &str = "__wasmify_extern";

/// What a patched crate's instances start with. The runtime has the defaults.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Settings {
    /// What the library may use in one instance, in bytes.
    pub memory: Option<u32>,
    /// The longest that one call may take.
    pub deadline_ms: Option<u64>,
    /// The most instances that handles hold at a time.
    pub instances: Option<u32>,
    /// Whether an instance is used again without a wipe.
    pub reuse: Option<bool>,
}

pub(super) fn generate(mut tables: Tables<'_>, krate: &str, settings: &Settings) -> Mapped<String> {
    let (mut namer, mut functions, mut rules) = (Namer::default(), Vec::new(), String::new());
    let mut compared = std::collections::BTreeSet::new();
    for function in &tables.interface.functions {
        let name = source_name(&function.name).to_string();
        let name = if crate::names::is_identifier(&function.name) { &function.name } else { &name };
        let call = match &function.signature {
            Ok(signature) => {
                tables.relied_on.clear();
                let (table, may_panic) = tables.function(function, signature)?;
                let abi = if may_panic { "C-unwind" } else { "C" };
                let constant = namer.rust(&format!("SHIM_{}", function.name));
                functions.push(quote!(pub static #constant: Function = #table;));
                let types =
                    tables.relied_on.iter().filter(|name| tables.comparison(name).is_some());
                let checks: String =
                    types.clone().map(|it| format!(" __wasmify_rule!({it:?});")).collect();
                compared.extend(types.copied());
                let args: Vec<_> =
                    (0..signature.params.len()).map(|at| format!("arg{at}")).collect();
                let args = args.join(" ");
                format!(
                    "__shim! {{ {abi:?}, crate::{MODULE}::LIBRARY, crate::{MODULE}::{constant}, [{args}] {{{checks} }}"
                )
            }
            Err(why) => format!("__unmapped! {{ {},", symbol(krate, &function.name, why)),
        };
        let _ = writeln!(
            rules,
            "    ({name} $($item:tt)*) => {{\n        wasmify_runtime::{call} $($item)* }}\n    }};"
        );
    }
    for name in compared {
        let comparison = tables.comparison(name).unwrap_or_default();
        let _ = writeln!(
            rules,
            "    ({name:?}) => {{\n        wasmify_runtime::__same_type! {{ {comparison} }}\n    }};"
        );
    }
    let kinds =
        tables.kinds.clone().into_iter().map(|(name, replayed)| tables.kind(name, replayed));
    let kinds = kinds.collect::<Mapped<Vec<_>>>()?;

    let all = guest::exports(tables.interface, tables.name);
    let exports =
        tables.exports.iter().filter_map(|at| all.iter().find(|it| it.item == Item::Function(*at)));
    let exports = exports.map(|export| &export.name);
    let lists = tables.lists.iter().enumerate().map(|(index, slots)| {
        let name = quote::format_ident!("FIELDS_{index}");
        quote!(const #name: &[Slot] = &[#slots];)
    });
    let scalars = layout::scalar_constants();
    let Settings { memory, deadline_ms, instances, reuse } = *settings;
    let settings = [
        memory.map(number).map(|it| quote!(.memory(#it))),
        deadline_ms.map(number).map(|it| quote!(.deadline(Duration::from_millis(#it)))),
        instances.map(number).map(|it| quote!(.instances(#it))),
        reuse.map(|it| quote!(.reuse(#it))),
    ];
    let file = quote! {
        #![doc = " What each C function does with its arguments, for the shim that calls it in a sandbox."]

        use wasmify_runtime::__private::drop_in::Expr::{At, Int, Sum, Told};
        use wasmify_runtime::__private::drop_in::*;

        pub static LIBRARY: Library =
            Library::new(#krate, Module::new(wasmify_runtime::__code!(), EXPORTS), Settings::new() #(#settings)*);

        wasmify_runtime::__same_type!(words);

        const EXPORTS: &[&str] = &[#(#exports),*];
        #scalars
        #(#kinds)*
        #(#lists)*
        #(#functions)*
    };
    let text = rust_file::format("", file).text.replacen("wasmify build", "wasmify patch", 1);
    let unknown = symbol(krate, "\0", "it was not declared when the crate was patched");
    let unknown = unknown.to_string().replace('?', "\", stringify!($name), \"");
    Ok(format!(
        "{text}\nmacro_rules! {MACRO} {{\n    ($($items:tt)*) => {{\n        \
         wasmify_runtime::__foreign! {{ __wasmify_rule $($items)* }}\n    }};\n}}\n\n\
         macro_rules! __wasmify_rule {{\n{rules}    ($name:ident $($item:tt)*) => {{\n        \
         wasmify_runtime::__unmapped! {{ concat!({unknown}), $($item)* }}\n    }};\n}}\n"
    ))
}

/// A symbol that nothing defines, and that reads as an error message.
fn symbol(krate: &str, function: &str, why: &str) -> Literal {
    let text = format!(
        "wasmify: `{function}` of {krate} has no shim: {why} (see wasmify's docs/patch.md)"
    );
    // To a linker, `@` starts a version.
    Literal::string(&text.replace(|c: char| !matches!(c, ' '..='~') || "@\"\\".contains(c), "?"))
}
