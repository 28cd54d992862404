//! Finds all that wasmify has generated for a project.
//!
//! The search covers the project's folder, without nested workspaces, and the paths that its
//! manifests and its `wasmify.toml` name. It then adds each crate's runtime, and every other crate
//! that uses one of those runtimes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::record::{self, Kind};
use super::{hook, runtime};
use crate::cargo::manifest;
use crate::config::Config;
use crate::files::children;
use crate::files::paths::absolute;
use crate::project::{self, PATCHED};
use crate::source::tree;

pub struct GeneratedCrate {
    pub kind: Kind,
    /// The digest of the runtime that it was generated for.
    pub runtime: String,
}

/// The generated crates, runtimes and hooks that belong together. All paths are absolute.
#[derive(Default)]
pub struct Inventory {
    pub crates: BTreeMap<PathBuf, GeneratedCrate>,
    /// The copies of the runtime, including any that a crate names and that no longer exist.
    pub runtimes: BTreeSet<PathBuf>,
    /// The projects that have any of these.
    pub roots: BTreeSet<PathBuf>,
    /// The projects that have a hook.
    pub hooks: BTreeSet<PathBuf>,
}

impl Inventory {
    /// The inventory of a project. If `root` is a plain folder, it covers all in that folder that
    /// belongs to no project.
    pub fn of_project(root: &Path) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        inventory.add_project(root)?;
        inventory.complete()
    }

    /// The inventory of the projects that hold these runtimes. For a runtime outside any project,
    /// it covers the crates beside the runtime.
    pub fn of_runtimes<'a>(runtimes: impl IntoIterator<Item = &'a Path>) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        for folder in runtimes {
            inventory.add_runtime(folder);
            runtime::project_root(folder).map_or(Ok(()), |root| inventory.add_project(root))?;
        }
        inventory.complete()
    }

    pub fn is_empty(&self) -> bool {
        self.folders().next().is_none()
    }

    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.runtimes.iter().chain(self.crates.keys())
    }

    fn add_project(&mut self, root: &Path) -> Result<()> {
        if !self.roots.insert(root.to_owned()) {
            return Ok(());
        }
        let is_own = |path: &Path| runtime::project_root(path).is_none_or(|it| it == root);
        let mut named = Vec::new();
        for folder in folders_in(root) {
            if folder.join(record::FILE).exists() {
                named.extend(is_own(&folder).then_some(folder));
            } else if is_own(&folder.join("Cargo.toml")) {
                named.extend(path_dependencies(&folder, true));
                if folder.join(hook::FILE).exists() {
                    self.add_runtime(&hook::runtime_folder(&folder));
                }
            }
        }
        named.extend(project::patched_folders(root).into_iter().filter(|it| !tree::is_hidden(it)));
        for out in Config::of_project(root)?.sandboxes.into_iter().filter_map(|it| it.out) {
            named.push(absolute(&out)?);
        }
        let mut seen = BTreeSet::new();
        while let Some(path) = named.pop() {
            if let Some(copy) = path.ancestors().find(|it| it.ends_with(runtime::FOLDER)) {
                self.add_runtime(copy);
            } else if path.join(record::FILE).exists() {
                self.add_crate(&path)?;
            } else if path.canonicalize().is_ok_and(|real| seen.insert(real)) {
                named.extend(path_dependencies(&path, false));
            }
        }
        Ok(())
    }

    /// Adds the crates and the hooks that use the runtimes, whichever project they are in.
    fn complete(mut self) -> Result<Inventory> {
        for copy in self.runtimes.clone() {
            let project = runtime::project_root(&copy);
            let beside = children(copy.parent().unwrap_or(&copy)).filter(|it| !tree::is_hidden(it));
            for folder in project.into_iter().flat_map(folders_in).chain(beside) {
                if folder.join(record::FILE).exists() {
                    if runtime::named_by(&folder).is_some_and(|it| is_same(&it, &copy)) {
                        self.add_crate(&folder)?;
                    }
                } else if folder.join(hook::FILE).exists()
                    && is_same(&hook::runtime_folder(&folder), &copy)
                {
                    self.roots.insert(folder.clone());
                    self.hooks.insert(folder);
                }
            }
            self.roots.extend(project.map(Path::to_owned));
        }
        Ok(self)
    }

    fn add_crate(&mut self, folder: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Header {
            runtime: String,
        }

        if self.crates.keys().any(|known| is_same(known, folder)) {
            return Ok(());
        }
        let (Some(Header { runtime }), Some(kind)) = (record::read(folder)?, record::kind(folder)?)
        else {
            return Ok(());
        };
        self.crates.insert(folder.to_owned(), GeneratedCrate { kind, runtime });
        if runtime::named_by(folder).is_some() {
            self.add_runtime(&runtime::locate(folder));
        }
        Ok(())
    }

    fn add_runtime(&mut self, folder: &Path) {
        if !self.runtimes.iter().any(|known| is_same(known, folder)) {
            self.runtimes.insert(folder.to_owned());
        }
    }
}

/// The root of the workspace in which the crate in `folder` stands in for another.
pub fn workspace_of(folder: &Path) -> Option<&Path> {
    let parent = folder.parent().filter(|it| it.ends_with(PATCHED))?;
    parent.ancestors().nth(Path::new(PATCHED).iter().count())
}

pub fn is_same(one: &Path, other: &Path) -> bool {
    one == other
        || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|it| it == one))
}

/// The folders at or under `root`, with the copies of the runtime among them.
fn folders_in(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    tree::folders(root).flat_map(|folder| {
        let copy = Some(folder.join(runtime::FOLDER)).filter(|it| it.join(record::FILE).exists());
        [folder].into_iter().chain(copy)
    })
}

/// What the manifest in a folder names by path, if there is one.
fn path_dependencies(folder: &Path, with_tests: bool) -> Vec<PathBuf> {
    let mut table = manifest::read(folder);
    table.retain(|key, _| with_tests || key != "dev-dependencies");
    manifest::paths(&table).into_iter().filter_map(|it| absolute(&folder.join(it)).ok()).collect()
}
