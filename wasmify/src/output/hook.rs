//! The *hook*, a file that a project's build scripts include to run the tool, and the note beside
//! it that says where the tool is.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::record::{self, INTERFACE};
use super::runtime;
use crate::files::transaction::Transaction;

/// The hook's path, relative to the project's root.
pub const FILE: &str = "sandboxes/hook.rs";

/// The note's path. It holds the tool's path and then the project's targets, so a new target
/// changes the file and makes the build script run again.
const NOTE: &str = "sandboxes/.tool";

/// The variable in which the hook gives the checks that it was compiled with, as in `true false`.
pub const OBSERVED: &str = "WASMIFY_CHECKS";
const TEXT: &str = include_str!("../../guest/rust/hook.rs.in");

/// Writes the hook and the note. `targets` has a line for each of the project's targets.
pub fn write(root: &Path, targets: &str, transaction: &mut Transaction) -> Result<()> {
    let note = format!("{}\n{targets}", std::env::current_exe()?.display());
    transaction.write(&root.join(NOTE), &note)?;
    transaction.write(&root.join(FILE), TEXT)
}

/// Replaces a project's hook with this tool's. Returns whether its text has changed.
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
    ensure!(!is_earlier && !is_outdated(root), "this project {}", runtime::UPDATE_NEEDED);
    Ok(())
}

/// Where the runtime of the project at `root` belongs.
pub fn runtime_folder(root: &Path) -> PathBuf {
    runtime::locate(&root.join(FILE))
}
