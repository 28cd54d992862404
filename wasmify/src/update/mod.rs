//! Generates all of a project's crates again from their records, for this tool's runtime.
//!
//! `wasmify update` asks for that, and so does any command that finds another tool's runtime in the
//! project. The `recorded` modules of `build`, `patch` and `rust::proxy` read the records and build
//! the crates in memory. Cargo resolves what it has to in an overlay, so the project is unchanged
//! until `applied` puts the new folders in place.

mod applied;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

pub use self::applied::Applied;
use crate::console::progress;
use crate::files::Files;
use crate::files::paths::shown;
use crate::output::inventory::{self, Inventory};
use crate::output::record::Kind;
use crate::output::{publish, runtime};
use crate::project::lock;
use crate::project::overlay::Overlay;
use crate::rust::proxy;
use crate::{build, patch};

/// An update to carry out. A command adds the runtimes that it needs replaced, and the crates that
/// it handles itself.
#[derive(Default)]
pub struct Update {
    runtimes: BTreeSet<PathBuf>,
    /// The crates that the command has built itself.
    included: BTreeMap<PathBuf, Files>,
    /// The crates that it is about to replace or remove.
    left: Vec<PathBuf>,
}

impl Update {
    pub fn move_runtime(&mut self, folder: &Path) {
        self.runtimes.insert(folder.to_owned());
    }

    /// Gives a folder these sealed files, so that it is not built from its record.
    pub fn include(&mut self, folder: &Path, files: Files) {
        self.included.insert(folder.to_owned(), files);
    }

    pub fn leave(&mut self, folder: &Path) {
        self.left.push(folder.to_owned());
    }

    /// Updates the projects of the runtimes that are to be replaced, if there are any.
    pub fn apply(self) -> Result<Applied> {
        let Some(first) = self.runtimes.first() else { return Ok(Applied::default()) };
        let why = format!("{} is another wasmify's runtime", shown(first));
        progress(format_args!("Updating the whole project, since {why}"));
        let here = env::current_dir()?;
        let root = runtime::project_root(first).unwrap_or(&here).to_owned();
        let inventory = Inventory::of_runtimes(self.runtimes.iter().map(PathBuf::as_path))?;
        self.carry_out(&root, &inventory)
            .with_context(|| format!("{why}, and what uses it has to be updated with it"))
    }

    /// Regenerates all of `inventory`, for the project at `root`.
    pub fn carry_out(self, root: &Path, inventory: &Inventory) -> Result<Applied> {
        let mut outputs = self.regenerate(root, inventory)?;
        // The runtimes are written last, so that an interrupted update is still seen to be needed.
        for folder in &inventory.runtimes {
            outputs.push((folder.clone(), runtime::sealed(folder)?));
        }
        let mut locks = Vec::new();
        for root in inventory.roots.iter().filter(|root| root.join(lock::FILE).exists()) {
            locks.extend(new_lock(root, &outputs)?.map(|text| (root.join(lock::FILE), text)));
        }
        let mut applied = Applied::new(&outputs, &locks, &inventory.hooks)?;
        inventory.roots.iter().try_for_each(|root| applied.move_pins(root))?;
        Ok(applied)
    }

    /// The new files of every crate.
    fn regenerate(self, root: &Path, inventory: &Inventory) -> Result<Vec<(PathBuf, Files)>> {
        let is_taken = |folder: &Path| {
            self.included.keys().chain(&self.left).any(|it| inventory::is_same(it, folder))
        };
        let cannot = |folder: &Path| format!("cannot update {}", shown(folder));
        // Every record is read and checked before the first build, so that a refusal comes at once.
        inventory.runtimes.iter().try_for_each(|folder| runtime::check(folder))?;
        let mut rebuilds = Vec::new();
        for (folder, found) in inventory.crates.iter().filter(|(folder, _)| !is_taken(folder)) {
            runtime::refuse_later(folder)?;
            publish::check(folder)?;
            let project = inventory::workspace_of(folder).unwrap_or(root);
            let rebuild = match found.kind {
                Kind::Sandbox => build::recorded::read(folder, root),
                Kind::DropIn => patch::recorded::read(folder, project),
                Kind::Proxy => proxy::recorded::read(folder, project),
            };
            rebuilds.push((folder, rebuild.with_context(|| cannot(folder))?));
        }
        let mut outputs = Vec::new();
        for (folder, rebuild) in rebuilds {
            progress(format_args!("Updating {}", shown(folder)));
            outputs.push((folder.clone(), rebuild().with_context(|| cannot(folder))?));
        }
        outputs.extend(self.included);
        Ok(outputs)
    }
}

/// The lock file that a workspace needs with these folders, since the runtime's dependencies change
/// with it. `None` if the one that it has is as good as it was.
fn new_lock(root: &Path, outputs: &[(PathBuf, Files)]) -> Result<Option<String>> {
    let has_its_manifest = |(folder, files): &(PathBuf, Files)| {
        fs::read(folder.join("Cargo.toml")).ok().as_ref() == files.get("Cargo.toml")
    };
    if outputs.iter().all(has_its_manifest) {
        return Ok(None);
    }
    let mut overlay = Overlay::new()?;
    outputs.iter().try_for_each(|(folder, files)| overlay.put(folder, files))?;
    match overlay.lock(root) {
        Ok(text) => Ok(Some(text)),
        // The project fails to resolve without the update too. The user may need the update to
        // repair that, so it goes on.
        Err(_) if Overlay::new()?.lock(root).is_err() => Ok(None),
        Err(error) => Err(error.context("cargo cannot use the project with the new runtime")),
    }
}
