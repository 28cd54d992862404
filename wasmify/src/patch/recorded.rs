//! Builds a drop-in again, as its record describes it.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{drop_ins, plugins};
use crate::cargo::metadata;
use crate::config::Config;
use crate::guest_build::resolve::Plugin;
use crate::output::record::{self, Original, Patched, Record};
use crate::output::{Output, Rebuild, runtime};
use crate::project::overlay::Overlay;
use crate::source::{Spec, Wanted};

/// Reads the record of the drop-in in `folder`, which belongs to the project at `root`.
pub fn read(folder: &Path, root: &Path) -> Result<Rebuild> {
    let mut record: Record = record::read(folder)?.context("its record is gone")?;
    if record.patch.as_ref().is_some_and(|it| it.serves.is_some()) {
        let folder = folder.to_owned();
        return Ok(Box::new(move || super::wrappers::resealed(&folder, record)));
    }
    let patched = record.patch.take().unwrap_or_default();
    let (spec, mut plugins) = (original(root, folder, &record, &patched)?, Vec::new());
    for copy in drop_ins(root)?
        .into_iter()
        .filter(|it| it.patched.serves.as_ref() == Some(&record.source.name))
    {
        if !copy.record.functions.is_empty() {
            let spec = original(root, &copy.folder, &copy.record, &copy.patched)?;
            let source =
                plugins::source(&copy.record.source.name, &copy.record.source.version, &spec);
            plugins.push(Plugin {
                source,
                features: copy.patched.features,
                functions: copy.record.functions.into_iter().map(|it| it.name).collect(),
            });
        }
    }
    let (root, folder, config) = (root.to_owned(), folder.to_owned(), Config::of_project(root)?);
    Ok(Box::new(move || {
        let (krate, backend) = (&record.source.name, Some(record.backend));
        let (record, files) =
            patched.compile(&root, krate, (&spec, &plugins), &folder, backend, &config)?;
        Output::new(&folder)?.seal(&Record { patch: Some(patched), ..record }, files)
    }))
}

/// Finds the crate that the one in `folder` stands for.
fn original(root: &Path, folder: &Path, record: &Record, patched: &Patched) -> Result<Spec> {
    let (name, version) = (record.source.name.clone(), record.source.version.clone());
    let advice = format!("put it back, or run `wasmify patch --undo {name}`");
    Ok(match &patched.original {
        Original::Registry => Spec::Registry { name, version: Wanted::Exactly(version) },
        Original::Path(path) => {
            let found = root.join(path).join("Cargo.toml").exists();
            ensure!(found, "its original is no longer in {}; {advice}", path.display());
            Spec::Path(root.join(path))
        }
        Original::Elsewhere => {
            let mut overlay = Overlay::new()?;
            let copy = runtime::locate(folder);
            overlay.put(&copy, &runtime::sealed(&copy)?)?;
            let project = overlay.without(root, &patched.options, &[(folder, &patched.undo)])?;
            let found = project.named(&name).into_iter().find(|it| it.version == version);
            let gone = || format!("the project no longer depends on {name} {version}; {advice}");
            Spec::Path(metadata::root(found.with_context(gone)?).to_owned())
        }
    })
}
