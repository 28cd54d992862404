//! The state of every tool, for `wasmify doctor`.

use anyhow::Result;
use serde::Serialize;
use which::which;

use super::install::{optional, zig};
use super::rust::{Rust, Std};
use super::store::Store;
use super::{INSTALL, libc};

#[derive(Serialize)]
pub struct ToolStatus {
    pub name: &'static str,
    pub purpose: &'static str,
    pub required: bool,
    /// `None` when the tool is missing.
    pub version: Option<String>,
    /// Why it is missing, and what to do.
    pub problem: Option<String>,
}

/// A tool's name and its purpose.
type About = (&'static str, &'static str);

struct Tools {
    install: bool,
    tools: Vec<ToolStatus>,
}

impl Tools {
    /// Adds a tool that the user has to install.
    fn given(&mut self, (name, purpose): About, version: Result<String, String>) {
        let (problem, version) = (version.clone().err(), version.ok());
        self.tools.push(ToolStatus { name, purpose, required: true, version, problem });
    }

    /// Adds a tool that wasmify installs, after installing it if that is wanted and it is missing.
    fn pinned(
        &mut self,
        (name, purpose): About,
        version: impl Fn() -> Option<String>,
        install: impl FnOnce() -> Result<()>,
    ) -> &mut ToolStatus {
        let mut problem = INSTALL.to_owned();
        if self.install && version().is_none() {
            crate::console::progress(format_args!("Installing {name}"));
            problem = match install() {
                Ok(()) => "it was installed, but cannot be used".to_owned(),
                Err(error) => format!("cannot install it: {error:#}"),
            };
        }
        let version = version();
        let problem = version.is_none().then_some(problem);
        self.tools.push_mut(ToolStatus { name, purpose, required: true, version, problem })
    }
}

/// Looks for every tool, after installing those that are missing if `install` is set.
pub fn status(install: bool) -> Result<Vec<ToolStatus>> {
    let store = &Store::open()?;
    let mut found = Tools { install, tools: Vec::new() };

    let rust = Rust::find().map_err(|error| format!("{error:#}"));
    let version = rust.as_ref().map(|rust| rust.version.clone()).map_err(String::clone);
    found.given(("rustc", "compiles the guest crate"), version);
    let cc = which("cc").map(|_| "system".to_owned());
    let cc = cc.map_err(|_| "install your system's C compiler".to_owned());
    found.given(("cc", "links build scripts"), cc);

    let pinned = || zig::VERSION.to_owned();
    let about = ("zig", "compiles C and C++ to wasm");
    found.pinned(about, || zig::find(store).map(|_| pinned()), || zig::install(store));
    let about = ("wasi-libc", "the guest's C library");
    found.pinned(about, || libc::find(store).map(|_| pinned()), || libc::install(store));
    if let Ok(rust) = &rust {
        let about = ("rust-std", "the guest's Rust library");
        let version = || rust.std(store).map(|_| rust.version.clone());
        let std = found.pinned(about, version, || rust.install_std(store, Std::ForC).map(drop));
        if let Some(problem) = &mut std.problem {
            *problem = format!("{} is missing: {problem}", rust.missing_std(store));
        }
    }

    let mut extra = |about, find: fn(&Store) -> Option<super::Installed>, get: fn(&Store) -> _| {
        let version = || find(store).map(|tool| tool.version.to_owned());
        found.pinned(about, version, || get(store)).required = false;
    };
    let about = ("simde", "speed: maps SSE and NEON onto wasm SIMD");
    extra(about, optional::simde, optional::install_simde);
    let about = ("libclang", "for C folders and bindgen");
    extra(about, optional::libclang, optional::install_libclang);
    extra(("cmake", "for crates that build with it"), optional::cmake, optional::install_cmake);
    Ok(found.tools)
}
