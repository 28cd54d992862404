//! Finds what a path names.

use super::index::{
    Binding, CrateId, DefId, DefKind, Index, ModuleId, Namespace, Path, Visibility,
};
use super::standard;

#[derive(Clone, Debug, PartialEq)]
pub enum Resolved {
    Def(DefId),
    Module(ModuleId),
    /// The root of a crate that need not have been expanded.
    Crate(CrateId),
    /// Something in the standard library, by its last name.
    Standard(String),
    /// A variant or an associated item.
    Member(Box<Resolved>, String),
}

impl Index<'_> {
    /// Resolves a path in a type or an expression.
    pub fn resolve(
        &mut self,
        module: ModuleId,
        path: &Path,
        namespace: Namespace,
    ) -> Option<Resolved> {
        let (first, rest) = path.segments.split_first()?;
        let namespace_at = |at: usize| if at == rest.len() { namespace } else { Namespace::Type };
        let krate = self.modules[module].krate;
        let root = self.ancestors(module).last()?;
        let mut target = match first.as_str() {
            "crate" => Resolved::Module(root),
            "self" => Resolved::Module(module),
            "super" => Resolved::Module(self.modules[module].parent?),
            // Paths from macros of other editions are printed as those editions write them.
            _ if path.global && self.crates[krate].edition < 2018 => {
                self.in_scope(root, first, namespace_at(0))?
            }
            _ if path.global => (self.extern_crate(krate, first))
                .or_else(|| self.in_scope(root, first, namespace_at(0)))?,
            _ => self.in_scope(module, first, namespace_at(0))?,
        };
        for (at, name) in rest.iter().enumerate() {
            target = self.inside(target, name, namespace_at(at + 1), module)?;
        }
        Some(target)
    }

    /// Resolves the path of a `use`, which in the 2015 edition starts at the crate's root.
    pub fn resolve_import(
        &mut self,
        module: ModuleId,
        path: &Path,
        namespace: Namespace,
    ) -> Option<Resolved> {
        if path.segments.is_empty() {
            return self.ancestors(module).last().map(Resolved::Module);
        }
        let from_root = self.crates[self.modules[module].krate].edition < 2018 && !path.global;
        let rooted = from_root.then(|| Path { global: true, ..path.clone() });
        (rooted.and_then(|path| self.resolve(module, &path, namespace)))
            .or_else(|| self.resolve(module, path, namespace))
    }

    fn in_scope(&mut self, module: ModuleId, name: &str, namespace: Namespace) -> Option<Resolved> {
        // Crates and the prelude come before globs, so that `use libc::*` does not expand libc
        // just to learn that `Option` is not there.
        if let Some(target) = self.look_up(module, name, namespace, module, false) {
            return Some(target);
        }
        if standard::in_prelude(name) {
            return Some(Resolved::Standard(name.into()));
        }
        if namespace == Namespace::Type {
            let root = self.ancestors(module).last()?;
            let bindings = self.modules[root].names.get(name).into_iter().flatten();
            let renamed = bindings.into_iter().find_map(|(_, binding)| match binding {
                Binding::ExternCrate(real) => Some(real.clone()),
                _ => None,
            });
            let found =
                self.extern_crate(self.modules[module].krate, renamed.as_deref().unwrap_or(name));
            if found.is_some() {
                return found;
            }
        }
        self.look_up(module, name, namespace, module, true)
    }

    fn extern_crate(&mut self, from: CrateId, name: &str) -> Option<Resolved> {
        if name == "self" {
            return Some(Resolved::Crate(from));
        }
        if matches!(name, "std" | "core" | "alloc") {
            return Some(Resolved::Standard(name.into()));
        }
        let id = self.source.dependency(&self.crates[from].id, name)?;
        Some(Resolved::Crate(self.crate_with_id(&id, name)))
    }

    fn inside(
        &mut self,
        outer: Resolved,
        name: &str,
        namespace: Namespace,
        from: ModuleId,
    ) -> Option<Resolved> {
        match outer {
            Resolved::Module(module) if name == "super" => {
                self.modules[module].parent.map(Resolved::Module)
            }
            Resolved::Module(module) => (self.look_up(module, name, namespace, from, false))
                .or_else(|| self.look_up(module, name, namespace, from, true)),
            Resolved::Crate(krate)
                if self.is_c_library(krate) && standard::c_type(name).is_some() =>
            {
                (namespace == Namespace::Type).then(|| Resolved::Standard(name.into()))
            }
            Resolved::Crate(krate) => {
                let root = self.root_of(krate)?;
                self.inside(Resolved::Module(root), name, namespace, from)
            }
            Resolved::Standard(ref ty) if standard::plain(ty).is_none() => {
                Some(Resolved::Standard(name.into()))
            }
            owner => (namespace == Namespace::Value)
                .then(|| Resolved::Member(Box::new(owner), name.into())),
        }
    }

    /// Whether the crate describes the platform's C library, and so is not a library to bind.
    pub fn is_c_library(&self, krate: CrateId) -> bool {
        matches!(self.crates[krate].name.as_str(), "libc" | "cty")
    }

    /// Looks in the module's own names, then its globs. Only a `far` lookup expands a crate for
    /// the sake of a glob.
    fn look_up(
        &mut self,
        module: ModuleId,
        name: &str,
        namespace: Namespace,
        from: ModuleId,
        far: bool,
    ) -> Option<Resolved> {
        let key = (module, name.to_owned(), namespace);
        if self.looking.contains(&key) {
            return None;
        }
        self.looking.push(key);
        let bindings = self.modules[module].names.get(name).cloned().unwrap_or_default();
        let own = bindings.iter().find_map(|(visibility, binding)| {
            self.can_see(from, module, *visibility)
                .then(|| self.follow(module, binding, namespace))?
        });
        let found = own.or_else(|| {
            (0..self.modules[module].globs.len()).find_map(|glob| {
                let visible = self.can_see(from, module, self.modules[module].globs[glob].0);
                let outer = visible.then(|| self.glob_source(module, glob))??;
                self.through_glob(outer, name, namespace, module, far)
            })
        });
        self.looking.pop();
        found
    }

    /// What a glob imports from. It is remembered, or each lookup would try every order of globs.
    pub fn glob_source(&mut self, module: ModuleId, glob: usize) -> Option<Resolved> {
        if let Some(known) = self.glob_sources.get(&(module, glob)) {
            return known.clone();
        }
        self.glob_sources.insert((module, glob), None);
        let (looking, may_expand) = (std::mem::take(&mut self.looking), self.may_expand);
        let path = self.modules[module].globs[glob].1.clone();
        self.may_expand = true;
        let source = self.resolve_import(module, &path, Namespace::Type);
        (self.looking, self.may_expand) = (looking, may_expand);
        self.glob_sources.insert((module, glob), source.clone());
        source
    }

    fn through_glob(
        &mut self,
        outer: Resolved,
        name: &str,
        namespace: Namespace,
        from: ModuleId,
        far: bool,
    ) -> Option<Resolved> {
        match outer {
            Resolved::Module(module) => self.look_up(module, name, namespace, from, far),
            Resolved::Crate(krate)
                if far || self.is_c_library(krate) && standard::c_type(name).is_some() =>
            {
                self.inside(outer, name, namespace, from)
            }
            Resolved::Standard(_) => {
                standard::comes_by_glob(name).then(|| Resolved::Standard(name.into()))
            }
            Resolved::Def(def) => match &self.defs[def].kind {
                DefKind::Enum(item)
                    if item.variants.iter().any(|variant| variant.ident == name) =>
                {
                    self.inside(outer, name, namespace, from)
                }
                _ => None,
            },
            Resolved::Crate(_) | Resolved::Member(..) => None,
        }
    }

    pub fn follow(
        &mut self,
        module: ModuleId,
        binding: &Binding,
        namespace: Namespace,
    ) -> Option<Resolved> {
        match binding {
            Binding::Def(def) => {
                (self.defs[*def].namespace() == namespace).then_some(Resolved::Def(*def))
            }
            Binding::Import(path) => self.resolve_import(module, path, namespace),
            _ if namespace == Namespace::Value => None,
            Binding::Module(module) => Some(Resolved::Module(*module)),
            Binding::ExternCrate(name) => self.extern_crate(self.modules[module].krate, name),
        }
    }

    fn can_see(&self, from: ModuleId, owner: ModuleId, visibility: Visibility) -> bool {
        match visibility {
            Visibility::Public => true,
            Visibility::Crate => self.modules[from].krate == self.modules[owner].krate,
            Visibility::Private => self.ancestors(from).any(|module| module == owner),
        }
    }

    /// The members of the type's `impl` blocks.
    pub fn members(&mut self, def: DefId) -> Vec<DefId> {
        let (name, krate) = (&self.defs[def].name, self.modules[self.defs[def].module].krate);
        let modules = self.modules.iter().filter(|module| module.krate == krate);
        let mut members: Vec<DefId> =
            modules.filter_map(|module| module.members.get(name)).flatten().copied().collect();
        members.retain(|&member| self.owner(member) == Some(def));
        members
    }

    pub fn member(&mut self, def: DefId, name: &str) -> Option<DefId> {
        self.members(def).into_iter().find(|&member| self.defs[member].name == name)
    }

    /// The type whose `impl` block holds the definition.
    pub fn owner(&mut self, member: DefId) -> Option<DefId> {
        let member = self.defs[member].clone();
        let Some(syn::Type::Path(owner)) = &member.owner else { return None };
        match self.resolve(member.module, &(&owner.path).into(), Namespace::Type)? {
            Resolved::Def(def) => Some(def),
            _ => None,
        }
    }
}
