//! Which of a package's own code uses each of its dependencies, on the host and in a sandbox.
//!
//! Without types this errs towards the host: code that cannot be shown to run only in a sandbox counts
//! as the host's, even if nothing calls it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use cargo_metadata::{Package, PackageId};
use syn::{Item, TraitItem};

use super::entries;
use super::marked::{Plan, sites};
use super::model::mentions::{Kind, Mention};
use super::model::names::{Meaning, Resolver};
use super::model::reach::Unit;
use super::model::{Crate, Def, Model, Scope};
use crate::cargo::metadata;
use crate::files::read_lossy;
use crate::source::tree;
use crate::toolchain::extensions::has_extension;

/// The uses of one dependency.
#[derive(Default)]
pub struct Uses {
    /// The host's functions that use it, as `[functions]` names them.
    pub functions: BTreeSet<String>,
    /// The host's other uses, such as the fields of a type, by their places.
    pub places: BTreeSet<String>,
    in_a_sandbox: bool,
}

impl Uses {
    pub fn is_sandboxed(&self) -> bool {
        self.in_a_sandbox && self.functions.is_empty() && self.places.is_empty()
    }
}

/// The uses of each of the `wanted` packages in a package's library and programs. Those of the
/// package's own `extern` blocks count as uses of itself.
pub fn of(
    model: &'static Model,
    package: &'static Package,
    wanted: &BTreeSet<&PackageId>,
) -> Result<BTreeMap<&'static PackageId, Uses>> {
    let (mut found, mut crates) = (BTreeMap::<_, Uses>::new(), Vec::new());
    for target in package.targets.iter().filter(|it| it.is_bin()).chain(metadata::library(package))
    {
        crates.push(model.target(package, target)?);
    }
    let mut helpers = Vec::new();
    for &krate in &crates {
        let plan = Plan::new(krate, sites::find(krate));
        let is_sandboxed = plan.sandboxed();
        let is_helper = |def: &Def| {
            let is_marked = plan.sites.iter().any(|it| it.unit.0 == *def || it.covers(*def));
            matches!(def.item, Item::Fn(_))
                && !is_marked
                && is_sandboxed((*def, None), def.range.start)
        };
        helpers.extend(krate.defs().filter(is_helper).map(|def| format!("{}(", def.name())));
        let mut unnamed = BTreeMap::new();
        for def in krate.defs().filter(|def| def.active.normal || !def.active.test) {
            let unnamed =
                unnamed.entry(def.scope()).or_insert_with(|| Unnamed::of(def.scope(), wanted));
            for unit in def.members().chain([None]).map(|member| (def, member)) {
                for mention in def.mentions(unit.1) {
                    let used =
                        packages(def.scope(), mention).into_iter().chain(unnamed.used_by(mention));
                    for id in used.filter(|id| wanted.contains(id)) {
                        let uses = found.entry(id).or_default();
                        match is_sandboxed(unit, mention.at) {
                            true => uses.in_a_sandbox = true,
                            false => uses.add(unit),
                        }
                    }
                }
            }
            passed_on(def).into_iter().for_each(|id| found.entry(id).or_default().add((def, None)));
        }
    }
    for (id, uses) in found.iter_mut().filter(|(_, uses)| uses.is_sandboxed()) {
        uses.places.extend(unread_users(package, &crates, id, &helpers));
    }
    Ok(found)
}

impl Uses {
    fn add(&mut self, unit: Unit) {
        match entries::key(unit) {
            Some(key) => self.functions.insert(key),
            None => self.places.insert(unit.0.location(unit.0.range.end)),
        };
    }
}

/// The packages that a path leads into.
fn packages(scope: Scope, mention: &Mention) -> Vec<&'static PackageId> {
    if mention.kind == Kind::Member {
        return Vec::new();
    }
    let meanings =
        Resolver::default().path(scope, &mention.path, mention.kind == Kind::AbsolutePath);
    meanings.iter().filter_map(package_of).collect()
}

fn package_of(meaning: &Meaning) -> Option<&'static PackageId> {
    match meaning {
        Meaning::Foreign(_, (_, package), _) => Some(&package.id),
        Meaning::Item(def) if matches!(def.item, Item::ForeignMod(_)) => Some(&def.0.package.id),
        _ => None,
    }
}

/// The packages whose items or macros an item hands to code that this module does not see.
fn passed_on(def: Def) -> Vec<&'static PackageId> {
    let is_exported = def.is_pub() && metadata::library(def.0.package) == Some(def.0.target);
    match def.item {
        Item::ForeignMod(block) => {
            let is_public = |it: &syn::ForeignItem| matches!(it, syn::ForeignItem::Fn(it) if matches!(it.vis, syn::Visibility::Public(_)));
            let is_library = metadata::library(def.0.package) == Some(def.0.target);
            (is_library && block.items.iter().any(is_public))
                .then_some(&def.0.package.id)
                .into_iter()
                .collect()
        }
        _ if is_exported || def.has_attribute("macro_use") => {
            let imports =
                def.scope().0.modules[def.module].imports.iter().filter(|it| it.node == def.1);
            let meanings = imports.flat_map(|it| Resolver::default().import(def.scope(), it));
            meanings.filter_map(|it| package_of(&it)).collect()
        }
        _ => Vec::new(),
    }
}

