//! Makes a proxy again, as its record describes it.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::config::Config;
use crate::output::{Rebuild, ledger, record, runtime};
use crate::project::manifest::Manifest;
use crate::project::overlay::Overlay;
use crate::rust::model::Model;
use crate::rust::proxy_record::{ProxyRecord, existing};

/// Reads the record of the proxy in `folder`, which belongs to the project at `root`.
pub fn read(folder: &Path, root: &Path) -> Result<Rebuild> {
    let ProxyRecord { proxy, .. } = record::read(folder)?.context("its record is gone")?;
    let advice = "put it back, or take it out of wasmify.toml and run `wasmify init`";
    if let Some((path, _)) = &proxy.original {
        let found = root.join(path).join("Cargo.toml").exists();
        ensure!(found, "its original is no longer in {}; {advice}", path.display());
    }
    // The project is resolved without any proxy, since each is made from the others' originals.
    let all = existing(root)?;
    let all: Vec<_> = all.iter().map(|(folder, it)| (&**folder, &it.proxy.undo)).collect();
    let mut overlay = Overlay::new()?;
    let copy = runtime::locate(folder);
    overlay.put(&copy, &runtime::sealed(&copy)?)?;
    let model = Model::new(overlay.without(root, &[], &all)?)?;

    let manifest = Manifest::read(&folder.join("Cargo.toml"))?;
    let version = manifest.get(&["package", "version"]).and_then(|it| it.as_str());
    let (name, version) = (&proxy.name, version.context("its manifest has no version")?);
    let original = match &proxy.original {
        Some((path, _)) => model.project.at(&root.join(path)),
        None => model.project.named(name).into_iter().find(|it| it.version.to_string() == version),
    };
    let original = original
        .with_context(|| format!("the project no longer depends on {name} {version}; {advice}"))?;
    let mut config = Config::of_project(root)?;
    config.backend = proxy.backend;
    Ok(Box::new(move || {
        // The model's manifest and lock file are in the overlay, which must last until the build ends.
        let _overlay = overlay;
        let entries: Vec<_> = proxy.entries.iter().collect();
        let (mut record, files) = ProxyRecord::make(model, original, &entries, &config)?;
        record.proxy.undo = proxy.undo;
        ledger::seal(files, &record)
    }))
}
