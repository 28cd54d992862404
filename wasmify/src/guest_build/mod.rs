//! The folder in the cache where one source is built into a guest.
//!
//! `guest/` is the cargo workspace, `source/` the private copy of a registry crate or the crate
//! made for a plain folder, and `result/` the last package that was built.

pub mod cargo;
pub mod compile;
mod disguise;
mod enclosing;
mod failure;
pub mod graph;
mod host;
pub mod resolve;
pub mod rustc;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::cli::Backend;
use crate::output::publish::discard;
use crate::source::Origin;
use crate::{cache, console};

/// Written by every build. It names a path without which the workspace is of no use.
const USED: &str = "used";

/// Says what the compiled files were compiled from.
const STAMP: &str = "stamp";

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Workspace {
    folder: PathBuf,
    _lock: File,
}

impl Workspace {
    /// Opens the workspace of this name, and waits until no other build uses it.
    pub fn open(name: &str, origin: &Origin) -> Result<Workspace> {
        let builds = cache::dir()?.join("builds");
        let folder = builds.join(name);
        let cannot = || format!("cannot use {}", folder.display());
        fs::create_dir_all(&builds).with_context(cannot)?;
        let lock = lock_file(&folder).with_context(cannot)?;
        cache::lock(&lock, || console::progress("Waiting for another build of the same source"))
            .with_context(cannot)?;
        fs::create_dir_all(folder.join("guest")).with_context(cannot)?;
        let watched = match origin {
            Origin::Path(path) | Origin::Folder(path) => path,
            Origin::Registry(_) => &builds,
        };
        fs::write(folder.join(USED), watched.as_os_str().as_encoded_bytes())
            .with_context(cannot)?;
        Ok(Workspace { folder, _lock: lock })
    }

    /// Removes the other workspaces that are long unused or whose source is gone. Whatever cannot
    /// be removed now is tried again by the next build.
    pub fn prune_others(&self) {
        let Some(builds) = self.folder.parent() else { return };
        for folder in fs::read_dir(builds).into_iter().flatten().flatten().map(|e| e.path()) {
            let used = folder.join(USED);
            let age =
                used.metadata().and_then(|m| m.modified()).ok().and_then(|t| t.elapsed().ok());
            let orphaned = fs::read_to_string(&used).is_ok_and(|path| !Path::new(&path).exists());
            if (orphaned || age.is_some_and(|age| age > KEPT_FOR))
                && let Ok(lock) = lock_file(&folder)
                && lock.try_lock().is_ok()
            {
                // Without its stamp, a workspace that is only partly removed starts afresh.
                let _ = fs::remove_file(folder.join(STAMP));
                let _ = discard(&folder);
            }
        }
    }

    pub fn guest(&self) -> PathBuf {
        self.folder.join("guest")
    }

    pub fn source(&self) -> PathBuf {
        self.folder.join("source")
    }

    /// Where the last package of this name and back end is kept.
    pub fn result(&self, name: &str, backend: Backend) -> PathBuf {
        self.folder.join("results").join(format!("{backend}-{name}"))
    }

    /// Throws away what was compiled, and has `fill` make `source/` anew, unless `stamp` is what it
    /// was last time. Cargo cannot be left to decide: most build scripts do not tell it about their
    /// C files, and none tells it about the recipe.
    pub fn renew(&self, stamp: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let file = self.folder.join(STAMP);
        if fs::read_to_string(&file).is_ok_and(|old| old == stamp) {
            return Ok(());
        }
        fs::write(&file, "")?;
        discard(&self.guest().join("target"))?;
        discard(&self.source())?;
        fill(&self.source())?;
        Ok(fs::write(file, stamp)?)
    }

    /// Replaces the guest's sources.
    pub fn write_sources<'a>(
        &self,
        files: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<()> {
        discard(&self.guest().join("src"))?;
        for (name, text) in files {
            let path = self.guest().join(name);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

/// The lock is beside its workspace, so that it outlives the workspace's removal.
fn lock_file(folder: &Path) -> io::Result<File> {
    File::create(folder.with_added_extension("lock"))
}

/// Copies a crate that cargo has unpacked.
pub fn copy_crate(from: &Path, to: &Path) -> Result<()> {
    let copy = || -> io::Result<()> {
        for entry in WalkDir::new(from) {
            let entry = entry?;
            let new = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
            if entry.file_type().is_dir() {
                fs::create_dir_all(new)?;
            } else if entry.file_type().is_symlink() {
                std::os::unix::fs::symlink(fs::read_link(entry.path())?, new)?;
            } else {
                fs::copy(entry.path(), &new)?;
                // Make regenerates what looks older than its inputs.
                File::open(new)?.set_modified(entry.metadata()?.modified()?)?;
            }
        }
        Ok(())
    };
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}
