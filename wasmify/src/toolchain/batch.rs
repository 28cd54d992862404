//! Compiles many C files at once, for the libraries that every guest shares.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use anyhow::Result;

use super::install::zig::Zig;
use super::store::Store;
use super::{flags, process};
use crate::console::bar;

pub struct Batch<'a> {
    pub store: &'a Store,
    pub zig: &'a Zig,
    /// A folder for the objects.
    pub scratch: &'a Path,
}

/// A source file, and the flags that say where its headers are.
pub type Job = (PathBuf, Vec<String>);

impl Batch<'_> {
    pub fn compile(&self, (source, extra): &Job, object: &Path) -> Result<()> {
        let cxx = source.extension().is_some_and(|end| end == "cpp");
        let mut clang = self.zig.llvm("clang");
        clang.args(flags::CODE).args(["-O2", "-DNDEBUG"]).args(extra);
        clang.arg(if cxx { "-std=c++23" } else { "-std=gnu17" });
        clang.arg(format!("-ffile-prefix-map={}=/toolchain", self.store.root().display()));
        process::run(clang.arg("-c").arg(source).arg("-o").arg(object)).map(drop)
    }

    pub fn archive(&self, jobs: &[Job], into: &Path) -> Result<()> {
        let object = |number| self.scratch.join(format!("{number}.o"));
        let objects: Vec<_> = (0..jobs.len()).map(object).collect();
        let queue = Mutex::new(jobs.iter().zip(&objects).enumerate());
        let what = format!("Compiling {}", into.file_name().unwrap_or_default().display());
        let work = || -> Result<()> {
            while let Some((at, (job, object))) = queue.lock().ok().and_then(|mut it| it.next()) {
                bar::count(&what, at, jobs.len());
                self.compile(job, object)?;
            }
            Ok(())
        };
        thread::scope(|scope| {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
        })?;
        process::run(self.zig.llvm("ar").arg("rcsD").arg(into).args(objects)).map(drop)
    }
}
