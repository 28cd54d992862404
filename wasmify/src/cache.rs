//! The folder where the tool keeps its own files, and the ways in which it writes and locks them.

use std::env;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The cache, created if need be. Its path is absolute and has no symbolic links.
pub fn dir() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let dir = variable("WASMIFY_CACHE_DIR")
        .or_else(|| Some(variable("XDG_CACHE_HOME").filter(|d| d.is_absolute())?.join("wasmify")))
        .or_else(|| Some(variable("HOME")?.join(in_home).join("wasmify")))
        .context("there is no home folder to keep a cache in; set WASMIFY_CACHE_DIR")?;
    // The cache holds programs that the tool runs, so nobody else may write to it.
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&dir)
        .and_then(|()| fs::canonicalize(&dir))
        .with_context(|| {
            format!("cannot use {} as the cache; set WASMIFY_CACHE_DIR to another", dir.display())
        })
}

/// Takes a file's lock. If another process has it, `on_wait` runs before the wait.
pub fn lock(file: &File, on_wait: impl FnOnce()) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            on_wait();
            file.lock()
        }
        other => Ok(other?),
    }
}

/// Writes a file and its folders, and returns whether it has changed. An unchanged one is left
/// alone, because a new time on it makes cargo, CMake and make start over.
pub fn put(path: &Path, bytes: impl AsRef<[u8]>) -> Result<bool> {
    if fs::read(path).is_ok_and(|old| old == bytes.as_ref()) {
        return Ok(false);
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, bytes))
        .map(|()| true)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Points a link at this program, wherever that is today.
pub fn link_to_self(link: &Path) -> io::Result<()> {
    let program = env::current_exe()?;
    if fs::read_link(link).is_ok_and(|old| old == program) {
        return Ok(());
    }
    let _ = fs::remove_file(link);
    symlink(program, link)
}
