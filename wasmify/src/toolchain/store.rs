//! The toolchain's part of the cache. An entry is a folder that is either whole or absent, and
//! that never changes: its name says everything that its contents depend on.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{cache, console};

#[derive(Clone, Deserialize, Serialize)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    pub fn open() -> Result<Self> {
        let root = cache::dir()?.join("toolchain");
        // Its paths go into `PATH` and into flags, which are text.
        ensure!(
            root.to_str().is_some_and(|root| !root.contains(':')),
            "the cache's path, {}, must be UTF-8 with no colon; set WASMIFY_CACHE_DIR to another",
            root.display()
        );
        Ok(Self { root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn get(&self, name: &str) -> Option<PathBuf> {
        Some(self.root.join(name)).filter(|entry| entry.is_dir())
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    /// The entry `name`. If it is absent, `fill` gets an empty folder for the entry's contents and
    /// another for its temporary files.
    pub fn ensure(
        &self,
        name: &str,
        fill: impl FnOnce(&Path, &Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if let Some(entry) = self.get(name) {
            return Ok(entry);
        }
        let on_wait = || console::progress(format!("Waiting for another wasmify to finish {name}"));
        let _lock = cache::lock(&self.root.join(format!(".{name}.lock")), on_wait)?;
        if let Some(entry) = self.get(name) {
            return Ok(entry);
        }
        // The name is fixed, so the lock's next holder clears what a killed process left.
        let staging = self.root.join(format!(".{name}.partial"));
        let (contents, scratch) = (staging.join("contents"), staging.join("scratch"));
        let entry = self.root.join(name);
        let _ = fs::remove_dir_all(&staging);
        let result = fs::create_dir_all(&contents)
            .and_then(|()| fs::create_dir_all(&scratch))
            .with_context(|| format!("cannot create {}", staging.display()))
            .and_then(|()| fill(&contents, &scratch))
            .and_then(|()| Ok(fs::rename(&contents, &entry)?));
        let _ = fs::remove_dir_all(&staging);
        result.map(|()| entry)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_failed_install_leaves_no_entry() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store { root: dir.path().into() };
        let failed = store.ensure("tool", |contents, _| {
            fs::write(contents.join("half"), "")?;
            anyhow::bail!("the network is down")
        });
        assert!(failed.is_err() && store.get("tool").is_none());
        let entry = store.ensure("tool", |_, _| Ok(())).unwrap();
        assert_eq!(fs::read_dir(entry).unwrap().count(), 0);
    }

    #[test]
    fn racing_installs_run_once() {
        let dir = tempfile::tempdir().unwrap();
        let (store, runs) = (Store { root: dir.path().into() }, AtomicUsize::new(0));
        let install = || {
            let fill = |contents: &Path, _: &Path| {
                runs.fetch_add(1, Ordering::Relaxed);
                Ok(fs::write(contents.join("file"), "whole")?)
            };
            assert_eq!(
                fs::read(store.ensure("tool", fill).unwrap().join("file")).unwrap(),
                b"whole"
            );
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(install))));
        assert_eq!(runs.into_inner(), 1);
    }
}
