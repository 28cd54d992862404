//! Cargo drops a `[patch]` entry with only a warning once a newer version fits. A *pin* holds it: a
//! dependency on that very version, for a target that does not exist.
//!
//! A pin is a dev-dependency, which binds the workspace and none of a published library's consumers.
//! In format 1 it may also be a normal dependency.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::Package;
use cargo_metadata::semver::Version;
use toml_edit::Item;

use super::entry::{entry, free_key, package_name, versioned};
use super::manifest::Manifest;
use super::{Project, patched_folders};
use crate::cargo::{self, dependency, metadata};
use crate::files::transaction::Transaction;

/// The condition that holds for no target.
pub const NEVER: &str = "cfg(any())";

const PINS: [&str; 3] = ["target", NEVER, "dev-dependencies"];
const NORMAL_PINS: [&str; 3] = ["target", NEVER, "dependencies"];
const PURPOSE: &str = "never compiled. These keep `cargo update` from dropping a patch.";

pub(super) fn add(
    project: &Project,
    package: &Package,
    transaction: &mut Transaction,
) -> Result<()> {
    // The pin must ask for the crate where the others do.
    let dependents = project.dependents(package).into_iter().flat_map(|it| &it.dependencies);
    let mut wanted = dependents.filter(|it| it.name == *package.name);
    let wanted = wanted.find(|it| it.req.matches(&package.version));
    let mut keys = vec![("version", cargo::exactly(&package.version).into())];
    match wanted.and_then(dependency::git_keys) {
        Some(git) => keys.extend(git.map(|(key, value)| (key, value.into()))),
        None => keys
            .extend(wanted.and_then(|it| Some(("registry-index", it.registry.as_deref()?.into())))),
    }
    keys.push(("default-features", false.into()));

    let member = project.members().find(|member| project.reaches(member, package));
    let member = member.with_context(|| format!("no member depends on {}", package.name))?;
    let mut manifest = Manifest::read(member.manifest_path.as_std_path())?;
    if !find(&manifest, &package.name, Some(&package.version)).is_empty() {
        return Ok(());
    }
    // A package may know a crate by only one name, and a name stands for only one version.
    let mut direct = member.dependencies.iter().filter(|it| it.name == *package.name);
    let key = match direct.clone().find(|it| it.req.matches(&package.version)) {
        Some(own) => dependency::key(own).clone(),
        None if direct.any(|it| it.rename.is_none()) => versioned(package),
        None => free_key(&manifest, &PINS, package),
    };
    manifest.set(&[&PINS[..], &[&key]].concat(), entry(package, &key, keys), PURPOSE)?;
    manifest.save(transaction)
}

/// Removes the pins of a crate, and returns whether there were any. Without a `version`, only those
/// are removed that are certainly wasmify's.
pub(super) fn remove(
    root: &Path,
    krate: &str,
    version: Option<&Version>,
    transaction: &mut Transaction,
) -> Result<bool> {
    let mut found = false;
    for member in Project::members_only(root)?.members() {
        let mut manifest = Manifest::read(member.manifest_path.as_std_path())?;
        for keys in find(&manifest, krate, version) {
            if version.is_some() || manifest.is_ours(&keys[..PINS.len()]) {
                manifest.remove(&keys);
                manifest.save(transaction)?;
                found = true;
            }
        }
    }
    Ok(found)
}

pub(super) fn exists(project: &Project, package: &Package) -> Result<bool> {
    for member in project.members() {
        let manifest = Manifest::read(member.manifest_path.as_std_path())?;
        if !find(&manifest, &package.name, Some(&package.version)).is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Turns the pins that a library would publish into dev-dependencies. Returns the manifests that
/// have changed.
pub fn unpublish(root: &Path, transaction: &mut Transaction) -> Result<Vec<PathBuf>> {
    let patched: Vec<_> = patched_folders(root).iter().filter_map(|it| identity(it)).collect();
    let mut changed = Vec::new();
    if patched.is_empty() {
        return Ok(changed);
    }
    let is_published = |it: &&Package| it.publish.as_ref().is_none_or(|to| !to.is_empty());
    for member in Project::members_only(root)?.members().filter(is_published) {
        let mut manifest = Manifest::read(member.manifest_path.as_std_path())?;
        let pins =
            patched.iter().flat_map(|(krate, version)| find(&manifest, krate, Some(version)));
        let pins =
            pins.filter(|keys| keys[2] == NORMAL_PINS[2] && metadata::library(member).is_some());
        for mut keys in pins.collect::<Vec<_>>() {
            let Some(Ok(value)) = manifest.get(&keys).cloned().map(Item::into_value) else {
                continue;
            };
            manifest.remove(&keys);
            keys[2] = PINS[2].to_owned();
            manifest.set(&keys, value, PURPOSE)?;
            manifest.save(transaction)?;
            changed.push(member.manifest_path.clone().into());
        }
    }
    changed.dedup();
    Ok(changed)
}

/// The name and the version of the package in a folder.
pub(super) fn identity(folder: &Path) -> Option<(String, Version)> {
    let manifest = cargo::manifest::read(folder);
    let text = |key| manifest.get("package")?.get(key)?.as_str();
    Some((text("name")?.to_owned(), text("version")?.parse().ok()?))
}

/// The keys of a manifest's pins of a crate.
fn find(manifest: &Manifest, krate: &str, version: Option<&Version>) -> Vec<Vec<String>> {
    let wanted = version.map_or("=".to_owned(), cargo::exactly);
    let fits = |it: &str| if version.is_some() { it == wanted } else { it.starts_with(&wanted) };
    let mut found = Vec::new();
    for table in [PINS, NORMAL_PINS] {
        for (key, entry) in manifest.entries(&table) {
            let has_version = entry.get("version").and_then(Item::as_str).is_some_and(fits);
            if package_name(key, entry) == krate && has_version {
                found.push(table.into_iter().chain([key]).map(str::to_owned).collect());
            }
        }
    }
    found
}
