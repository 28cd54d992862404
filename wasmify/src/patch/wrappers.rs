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
use wasmify_wit::recipe::Edit;

use super::{CrateArg, PatchTarget, plan};
use crate::cargo::dependency::table;
use crate::cargo::metadata;
use crate::config::Config;
use crate::files::{Files, read_lossy};
use crate::output::record::{self, Record};
use crate::output::{HEADER, Output, ledger, runtime};
use crate::project::Project;
use crate::source::tree;

/// The copies that the drop-in for `target` needs, with their records and files.
pub fn copies(
    root: &Path,
    target: &PatchTarget,
    drop_in: &Record,
    config: &Config,
) -> Result<Vec<(PatchTarget, Record, Files)>> {
    let mut copies = Vec::new();
    for (name, edits) in config.recipe(&target.package.name)?.drop_in.wrappers {
        let project = Project::load(root, &target.patched.options)?;
        let applies = |package: &&Package| edits.iter().any(|edit| edited(package, edit).is_some());
        for package in project.named(&name).into_iter().filter(applies) {
            let krate = CrateArg { name: name.clone(), version: Some(package.version.clone()) };
            for mut wrapper in plan::targets(root, &krate, &target.patched.options, &[])? {
                wrapper.patched.serves = Some(target.package.name.to_string());
                let (record, files) =
                    (describe(&wrapper.package, drop_in), copy(&wrapper.package, &edits)?);
                copies.push((wrapper, record, files));
            }
        }
    }
    Ok(copies)
}

/// The sealed files of a copy for this tool's runtime. Nothing in them but the record depends on it.
pub fn resealed(folder: &Path, record: Record) -> Result<Files> {
    let mut files = ledger::contents(folder)?;
    files.remove(record::FILE);
    Output::new(folder)?.seal(&Record { runtime: runtime::digest()?, ..record }, files)
}

/// The new text of the edit's file, if this version has what the edit looks for.
fn edited(package: &Package, edit: &Edit) -> Option<String> {
    let text = read_lossy(&metadata::root(package).join(&edit.file));
    (package.source.is_some() && text.contains(&edit.find))
        .then(|| text.replace(&edit.find, &edit.replace))
}

fn copy(package: &Package, edits: &[Edit]) -> Result<Files> {
    let (root, mut files) = (metadata::root(package), Files::new());
    for file in tree::files(root) {
        let name = file
            .strip_prefix(root)?
            .to_str()
            .context("cargo cannot use a path that is not UTF-8")?;
        if !name.starts_with('.') && !["Cargo.lock", "Cargo.toml.orig"].contains(&name) {
            let new = edits.iter().filter(|it| it.file == name).find_map(|it| edited(package, it));
            files.insert(
                name.to_owned(),
                new.map_or_else(|| fs::read(&file), |it| Ok(it.into_bytes()))?,
            );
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

fn describe(package: &Package, drop_in: &Record) -> Record {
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
