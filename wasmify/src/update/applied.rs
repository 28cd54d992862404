//! Puts the results of an update in place, and takes them back unless the command succeeds.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::console;
use crate::files::transaction::Transaction;
use crate::files::{self, Files};
use crate::output::{hook, ledger, publish};

/// Dropping this without [`commit`](Self::commit) puts the project back as it was.
#[derive(Default)]
pub struct Applied {
    /// What wasmify had written in each folder. `None` for one that did not exist.
    before: Vec<(PathBuf, Option<Files>)>,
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
            let before = folder.exists().then(|| ledger::contents(folder)).transpose()?;
            applied.before.push((folder.clone(), before));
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

    /// Returns the folders and files that have changed.
    pub fn commit(mut self) -> Vec<PathBuf> {
        self.before.clear();
        std::mem::take(&mut self.files).commit();
        std::mem::take(&mut self.changed)
    }
}

impl Drop for Applied {
    fn drop(&mut self) {
        for (folder, before) in self.before.iter().rev() {
            let restored = match before {
                Some(files) => publish::publish(folder, files).map(drop),
                None => files::discard(folder).map_err(Into::into),
            };
            if let Err(error) = restored {
                console::warn(format_args!("cannot restore {}: {error:#}", folder.display()));
            }
        }
    }
}
