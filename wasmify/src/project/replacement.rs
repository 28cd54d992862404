//! Makes a generated crate take the place of a dependency, and undoes that.
//!
//! A crate of a registry or of git gets a `[patch]` entry and a pin. A crate on disk cannot be patched,
//! so the paths to it are changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Package;
use cargo_metadata::semver::VersionReq;
use serde::{Deserialize, Serialize};
use toml_edit::{InlineTable, Item, Value};

use super::entry::{entry, free_key, package_name};
use super::lock::{self, Displaced, Lock};
use super::manifest::Manifest;
use super::{PATCHED, Project, members, pin};
use crate::cargo::metadata;
use crate::files::paths::{relative, relative_path};
use crate::files::transaction::Transaction;

const DEPENDENCIES: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];

/// What [`undo`] needs to know. It belongs in the generated crate's record.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Undo {
    overwritten: Vec<Overwritten>,
    lock: Displaced,
    /// The original's folder, if it had to leave the workspace's members.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    excluded: Option<PathBuf>,
}

impl Undo {
    /// The manifests in which it puts a value back, from the workspace's root.
    pub fn manifests(&self) -> impl Iterator<Item = &Path> {
        self.overwritten.iter().map(|it| it.manifest.as_path())
    }
}

/// A value of the user's that now names the generated crate.
#[derive(Clone, Deserialize, Serialize)]
struct Overwritten {
    /// The manifest's path, relative to the project's root.
    manifest: PathBuf,
    keys: Vec<String>,
    /// The old value, written as TOML.
    value: String,
}

/// Makes the crate in the absolute `folder` stand in for `package`, and has cargo update the lock
/// file. `features` are the options that `project` was loaded with.
///
/// `remember` must store what it is given. It is called before the first edit too, so that a
/// process which is killed halfway leaves all that [`undo`] needs.
pub fn replace(
    project: &Project,
    features: &[String],
    package: &Package,
    folder: &Path,
    transaction: &mut Transaction,
    mut remember: impl FnMut(Undo) -> Result<()>,
) -> Result<()> {
    let root = &project.root;
    transaction.watch(&root.join(lock::FILE))?;
    let before = Lock::read(root)?;
    let (mut edited, mut overwritten) = (Vec::new(), Vec::new());
    if package.source.is_none() {
        // The generated crates follow by themselves, since an edit must go into their records.
        let is_generated = |it: &Package| metadata::root(it).starts_with(root.join(PATCHED));
        let local = project.packages().filter(|it| it.source.is_none() && !is_generated(it));
        let mut manifests: BTreeSet<PathBuf> =
            local.map(|package| package.manifest_path.clone().into()).collect();
        manifests.insert(root.join("Cargo.toml"));
        for path in manifests {
            let mut manifest = Manifest::read(&path)?;
            let old = redirect(root, &mut manifest, &path, metadata::root(package), folder)?;
            edited.extend((!old.is_empty()).then_some(manifest));
            overwritten.extend(old);
        }
    } else {
        let manifest = edited.push_mut(Manifest::read(&root.join("Cargo.toml"))?);
        overwritten.extend(patch(root, manifest, package, folder)?);
    }
    let lock = before.displaced(&before, &package.name);
    let original = relative(metadata::root(package), root);
    let excluded = members::matches_wildcard(root, &original)?.then_some(original);
    remember(Undo { overwritten: overwritten.clone(), lock, excluded: excluded.clone() })?;
    edited.iter().try_for_each(|manifest| manifest.save(transaction))?;
    excluded.iter().try_for_each(|it| members::exclude(root, it, transaction))?;
    if package.source.is_some() || overwritten.iter().any(|old| old.keys[0] == "patch") {
        pin::add(project, package, transaction)?;
    }

    let after = Project::reload(root, features)?;
    ensure!(
        after.at(folder).is_some() && !after.packages().any(|other| other.id == package.id),
        "cargo goes on using the original {}; look for a `[patch]` or `[replace]` of it in the \
         manifest and in .cargo/config.toml",
        package.name
    );
    let lock = before.displaced(&Lock::read(root)?, &package.name);
    remember(Undo { overwritten, lock, excluded })
}

