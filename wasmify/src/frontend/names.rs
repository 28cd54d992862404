//! Gives definitions from many modules distinct names in one flat interface.

use super::Reader;
use super::index::{Def, DefId, Namespace, text};
use crate::syntax::last_name;

impl Reader<'_> {
    /// A name that no type has yet. Among namesakes, the plain name goes to the source crate's
    /// outermost one, whichever is used first.
    pub(super) fn type_name(&self, id: DefId, suffix: &str) -> String {
        let def = &self.index.defs[id];
        let module = &self.index.modules[def.module];
        // bindgen turns an enum into a module that holds `Type` and the constants.
        let plain =
            if def.name == "Type" && module.parent.is_some() { &module.name } else { &def.name };
        let own_modules =
            self.index.modules.iter().enumerate().filter(|(_, module)| module.krate == 0);
        let defines = |bindings: &Vec<_>| {
            bindings.iter().any(|(_, binding)| {
                matches!(binding, super::index::Binding::Def(other) if self.index.defs[*other].namespace() == Namespace::Type)
            })
        };
        let holders =
            own_modules.filter(|(_, module)| module.names.get(plain).is_some_and(defines));
        let first = holders.map(|(id, _)| id).min_by_key(|&id| self.index.ancestors(id).count());
        let name = format!("{plain}{suffix}");
        let taken = |name: &str| self.interface.types.contains_key(name);
        if first.is_none_or(|first| first == def.module) && !taken(&name) {
            return name;
        }
        unique(self.qualified(def, &name), taken)
    }

    /// The name with that of the definition's type, module or crate in front.
    pub(super) fn qualified(&self, def: &Def, name: &str) -> String {
        let module = &self.index.modules[def.module];
        let prefix = match def.owner.as_ref().and_then(last_name) {
            Some(owner) => text(owner),
            _ if module.krate != 0 => self.index.crates[module.krate].name.clone(),
            _ => module.name.clone(),
        };
        if prefix.is_empty() { name.into() } else { format!("{prefix}_{name}") }
    }
}

/// The name, with a number after it if it is taken.
pub fn unique(name: String, taken: impl Fn(&str) -> bool) -> String {
    let mut candidate = name.clone();
    let mut number = 1;
    while taken(&candidate) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}
