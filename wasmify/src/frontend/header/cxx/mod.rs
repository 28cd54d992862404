//! Calls C++ as C++ does.
//!
//! bindgen declares a C++ function as if it were one of C's: a virtual method is not dispatched, and
//! a class is a struct of bytes. A *thunk* is a function with C linkage that makes the real call, so
//! the C++ compiler decides what happens, and checks it. A thunk either takes the place of one of
//! bindgen's symbols, under the same name and signature, or is a new function with a new name.
//!
//! - `survey` reads the headers into the `model`.
//! - `source` has the text of each kind of thunk, and `methods` the recipe's entries for them.

mod methods;
mod model;
mod source;
mod survey;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use quote::ToTokens;
use syn::{FnArg, ForeignItemFn};

pub use self::model::Declared;
use self::model::{Function, Kind, Object, Type};
use self::source::Source;
pub use self::survey::survey;
use super::Remarks;
use super::clang::Clang;
use super::inline::ALIAS;
use super::items::{functions, link, names, symbol};
use crate::frontend::names::unique;

const SUPPORT: &str = "#include <wasmify/thunks.hpp>\n";
/// How the name ends of a function's form for Rust.
const SUFFIX: &str = "_rs";

#[derive(Default)]
pub struct Thunks {
    all: Vec<Thunk>,
    /// Why a symbol that needs a thunk has none.
    refused: BTreeMap<String, String>,
}

struct Thunk {
    symbol: String,
    source: Source,
    purpose: Purpose,
}

enum Purpose {
    /// It takes the place of this symbol, which can do without if the thunk `is_optional`.
    Replaces { symbol: String, is_optional: bool },
    /// It is named after bindgen's function for the symbol if there is one, and else has this name.
    /// The suffix follows either.
    Adds { name: String, after: Option<String>, suffix: &'static str },
}

impl Thunks {
    /// The thunks that the headers need and that compile.
    pub fn of(declared: &Declared, clang: &Clang, includes: &str) -> Result<Thunks> {
        let trivial = trivially_copied(declared, clang, includes)?;
        // Rust can neither name nor make a class of the standard library, nor one without members.
        let is_trivial = |ty: &Type| {
            let is_own =
                |it: &Object| it.has_layout && !it.is_empty && !ty.spelling.starts_with("std::");
            ty.object.as_ref().is_none_or(|it| is_own(it) && trivial.contains(&*ty.spelling))
        };
        let mut thunks = Thunks::default();
        declared.functions.iter().for_each(|function| thunks.add_function(function, is_trivial));
        for class in &declared.classes {
            for (ending, source) in source::of_class(class) {
                thunks.add(format!("{}_{ending}", class.path.join("_")), source);
            }
        }
        let mut lines: Vec<_> =
            thunks.all.iter().map(|it| it.source.definition(&it.symbol)).collect();
        clang.keep_valid(&format!("{includes}{SUPPORT}"), &mut lines)?;
        let mut lines = lines.iter();
        for thunk in thunks.all.extract_if(.., |_| lines.next().is_some_and(String::is_empty)) {
            if let Purpose::Replaces { symbol, is_optional: false } = thunk.purpose {
                let reason = format!(
                    "C++ cannot call it with a copy of each argument; call its form that ends in \
                     `{SUFFIX}`, or wrap it in an inline function"
                );
                thunks.refused.insert(symbol, reason);
            }
        }
        Ok(thunks)
    }

    fn add_function(&mut self, function: &Function, is_trivial: impl Fn(&Type) -> bool + Copy) {
        let types = || function.params.iter().map(|(_, ty)| ty).chain([&function.result]);
        let mut objects = types().filter(|ty| ty.object.is_some()).peekable();
        let is_different = function.is_virtual || objects.peek().is_some();
        let is_unfit = |ty: &Type, it: &Object| !it.has_layout || it.is_pinned && !is_trivial(ty);
        let pinned = objects.find(|ty| ty.object.as_ref().is_some_and(|it| is_unfit(ty, it)));
        let (symbol, class) = (&function.symbol, function.scope.join("_"));
        if function.is_variadic {
            let reason = "it is variadic, and C++ cannot pass its arguments on; wrap it in an inline function";
            return self.refused.extend(is_different.then(|| (symbol.clone(), reason.to_owned())));
        }
        if let Some(Type { spelling, .. }) = pinned {
            let reason = format!(
                "`{spelling}` cannot be passed as a struct of bytes; call the function's form that \
                 ends in `{SUFFIX}`"
            );
            self.refused.insert(symbol.clone(), reason);
        } else if is_different || matches!(function.kind, Kind::Constructor | Kind::Destructor) {
            // These two return `this` in WebAssembly, which bindgen does not know. The linker fails
            // on references of two types to one that is declared and never defined.
            let is_optional = !is_different && function.kind == Kind::Constructor;
            let purpose = Purpose::Replaces { symbol: symbol.clone(), is_optional };
            let source = source::as_declared(function);
            self.all.push(Thunk { symbol: format!("wasmify_thunk_{symbol}"), source, purpose });
        }
        let name = [&function.scope[..], std::slice::from_ref(&function.name)].concat().join("_");
        let source = || source::for_rust(function, is_trivial);
        match function.kind {
            Kind::Destructor => {}
            Kind::Constructor => self.add(format!("{class}_new"), source()),
            _ if types().any(|ty| ty.sequence.is_some() || !is_trivial(ty)) => {
                let result = &function.result;
                let named = |suffix| Purpose::Adds {
                    name: name.clone(),
                    after: Some(symbol.clone()),
                    suffix,
                };
                self.push(named(SUFFIX), source());
                if !is_trivial(result) && result.sequence.is_none() && result.spelling.contains('<')
                {
                    self.push(named("_rs_delete"), source::deleter(&result.spelling));
                }
            }
            // bindgen leaves these out.
            _ if function.is_pure => self.add(name, source()),
            _ => {}
        }
    }

