//! What a path means, and how to write one for an item.

use std::collections::{BTreeSet, VecDeque};

use cargo_metadata::{Edition, Package};
use syn::{Item, Visibility};

use super::{At, Crate, Def, Import, Model, Scope};

const STANDARD: [&str; 3] = ["std", "core", "alloc"];
pub const PRELUDE: [&str; 6] = ["Box", "Option", "Result", "String", "Vec", "str"];
pub const SCALARS: [&str; 16] = [
    "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize", "f32", "f64", "bool",
    "char", "u128", "i128",
];
pub const RUNTIME: &str = "wasmify_runtime";

#[derive(Clone)]
pub enum Meaning {
    Item(Def),
    /// A path in the standard library, without the crate's name.
    Standard(Vec<String>),
    /// A path in a crate that may not have been read, without the crate's name.
    Foreign(String, (&'static Model, &'static Package), Vec<String>),
    Root(&'static Crate),
    /// Something of `wasmify_runtime`, which need not be a dependency yet.
    Runtime,
}

/// Resolves paths, and notes the imports that it goes through.
#[derive(Default)]
pub struct Resolver {
    pub used: BTreeSet<(Scope, usize)>,
    /// The lookups in progress, since imports may form circles.
    open: Vec<(Scope, usize, String)>,
    /// Whether it reads other crates to see what a glob of theirs brings in.
    reads_globs: bool,
}

impl Meaning {
    pub fn item(self) -> Option<Def> {
        if let Meaning::Item(def) = self { Some(def) } else { None }
    }

    fn scope(&self) -> Option<Scope> {
        match self {
            Meaning::Item(def) => def.inner(),
            Meaning::Root(krate) => Some(krate.root()),
            _ => None,
        }
    }
}

impl Resolver {
    /// Each thing that the path may mean. It stops at an item that is not a module.
    pub fn path(&mut self, scope: Scope, path: &[String], absolute: bool) -> Vec<Meaning> {
        let Some((first, rest)) = path.split_first() else { return Vec::new() };
        let krate = scope.0;
        let as_module =
            |scope: Scope| scope.declaration().map_or(Meaning::Root(krate), Meaning::Item);
        let mut found = match &**first {
            "crate" => vec![Meaning::Root(krate)],
            "self" => vec![as_module(scope)],
            "super" => scope.ancestors().skip(1).take(1).map(as_module).collect(),
            _ if absolute && krate.package.edition != Edition::E2015 => Vec::new(),
            _ => self.name(if absolute { krate.root() } else { scope }, first),
        };
        let is_value = |it: &Meaning| matches!(it, Meaning::Item(def) if matches!(def.item, Item::Fn(_) | Item::Macro(_)));
        if found.is_empty() || !rest.is_empty() && found.iter().all(is_value) {
            // An `extern crate` in the root gives its name to every module.
            let declared = krate.modules[0].imports.iter().find(|it| {
                it.name.as_ref() == Some(first)
                    && matches!(krate.nodes[it.node].item, Item::ExternCrate(_))
            });
            found.extend(external(krate, declared.map_or(first, |it| &it.path[0])));
        }
        rest.iter().fold(found, |found, name| self.step(found, name))
    }

    fn step(&mut self, found: Vec<Meaning>, name: &str) -> Vec<Meaning> {
        let has_module = found.iter().any(|it| it.scope().is_some());
        let mut next = Vec::new();
        for mut meaning in found {
            match (meaning.scope(), &mut meaning) {
                (Some(scope), _) if name == "super" => {
                    next.extend(self.path(scope, &[name.into()], false))
                }
                (Some(scope), _) => next.extend(self.name(scope, name)),
                (_, Meaning::Standard(path) | Meaning::Foreign(_, _, path)) => {
                    path.push(name.to_owned());
                    next.push(meaning);
                }
                _ if has_module => {}
                _ => next.push(meaning),
            }
        }
        next
    }

    /// What a module has under a name.
    pub fn name(&mut self, scope: Scope, name: &str) -> Vec<Meaning> {
        self.visible(scope, name, &|_| true)
    }

