//! Expands and compiles the crates of a guest.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cargo_metadata::{BuildScript, Message, Package, Target};
use wasmify_wit::recipe::Build;

use super::failure::Failure;
use super::graph::Graph;
use super::linux_retry::{self, FailedScript};
use super::{BuildFolder, failure, rustc_wrapper, shared_deps};
use crate::console::progress;
use crate::frontend::Crates;
use crate::toolchain::{TARGET, Toolchain};
use crate::{cache, cargo};

pub struct Compiler<'a> {
    guest: PathBuf,
    graph: &'a Graph,
    toolchain: &'a Toolchain,
    /// The folder that the recipe's paths are relative to.
    source_root: &'a Path,
    build: &'a Build,

    /// The progress lines shown so far.
    shown: BTreeSet<String>,
    /// The value of [`linux_retry::PACKAGES`].
    as_linux: String,
    /// What the last run of cargo has said.
    log: String,
    _lease: File,
}

pub struct Linked<'a> {
    pub wasm: Vec<u8>,
    /// The crates that were compiled for the guest, without the build dependencies.
    pub crates: Vec<&'a Package>,
    /// The files and folders that rustc read and that local build scripts say they read.
    pub inputs: Vec<PathBuf>,
    /// What the source's build script did.
    pub script: Option<BuildScript>,
    /// What cargo has said, with the compiler's warnings.
    pub log: String,
    /// The linker's map, which only a guest of sandboxed Rust has.
    pub map: String,
}

impl<'a> Compiler<'a> {
    pub fn new(
        build_folder: &BuildFolder,
        graph: &'a Graph,
        toolchain: &'a Toolchain,
        source_root: &'a Path,
        build: &'a Build,
    ) -> Result<Compiler<'a>> {
        let guest = build_folder.guest();
        cache::link_to_self(&guest.join(rustc_wrapper::NAME))?;
        let _lease = shared_deps::lease(&guest.join("target"), graph)?;
        let (shown, as_linux, log) = Default::default();
        Ok(Compiler { guest, graph, toolchain, source_root, build, shown, as_linux, log, _lease })
    }

    /// Builds the guest from the sources that the build folder now has.
    pub fn link(&mut self) -> Result<Linked<'a>> {
        let out = self.guest.join("target").join(TARGET).join("release");
        let format = "--message-format=json-render-diagnostics";
        let stdout = match self.graph.source().targets.iter().find(|it| is_only_cdylib(it)) {
            // Cargo does not pass a `cdylib` to the crates that depend on it. The rustc wrapper has
            // compiled it as an rlib, so it is passed by hand.
            Some(target) => {
                let library = out.join(format!("deps/lib{}.rlib", target.name.replace('-', "_")));
                let source = format!("source={}", library.display());
                self.cargo(&["rustc", "--lib", format], &["--", "--extern", &source])?
            }
            None => self.cargo(&["build", format], &[])?,
        };
        let (mut compiled, mut script) = (BTreeSet::new(), None);
        for message in Message::parse_stream(stdout.as_bytes()).flatten() {
            match message {
                Message::CompilerArtifact(it)
                    if it.filenames.iter().any(|f| f.starts_with(&out)) =>
                {
                    compiled.insert(it.package_id);
                }
                Message::BuildScriptExecuted(it) if it.package_id == self.graph.source().id => {
                    script = Some(it);
                }
                _ => {}
            }
        }
        let wasm = fs::read(out.join("wasmify_guest.wasm")).context("cargo wrote no module")?;
        let crates = self.graph.packages().filter(|p| compiled.contains(&p.id)).collect();
        let inputs =
            prerequisites(&fs::read_to_string(out.join("wasmify_guest.d")).unwrap_or_default());
        let map = fs::read_to_string(out.join("deps/wasmify_guest.map")).unwrap_or_default();
        Ok(Linked { wasm, crates, inputs, script, map, log: std::mem::take(&mut self.log) })
    }

    /// The error for a crate that has compiled no C, whose message starts with `finding`.
    pub fn lacks_library(&self, finding: &str) -> Failure {
        failure::lacks_library(finding, self.graph)
    }

    fn cargo(&mut self, args: &[&str], rustc_args: &[&str]) -> Result<String> {
        let mut command = self.toolchain.cargo(&self.guest, self.source_root, self.build)?;
        command.env("RUSTC_WRAPPER", self.guest.join(rustc_wrapper::NAME));
        command.args(args).arg("--release").args(rustc_args);
        command.env(linux_retry::PACKAGES, &self.as_linux);
        let run = cargo::run(&mut command, |line| self.shown.insert(line.to_owned()))?;
        if !run.succeeded {
            if let Some(failed) = FailedScript::find(&run.log)
                && !self.as_linux.split(' ').any(|package| package == failed.package)
            {
                let package = failed.package;
                progress(format_args!(
                    "The build script of {package} fails for WebAssembly; telling it that this is Linux"
                ));
                failed.wrap().context("cannot wrap the build script")?;
                self.as_linux += &format!(" {package} ");
                return self.cargo(args, rustc_args);
            }
            let log = self.guest.join("cargo.log");
            fs::write(&log, &run.log)?;
            let mut failure = failure::explain(&run.log, self.graph);
            failure.message += &format!("\nCargo's whole output is in {}", log.display());
            bail!(failure);
        }
        self.log = run.log;
        Ok(run.stdout)
    }
}

impl Crates for Compiler<'_> {
    fn expand(&mut self, krate: &str) -> Result<String> {
        // This uses the profile and the environment of `link`, which therefore reuses the compiled
        // C.
        self.cargo(&["rustc", "--lib", "--package", krate], &["--", rustc_wrapper::EXPAND])
    }

    fn dependency(&self, krate: &str, extern_name: &str) -> Option<String> {
        self.graph.dependency(krate, extern_name).map(|package| package.id.repr.clone())
    }

    fn edition(&self, krate: &str) -> u32 {
        let edition = self.graph.package(krate).map(|package| package.edition.as_str());
        edition.and_then(|year| year.parse().ok()).unwrap_or(2024)
    }
}

fn is_only_cdylib(target: &Target) -> bool {
    target.is_cdylib() && !target.is_lib() && !target.is_rlib()
}

/// The paths after the colon of a rule for make, in which a backslash keeps a space.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let rule = rule.replace("\\ ", "\0");
    let paths = rule.split([' ', '\n']).skip(1).filter(|path| !path.is_empty());
    paths.map(|path| path.replace('\0', " ").into()).collect()
}
