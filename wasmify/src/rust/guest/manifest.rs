//! Manifests for copies of a package, made from what cargo has resolved for the original.

use std::path::Path;

use anyhow::Result;
use cargo_metadata::{Dependency, DependencyKind, Package};
use toml::{Table, Value};

use super::EditedCrate;
use crate::cargo::dependency::{git_keys, key, set_optional, table, table_for};
use crate::cargo::{self, metadata};
use crate::files;
use crate::project::{PATCHED, Project, pin};
use crate::rust::model::Crate;
use crate::rust::model::names::RUNTIME;
use crate::rust::proxy_record;

/// The manifest of a crate in the guest. `script` is its build script, if that is to run.
/// `is_library` is set for a package's library that is compiled beside another of its targets, and
/// so needs a package name of its own. `with_library` is set for that other target.
pub fn of_guest(
    source: &EditedCrate,
    script: Option<&Path>,
    is_library: bool,
    with_library: bool,
) -> Result<Table> {
    let (krate, package) = (source.krate, source.krate.package);
    let (project, library) = (krate.model.project, library_name(package));
    let mut manifest = skeleton(krate);
    let about = table(&mut manifest, "package");
    about.insert("build".into(), script.map_or(false.into(), |it| it.display().to_string().into()));
    set_optional(about, "name", is_library.then_some(&*library));
    set_optional(about, "links", package.links.clone().filter(|_| script.is_some() && !is_library));

    for declared in package.dependencies.iter().filter(|it| it.name != "wasmify-runtime") {
        let name = extern_name(project, package, declared);
        let wanted = match (declared.kind, &source.externs) {
            (DependencyKind::Build, _) => script.is_some(),
            (DependencyKind::Development, None) => false,
            (_, None) => true,
            (_, Some(externs)) => externs.contains(&name),
        };
        let is_pin = declared.target.as_ref().is_some_and(|it| it.to_string() == pin::NEVER);
        if let Some(line) = line(project, package, declared, true).filter(|_| wanted && !is_pin) {
            add(&mut manifest, declared, line);
        }
    }
    add_type_crates(&mut manifest, source);
    let dependencies = table(&mut manifest, "dependencies");
    let features = Vec::from_iter(source.uses_serde.then_some("serde"));
    dependencies.insert(
        RUNTIME.into(),
        toml::toml! { package = "wasmify-runtime" path = "../runtime" features = features }.into(),
    );
    if let Some(target) = metadata::library(package).filter(|_| with_library) {
        let features = project.features(package);
        dependencies.insert(
            target.name.clone(),
            toml::toml! { package = library path = "../1" default-features = false features = features }.into(),
        );
    }
    Ok(manifest)
}

/// What a package's library is called when it is beside another of its targets.
pub fn library_name(package: &Package) -> String {
    format!("{}-library", package.name)
}

/// A package with the crate as its library, with features that turn nothing else on.
pub fn skeleton(krate: &Crate) -> Table {
    let package = krate.package;
    let features: Table = package
        .features
        .iter()
        .map(|(name, implied)| {
            let own = implied.iter().filter(|it| package.features.contains_key(*it));
            (name.clone(), own.cloned().collect::<Vec<_>>().into())
        })
        .collect();
    let mut manifest = cargo::manifest::of_copy(package, krate.target, &krate.files[0].path);
    manifest.insert("features".to_owned(), features.into());
    manifest
}

fn resolved<'a>(
    project: &'a Project,
    package: &Package,
    declared: &Dependency,
) -> Option<(String, &'a Package)> {
    let fits = |it: &Package| {
        it.name == declared.name
            && (declared.path.is_some()
                || declared.req.matches(&it.version)
                || !it.version.pre.is_empty())
    };
    let (node, found) = project.direct(package).into_iter().find(|(_, it)| fits(it))?;
    Some((node.name.clone(), found))
}

pub fn extern_name(project: &Project, package: &Package, declared: &Dependency) -> String {
    let written = key(declared).replace('-', "_");
    resolved(project, package, declared)
        .filter(|_| declared.rename.is_none())
        .map_or(written, |it| it.0)
}

