//! The file that a project's build scripts include, and the note that tells it where the tool is.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::runtime_folder;
use crate::output::runtime::{self, INTERFACE};
use crate::project::transaction::Transaction;
use crate::rust::profile::OBSERVED;
use crate::{record, update};

/// From the workspace's root.
pub const FILE: &str = "sandboxes/hook.rs";

/// The tool's path, and then the project's targets. A new target changes this file, and so makes
/// the build script run again.
const NOTE: &str = "sandboxes/.tool";

const TEXT: &str = include_str!("../../../guest/rust/hook.rs.in");

/// `targets` has a line for each of the project's targets.
pub fn write(root: &Path, targets: &str, transaction: &mut Transaction) -> Result<()> {
    let note = format!("{}\n{targets}", std::env::current_exe()?.display());
    transaction.write(&root.join(NOTE), &note)?;
    transaction.write(&root.join(FILE), TEXT)
}

/// Makes a project's hook this tool's. Returns whether its text has changed.
pub fn renew(root: &Path, transaction: &mut Transaction) -> Result<bool> {
    let [note, old] = [NOTE, FILE].map(|it| fs::read_to_string(root.join(it)).unwrap_or_default());
    write(root, note.split_once('\n').unwrap_or_default().1, transaction)?;
    Ok(old != TEXT)
}

/// Whether a project has a hook that does not tell the tool all that it needs.
pub fn is_outdated(root: &Path) -> bool {
    fs::read_to_string(root.join(FILE)).is_ok_and(|text| !text.contains(OBSERVED))
}

/// Fails unless a project's hook and runtime work with what this tool generates.
pub fn ensure_current(root: &Path) -> Result<()> {
    let copy = runtime_folder(root);
    runtime::refuse_later(&copy)?;
    let is_earlier = record::interface(&copy)?.is_some_and(|theirs| theirs < INTERFACE);
    ensure!(!is_earlier && !is_outdated(root), "this project {}", update::NEEDED);
    Ok(())
}
