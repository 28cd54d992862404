//! The folder where the tool keeps its own files, and the ways in which it writes and locks them.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result};
use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};

/// The cache, created if need be. Its path is absolute and has no symbolic links.
pub fn dir() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    // The platform's own folder on macOS ignores this variable, and wasmify honours it everywhere.
    let caches = variable("XDG_CACHE_HOME").filter(|folder| folder.is_absolute());
    let caches = caches.or_else(|| Some(choose_native_strategy().ok()?.cache_dir()));
    let dir = variable("WASMIFY_CACHE_DIR")
        .or_else(|| Some(caches?.join("wasmify")))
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

/// Writes a file and its folders, and returns whether it has changed. An unchanged one is left
/// alone, because a new time on it makes cargo, CMake and make start over.
pub fn put(path: &Path, bytes: impl AsRef<[u8]>) -> Result<bool> {
    if fs::read(path).is_ok_and(|old| old == bytes.as_ref()) {
        return Ok(false);
    }
    create_parent(path)
        .and_then(|()| fs::write(path, bytes))
        .map(|()| true)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Creates a lock file and takes its lock. If another process has it, `on_wait` runs before the wait.
pub fn lock(path: &Path, on_wait: impl FnOnce()) -> Result<File> {
    let file = create_parent(path).and_then(|()| File::create(path));
    let file = file.with_context(|| format!("cannot write {}", path.display()))?;
    if file.try_lock().is_err() {
        on_wait();
        file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
    }
    Ok(file)
}

/// Makes a link to this program, or corrects one that points at another copy of it.
pub fn link_to_self(link: &Path) -> Result<()> {
    let program = env::current_exe()?;
    if fs::read_link(link).is_ok_and(|old| old == program) {
        return Ok(());
    }
    let _ = fs::remove_file(link);
    let linked = create_parent(link).and_then(|()| symlink(program, link));
    linked.with_context(|| format!("cannot write {}", link.display()))
}

/// Whether a file was last modified more than `age` ago. One that cannot be read is not.
pub fn is_older_than(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|it| it.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

pub fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
