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

/// The copies that the drop-in for `target` needs, with their records and files.
pub fn copies(
    root: &Path,
    target: &PatchTarget,
    drop_in: &Record,
    config: &Config,
) -> Result<Vec<(PatchTarget, Record, Files)>> {
    let (mut copies, mut unchanged) = (Vec::new(), Transaction::default());
    unchanged.watch(&root.join("Cargo.lock"))?;
    let undone = undo_deleted(root, &target.package.name, &mut unchanged)?;
    let load = if undone { Project::reload } else { Project::load };
    for (name, edits) in config.recipe(&target.package.name)?.drop_in.wrappers {
        let options = &target.patched.options;
        let applies = |package: &Package| edits.iter().any(|edit| fits(package, edit));
        if !load(root, options)?.named(&name).into_iter().any(applies) {
            continue;
        }
        let wrappers = plan::targets(
            root,
            &CrateArg { name, version: None },
            options,
            &[],
            &Recipe::default(),
        )?;
        for mut wrapper in wrappers.into_iter().filter(|it| applies(&it.package)) {
            wrapper.patched.serves = Some(target.package.name.to_string());
            let files = copy(&wrapper.package, &edits)?;
            let record = describe(&wrapper.package, drop_in);
            copies.push((wrapper, record, files));
        }
    }
    Ok(copies)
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
    let (root, mut files) = (metadata::root(package), Files::new());
    for file in tree::files(root) {
        let name = file
            .strip_prefix(root)?
            .to_str()
            .context("cargo cannot use a path that is not UTF-8")?;
        if !name.starts_with('.') && !["Cargo.lock", "Cargo.toml.orig"].contains(&name) {
            let mut bytes = fs::read(&file)?;
            for edit in edits.iter().filter(|it| it.file == name) {
                bytes = String::from_utf8(bytes)?.replace(&edit.find, &edit.replace).into_bytes();
            }
            files.insert(name.to_owned(), bytes);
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

pub(super) fn describe(package: &Package, drop_in: &Record) -> Record {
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
