//! Ways to name, write and restore files, which know nothing of what the files hold.
//!
//! - `paths` makes paths absolute or relative.
//! - `mirror` makes a folder that looks like another, with some files replaced.
//! - `transaction` changes several of the user's files together or not at all.

pub mod mirror;
pub mod paths;
pub mod transaction;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The contents of a folder's files, by their paths within it.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Removes a folder of wasmify's own, if it is there.
pub fn discard(folder: &Path) -> io::Result<()> {
    ignore_absence(fs::remove_dir_all(folder))
}

pub fn ignore_absence(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// The paths of what a folder holds, in no fixed order. What cannot be read is left out.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_toml(path: &Path) -> Result<toml::Table> {
    read_text(path)?.parse().with_context(|| format!("cannot read {}", path.display()))
}

/// The text of a file that is only searched. It is empty if the file cannot be read, and bytes that
/// are not UTF-8 are replaced.
pub fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
