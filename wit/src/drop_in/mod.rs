//! The shims of a patched crate: for each function a table, which the runtime's `drop_in` module
//! follows, or else the reason why it has none.
//!
//! Nothing here guesses. Each pointer needs a fact from the recipe, and each length that bounds the
//! caller's memory must be one that the host can compute without asking the guest.

mod callback;
mod expression;
mod facts;
mod fields;
mod file;
mod function;
mod handle;
mod layout;
mod pointer;

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, TokenStream};
use quote::format_ident;

pub use self::file::{MACRO, MODULE, Settings};
use crate::host::{number, option};
use crate::interface::{Interface, Type};
use crate::recipe::Recipe;

type Mapped<T> = Result<T, String>;

/// Unbinds each function that has no sound mapping. The problems are those of the entries that the
/// user has written for shims.
pub fn unbind_unmapped(interface: &mut Interface, recipe: &Recipe) -> Result<(), Vec<String>> {
    let merged = recipe.for_shims().map_err(|problem| vec![problem])?;
    interface.statics.clear();
    let own = || recipe.drop_in.functions.iter().filter(|(_, entry)| !entry.optional);
    let unknown = own().filter(|(name, _)| interface.function(name).is_none());
    let mut problems: Vec<_> = unknown
        .map(|(name, _)| format!("drop-in.functions.{name}: the library declares no such function"))
        .collect();
    // A function that frees for others takes those with it.
    loop {
        let types = types(interface);
        let mut tables = Tables::new(interface, &types, &merged, "");
        let failures: BTreeMap<_, _> = interface
            .bound()
            .filter_map(|(it, signature)| {
                Some((it.name.clone(), tables.function(it, signature).err()?))
            })
            .collect();
        if failures.is_empty() {
            return if problems.is_empty() { Ok(()) } else { Err(problems) };
        }
        for function in &mut interface.functions {
            let Some(why) = failures.get(&function.name) else { continue };
            if own().any(|(name, _)| *name == function.name) {
                problems.push(format!("drop-in.functions.{}: {why}", function.name));
            }
            function.signature = Err(why.clone());
        }
    }
}

/// The text of the crate's [`MODULE`], for an interface that has been through [`unbind_unmapped`].
/// `name` is the library's short name, and `krate` the crate's.
pub fn generate(
    interface: &Interface,
    recipe: &Recipe,
    name: &str,
    krate: &str,
    settings: &Settings,
) -> Mapped<String> {
    file::generate(
        Tables::new(interface, &types(interface), &recipe.for_shims()?, name),
        krate,
        settings,
    )
}

/// The tables, while they are made.
struct Tables<'a> {
    interface: &'a Interface,
    recipe: &'a Recipe,
    /// Each of the interface's types, for what a recipe names and no signature does.
    types: &'a [Type],
    /// The library's short name.
    name: &'a str,
    /// The functions that tables call, by their position in the interface.
    exports: Vec<usize>,
    /// The fields of structs, each list once.
    lists: Vec<TokenStream>,
    /// Each type of handle, and whether it is ever replayed.
    kinds: BTreeMap<&'a str, bool>,
    /// The crate's own types that the function in hand relies on.
    relied_on: BTreeSet<&'a str>,
}

/// The parameters of a function or the fields of a struct, as an expression names them.
type Scope<'a> = [(&'a str, &'a Type)];

impl<'a> Tables<'a> {
    fn new(interface: &'a Interface, types: &'a [Type], recipe: &'a Recipe, name: &'a str) -> Self {
        let (exports, lists, kinds, relied_on) = Default::default();
        Self { interface, types, recipe, name, exports, lists, kinds, relied_on }
    }

    /// The number by which a table calls a function.
    fn export(&mut self, name: &str) -> Mapped<u32> {
        let function = self.interface.function(name);
        let function =
            function.ok_or_else(|| format!("the library declares no function `{name}`"))?;
        function.signature.as_ref().map_err(|why| format!("`{name}` has no shim: {why}"))?;
        let at = self.interface.functions.iter().position(|other| other.name == function.name);
        if !self.exports.iter().any(|known| Some(*known) == at) {
            self.exports.extend(at);
        }
        Ok(self.exports.iter().position(|known| Some(*known) == at).unwrap_or_default() as u32)
    }

    /// The constant that holds these slots.
    fn list(&mut self, slots: TokenStream) -> Ident {
        let text = slots.to_string();
        let known = self.lists.iter().position(|list| list.to_string() == text);
        let index = known.unwrap_or_else(|| {
            self.lists.push(slots);
            self.lists.len() - 1
        });
        format_ident!("FIELDS_{index}")
    }
}

fn types(interface: &Interface) -> Vec<Type> {
    interface.types.keys().cloned().map(Type::Named).collect()
}

fn position(scope: &Scope, name: &str) -> Mapped<usize> {
    scope.iter().position(|(other, _)| *other == name).ok_or_else(|| {
        let names = scope.iter().map(|(name, _)| *name);
        format!("there is no `{name}` here{}", crate::spelling::suggestion(name, names))
    })
}
