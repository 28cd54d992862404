//! The module that a patched crate gains, which holds its shims.
//!
//! A shim is a constant *table*, which the runtime's `drop_in` module follows, and a *rule* of a
//! macro, which turns the crate's declaration of the function into a call of that table. This file
//! prints the module and its rules, and `table.rs` and `family.rs` the tables.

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
use crate::contract::shims::{Shape, ShimContract, Slot};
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

/// The text of the crate's [`MODULE`]. `name` is the library's short name, and `krate` the crate's.
pub fn generate(contract: &ShimContract, name: &str, krate: &str, settings: &Settings) -> String {
    let ShimContract { interface, shims, handles, tables } = contract;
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
                let constant = namer.rust(&format!("SHIM_{}", function.name));
                let table = table::function(&function.name, shim);
                functions.push(quote!(pub static #constant: Function = #table;));
                let types = shim.relied_on.iter().filter(|it| comparison(interface, it).is_some());
                let checks: String =
                    types.clone().map(|it| format!(" __wasmify_rule!({it:?});")).collect();
                compared.extend(types);
                let args: Vec<_> = (0..shim.slots.len() - 1).map(|at| format!("arg{at}")).collect();
                let args = args.join(" ");
                let (name, rest) = match shim.declared {
                    Some(declared) => {
                        ("__variadic_shim", rest_types(&shim.slots[declared..shim.slots.len() - 1]))
                    }
                    None => ("__shim", String::new()),
                };
                format!(
                    "{name}! {{ {abi:?}, crate::{MODULE}::LIBRARY, crate::{MODULE}::{constant}, [{args}]{rest} {{{checks} }}"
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
    let callbacks = tables.callbacks.iter().enumerate().map(|(index, callback)| {
        let name = table::callback_constant(index);
        quote!(static #name: Callback = #callback;)
    });
    let (scalars, handles) = (scalar_constants(), handles.iter().map(table::handle));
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
        #(#callbacks)*
        #(#structs)*
        #(#functions)*
    };
    let text = rust_file::format("", file).text.replacen("wasmify build", "wasmify patch", 1);
    format!(
        "{text}\nmacro_rules! {MACRO} {{\n    ($($items:tt)*) => {{\n        \
         wasmify_runtime::__foreign! {{ __wasmify_rule $($items)* }}\n    }};\n}}\n\n\
         macro_rules! __wasmify_rule {{\n{rules}}}\n"
    )
}

/// The Rust types of the parameters that a variadic function does not declare.
fn rest_types(slots: &[Slot]) -> String {
    let types = slots.iter().map(|slot| match slot.shape {
        Shape::Number(_) => format!("i{}", 8 * slot.at),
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
