//! Shares the build dependencies, such as `cc` and bindgen, between guests.
//!
//! Cargo compiles those for the build machine, into `target/release`. In a guest's workspace that
//! is a link to one of a few shared folders. Each serves one build at a time, so builds that run
//! together never wait for each other.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::graph::Graph;
use crate::cache;
use crate::files::discard;

/// Links a free shared folder into `target`. It stays reserved until the file is dropped.
pub fn lease(target: &Path, graph: &Graph) -> Result<File> {
    let link = target.join("release");
    if let Ok(folder) = fs::read_link(&link)
        && folder.is_dir()
        && let Some(lock) = reserve(&folder)?
    {
        return Ok(lock);
    }
    let pool = cache::dir()?.join("host");
    let (folder, lock) = first_free(&pool)?;
    forget_local_crates(&folder, graph)?;
    fs::create_dir_all(target)?;
    discard(&link)?;
    std::os::unix::fs::symlink(folder, link)?;
    Ok(lock)
}

fn first_free(pool: &Path) -> Result<(PathBuf, File)> {
    let mut number = 0;
    loop {
        let folder = pool.join(number.to_string());
        fs::create_dir_all(&folder)?;
        if let Some(lock) = reserve(&folder)? {
            return Ok((folder, lock));
        }
        number += 1;
    }
}

fn reserve(folder: &Path) -> Result<Option<File>> {
    let lock = File::create(folder.join("lease"))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Makes cargo compile the local crates' build scripts again. It takes a script to be unchanged if
/// its file is no newer than the last build, and another guest's crate of the same name may have
/// been built later.
fn forget_local_crates(folder: &Path, graph: &Graph) -> Result<()> {
    for unit in fs::read_dir(folder.join(".fingerprint")).into_iter().flatten().flatten() {
        let name = unit.file_name();
        let package = name.to_str().and_then(|name| Some(name.rsplit_once('-')?.0));
        if graph.local().any(|local| package == Some(&local.name)) {
            discard(&unit.path())?;
        }
    }
    Ok(())
}
