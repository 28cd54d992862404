//! Absolute and relative paths to folders that need not exist.

use std::env;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

/// An absolute path without `..`, for a folder that need not exist. Other links stay, because
/// cargo does not follow them when it resolves the path to the runtime.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let mut absolute = PathBuf::new();
    for component in std::path::absolute(path).context("the output needs a path")?.components() {
        if component == Component::ParentDir {
            absolute = absolute.canonicalize().unwrap_or(absolute);
            absolute.pop();
        } else {
            absolute.push(component);
        }
    }
    Ok(absolute)
}

/// The relative path that leads from the absolute folder `from` to `to`.
pub fn relative(to: &Path, from: &Path) -> PathBuf {
    let shared = to.iter().zip(from).take_while(|(a, b)| a == b).count();
    from.iter().skip(shared).map(|_| "..".as_ref()).chain(to.iter().skip(shared)).collect()
}

/// The relative path from the folder `base` to `path`, as the text that a manifest needs.
pub fn relative_path(path: &Path, base: &Path) -> Result<String> {
    let path = relative(path, base);
    Ok(path.to_str().context("cargo cannot use a path that is not UTF-8")?.to_owned())
}

/// A path as a message shows it, relative to the current folder.
pub fn shown(path: &Path) -> String {
    let path = env::current_dir().map_or(path.to_owned(), |here| relative(path, &here));
    if path.as_os_str().is_empty() { ".".to_owned() } else { path.display().to_string() }
}