    fn visible(&mut self, scope: Scope, name: &str, shows: &dyn Fn(Def) -> bool) -> Vec<Meaning> {
        let own = scope.defs().filter(|def| def.names.iter().any(|it| it == name) && shows(*def));
        let mut found: Vec<_> = own.map(Meaning::Item).collect();
        for globs in [false, true] {
            if globs && !found.is_empty() {
                break;
            }
            for (index, import) in scope.0.modules[scope.1].imports.iter().enumerate() {
                let fits = import.name.as_deref().map_or(globs, |it| !globs && it == name);
                let key = || (scope, index, if globs { name.to_owned() } else { String::new() });
                if !fits || !shows(At::new(scope.0, import.node)) || self.is_open(&key()) {
                    continue;
                }
                self.open.push(key());
                let targets = self.import(scope, import);
                let meanings = if globs { self.through_glob(targets, name) } else { targets };
                self.open.pop();
                if !globs || !meanings.is_empty() {
                    self.used.insert((scope, index));
                }
                found.extend(meanings);
            }
        }
        found
    }

    /// A glob's own path is not looked for in that glob, or in the others of its module.
    fn is_open(&self, key: &(Scope, usize, String)) -> bool {
        let is_glob = |it: &(Scope, usize, String)| !it.2.is_empty();
        self.open.iter().any(|open| {
            open.0 == key.0 && (open.1 == key.1 || is_glob(open) && is_glob(key) && open.2 != key.2)
        })
    }

    fn through_glob(&mut self, targets: Vec<Meaning>, name: &str) -> Vec<Meaning> {
        let mut found = Vec::new();
        for target in targets {
            match (target.scope(), &target) {
                (Some(scope), _) => found.extend(self.name(scope, name)),
                (_, Meaning::Item(def)) => {
                    let Item::Enum(item) = def.item else { continue };
                    found.extend(item.variants.iter().any(|it| it.ident == name).then_some(target));
                }
                // A package's other targets use its library as their own code.
                (_, Meaning::Foreign(_, (_, package), _))
                    if self.reads_globs || self.is_own(package) =>
                {
                    let inner = self.follow(vec![target]);
                    found.extend(self.through_glob(inner, name));
                }
                _ => {}
            }
        }
        found
    }

    fn is_own(&self, package: &Package) -> bool {
        self.open.last().is_some_and(|(scope, ..)| scope.0.package.id == package.id)
    }

    pub fn import(&mut self, scope: Scope, import: &Import) -> Vec<Meaning> {
        if matches!(scope.0.nodes[import.node].item, Item::ExternCrate(_)) {
            return external(scope.0, &import.path[0]).into_iter().collect();
        }
        let from_root = scope.0.package.edition == Edition::E2015;
        self.path(scope, &import.path, import.absolute || from_root)
    }