/// As [`replace`], for a registry's crate that the generated one depends on. A `[patch]` would make a
/// circle, so only the workspace's own dependencies on it are changed.
pub fn replace_in_members(
    project: &Project,
    package: &Package,
    folder: &Path,
    transaction: &mut Transaction,
    mut remember: impl FnMut(Undo) -> Result<()>,
) -> Result<()> {
    let (root, mut edited, mut overwritten) = (&project.root, Vec::new(), Vec::new());
    let manifests = project.own_packages().into_iter().map(|it| it.manifest_path.clone().into());
    for path in BTreeSet::<PathBuf>::from_iter(manifests.chain([root.join("Cargo.toml")])) {
        let manifest = edited.push_mut(Manifest::read(&path)?);
        for keys in dependencies(manifest) {
            let (Some(entry), Some(key)) = (manifest.get(&keys).cloned(), keys.last()) else {
                continue;
            };
            let wanted = entry.get("version").unwrap_or(&entry).as_str().map(VersionReq::parse);
            if package_name(key, &entry) != *package.name
                || !wanted.is_some_and(|it| it.is_ok_and(|it| it.matches(&package.version)))
            {
                continue;
            }
            let Ok(old) = entry.into_value() else { continue };
            let version = || InlineTable::from_iter([("version", old.clone().decorated(" ", ""))]);
            let mut new = old.as_inline_table().cloned().unwrap_or_else(version);
            new.insert("path", relative_path(folder, path.parent().unwrap_or(root))?.into());
            new.fmt();
            manifest.set(&keys, new.into(), "")?;
            overwritten.push(Overwritten {
                manifest: relative(&path, root),
                keys,
                value: bare(old),
            });
        }
    }
    let users: Vec<_> = project.dependents(package).iter().map(|it| it.name.to_string()).collect();
    ensure!(
        !overwritten.is_empty(),
        "the sandbox's runtime uses `{}` itself, so a proxy can replace it only in the workspace's own \
         dependencies, which do not have it; list a crate that uses it instead: {}",
        package.name,
        users.join(", ")
    );
    remember(Undo { overwritten, ..Undo::default() })?;
    edited.iter().try_for_each(|manifest| manifest.save(transaction))?;
    Project::reload(root, &[]).map(drop)
}

/// Takes the crate in the absolute `folder` out of the manifests. Returns whether it was in any.
/// Cargo has yet to tidy the lock file afterwards, by a [`Project::reload`].
pub fn undo(
    root: &Path,
    folder: &Path,
    undo: &Undo,
    transaction: &mut Transaction,
) -> Result<bool> {
    transaction.watch(&root.join(lock::FILE))?;
    let (krate, version) = pin::identity(folder).unzip();
    let krate = krate.unwrap_or(folder.file_name().unwrap_or_default().display().to_string());
    let (mut found, mut has_twin) = (false, false);
    let mut manifest = Manifest::read(&root.join("Cargo.toml"))?;
    for keys in patches(&manifest) {
        let entry = manifest.get(&keys).cloned().unwrap_or_default();
        if entry.get("path").is_some_and(|path| names(path, root, folder)) {
            if !undo.overwritten.iter().any(|old| old.keys.starts_with(&keys)) {
                manifest.remove(&keys);
            }
            found = true;
        } else {
            has_twin |= package_name(&keys[2], &entry) == krate;
        }
    }
    // The user may have removed the entry by hand, and left its table.
    for source in children(&manifest, &["patch".to_owned()]) {
        manifest.remove(&[source, vec![String::new()]].concat());
    }
    manifest.save(transaction)?;
    found |= restore_paths(root, folder, undo, transaction)?;
    undo.excluded.iter().try_for_each(|it| members::include(root, it, transaction))?;
    // Without the folder, a pin of another version of the crate cannot be told from this one's.
    if version.is_some() || found || !has_twin {
        found |= pin::remove(root, &krate, version.as_ref(), transaction)?;
    }
    undo.lock.restore(root, transaction)?;
    Ok(found)
}

/// The part of [`undo`] that puts the user's own values back.
pub(super) fn restore_paths(
    root: &Path,
    folder: &Path,
    undo: &Undo,
    transaction: &mut Transaction,
) -> Result<bool> {
    let mut found = false;
    for Overwritten { manifest, keys, value } in &undo.overwritten {
        let path = root.join(manifest);
        let Ok(mut manifest) = Manifest::read(&path) else { continue };
        let now = manifest.get(keys).map(|item| item.get("path").unwrap_or(item));
        if now.is_some_and(|now| names(now, path.parent().unwrap_or(root), folder)) {
            manifest.set(keys, value.parse()?, "")?;
            manifest.save(transaction)?;
            found = true;
        }
    }
    Ok(found)
}

/// The text of the manifest at `path` with `to` in place of `from`, if it names that folder.
pub fn redirected(path: &Path, from: &Path, to: &Path) -> Result<Option<String>> {
    let mut manifest = Manifest::read(path)?;
    let changes = redirect(path, &mut manifest, path, from, to)?;
    Ok((!changes.is_empty()).then(|| manifest.text()))
}