/// What a module can use of other packages with no path that leads there: the methods of the traits
/// that it imports, and all that a glob brings in.
#[derive(Default)]
struct Unnamed {
    methods: BTreeSet<(String, &'static PackageId)>,
    globs: Vec<(Scope, &'static PackageId)>,
    /// The packages whose source does not show what an import is.
    unknown: BTreeSet<&'static PackageId>,
}

impl Unnamed {
    fn of(scope: Scope, wanted: &BTreeSet<&PackageId>) -> Unnamed {
        let mut found = Unnamed::default();
        found.import(scope, None, wanted, &mut BTreeSet::new());
        found
    }

    /// Adds the imports of a module. `from` is the package that a glob has led into.
    fn import(
        &mut self,
        scope: Scope,
        from: Option<&'static PackageId>,
        wanted: &BTreeSet<&PackageId>,
        seen: &mut BTreeSet<Scope>,
    ) {
        if !seen.insert(scope) {
            return;
        }
        from.into_iter().for_each(|id| scope.defs().for_each(|def| self.add_trait(def, id)));
        for import in &scope.0.modules[scope.1].imports {
            for meaning in Resolver::default().import(scope, import) {
                let id = from.or(package_of(&meaning));
                if id.is_some_and(|id| !wanted.contains(id)) {
                    continue;
                }
                let targets = Resolver::default().follow(vec![meaning]);
                let is_named = import.name.as_ref().is_some_and(|it| it != "_");
                self.unknown
                    .extend(id.filter(|_| targets.is_empty() && from.is_none() && !is_named));
                for target in targets {
                    let inner = match target {
                        Meaning::Root(krate) => Some(krate.root()),
                        Meaning::Item(def) => {
                            id.into_iter().for_each(|id| self.add_trait(def, id));
                            def.inner()
                        }
                        _ => None,
                    };
                    if let Some(inner) = inner.filter(|_| import.name.is_none()) {
                        self.globs.extend(id.map(|id| (inner, id)));
                        self.import(inner, id, wanted, seen);
                    }
                }
            }
        }
    }

    fn add_trait(&mut self, def: Def, id: &'static PackageId) {
        let Item::Trait(item) = def.item else { return };
        for method in &item.items {
            if let TraitItem::Fn(method) = method {
                self.methods.insert((method.sig.ident.to_string(), id));
            }
        }
    }

    fn used_by(&self, mention: &Mention) -> Vec<&'static PackageId> {
        let (name, is_method) = (&mention.path[0], mention.kind == Kind::Member);
        let methods = self.methods.iter().filter(|it| is_method && it.0 == *name).map(|it| it.1);
        let provides = |scope: Scope| {
            let meanings = Resolver::default().name(scope, name);
            meanings.into_iter().any(|it| !matches!(it, Meaning::Standard(_)))
        };
        let globs = self.globs.iter().filter(|it| !is_method && provides(it.0)).map(|it| it.1);
        methods
            .chain(globs)
            .chain(self.unknown.iter().copied().filter(|_| mention.called))
            .collect()
    }
}

/// The files that name a dependency, or call a sandbox's helper, and that have not been read: those of
/// another target, and those that a macro includes.
fn unread_users(
    package: &Package,
    crates: &[&'static Crate],
    id: &PackageId,
    helpers: &[String],
) -> Vec<String> {
    let root = metadata::root(package);
    let names = crates.iter().flat_map(|it| &it.externs).filter(|(_, it)| it.id == *id);
    let words: Vec<_> =
        names.map(|(name, _)| format!("{name}::")).chain(helpers.iter().cloned()).collect();
    let is_unread = |file: &PathBuf| {
        let mut folders = crates.iter().filter_map(|it| it.target.src_path.parent());
        folders.any(|it| file.starts_with(it))
            && !["benches", "build.rs", "examples", "tests"]
                .iter()
                .any(|it| file.starts_with(root.join(it)))
            && crates.iter().flat_map(|it| &it.files).all(|it| root.join(&it.path) != *file)
    };
    let is_user = |file: &PathBuf| {
        let text = read_lossy(file);
        words.iter().any(|it| text.contains(it))
    };
    let files = tree::own_files(root).filter(|it| has_extension(it, &["rs"])).filter(is_unread);
    files
        .filter(is_user)
        .map(|it| it.strip_prefix(root).unwrap_or(&it).display().to_string())
        .collect()
}
