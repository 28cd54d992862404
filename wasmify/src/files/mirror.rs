//! Makes a *mirror* of a package: a folder with new files where there are edits, and links to the
//! original for the rest.
//!
//! A file that has not changed is not written again, so cargo rebuilds only what has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Files, children};
use crate::cache::put;

/// The names that are not linked, because cargo would then share the original's lock file, settings
/// or outputs.
const LEFT_OUT: [&str; 4] = ["Cargo.lock", ".cargo", ".git", "target"];

/// Makes `folder` hold `files`, and a link to whatever else `original` has.
pub fn write(
    original: Option<&Path>,
    folder: &Path,
    files: &BTreeMap<PathBuf, Vec<u8>>,
) -> Result<()> {
    fill(original, folder, Path::new(""), files)
        .with_context(|| format!("cannot write {}", folder.display()))
}

fn fill(
    original: Option<&Path>,
    root: &Path,
    inner: &Path,
    files: &BTreeMap<PathBuf, Vec<u8>>,
) -> Result<()> {
    let folder = root.join(inner);
    if folder.is_symlink() || folder.is_file() {
        fs::remove_file(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    let names = |folder: &Path| -> BTreeSet<OsString> {
        children(folder).filter_map(|path| path.file_name().map(OsString::from)).collect()
    };
    let own: BTreeSet<_> = files
        .keys()
        .filter_map(|path| Some(path.strip_prefix(inner).ok()?.iter().next()?.to_owned()))
        .collect();
    let mut linked = original.map(|original| names(&original.join(inner))).unwrap_or_default();
    linked.retain(|name| {
        !own.contains(name) && (inner != Path::new("") || !LEFT_OUT.iter().any(|it| name == it))
    });
    for name in names(&folder) {
        let path = folder.join(&name);
        match (path.is_symlink(), path.is_dir()) {
            (true, _) if linked.remove(&name) => {}
            (false, _) if own.contains(&name) => {}
            (false, true) => fs::remove_dir_all(path)?,
            _ => fs::remove_file(path)?,
        }
    }
    for (name, original) in linked.iter().zip(original.iter().cycle()) {
        symlink(original.join(inner).join(name), folder.join(name))?;
    }
    for name in own {
        match files.get(&inner.join(&name)) {
            Some(bytes) => _ = put(&folder.join(name), bytes)?,
            None => fill(original, root, &inner.join(name), files)?,
        }
    }
    Ok(())
}

/// Makes `folder` hold these files and nothing else.
pub fn write_only(folder: &Path, files: &Files) -> Result<()> {
    write(None, folder, &files.iter().map(|(name, bytes)| (name.into(), bytes.clone())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_never_goes_through_a_link_to_the_original() {
        let (original, mirror) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let read = |folder: &Path| fs::read_to_string(folder.join("src/a.rs")).unwrap();
        put(&original.path().join("src/a.rs"), b"old").unwrap();
        for (file, expected) in
            [("b.rs", "old"), ("src/b.rs", "old"), ("src/a.rs", "new"), ("b.rs", "old")]
        {
            write(Some(original.path()), mirror.path(), &[(file.into(), "new".into())].into())
                .unwrap();
            assert_eq!([read(mirror.path()), read(original.path())], [expected, "old"]);
        }
    }
}
