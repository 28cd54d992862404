//! Zig's package, which holds clang, lld and the sources of wasi-libc and libc++.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::clients;
use crate::toolchain::process;
use crate::toolchain::store::Store;

pub const VERSION: &str = "0.17.1";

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
