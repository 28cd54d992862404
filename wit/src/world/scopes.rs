//! A world's items, by the interface that they are in.

use proc_macro2::Ident;
use wit_bindgen_core::wit_parser::{
    Docs, Function, Resolve, Type, TypeId, WorldId, WorldItem, WorldKey,
};

use super::facts::AllFacts;
use crate::names::Namer;

/// Modules and files at the generated crate's root.
const RESERVED_MODULES: &[&str] =
    &["bindings", "core", "lib", "main", "runtime", "std", "wasmify_runtime"];

/// An interface that the world imports or exports, or the world's own items.
pub struct Scope {
    pub module: Ident,
    pub title: String,
    pub docs: Docs,
    pub types: Vec<TypeId>,
    pub key: Option<WorldKey>,
    pub exported: bool,
    pub functions: Vec<Function>,
}

/// Exports come first, so that they get the plainer names.
pub fn of(resolve: &Resolve, id: WorldId) -> Vec<Scope> {
    let world = &resolve.worlds[id];
    let mut modules = Namer::reserving(RESERVED_MODULES);
    let mut scopes = Vec::new();
    for (exported, items) in [(true, &world.exports), (false, &world.imports)] {
        let (mut types, mut functions) = (Vec::new(), Vec::new());
        for (key, item) in items {
            match item {
                WorldItem::Type { id, .. } => types.push(*id),
                WorldItem::Function(function) => functions.push(function.clone()),
                WorldItem::Interface { id, .. } => {
                    let interface = &resolve.interfaces[*id];
                    let name = match key {
                        WorldKey::Name(name) => name,
                        WorldKey::Interface(_) => interface.name.as_ref().unwrap_or(&world.name),
                    };
                    scopes.push(Scope {
                        module: modules.snake(name),
                        title: resolve.name_world_key(key),
                        docs: interface.docs.clone(),
                        types: interface.types.values().copied().collect(),
                        key: Some(key.clone()),
                        exported,
                        functions: interface.functions.values().cloned().collect(),
                    });
                }
            }
        }
        // A world's own types are all among its imports, so only they need a module.
        let module =
            if exported { Namer::default().snake("world") } else { modules.snake("world") };
        let (title, docs) = (world.name.clone(), world.docs.clone());
        scopes.push(Scope { module, title, docs, types, key: None, exported, functions });
    }
    scopes
}

pub fn refuse_unsupported(
    resolve: &Resolve,
    scopes: &[Scope],
    facts: &AllFacts,
) -> Result<(), String> {
    let mut problems = Vec::new();
    let mut refuse = |span, name: &str, what: &str| {
        let at = resolve.render_location(span);
        problems.push(format!("{at}: `{name}` uses {what}, which wasmify cannot bind"));
    };
    for scope in scopes {
        for &id in &scope.types {
            let def = &resolve.types[id];
            if let Some(what) = facts.of(&Type::Id(id)).unsupported {
                refuse(def.span, def.name.as_deref().unwrap_or_default(), what);
            }
        }
        for function in &scope.functions {
            let mut types = function.parameter_and_result_types();
            let asynchronous =
                function.kind.is_async().then_some("`async` (make it a plain `func`)");
            if let Some(what) = asynchronous.or(types.find_map(|ty| facts.of(&ty).unsupported)) {
                refuse(function.span, &function.name, what);
            }
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(problems.join("\n")) }
}
