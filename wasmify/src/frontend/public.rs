//! What the source crate shows to other crates.

use std::collections::btree_map::{BTreeMap, Entry};
use std::collections::{HashSet, VecDeque};

use wasmify_wit::interface::Type;

use super::Reader;
use super::index::{DefId, DefKind, Index, ModuleId, Namespace, ROOT, Visibility};
use super::resolve::Resolved;

impl Index<'_> {
    /// The definitions to bind, in the source's order: the crate's own and, if it declares no
    /// function, those that it re-exports.
    pub fn declared(&mut self) -> Vec<DefId> {
        let mut declared: Vec<DefId> = (0..self.defs.len()).collect();
        if !self.defs.iter().any(|def| matches!(def.kind, DefKind::Function { .. })) {
            let own = declared.len();
            for namespace in [Namespace::Type, Namespace::Value] {
                declared.extend(self.public_paths(namespace).into_keys().filter(|&def| def >= own));
            }
            declared.retain(|&def| !self.is_c_library(self.modules[self.defs[def].module].krate));
            declared.sort_unstable();
        }
        declared
    }

    /// The shortest public path to each definition that has one.
    fn public_paths(&mut self, namespace: Namespace) -> BTreeMap<DefId, Vec<String>> {
        let mut paths = BTreeMap::new();
        let mut seen = HashSet::from([ROOT]);
        let mut queue = VecDeque::from([(ROOT, Vec::new())]);
        while let Some((module, prefix)) = queue.pop_front() {
            let path_to = |name: String| [&prefix[..], &[name]].concat();
            for (name, target) in self.exports(module, namespace, &mut Vec::new()) {
                if let Some(Resolved::Def(def)) = target {
                    paths.entry(def).or_insert_with(|| path_to(name));
                }
            }
            for (name, target) in self.exports(module, Namespace::Type, &mut Vec::new()) {
                let inner = target.and_then(|target| self.as_module(&target));
                queue.extend(
                    inner.filter(|inner| seen.insert(*inner)).map(|inner| (inner, path_to(name))),
                );
            }
        }
        paths
    }

    /// The module's public names. One that two globs bring with different meanings has no target.
    fn exports(
        &mut self,
        module: ModuleId,
        namespace: Namespace,
        seen: &mut Vec<ModuleId>,
    ) -> BTreeMap<String, Option<Resolved>> {
        let mut exports = BTreeMap::new();
        if seen.contains(&module) {
            return exports;
        }
        seen.push(module);
        for glob in 0..self.modules[module].globs.len() {
            let public = self.modules[module].globs[glob].0 == Visibility::Public;
            let source = public.then(|| self.glob_source(module, glob)).flatten();
            let Some(source) = source.and_then(|source| self.as_module(&source)) else { continue };
            for (name, target) in self.exports(source, namespace, seen) {
                match exports.entry(name) {
                    Entry::Vacant(entry) => drop(entry.insert(target)),
                    Entry::Occupied(mut entry) if *entry.get() != target => {
                        drop(entry.insert(None))
                    }
                    Entry::Occupied(_) => {}
                }
            }
        }
        for (name, bindings) in self.modules[module].names.clone() {
            for (visibility, binding) in bindings {
                if visibility != Visibility::Public && !exports.contains_key(&name) {
                    continue;
                }
                match self.follow(module, &binding, namespace) {
                    None => None,
                    target if visibility == Visibility::Public => {
                        exports.insert(name.clone(), target)
                    }
                    _ => exports.remove(&name),
                };
            }
        }
        exports
    }

    fn as_module(&mut self, target: &Resolved) -> Option<ModuleId> {
        match *target {
            Resolved::Module(module) => Some(module),
            Resolved::Crate(krate) if !self.is_c_library(krate) => self.root_of(krate),
            _ => None,
        }
    }
}

impl Reader<'_> {
    pub(super) fn record_paths(&mut self) {
        self.index.may_expand = false;
        for (def, path) in self.index.public_paths(Namespace::Type) {
            if let Some([(arguments, Ok(Type::Named(name)))]) =
                self.instances.get(&def).map(Vec::as_slice)
                && arguments.is_empty()
                && let Some(ty) = self.interface.types.get_mut(name)
            {
                ty.path = Some(path);
            }
        }
    }
}
