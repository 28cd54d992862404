//! Makes a proxy again, as its record describes it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cargo_metadata::Package;

use super::{Proxy, Record, existing};
use crate::config::Config;
use crate::output::{Files, ledger, runtime};
use crate::project::manifest::Manifest;
use crate::project::overlay::Overlay;
use crate::record;
use crate::rust::model::World;

pub struct Recorded {
    proxy: Proxy,
    /// The project without any proxy, since each is made from the originals of the others.
    world: &'static World,
    original: &'static Package,
    config: Config,
    /// It holds the manifest and the lock file of `world`.
    _overlay: Overlay,
}

impl Recorded {
    /// `root` is that of the workspace which the proxy is in.
    pub fn read(folder: &Path, root: &Path) -> Result<Recorded> {
        let Record { proxy, .. } = record::read(folder)?.context("its record is gone")?;
        let advice = "put it back, or take it out of wasmify.toml and run `wasmify init`";
        if let Some((path, _)) = &proxy.original {
            let found = root.join(path).join("Cargo.toml").exists();
            ensure!(found, "its original is no longer in {}; {advice}", path.display());
        }
        let all = existing(root)?;
        let all: Vec<_> = all.iter().map(|(folder, it)| (&**folder, &it.proxy.undo)).collect();
        let mut overlay = Overlay::new()?;
        overlay.put(&runtime::locate(folder), &runtime::sealed()?)?;
        let world = World::new(overlay.without(root, &[], &all)?, None)?;

        let manifest = Manifest::read(&folder.join("Cargo.toml"))?;
        let version = manifest.get(&["package", "version"]).and_then(|it| it.as_str());
        let (name, version) = (&proxy.name, version.context("its manifest has no version")?);
        let original = match &proxy.original {
            Some((path, _)) => world.project.at(&root.join(path)),
            None => {
                world.project.named(name).into_iter().find(|it| it.version.to_string() == version)
            }
        };
        let original = original.with_context(|| {
            format!("the project no longer depends on {name} {version}; {advice}")
        })?;
        let mut config = Config::of_project(root)?;
        config.backend = proxy.backend;
        Ok(Recorded { proxy, world, original, config, _overlay: overlay })
    }

    pub fn build(self) -> Result<Files> {
        let entries: Vec<_> = self.proxy.entries.iter().collect();
        let (mut record, files) = Record::make(self.world, self.original, &entries, &self.config)?;
        record.proxy.undo = self.proxy.undo;
        ledger::seal(files, &record)
    }
}
