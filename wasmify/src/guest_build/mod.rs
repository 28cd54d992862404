//! Compiles one source into a guest module, with cargo, in a folder of the cache.
//!
//! Each source has its own *build folder*. In it, `guest/` is a cargo workspace for the crate that
//! becomes the module, `source/` is a private copy of a registry crate or the crate made for a
//! plain folder, and `results/` holds the last crates that were generated.
//!
//! - `resolve` writes the guest's manifest, and gets its `graph` of crates from cargo.
//! - `compile` expands and links those crates.
//! - `rustc_wrapper` adjusts single compilations, and `shared_deps` shares build dependencies.
//! - `unix_paths` compiles a dependency of sandboxed Rust as if for Unix, where that works.
//! - `linux_retry` gives a build script that fails a second try.
//! - `failure` explains a failed build, and `enclosing` finds the C function to name in that.

pub mod compile;
mod enclosing;
pub mod failure;
pub mod graph;
mod linux_retry;
pub mod resolve;
pub mod rustc_wrapper;
mod shared_deps;
mod unix_paths;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::backend::Backend;
use crate::files::{children, discard};
use crate::source::Origin;
use crate::toolchain::GUEST_ALLOCATOR;
use crate::{cache, console};

/// A file that every build writes, so its time is that of the last use. It holds the source's path,
/// and the build folder is removed once that path is gone.
const USED: &str = "used";

/// A file with the digest of the inputs that the compiled files were compiled from.
const STAMP: &str = "stamp";

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct BuildFolder {
    folder: PathBuf,
    _lock: File,
}

impl BuildFolder {
    /// Opens the build folder of this name, and waits until no other build uses it.
    pub fn open(name: &str, origin: &Origin) -> Result<BuildFolder> {
        let builds = cache::dir()?.join("builds");
        let folder = builds.join(name);
        let cannot = || format!("cannot use {}", folder.display());
        let on_wait = || console::progress("Waiting for another build of the same source");
        let lock = cache::lock(&lock_path(&folder), on_wait)?;
        fs::create_dir_all(folder.join("guest")).with_context(cannot)?;
        let watched = match origin {
            Origin::Path(path) | Origin::Folder(path) => path,
            Origin::Registry(_) => &builds,
        };
        fs::write(folder.join(USED), watched.as_os_str().as_encoded_bytes())
            .with_context(cannot)?;
        Ok(BuildFolder { folder, _lock: lock })
    }

    /// Removes the other build folders that are long unused or whose source is gone. The next build
    /// tries again with any that cannot be removed now.
    pub fn prune_others(&self) {
        let Some(builds) = self.folder.parent() else { return };
        for folder in children(builds) {
            let used = folder.join(USED);

            let orphaned = fs::read_to_string(&used).is_ok_and(|path| !Path::new(&path).exists());
            if (orphaned || cache::is_older_than(&used, KEPT_FOR))
                && let Ok(lock) = File::create(lock_path(&folder))
                && lock.try_lock().is_ok()
            {
                // The stamp goes first, so that a folder which is only partly removed is built
                // afresh.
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

    /// Where the last generated crate of this name and back end is kept.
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

    /// Replaces the guest's sources with generated ones, and adds its allocator.
    pub fn write_guest(&self, sources: &[wasmify_wit::File]) -> Result<()> {
        let sources = sources.iter().map(|file| (&*file.path, &*file.text));
        self.write_sources(sources.chain([("src/allocator.rs", GUEST_ALLOCATOR)]))
    }

    fn write_sources<'a>(&self, files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<()> {
        discard(&self.guest().join("src"))?;
        for (name, text) in files {
            cache::put(&self.guest().join(name), text)?;
        }
        Ok(())
    }
}

/// A build folder's lock file. It is beside the folder, so that it outlives the folder's
/// removal.
fn lock_path(folder: &Path) -> PathBuf {
    folder.with_added_extension("lock")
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
