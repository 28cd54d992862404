//! Zig's package, which holds clang, lld and the sources of wasi-libc and libc++.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::clients;
use crate::toolchain::process;
use crate::toolchain::store::Store;

pub const VERSION: &str = "0.17.1";

/// Runs the constructors from `_initialize`. Without it, lld runs them in every export.
pub const REACTOR: &str = "crt1-reactor.o";
pub const LIBC_ARCHIVES: [&str; 3] = ["libc.a", "libzigc.a", "libcompiler_rt.a"];

#[derive(Clone, Deserialize, Serialize)]
pub struct Zig {
    root: PathBuf,
}

impl Zig {
    /// One of the LLVM programs inside zig. These bypass zig's own driver, its cache and its
    /// default flags.
    pub fn llvm(&self, program: &str) -> Command {
        let mut command = process::isolated(&self.root.join("zig"));
        command.arg(program);
        command
    }

    pub fn lib(&self) -> PathBuf {
        self.root.join("lib")
    }
}

pub fn find(store: &Store) -> Option<Zig> {
    Some(Zig { root: store.get(&format!("zig-{VERSION}"))?.join("ziglang") })
}

pub fn install(store: &Store) -> Result<()> {
    let fill = |into: &Path, scratch: &Path| {
        clients::pip(&format!("ziglang=={VERSION}"), into, scratch)?;
        process::run(Zig { root: into.join("ziglang") }.llvm("clang").arg("--version")).map(drop)
    };
    store.ensure(&format!("zig-{VERSION}"), fill).map(drop)
}

pub fn libc(store: &Store) -> Option<PathBuf> {
    store.get(&format!("libc-{VERSION}"))
}

/// Zig compiles libc when it first links a program, and leaves the archives in its cache.
pub fn install_libc(store: &Store) -> Result<()> {
    let zig = find(store).context("it is built with zig, which is missing")?;
    let fill = |into: &Path, scratch: &Path| {
        fs::write(scratch.join("empty.c"), "int empty;\n")?;
        let mut cc = zig.llvm("cc");
        cc.current_dir(scratch);
        cc.env("ZIG_GLOBAL_CACHE_DIR", scratch).env("ZIG_LOCAL_CACHE_DIR", scratch);
        cc.args(["-target", "wasm32-wasi", "-mcpu=lime1+bulk_memory", "-mexec-model=reactor"]);
        process::run(cc.args(["-O2", "-s", "-fno-sanitize=undefined", "empty.c"]))?;
        for name in LIBC_ARCHIVES.into_iter().chain([REACTOR]) {
            let file = WalkDir::new(scratch).into_iter().flatten().find(|f| f.file_name() == name);
            fs::copy(
                file.with_context(|| format!("zig built no {name}"))?.path(),
                into.join(name),
            )?;
        }
        Ok(())
    };
    store.ensure(&format!("libc-{VERSION}"), fill).map(drop)
}
