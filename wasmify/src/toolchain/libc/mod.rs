//! The guest's C library: wasi-libc with 64-bit pointers, built from the sources in zig's package.
//!
//! Zig builds that library only for wasm32, so `sources` says how each file is compiled, and
//! `headers` corrects what the headers assume about 32 bits. The functions that zig has rewritten
//! in its own language, and its compiler runtime, are built by zig.

mod headers;
mod sources;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::batch::Batch;
use super::install::zig::{self, Zig};
use super::store::Store;
use super::{flags, process};
use crate::cache;
use crate::source::tree;

/// Runs the constructors from `_initialize`. Without it, lld runs them in every export.
pub const REACTOR: &str = "crt1-reactor.o";
pub const ARCHIVES: [&str; 3] = ["libc.a", "libzigc.a", "libcompiler_rt.a"];
/// The folder of the headers that are particular to WASI.
pub const HEADERS: &str = "include";

/// Stands for all that decides the library's bytes, apart from zig's version.
pub fn digest() -> String {
    let recipe = [
        include_str!("mod.rs"),
        include_str!("headers.rs"),
        include_str!("sources.rs"),
        &flags::CODE.concat(),
    ];
    crate::digest::of_bytes(recipe.concat().as_bytes())[..12].to_owned()
}

fn entry() -> String {
    format!("libc-{}-{}", zig::VERSION, digest())
}

pub fn find(store: &Store) -> Option<PathBuf> {
    store.get(&entry())
}

pub fn install(store: &Store) -> Result<()> {
    let zig = &zig::find(store).context("it is built with zig, which is missing")?;
    let fill = |into: &Path, scratch: &Path| {
        let (batch, headers) = (Batch { store, zig, scratch }, into.join(HEADERS));
        let [c_part, zig_part, runtime] = ARCHIVES.map(|archive| into.join(archive));
        headers::write(zig, &headers)?;
        batch.compile(&sources::reactor(zig, &headers), &into.join(REACTOR))?;
        batch.archive(&sources::library(zig, &headers)?, &c_part)?;
        build_with_zig(zig, &zig.lib().join("c.zig"), scratch, &zig_part)?;
        build_with_zig(zig, &corrected_runtime(zig, scratch)?, scratch, &runtime)
    };
    store.ensure(&entry(), fill).map(drop)
}

/// Copies the compiler runtime, and gives its root file. As it comes, its comparisons of floats
/// return 64 bits where LLVM's calls of them take 32, so its own code is invalid.
fn corrected_runtime(zig: &Zig, into: &Path) -> Result<PathBuf> {
    const ROOT: &str = "compiler_rt.zig";
    for file in tree::files(&zig.lib().join("compiler_rt")).chain([zig.lib().join(ROOT)]) {
        let mut text = fs::read_to_string(&file)?;
        if file.ends_with("comparef.zig") {
            text = text.replacen("builtin.cpu.arch.isAARCH64()", "true", 1);
        }
        cache::put(&into.join(file.strip_prefix(zig.lib())?), text)?;
    }
    Ok(into.join(ROOT))
}

fn build_with_zig(zig: &Zig, root: &Path, scratch: &Path, archive: &Path) -> Result<()> {
    let mut build = zig.llvm("build-lib");
    build.current_dir(scratch);
    build.env("ZIG_GLOBAL_CACHE_DIR", scratch).env("ZIG_LOCAL_CACHE_DIR", scratch);
    build.args(["-target", "wasm64-wasi-musl", "-mcpu=lime1+bulk_memory", "-lc"]);
    build.args(["-OReleaseFast", "-fstrip", "-fno-builtin", "-fno-compiler-rt"]);
    build.args(["-ffunction-sections", "-fdata-sections"]).arg(root);
    process::run(build.arg(format!("-femit-bin={}", archive.display()))).map(drop)
}