    fn add(&mut self, name: String, source: Source) {
        self.push(Purpose::Adds { name, after: None, suffix: "" }, source);
    }

    fn push(&mut self, purpose: Purpose, source: Source) {
        let symbol = format!("wasmify_thunk_{}", self.all.len());
        self.all.push(Thunk { symbol, source, purpose });
    }

    /// The declarations from which bindgen makes the new functions.
    pub fn prototypes(&self) -> String {
        let new = self.all.iter().filter(|it| matches!(it.purpose, Purpose::Adds { .. }));
        let lines: String = new.map(|it| it.source.prototype(&it.symbol) + ";\n").collect();
        if lines.is_empty() { lines } else { format!("#include <stddef.h>\n{lines}") }
    }

    pub fn definitions(&self) -> String {
        let lines: String =
            self.all.iter().map(|it| it.source.definition(&it.symbol) + "\n").collect();
        if lines.is_empty() { lines } else { format!("{SUPPORT}{lines}") }
    }

    /// The symbols that are never called directly.
    pub fn replaced(&self) -> BTreeSet<&str> {
        self.replacements().into_keys().chain(self.refused.keys().map(String::as_str)).collect()
    }

    fn replacements(&self) -> BTreeMap<&str, &str> {
        let pairs = self.all.iter().filter_map(|thunk| match &thunk.purpose {
            Purpose::Replaces { symbol, .. } => Some((&**symbol, &*thunk.symbol)),
            Purpose::Adds { .. } => None,
        });
        pairs.collect()
    }

    /// Links bindgen's functions to the thunks, and names the new ones.
    pub fn adopt(&self, file: &mut syn::File) -> Remarks {
        let mut taken: BTreeSet<String> = file.items.iter().flat_map(names).collect();
        let mut by_symbol: BTreeMap<String, &mut ForeignItemFn> = functions(&mut file.items)
            .map(|it| (symbol(it).trim_start_matches(ALIAS).to_owned(), it))
            .collect();
        let mut remarks = Remarks { refused: self.refused.clone(), ..Remarks::default() };
        for Thunk { symbol, source, purpose } in &self.all {
            let (name, after, suffix) = match purpose {
                Purpose::Adds { name, after, suffix } => {
                    (name, after.as_ref().and_then(|it| by_symbol.get(it)), suffix)
                }
                Purpose::Replaces { symbol: old, .. } => {
                    by_symbol.get_mut(old).into_iter().for_each(|function| link(function, symbol));
                    continue;
                }
            };
            let docs = after.iter().flat_map(|it| &it.attrs).filter(|it| it.path().is_ident("doc"));
            let docs: Vec<syn::Attribute> = docs.cloned().collect();
            let name = after.map_or(name.clone(), |it| it.sig.ident.to_string()) + suffix;
            let name = unique(name, |name| taken.contains(name));
            let (Some(function), Ok(ident)) = (by_symbol.get_mut(symbol), syn::parse_str(&name))
            else {
                continue;
            };
            function.attrs.extend(docs);
            function.sig.ident = ident;
            link(function, symbol);
            let params = function.sig.inputs.iter().filter_map(|input| match input {
                FnArg::Typed(param) => Some(param.pat.to_token_stream().to_string()),
                FnArg::Receiver(_) => None,
            });
            remarks.methods.extend(methods::entries(source, &name, &params.collect::<Vec<_>>()));
            taken.insert(name);
        }
        remarks
    }
}

/// Those of the classes that are passed by value whose bytes are all there is to them.
fn trivially_copied<'a>(
    declared: &'a Declared,
    clang: &Clang,
    includes: &str,
) -> Result<BTreeSet<&'a str>> {
    let types = declared
        .functions
        .iter()
        .flat_map(|it| it.params.iter().map(|(_, ty)| ty).chain([&it.result]));
    let classes: BTreeSet<&str> =
        types.filter(|ty| ty.object.is_some()).map(|ty| &*ty.spelling).collect();
    let test = |class| format!("static_assert(__is_trivially_copyable({class}), \"\");");
    let mut lines: Vec<String> = classes.iter().map(test).collect();
    clang.keep_valid(includes, &mut lines)?;
    Ok(classes.into_iter().zip(lines).filter(|(_, line)| !line.is_empty()).map(|it| it.0).collect())
}
