//! Whether a project has to be updated before it can be used with this version of the tool.

use std::path::Path;

use anyhow::{Result, bail};

use super::hook;
use super::inventory::Inventory;
use super::record::{self, INTERFACE};
use super::runtime::{self, UPDATE_NEEDED};
use crate::files::paths::shown;

/// Whether the project has to be updated before this tool's runtime is written to `folder`.
pub fn needs_update(folder: &Path) -> Result<bool> {
    runtime::check(folder)?;
    let ours = runtime::digest()?;
    Ok(match runtime::read_record(folder)? {
        Some(theirs) => {
            theirs.digest != ours || theirs.native_only != runtime::is_native_only(folder)?
        }
        // The runtime is gone, but crates that were generated for another may remain. If one of
        // them is damaged, that does not stop this build.
        None => Inventory::of_runtimes([folder]).is_ok_and(|inventory| {
            let mut crates = inventory.crates.iter();
            crates.any(|(it, found)| found.runtime != ours && runtime::named_by(it).is_some())
        }),
    })
}

/// Fails if the project at `root` has anything that does not work with this tool's runtime.
pub fn ensure_current(root: &Path) -> Result<()> {
    let inventory = Inventory::of_project(root)?;
    for folder in inventory.folders() {
        runtime::refuse_later(folder)?;
        if record::interface(folder)?.is_some_and(|theirs| theirs < INTERFACE) {
            bail!("{} {UPDATE_NEEDED}", shown(folder));
        }
    }
    for folder in &inventory.runtimes {
        let wanted = runtime::is_native_only(folder)?;
        if runtime::read_record(folder)?.is_some_and(|it| it.native_only != wanted) {
            bail!("{} was generated for other `targets`; run `wasmify update`", shown(folder));
        }
    }
    match inventory.hooks.iter().find(|root| hook::is_outdated(root)) {
        Some(root) => bail!("{} {UPDATE_NEEDED}", shown(&root.join(hook::FILE))),
        None => Ok(()),
    }
}
