//! Changes to several of the user's files that happen together or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::console;

/// Dropping this without [`commit`](Self::commit) puts every file back as it was.
#[derive(Default)]
pub struct Transaction {
    /// `None` for a file that did not exist.
    before: BTreeMap<PathBuf, Option<Vec<u8>>>,
}

impl Transaction {
    /// Includes a file that something else is about to change, as cargo does the lock file.
    pub fn watch(&mut self, path: &Path) -> Result<()> {
        if !self.before.contains_key(path) {
            let bytes = match fs::read(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                other => Some(other.with_context(|| format!("cannot read {}", path.display()))?),
            };
            self.before.insert(path.to_owned(), bytes);
        }
        Ok(())
    }

    pub fn write(&mut self, path: &Path, text: &str) -> Result<()> {
        self.watch(path)?;
        replace(path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn commit(mut self) {
        self.before.clear();
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        for (path, bytes) in &self.before {
            let restored = match bytes {
                Some(bytes) => replace(path, bytes),
                None if path.exists() => fs::remove_file(path),
                None => Ok(()),
            };
            if let Err(error) = restored {
                console::warn(format_args!("cannot restore {}: {error}", path.display()));
            }
        }
    }
}

/// Gives a file new contents in one step. It keeps its permissions, and a link stays a link.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let Ok(path) = path.canonicalize() else { return fs::write(path, bytes) };
    if fs::read(&path)? == bytes {
        return Ok(());
    }
    let permissions = path.metadata()?.permissions();
    if permissions.readonly() {
        return Err(ErrorKind::PermissionDenied.into());
    }
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(bytes)?;
    new.as_file().set_permissions(permissions)?;
    new.persist(&path).map(drop).map_err(|error| error.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_commit_keeps_the_changes() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
        fs::write(&old, "1").unwrap();
        let change = || {
            let mut transaction = Transaction::default();
            transaction.write(&old, "2").unwrap();
            transaction.write(&old, "3").unwrap();
            transaction.write(&new, "4").unwrap();
            transaction
        };
        let texts = || [&old, &new].map(|path| fs::read_to_string(path).ok());
        drop(change());
        assert_eq!(texts(), [Some("1".to_owned()), None]);
        change().commit();
        assert_eq!(texts(), [Some("3".to_owned()), Some("4".to_owned())]);
    }
}
