//! The module that a patched crate gains, which holds its shims.
//!
//! A shim is a constant *table*, which the runtime's `drop_in` module follows, and a *rule* of a
//! macro, which turns the crate's declaration of the function into a call of that table. This file
//! prints the module and its rules, and `table.rs` the tables. For a recipe with a family,
//! `families.rs` prints an inner module, and `family.rs` its tables.

mod families;
mod family;
mod table;

use std::collections::BTreeSet;
use std::fmt::Write;

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use serde::{Deserialize, Serialize};

use super::guest::{self, Item};
use super::rust_file;
use super::rust_names::{number, public_fields, source_name};
pub use crate::contract::shims::family::declare;
use crate::contract::shims::family::{Named, Param, Pass};
use crate::contract::shims::{ShimContract, Table};
use crate::interface::{Interface, Scalar, TypeKind};
use crate::names::{Namer, is_identifier};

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
    /// The folders in which the library may use any file.
    pub folders: Vec<String>,
}

/// The exports that give the addresses of the variables which the caller reaches, each with how many
/// bytes are to be read there. `name` is the library's short name.
pub fn probes(contract: &ShimContract, name: &str) -> Vec<(String, usize)> {
    let all = guest::exports(&contract.interface, name);
    let export = |item| all.iter().find(|it| Some(it.item) == item).map(|it| it.name.clone());
    contract.variables.iter().filter_map(|it| Some((export(it.item)?, it.size as usize))).collect()
}