    /// Reads the crates that the meanings are in, as far as they can be read.
    pub fn follow(&mut self, meanings: Vec<Meaning>) -> Vec<Meaning> {
        let mut found = Vec::new();
        for meaning in meanings {
            match &meaning {
                Meaning::Foreign(_, (model, package), path) => {
                    let root = model.library(package).ok().map(Meaning::Root).into_iter().collect();
                    let inner = path.iter().fold(root, |found, name| self.step(found, name));
                    found.extend(self.follow(inner));
                }
                _ => found.push(meaning),
            }
        }
        found
    }
}

fn external(krate: &'static Crate, name: &str) -> Option<Meaning> {
    if STANDARD.contains(&name) {
        return Some(Meaning::Standard(Vec::new()));
    } else if name == RUNTIME {
        return Some(Meaning::Runtime);
    }
    let package = krate.externs.get(name)?;
    Some(Meaning::Foreign(name.to_owned(), (krate.model, package), Vec::new()))
}

pub fn segments(path: &syn::Path) -> Vec<String> {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

/// The type, the alias or the trait that a path names. It reads other crates if it has to.
pub fn type_at(scope: Scope, path: &syn::Path) -> Option<Meaning> {
    let (known, key) = (&scope.0.types, (scope.1, path.leading_colon.is_some(), segments(path)));
    let old = known.borrow().get(&key).cloned();
    let meaning = old.unwrap_or_else(|| find_type(scope, path));
    known.borrow_mut().entry(key).or_insert(meaning).clone()
}

fn find_type(scope: Scope, path: &syn::Path) -> Option<Meaning> {
    let (mut resolver, names) = (Resolver::default(), segments(path));
    let mut found = resolver.path(scope, &names, path.leading_colon.is_some());
    if found.is_empty() && !PRELUDE.contains(&&*names[0]) && !SCALARS.contains(&&*names[0]) {
        resolver.reads_globs = true;
        found = resolver.path(scope, &names, path.leading_colon.is_some());
    }
    resolver.follow(found).into_iter().find(|meaning| match meaning {
        Meaning::Item(def) => {
            let is_macro = matches!(def.item, Item::Macro(it) if it.ident.is_none());
            def.active.ever()
                && (def.generics().is_some() || is_macro || matches!(def.item, Item::Trait(_)))
        }
        other => !matches!(other, Meaning::Root(_)),
    })
}

/// The type or the trait of this crate's that a path names, behind any aliases.
pub fn local_at(scope: Scope, path: &syn::Path) -> Option<Def> {
    let found = Resolver::default().path(scope, &segments(path), path.leading_colon.is_some());
    let mut defs = found.into_iter().filter_map(Meaning::item);
    defs.find_map(|def| match def.item {
        _ if !def.active.ever() => None,
        Item::Type(alias) if !matches!(&*alias.ty, syn::Type::Path(it) if it.path == *path) => {
            local_type(def.scope(), &alias.ty)
        }
        Item::Trait(_) => Some(def),
        Item::Macro(call) if call.ident.is_none() => Some(def),
        _ => def.is_type().then_some(def),
    })
}

pub fn local_type(scope: Scope, ty: &syn::Type) -> Option<Def> {
    match ty {
        syn::Type::Path(it) if it.qself.is_none() => local_at(scope, &it.path),
        syn::Type::Paren(it) => local_type(scope, &it.elem),
        _ => None,
    }
}

/// The `impl` blocks of a type in its own crate, each with its trait's last name.
pub fn impls_of(def: Def) -> impl Iterator<Item = (Def, Option<&'static syn::PathSegment>)> {
    def.0.defs().filter_map(move |block| {
        let item = block.as_impl().filter(|_| block.active.ever())?;
        let syn::Type::Path(ty) = &*item.self_ty else { return None };
        let named = ty.path.segments.last()?.ident == def.name();
        let of = item.trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
        (named && local_at(block.scope(), &ty.path) == Some(def)).then_some((block, of))
    })
}

/// The names after its crate's by which code in `from` can write an item.
pub fn path_to(def: Def, name: &str, from: Scope) -> Option<Vec<String>> {
    let shows = |item: Def| {
        let outwards = match item.visibility() {
            _ if matches!(item.item, Item::Macro(_)) => return true,
            Visibility::Public(_) => return true,
            Visibility::Restricted(it) if it.path.is_ident("crate") => return from.0.is(def.0),
            Visibility::Restricted(it) if !it.path.is_ident("self") => 1,
            _ => 0,
        };
        item.scope()
            .ancestors()
            .nth(outwards)
            .is_some_and(|it| from.ancestors().any(|own| own == it))
    };
    let mut pending = VecDeque::from([def.0.root()]);
    while let Some(scope) = pending.pop_front() {
        let found = Resolver::default().visible(scope, name, &shows);
        if found.iter().any(|it| matches!(it, Meaning::Item(it) if *it == def)) {
            return Some([scope.path(), vec![name.to_owned()]].concat());
        }
        let inner = scope.defs().filter(|it| it.active.ever() && shows(*it));
        pending.extend(inner.filter_map(Def::inner));
    }
    None
}
