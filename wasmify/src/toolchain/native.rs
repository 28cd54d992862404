//! LLVM as the native back end's compiler, and the cache of what it has compiled.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use wasmify_sfi::Llvm;

use super::{Toolchain, process, zig};
use crate::console::bar;
use crate::{cache, files};

/// An object that no build has used for this long is deleted.
const KEPT: Duration = Duration::from_secs(14 * 24 * 60 * 60);

impl Toolchain {
    /// A static library of the objects that `compile` makes.
    pub fn native_library(
        &self,
        compile: impl FnOnce(&Llvm<'_>) -> Result<Vec<PathBuf>>,
    ) -> Result<Vec<u8>> {
        let folder = cache::dir()?.join(format!("native/zig-{}", zig::VERSION));
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let progress = &|done, total| bar::count("Compiling native code", done, total);
        let objects = compile(&Llvm { clang: &|| self.clang(), objects: &folder, progress })?;
        for object in &objects {
            File::open(object)?.set_modified(SystemTime::now())?;
        }
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let library = scratch.path().join("library.a");
        process::run(
            self.zig.llvm("ar").args(["--format=gnu", "qcsD"]).arg(&library).args(objects),
        )?;
        // A failure to delete an object is ignored, since it only costs disk space.
        for unused in files::children(&folder).filter(|it| cache::is_older_than(it, KEPT)) {
            _ = fs::remove_file(unused);
        }
        Ok(fs::read(library)?)
    }
}