/// The text of the crate's [`MODULE`]. `krate` is the crate's name, and `found` has the address and
/// the bytes for each of the [`probes`].
pub fn generate(
    contract: &ShimContract,
    name: &str,
    krate: &str,
    settings: &Settings,
    found: &[(u64, Vec<u8>)],
) -> String {
    let ShimContract { interface, shims, handles, tables, variables } = contract;
    let (mut namer, mut functions, mut rules) = (Namer::default(), Vec::new(), String::new());
    let mut rule = |pattern: &str, expansion: &str| {
        let _ = writeln!(
            rules,
            "    ({pattern}) => {{\n        wasmify_runtime::{expansion} }}\n    }};"
        );
    };
    let mut compared = BTreeSet::new();
    for (function, shim) in interface.functions.iter().zip(shims) {
        let call = match shim {
            Ok(shim) => {
                let abi = if shim.may_panic { "C-unwind" } else { "C" };
                let (table, count, rest) = match &shim.table {
                    Table::Function(it) => {
                        let (constant, table) = (
                            namer.rust(&format!("SHIM_{}", function.name)),
                            table::function(&function.name, it),
                        );
                        functions.push(quote!(pub static #constant: Function = #table;));
                        (
                            format!(
                                "function crate::{MODULE}::LIBRARY, crate::{MODULE}::{constant}"
                            ),
                            it.slots.len() - 1,
                            None,
                        )
                    }
                    Table::Routine(it) => {
                        let (constant, count) = (
                            family::constant(&Named::Routine(it.name.clone())),
                            it.slots.len() - 1,
                        );
                        let table = format!(
                            "routine crate::{MODULE}::routines::FAMILIES, crate::{MODULE}::routines::{constant}"
                        );
                        (
                            table,
                            count,
                            it.declared.map(|declared| rest_types(&it.slots[declared..count])),
                        )
                    }
                };
                let types = shim.relied_on.iter().filter(|it| comparison(interface, it).is_some());
                let checks: String =
                    types.clone().map(|it| format!(" __wasmify_rule!({it:?});")).collect();
                compared.extend(types);
                let args: Vec<_> = (0..count).map(|at| format!("arg{at}")).collect();
                let (args, name) =
                    (args.join(" "), if rest.is_some() { "__variadic_shim" } else { "__shim" });
                format!(
                    "{name}! {{ {abi:?}, {table}, [{args}]{} {{{checks} }}",
                    rest.unwrap_or_default()
                )
            }
            Err(why) => format!("__unmapped! {{ {},", symbol(krate, &function.name, why)),
        };
        let raw = source_name(&function.name).to_string();
        let ident = if is_identifier(&function.name) { &function.name } else { &raw };
        rule(&format!("{ident} $($item:tt)*"), &format!("{call} $($item)*"));
    }
    for ty in compared {
        let comparison = comparison(interface, ty).unwrap_or_default();
        rule(&format!("{ty:?}"), &format!("__same_type! {{ {comparison}"));
    }
    for name in variables.iter().map(|it| &it.name) {
        rule(
            &format!("static {name} $($item:tt)*"),
            &format!("__variable! {{ copied {name} $($item)*"),
        );
    }
    rule("static $($item:tt)*", "__variable! { $($item)*");
    let unknown = symbol(krate, "\0", "it was not declared when the crate was patched");
    let unknown = unknown.to_string().replace('?', "\", stringify!($name), \"");
    rule("$name:ident $($item:tt)*", &format!("__unmapped! {{ concat!({unknown}), $($item)*"));

    let all = guest::exports(interface, name);
    let exports =
        tables.exports.iter().filter_map(|at| all.iter().find(|it| it.item == Item::Function(*at)));
    let exports = exports.map(|export| &export.name);
    let structs = tables.structs.iter().enumerate().map(|(index, slots)| {
        let name = table::fields_constant(index);
        quote!(const #name: &[Slot] = &[#(#slots),*];)
    });
    let (scalars, handles) = (scalar_constants(), handles.iter().map(table::handle));
    let families = families::module(contract, found, &scalars);
    let Settings { memory, deadline_ms, instances, reuse, ref folders } = *settings;
    let settings = [
        memory.map(number).map(|it| quote!(.memory(#it))),
        deadline_ms.map(number).map(|it| quote!(.deadline(Duration::from_millis(#it)))),
        instances.map(number).map(|it| quote!(.instances(#it))),
        reuse.map(|it| quote!(.reuse(#it))),
        (!folders.is_empty()).then(|| quote!(.folders(&[#(#folders),*]))),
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
        #(#handles)*
        #(#structs)*
        #(#functions)*
        #families
    };
    let text = rust_file::format("", file).text.replacen("wasmify build", "wasmify patch", 1);
    format!(
        "{text}\nmacro_rules! {MACRO} {{\n    ($($items:tt)*) => {{\n        \
         wasmify_runtime::__foreign! {{ __wasmify_rule $($items)* }}\n    }};\n}}\n\n\
         macro_rules! __wasmify_rule {{\n{rules}}}\n"
    )
}

/// The Rust types of the parameters that a variadic function does not declare.
fn rest_types(slots: &[Param]) -> String {
    let types = slots.iter().map(|slot| match slot.pass {
        Pass::Number(_) => format!("i{}", 8 * slot.size),
        _ => "*mut u8".to_owned(),
    });
    format!(" [{}]", types.collect::<Vec<_>>().join(", "))
}

/// The arguments of `__same_type!`, which asserts that the host lays one of the crate's types out
/// as the guest does. A type that has no public path cannot be compared.
fn comparison(interface: &Interface, name: &str) -> Option<TokenStream> {
    let def = interface.types.get(name)?;
    let path = def.path.as_ref()?.iter().map(|segment| source_name(segment));
    let own = quote!(crate #(::#path)*);
    match &def.kind {
        TypeKind::Struct(def) => {
            let layout = interface.struct_layout(def)?;
            let fields = public_fields(def, layout.offsets).map(|(it, at)| quote!(#it #at));
            let size = number(layout.whole.size);
            Some(quote!(struct #own, #size; #(#fields)*))
        }
        TypeKind::Enum(def) => {
            let variants = def.variants.iter().map(|variant| source_name(&variant.name));
            Some(quote!(enum #own; #(#variants)*))
        }
        TypeKind::Alias(_) | TypeKind::Opaque => None,
    }
}

/// A `Number` for each of C's arithmetic types.
fn scalar_constants() -> TokenStream {
    use Scalar::*;
    let all =
        [Bool, Char, I8, U8, I16, U16, I32, U32, I64, U64, Long, ULong, Size, SSize, F32, F64];
    let constant = |scalar: Scalar| {
        let (name, size, signed) =
            (table::scalar_constant(scalar), number(scalar.size()), scalar.is_signed());
        quote!(const #name: Number = Number::new(#size, #signed);)
    };
    all.into_iter().map(constant).collect()
}

/// A symbol that nothing defines, and whose name the linker prints as an error message.
fn symbol(krate: &str, function: &str, why: &str) -> Literal {
    let text = format!(
        "wasmify: `{function}` of {krate} has no shim: {why} (see wasmify's docs/patch.md)"
    );
    // To a linker, `@` starts a version.
    Literal::string(&text.replace(|c: char| !matches!(c, ' '..='~') || "@\"\\".contains(c), "?"))
}
