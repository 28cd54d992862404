//! The entries of `wasmify.toml` that name Rust, and the items that they mean.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use cargo_metadata::Package;
use syn::{ImplItem, Item};
use wasmify_wit::spelling;

use super::marked::sites::{self, Site};
use super::model::names::{self, Meaning, Resolver};
use super::model::reach::Unit;
use super::model::{Crate, Def, Model, Scope};
use crate::cargo::metadata;
use crate::config::{Options, RustEntry, Table};
use crate::project::Project;
use crate::source::name::fold;

/// The library, the programs, the tests, the examples and the benchmarks of a package.
pub fn crates_of(model: &'static Model, package: &'static Package) -> Result<Vec<&'static Crate>> {
    let targets = package.targets.iter().filter(|it| !it.is_custom_build() && !it.is_proc_macro());
    targets.map(|target| model.target(package, target)).collect()
}

/// The entries that name a dependency or an item of one, by its crate's name.
pub fn of_dependencies<'a>(
    project: &Project,
    entries: &'a [RustEntry],
) -> BTreeMap<String, Vec<&'a RustEntry>> {
    let own = project.own_packages();
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        let first = entry.path().swap_remove(0);
        let is_other = |package: &&Package| !own.iter().any(|own| own.id == package.id);
        let named = project.named(&first).into_iter().filter(is_other).any(|it| {
            is_direct(project, &own, it) || entry.key.contains("::") && !has_module(&own, &first)
        });
        if entry.table == Table::Crates || named && entry.key.contains("::") {
            found.entry(fold(&first)).or_default().push(entry);
        }
    }
    found
}

/// Whether one of the `own` packages depends directly on this one.
fn is_direct(project: &Project, own: &[&Package], package: &Package) -> bool {
    project.dependents(package).iter().any(|it| own.iter().any(|own| own.id == it.id))
}

/// Whether a package has a file module of this name, which hides a crate that it does not use.
fn has_module(own: &[&Package], name: &str) -> bool {
    let folder = |package: &&Package| metadata::root(package).join("src").join(name);
    own.iter().map(folder).any(|it| it.exists() || it.with_added_extension("rs").exists())
}

/// The sites that these entries name in a crate, in their order.
pub fn sites_of(entries: &[&RustEntry], krate: &'static Crate) -> Vec<Site> {
    entries.iter().flat_map(|entry| entry.sites(krate)).collect()
}

/// The key under `[functions]` that names a function of the project's. `None` for any other item.
pub fn key((def, member): Unit) -> Option<String> {
    let (owner, name) = match (def.item, def.member(member)) {
        (Item::Fn(_), _) => (def, None),
        (_, Some(ImplItem::Fn(method))) => (def.self_type()?, Some(method.sig.ident.to_string())),
        _ => return None,
    };
    let (krate, modules) = (def.0, owner.scope().path());
    let is_ambiguous = krate.model.project.own_packages().len() > 1
        || modules.first().is_some_and(|it| krate.externs.contains_key(it));
    let prefix = is_ambiguous.then(|| krate.package.name.to_string());
    let path = prefix.into_iter().chain(modules).chain([owner.name().to_owned()]).chain(name);
    Some(path.collect::<Vec<_>>().join("::"))
}

impl RustEntry {
    fn path(&self) -> Vec<String> {
        self.key.split("::").map(|name| name.trim().to_owned()).collect()
    }

