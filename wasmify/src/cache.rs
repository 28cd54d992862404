//! The folder where the tool keeps its own files.

use std::env;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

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