/// The entry for a dependency, with the features that the package turns on. `None` if it is
/// optional and off. A guest gets the very version of the host, and never a proxy.
pub fn line(
    project: &Project,
    package: &Package,
    declared: &Dependency,
    for_guest: bool,
) -> Option<Table> {
    let key = key(declared);
    let enabled = project.features(package);
    let implied: Vec<_> =
        enabled.iter().filter_map(|it| package.features.get(it)).flatten().collect();
    let is_on = |it: &&String| {
        it.strip_prefix("dep:") == Some(key) || it.split_once('/').is_some_and(|it| it.0 == key)
    };
    if declared.optional && !implied.iter().any(is_on) {
        return None;
    }
    let forwarded = implied
        .iter()
        .filter_map(|it| it.split_once('/'))
        .filter(|it| it.0.trim_end_matches('?') == key);
    let features: Vec<_> =
        declared.features.iter().cloned().chain(forwarded.map(|it| it.1.to_owned())).collect();
    let (name, default) = (declared.name.clone(), declared.uses_default_features);
    let mut line = toml::toml! { features = features default-features = default };
    set_optional(&mut line, "package", declared.rename.as_ref().map(|_| name));
    let found = resolved(project, package, declared).map(|it| it.1).filter(|_| for_guest);
    // A member names the proxy of a registry's crate by its path, if the runtime uses that crate too.
    let is_redirected = found.is_some_and(|it| {
        proxy_record::is_proxy(it)
            && proxy_record::original_folder(&project.root, metadata::root(it)).is_none()
    });
    if let Some(path) = declared.path.as_ref().filter(|_| !is_redirected) {
        let original =
            found.and_then(|it| proxy_record::original_folder(&project.root, metadata::root(it)));
        let path = original.map_or(path.to_string(), |it| it.display().to_string());
        line.insert("path".into(), path.into());
    } else if let Some(keys) = git_keys(declared) {
        line.extend(keys.map(|(key, value)| (key.to_owned(), value.into())));
    } else {
        let version = found.map_or(declared.req.to_string(), |it| cargo::exactly(&it.version));
        line.insert("version".into(), version.into());
        set_optional(&mut line, "registry-index", declared.registry.clone());
    }
    Some(line)
}

/// Adds the crates that generated code names, and that the package reaches only through others.
pub fn add_type_crates(manifest: &mut Table, source: &EditedCrate) {
    for (key, package) in
        source.type_crates.iter().filter(|(key, _)| !source.krate.externs.contains_key(*key))
    {
        let (name, version) =
            (package.name.to_string(), format!("^{}", &cargo::exactly(&package.version)[1..]));
        let mut line = toml::toml! { package = name version = version default-features = false };
        let path = package.source.is_none().then(|| metadata::root(package).display().to_string());
        set_optional(&mut line, "path", path);
        table(manifest, "dependencies").insert(key.clone(), line.into());
    }
}

/// Puts an entry into the table for its kind and its platform.
pub fn add(manifest: &mut Table, declared: &Dependency, line: Table) {
    let entry = table(table_for(manifest, declared), key(declared));
    // A crate may be a dependency for the tests too, with more features.
    let features = [&*entry, &line]
        .map(|it| it.get("features").and_then(Value::as_array).cloned().unwrap_or_default())
        .concat();
    entry.extend(line);
    entry.insert("features".into(), features.into());
}

/// The project's `[patch]` tables, less wasmify's own entries and with absolute paths.
pub fn patches(project: &Project) -> Result<Table> {
    let (root, manifest) = (&project.root, project.resolved_in.join("Cargo.toml"));
    let manifest = files::read_toml(&manifest)?;
    let mut patches = manifest.get("patch").and_then(Value::as_table).cloned().unwrap_or_default();
    for source in patches.iter_mut().filter_map(|it| it.1.as_table_mut()) {
        source.retain(|_, entry| {
            let Some(path) = entry.get_mut("path") else { return true };
            let folder = root.join(path.as_str().unwrap_or_default());
            let original = match folder.starts_with(root.join(PATCHED)) {
                true => proxy_record::original_folder(root, &folder),
                false => Some(folder),
            };
            original.map(|folder| *path = folder.display().to_string().into()).is_some()
        });
    }
    Ok(patches)
}