    /// The marks that the entry puts in a crate. There are none if it names nothing there.
    pub fn sites(&self, krate: &'static Crate) -> Vec<Site> {
        let mut path = self.path();
        let is_crate = |name: &str| {
            [krate.name(), krate.package.name.to_string()].iter().any(|it| fold(it) == fold(name))
        };
        if path[0] != "crate" {
            let is_item = !Resolver::default().name(krate.root(), &path[0]).is_empty();
            let is_prefix = is_crate(&path[0]) && (path.len() > 1 || !is_item);
            path.splice(..usize::from(is_prefix), ["crate".to_owned()]);
        }
        let mark = |def, member| Site::stated(def, member, self.options.clone());
        let mut found = Vec::new();
        for meaning in Resolver::default().path(krate.root(), &path, false) {
            let def = match meaning {
                Meaning::Root(_) if self.table == Table::Modules => {
                    return self.module(krate.root());
                }
                // A glob import can lead into the package's library, which gets its own marks.
                Meaning::Item(def) if def.0.is(krate) && def.active.ever() => def,
                _ => continue,
            };
            let is_last = path.last().is_some_and(|name| name == def.name());
            match (self.table, def.item) {
                (Table::Functions, Item::Fn(_)) => found.push(mark(def, None)),
                (Table::Functions, _) if def.is_type() && !is_last => {
                    let method = |(block, _): (Def, _)| {
                        let name = path.last()?;
                        let (position, _) = block.methods().find(|(_, it)| it.sig.ident == name)?;
                        Some(mark(block, Some(position)))
                    };
                    found.extend(names::impls_of(def).filter_map(method));
                }
                (Table::Types, _) if def.is_type() && is_last => {
                    found.extend((!sites::is_open(def, &|_| true)).then(|| mark(def, None)));
                    found.extend(names::impls_of(def).map(|(block, _)| mark(block, None)));
                }
                (Table::Modules, Item::Mod(item)) if item.content.is_some() => {
                    found.push(mark(def, None))
                }
                (Table::Modules, Item::Mod(_)) => {
                    found.extend(def.inner().into_iter().flat_map(|inner| self.module(inner)))
                }
                _ => {}
            }
        }
        found
    }

    /// The marks for a module that is a file. An attribute cannot go on such a module, so it goes
    /// on each item there.
    fn module(&self, scope: Scope) -> Vec<Site> {
        let mut found = Vec::new();
        for def in scope.defs().filter(|def| def.active.normal) {
            let options = Options {
                internal: matches!(def.item, Item::Fn(_)) && sites::is_private(def),
                ..self.options.clone()
            };
            let wanted = match def.item {
                Item::Fn(item) => {
                    item.sig.constness.is_none() && (scope.parent.is_some() || def.name() != "main")
                }
                Item::Impl(_) => !def.self_type().is_some_and(sites::is_private),
                _ => def.is_type() && !sites::is_private(def) && !sites::is_open(def, &|_| true),
            };
            found.extend(wanted.then(|| Site::stated(def, None, options)));
            found.extend(def.inner().into_iter().flat_map(|inner| self.module(inner)));
        }
        found
    }

    pub fn not_found(&self) -> anyhow::Error {
        anyhow!(
            "{self} in wasmify.toml names nothing that has code to sandbox; write its path from the root of \
             its crate, as in `parser::parse` for the project's own or `json::parse` for a dependency's"
        )
    }
}

/// The one package of the graph that has this name.
pub fn dependency<'a>(project: &'a Project, name: &str) -> Result<&'a Package> {
    let own = project.own_packages();
    let mut found = project.named(name);
    let is_direct = |package: &&Package| is_direct(project, &own, package);
    if found.iter().any(is_direct) {
        found.retain(is_direct);
    }
    let package = match found[..] {
        [package] => package,
        [] => {
            let nearest = spelling::nearest(name, project.packages().map(|it| it.name.as_str()));
            let hint = nearest.map_or("add it to Cargo.toml first".to_owned(), |it| {
                format!("the nearest is `{it}`")
            });
            bail!("the project does not depend on `{name}`; {hint}")
        }
        _ => bail!("the project has several versions of `{name}`; make it use one"),
    };
    ensure!(
        !own.iter().any(|own| own.id == package.id),
        "`{name}` is a member of the workspace; list it under [modules], which marks its items in place"
    );
    Ok(package)
}
