//! Builds a drop-in again, as its record describes it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Original, Patched};
use crate::config::Config;
use crate::output::{Files, Output, runtime};
use crate::project::overlay::Overlay;
use crate::record::{self, Record};
use crate::source::{Spec, Wanted};
use crate::workspace::graph;

pub struct Recorded {
    root: PathBuf,
    folder: PathBuf,
    record: Record,
    patched: Patched,
    spec: Spec,
    config: Config,
}

impl Recorded {
    /// `root` is that of the workspace which the drop-in is in.
    pub fn read(folder: &Path, root: &Path) -> Result<Recorded> {
        let mut record: Record = record::read(folder)?.context("its record is gone")?;
        let patched = record.patch.take().unwrap_or_default();
        let (name, version) = (record.source.name.clone(), record.source.version.clone());
        let advice = format!("put it back, or run `wasmify patch --undo {name}`");
        let spec = match &patched.original {
            Original::Registry => Spec::Registry { name, version: Wanted::Exactly(version) },
            Original::Path(path) => {
                let found = root.join(path).join("Cargo.toml").exists();
                ensure!(found, "its original is no longer in {}; {advice}", path.display());
                Spec::Path(root.join(path))
            }
            Original::Elsewhere => {
                let mut overlay = Overlay::new()?;
                overlay.put(&runtime::locate(folder), &runtime::sealed()?)?;
                let project =
                    overlay.without(root, &patched.options, &[(folder, &patched.undo)])?;
                let found = project.named(&name).into_iter().find(|it| it.version == version);
                let gone =
                    || format!("the project no longer depends on {name} {version}; {advice}");
                Spec::Path(graph::root(found.with_context(gone)?).to_owned())
            }
        };
        let (root, folder, config) =
            (root.to_owned(), folder.to_owned(), Config::of_project(root)?);
        Ok(Recorded { root, folder, record, patched, spec, config })
    }

    pub fn build(self) -> Result<Files> {
        let Recorded { root, folder, record: old, patched, spec, config } = self;
        let (record, files) =
            patched.compile(&root, &old.source.name, &spec, &folder, Some(old.backend), &config)?;
        Output::new(&folder)?.seal(&Record { patch: Some(patched), ..record }, files)
    }
}