/// [`undo`] for a crate whose usual folder is gone, and its record with that.
pub fn undo_deleted(root: &Path, krate: &str, transaction: &mut Transaction) -> Result<bool> {
    let folder = root.join(PATCHED).join(krate);
    Ok(!folder.exists() && undo(root, &folder, &Undo::default(), transaction)?)
}

/// The keys of the manifest's `[patch]` entries.
pub fn patched_names(root: &Path) -> Result<Vec<String>> {
    let manifest = Manifest::read(&root.join("Cargo.toml"))?;
    Ok(patches(&manifest).into_iter().filter_map(|mut keys| keys.pop()).collect())
}

/// Whether a `[patch]` entry names the crate in `folder` and no member pins its version.
pub fn lacks_pin(project: &Project, package: &Package, folder: &Path) -> Result<bool> {
    let manifest = Manifest::read(&project.root.join("Cargo.toml"))?;
    let mut paths =
        patches(&manifest).into_iter().filter_map(|keys| manifest.get(&keys)?.get("path"));
    Ok(paths.any(|path| names(path, &project.root, folder)) && !pin::exists(project, package)?)
}

/// Adds the `[patch]` entry, in place of one that takes the crate from git.
fn patch(
    root: &Path,
    manifest: &mut Manifest,
    package: &Package,
    folder: &Path,
) -> Result<Option<Overwritten>> {
    let source = package.source.as_ref().context("the crate has no source")?;
    let url = source.repr.trim_start_matches("registry+").trim_start_matches("git+");
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let theirs = patches(manifest).into_iter().find(|keys| {
        manifest.get(keys).is_some_and(|entry| {
            package_name(&keys[2], entry) == *package.name
                && entry.get("git").and_then(Item::as_str) == Some(url)
        })
    });
    let keys = theirs.unwrap_or_else(|| {
        let table = if source.is_crates_io() { "crates-io" } else { url };
        let key = free_key(manifest, &["patch", table], package);
        vec!["patch".to_owned(), table.to_owned(), key]
    });
    let old = manifest.get(&keys).and_then(|entry| entry.clone().into_value().ok());
    let entry = entry(package, &keys[2], [("path", relative_path(folder, root)?.into())]);
    manifest.set(&keys, entry, "these run in a sandbox.")?;
    Ok(old.map(|old| Overwritten { manifest: "Cargo.toml".into(), keys, value: bare(old) }))
}

/// Changes each `path` in a manifest that names `from`.
fn redirect(
    root: &Path,
    manifest: &mut Manifest,
    path: &Path,
    from: &Path,
    to: &Path,
) -> Result<Vec<Overwritten>> {
    let base = path.parent().unwrap_or(root);
    let mut overwritten = Vec::new();
    for mut keys in [patches(manifest), dependencies(manifest)].concat() {
        keys.push("path".to_owned());
        let old = manifest.get(&keys).filter(|old| names(old, base, from));
        if let Some(old) = old.and_then(Item::as_value).cloned() {
            manifest.set(&keys, relative_path(to, base)?.into(), "")?;
            let manifest = relative(path, root);
            overwritten.push(Overwritten { manifest, keys, value: bare(old) });
        }
    }
    Ok(overwritten)
}

/// The keys of every entry of every `[patch]` table.
fn patches(manifest: &Manifest) -> Vec<Vec<String>> {
    let sources = children(manifest, &["patch".to_owned()]);
    sources.iter().flat_map(|source| children(manifest, source)).collect()
}

/// The keys of every dependency.
fn dependencies(manifest: &Manifest) -> Vec<Vec<String>> {
    let mut owners = children(manifest, &["target".to_owned()]);
    owners.extend([vec![], vec!["workspace".to_owned()]]);
    let tables =
        owners.iter().flat_map(|it| DEPENDENCIES.map(|kind| [it, &[kind.to_owned()][..]].concat()));
    tables.flat_map(|table| children(manifest, &table)).collect()
}

fn children(manifest: &Manifest, keys: &[String]) -> Vec<Vec<String>> {
    manifest.entries(keys).iter().map(|(key, _)| [keys, &[(*key).to_owned()]].concat()).collect()
}

/// Whether a manifest in `base` means `folder` by this path. The folder need not exist.
fn names(path: &Item, base: &Path, folder: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.as_str().is_some_and(|path| real(&base.join(path)) == real(folder))
}

fn bare(value: Value) -> String {
    value.decorated("", "").to_string()
}
