//! A workspace's `members` and `exclude`.
//!
//! Cargo takes every folder that a wildcard in `members` matches for a package, and fails if it is
//! none. So the folders that hold generated crates are added to `exclude`. They are also added in a
//! native-only workspace, since cargo locks a member's optional dependencies, and the runtime's bring in
//! parts of Wasmtime. wasmify's entries start with `./`, and it removes no others.

use std::path::Path;

use anyhow::Result;
use toml_edit::Array;

use super::PATCHED;
use super::manifest::Manifest;
use crate::files::paths::relative;
use crate::files::transaction::Transaction;

const EXCLUDE: [&str; 2] = ["workspace", "exclude"];

/// Whether `members` has this very folder. All folders here are relative to the workspace's root.
pub fn is_listed(root: &Path, folder: &Path) -> Result<bool> {
    let is_it = |entry: &String| root.join(entry) == root.join(folder);
    Ok(root.join(folder) == root || entries(root, "members")?.iter().any(is_it))
}

/// Whether a wildcard makes this folder a member.
pub fn matches_wildcard(root: &Path, folder: &Path) -> Result<bool> {
    Ok(fits_pattern(root, folder)? && !is_excluded(root, folder)?)
}

fn is_excluded(root: &Path, folder: &Path) -> Result<bool> {
    let covers = |entry: &String| root.join(folder).starts_with(root.join(entry));
    Ok(entries(root, "exclude")?.iter().any(covers))
}

fn fits_pattern(root: &Path, folder: &Path) -> Result<bool> {
    let options = glob::MatchOptions { require_literal_separator: true, ..Default::default() };
    let matches = |entry: &String| {
        let pattern = glob::Pattern::new(entry.trim_start_matches("./").trim_end_matches('/'));
        pattern.is_ok_and(|it| it.matches_path_with(folder, options))
    };
    let is_inside = !folder.starts_with("..") && !is_listed(root, folder)?;
    Ok(is_inside && entries(root, "members")?.iter().any(matches))
}

/// Keeps cargo from taking a folder above this absolute one, which is to hold a crate, for a package.
pub fn make_room(
    root: &Path,
    output: &Path,
    is_native_only: bool,
    transaction: &mut Transaction,
) -> Result<()> {
    let above = output.ancestors().skip(1).take_while(|it| it.starts_with(root) && *it != root);
    for folder in above.filter(|it| !it.join("Cargo.toml").exists()) {
        if matches_wildcard(root, &relative(folder, root))? {
            exclude(root, &relative(folder, root), transaction)?;
        }
    }
    let generated = Path::new(PATCHED).parent().unwrap_or(root);
    if output.starts_with(root.join(generated))
        && Manifest::read(&root.join("Cargo.toml"))?.get(&["workspace"]).is_some()
        && is_native_only
        && !is_excluded(root, generated)?
    {
        exclude(root, generated, transaction)?;
    }
    Ok(())
}

/// Undoes [`make_room`] for the folders that are gone.
pub fn tidy(root: &Path, output: &Path, transaction: &mut Transaction) -> Result<()> {
    for folder in output.ancestors().skip(1).take_while(|it| !it.exists()) {
        include(root, &relative(folder, root), transaction)?;
    }
    Ok(())
}

pub(super) fn exclude(root: &Path, folder: &Path, transaction: &mut Transaction) -> Result<()> {
    edit(root, transaction, |list| list.push(format!("./{}", folder.display())))
}

pub(super) fn include(root: &Path, folder: &Path, transaction: &mut Transaction) -> Result<()> {
    edit(root, transaction, |list| {
        list.retain(|it| it.as_str() != Some(&format!("./{}", folder.display())))
    })
}

fn edit(root: &Path, transaction: &mut Transaction, change: impl FnOnce(&mut Array)) -> Result<()> {
    let mut manifest = Manifest::read(&root.join("Cargo.toml"))?;
    let mut list = manifest.get(&EXCLUDE).and_then(|it| it.as_array()).cloned().unwrap_or_default();
    let before = list.len();
    change(&mut list);
    match list.len() {
        same if same == before => return Ok(()),
        0 => manifest.remove(&EXCLUDE),
        _ => manifest.set(&EXCLUDE, list.into(), "")?,
    }
    manifest.save(transaction)
}

fn entries(root: &Path, key: &str) -> Result<Vec<String>> {
    let manifest = Manifest::read(&root.join("Cargo.toml"))?;
    let list = manifest.get(&["workspace", key]).and_then(|it| it.as_array());
    Ok(list.into_iter().flatten().filter_map(|it| it.as_str().map(str::to_owned)).collect())
}
