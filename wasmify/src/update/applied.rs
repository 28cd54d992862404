//! Puts the results of an update in place, and takes them back unless the command succeeds.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files::Files;
use crate::files::transaction::Transaction;
use crate::output::folders::Folders;
use crate::output::{hook, publish};
use crate::project::pin;

/// Dropping this without [`commit`](Self::commit) puts the project back as it was.
#[derive(Default)]
pub struct Applied {
    folders: Folders,
    files: Transaction,
    changed: Vec<PathBuf>,
}

impl Applied {
    /// Writes the folders, the lock files and the hooks. `hooks` has the root of each project that
    /// has a hook.
    pub(super) fn new(
        outputs: &[(PathBuf, Files)],
        locks: &[(PathBuf, String)],
        hooks: &BTreeSet<PathBuf>,
    ) -> Result<Applied> {
        let mut applied = Applied::default();
        for (folder, files) in outputs {
            publish::check_files(folder, files)?;
            applied.folders.watch(folder)?;
        }
        let folders: Vec<_> = outputs.iter().map(|(folder, files)| (&**folder, files)).collect();
        let changed = publish::publish_all(&folders)?;
        applied.changed.extend(changed.into_iter().map(|index| outputs[index].0.clone()));
        for root in hooks {
            if hook::renew(root, &mut applied.files)? {
                applied.changed.push(root.join(hook::FILE));
            }
        }
        for (path, text) in locks {
            if !fs::read_to_string(path).is_ok_and(|old| old == *text) {
                applied.files.write(path, text)?;
                applied.changed.push(path.clone());
            }
        }
        Ok(applied)
    }

    /// Moves the pins of a project's libraries out of their consumers' way.
    pub(super) fn move_pins(&mut self, root: &Path) -> Result<()> {
        self.changed.extend(pin::unpublish(root, &mut self.files)?);
        Ok(())
    }

    /// Returns the folders and files that have changed.
    pub fn commit(self) -> Vec<PathBuf> {
        self.folders.commit();
        self.files.commit();
        self.changed
    }
}
