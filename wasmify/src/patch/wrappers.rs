//! Copies of wrappers that need an edit to compile beside Wasmtime.
//!
//! A wrapper sees the trait impls of every crate beneath its `-sys` crate, and on Cranelift those
//! include Wasmtime's. Code whose types are inferred from there being only one impl then fails to
//! compile. A recipe lists such places, and the project gets a copy of the wrapper that spells the
//! type out.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::Package;
use toml::Table;
use wasmify_wit::recipe::{DropIn, Edit, Recipe};

use super::{CrateArg, PatchTarget, drop_ins, plan};
use crate::cargo::dependency::table;
use crate::cargo::metadata;
use crate::config::Config;
use crate::files::transaction::Transaction;
use crate::files::{Files, read_lossy};
use crate::output::record::{self, Record};
use crate::output::{HEADER, Output, ledger, runtime};
use crate::project::{PATCHED, Project, replacement};
use crate::source::{name, tree};

/// The copies that the drop-in for `target` needs, with their files.
pub fn copies(
    root: &Path,
    target: &PatchTarget,
    recipe: &Recipe,
) -> Result<Vec<(PatchTarget, Files)>> {
    let (mut copies, options) = (Vec::new(), &target.patched.options);
    for (name, edits) in &recipe.drop_in.wrappers {
        let applies = |package: &Package| edits.iter().any(|edit| fits(package, edit));
        let (project, _unchanged) = project_of(root, target)?;
        if !project.named(name).into_iter().any(applies) {
            continue;
        }
        let krate = CrateArg { name: name.clone(), version: None };
        let wrappers = plan::targets(root, &krate, options, &|_| false)?;
        for mut wrapper in wrappers.into_iter().filter(|it| applies(&it.package)) {
            wrapper.patched.serves = Some(target.package.name.to_string());
            let files = copy(&wrapper.package, edits)?;
            copies.push((wrapper, files));
        }
    }
    Ok(copies)
}

/// The project of a crate that is about to be patched, less the entries for generated folders that
/// are gone. Dropping the transaction puts those back.
pub(super) fn project_of(root: &Path, target: &PatchTarget) -> Result<(Project, Transaction)> {
    let mut unchanged = Transaction::default();
    unchanged.watch(&root.join("Cargo.lock"))?;
    let undone = undo_deleted(root, &target.package.name, &mut unchanged)?;
    let load = if undone { Project::reload } else { Project::load };
    Ok((load(root, &target.patched.options)?, unchanged))
}

/// The files of the package in `root`, less hidden ones and its manifests.
pub(super) fn files_of(root: &Path) -> Result<Files> {
    let mut files = Files::new();
    for file in tree::files(root) {
        let name = file.strip_prefix(root)?.to_str();
        let name = name.context("cargo cannot use a path that is not UTF-8")?;
        if !name.starts_with('.') && !name.starts_with("Cargo.") {
            files.insert(name.to_owned(), fs::read(&file)?);
        }
    }
    Ok(files)
}

pub fn is_copy(folder: &Path) -> bool {
    let record = record::read::<Record>(folder).ok().flatten();
    record.and_then(|it| it.patch?.serves).is_some()
}

/// As [`replacement::undo_deleted`], for a crate and for the copies of its wrappers.
pub fn undo_deleted(root: &Path, krate: &str, transaction: &mut Transaction) -> Result<bool> {
    let mut undone = replacement::undo_deleted(root, krate, transaction)?;
    let DropIn { wrappers, plugins, .. } = Config::of_project(root)?.recipe(krate)?.drop_in;
    let is_plugin = |it: &String| {
        plugins.as_ref().is_some_and(|all| name::fold(it).starts_with(&name::fold(&all.prefix)))
    };
    for copy in
        wrappers.into_keys().chain(replacement::patched_names(root)?.into_iter().filter(is_plugin))
    {
        undone |= replacement::undo_deleted(root, &copy, transaction)?;
    }
    // A plugin's copy depends on the drop-in.
    if plugins.is_some() && !root.join(PATCHED).join(krate).exists() {
        for copy in drop_ins(root)?.iter().filter(|it| it.patched.serves.as_deref() == Some(krate))
        {
            undone |= replacement::undo(root, &copy.folder, &copy.patched.undo, transaction)?;
        }
    }
    Ok(undone)
}

/// The sealed files of a copy for this tool's runtime. Nothing in them but the record depends on it.
pub fn resealed(folder: &Path, record: Record) -> Result<Files> {
    let mut files = ledger::contents(folder)?;
    files.remove(record::FILE);
    Output::new(folder)?.seal(&Record { runtime: runtime::digest()?, ..record }, files)
}

/// Whether this version has what the edit looks for.
fn fits(package: &Package, edit: &Edit) -> bool {
    let file = metadata::root(package).join(&edit.file);
    package.source.is_some() && read_lossy(&file).contains(&edit.find)
}

fn copy(package: &Package, edits: &[Edit]) -> Result<Files> {
    let mut files = files_of(metadata::root(package))?;
    for edit in edits {
        if let Some(bytes) = files.get_mut(&edit.file) {
            *bytes = str::from_utf8(bytes)?.replace(&edit.find, &edit.replace).into_bytes();
        }
    }
    // The copy becomes a member of the workspace, where its tests and its warnings do not belong.
    let mut manifest: Table = fs::read_to_string(&package.manifest_path)?.parse()?;
    manifest
        .retain(|key, _| !["bench", "dev-dependencies", "example", "lints", "test"].contains(&key));
    table(&mut manifest, "package")
        .extend(toml::toml! { autobenches = false autoexamples = false autotests = false });
    table(&mut manifest, "lib").extend(toml::toml! { bench = false doctest = false test = false });
    manifest.extend(
        toml::toml! { lints = { rust = { warnings = "allow" }, clippy = { all = "allow" } } },
    );
    files.insert("Cargo.toml".to_owned(), format!("{HEADER}{manifest}").into_bytes());
    Ok(files)
}

/// The record of a copy.
pub fn describe(package: &Package, drop_in: &Record) -> Record {
    let (name, version) = (package.name.to_string(), package.version.clone());
    Record {
        package: name.clone(),
        source: record::Source {
            name,
            version,
            origin: record::Origin::Registry,
            features: Vec::new(),
        },
        backend: drop_in.backend,
        tools: drop_in.tools.clone(),
        license: package.license.clone(),
        license_files: Vec::new(),
        imports: Vec::new(),
        functions: Vec::new(),
        runtime: drop_in.runtime.clone(),
        stamp: Default::default(),
        publishable: false,
        request: None,
        patch: None,
    }
}
