//! The user's Rust compiler, and a standard library for wasm that matches it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use which::which;

use super::install::clients;
use super::store::Store;
use super::{TARGET, process, rustc, std_edits};
use crate::console::progress;
use crate::files::{self, mirror};

const STD_ENTRY: &str = "rust-std-";
/// Where `rust-src` puts the standard library.
const SOURCES: &str = "lib/rustlib/src/rust/library";

/// The two builds of the standard library.
#[derive(Clone, Copy, PartialEq)]
pub enum Std {
    /// For the thin layer of Rust around a C library. A panic aborts, so the module needs no
    /// exceptions.
    ForC,
    /// For sandboxed Rust. A panic unwinds, and it has the changes of `std_edits`.
    ForRust,
}

pub struct Rust {
    pub rustc: PathBuf,
    pub cargo: PathBuf,
    pub version: String,
    commit: String,
    sysroot: PathBuf,
}

impl Rust {
    /// Finds rustc and cargo by their real paths, because rustup's proxies would choose a toolchain
    /// again in each folder that they run in.
    pub fn find() -> Result<Self> {
        let rustc = PathBuf::from(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
        let sysroot = process::run(Command::new(&rustc).args(["--print", "sysroot"]))
            .context("Rust is missing; install it with rustup")?;
        let sysroot = PathBuf::from(sysroot.trim_end());
        let own = |name: &str| Some(sysroot.join("bin").join(name)).filter(|file| file.is_file());
        let rustc = own("rustc").unwrap_or(rustc);
        let cargo = own("cargo").or_else(|| which("cargo").ok());
        let cargo = cargo.context("cargo is missing; install it with rustup")?;
        let report = process::run(Command::new(&rustc).arg("-vV"))?;
        let field = |name| report.lines().find_map(|line| line.strip_prefix(name));
        let version = field("release: ").context("`rustc -vV` names no release")?.to_owned();
        let commit = field("commit-hash: ").unwrap_or("unknown").chars().take(9).collect();
        Ok(Self { rustc, cargo, version, commit, sysroot })
    }

    pub fn description(&self) -> String {
        format!("{} ({})", self.version, self.commit)
    }

    fn entry(&self) -> String {
        format!("{STD_ENTRY}{}-{}-{}", self.version, self.commit, std_digest())
    }

    /// The sysroot of the guest's target.
    pub fn std(&self, store: &Store) -> Option<PathBuf> {
        store.get(&self.entry())
    }

    /// Names the missing library, and the reason if rustc has changed since the last install.
    pub fn missing_std(&self, store: &Store) -> String {
        let names = store.names();
        let what = "Rust's standard library for guests";
        let versions = names.iter().filter_map(|it| it.strip_prefix(STD_ENTRY)?.split('-').next());
        match versions.max().filter(|old| !self.version.starts_with(old)) {
            Some(old) => {
                format!("{what} (built for rustc {old}, but rustc is now {})", self.description())
            }
            None => what.to_owned(),
        }
    }

    /// Gives the sysroot, which it builds if it is missing.
    pub fn install_std(&self, store: &Store, std: Std) -> Result<PathBuf> {
        let entry = self.entry() + if std == Std::ForRust { "-unwinding" } else { "" };
        store.ensure(&entry, |sysroot, scratch| {
            let mut library = self.sources(store)?;
            if std == Std::ForRust {
                progress("Compiling the standard library for sandboxed Rust, once");
                let mut edited = std_edits::edited(&library, &self.version)?;
                edited.insert("Cargo.lock".into(), files::read(&library.join("Cargo.lock"))?);
                mirror::write(Some(&library), &scratch.join("library"), &edited)?;
                library = scratch.join("library");
            }
            self.build(&library, std, sysroot, scratch)
        })
    }

    /// The folder with the sources of the standard library. conda-forge comes before rustup because
    /// it touches nothing outside the cache, and works where only package registries are in reach.
    fn sources(&self, store: &Store) -> Result<PathBuf> {
        let own = self.sysroot.join(SOURCES);
        if own.is_dir() {
            return Ok(own);
        }
        let fetched = store.ensure(&format!("rust-src-{}", self.version), |into, scratch| {
            clients::conda(&format!("rust-src={}", self.version), &scratch.join("source"))?;
            Ok(fs::rename(scratch.join("source").join(SOURCES), into.join("library"))?)
        });
        let Err(refusal) = fetched else { return fetched.map(|it| it.join("library")) };
        let added = process::run(Command::new("rustup").args(["component", "add", "rust-src"]));
        ensure!(
            own.is_dir(),
            "it is built from the sources of Rust {}: install `rust-src` with rustup or from your \
             system's packages\n{refusal:#}\n{}",
            self.version,
            added.map_or_else(|error| format!("{error:#}"), |_| "rustup has another Rust".into())
        );
        Ok(own)
    }

    fn build(&self, library: &Path, std: Std, sysroot: &Path, scratch: &Path) -> Result<()> {
        rustc::write_target(&self.rustc, sysroot, std == Std::ForRust)?;
        let mut flags = vec![
            "-Zforce-unstable-if-unmarked".to_owned(),
            "-Cembed-bitcode=yes".to_owned(),
            "-Adeprecated".to_owned(),
            format!("--remap-path-prefix={}=/rustc/library", library.display()),
        ];
        for folder in registry_folders() {
            flags.push(format!("--remap-path-prefix={}=/rustc/deps", folder.display()));
        }
        let mut cargo = self.cargo_in(library, &scratch.join("target"), &flags);
        cargo.envs(rustc::variables(&self.rustc, sysroot, scratch)?);
        cargo.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_DEFAULT_LIB_METADATA", "wasmify");
        cargo.args(["build", "--release", "--locked", "--quiet"]);
        if std == Std::ForRust {
            cargo.arg("--features=std/panic-unwind");
        }
        process::run(cargo.args(["-p", "std", "-p", "panic_abort", "-p", "proc_macro"]))?;

        let into = sysroot.join("lib/rustlib").join(TARGET).join("lib");
        fs::create_dir_all(&into)?;
        for file in fs::read_dir(scratch.join("target").join(TARGET).join("release/deps"))? {
            let file = file?;
            if file.path().extension().is_some_and(|end| end == "rlib" || end == "rmeta") {
                fs::rename(file.path(), into.join(file.file_name()))?;
            }
        }
        Ok(())
    }

    /// A cargo command for the guest, to which the caller adds [`rustc::variables`]. The variables
    /// set here override the user's `.cargo/config.toml`.
    pub fn cargo_in(&self, folder: &Path, target_dir: &Path, rustflags: &[String]) -> Command {
        let mut cargo = process::isolated(&self.cargo);
        cargo.current_dir(folder);
        cargo.env("CARGO_TARGET_DIR", target_dir).env("CARGO_BUILD_BUILD_DIR", target_dir);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f")).envs([
            ("CARGO_BUILD_TARGET", TARGET),
            ("CARGO_INCREMENTAL", "0"),
            ("CARGO_PROFILE_RELEASE_DEBUG", "false"),
            ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "3"),
            ("CARGO_PROFILE_RELEASE_STRIP", "debuginfo"),
            ("RUSTC_WORKSPACE_WRAPPER", ""),
            ("RUSTC_WRAPPER", ""),
        ]);
        cargo
    }
}

/// A digest of everything that decides the standard library's bytes, apart from the version of
/// Rust.
pub fn std_digest() -> String {
    let recipe = [include_str!("rust.rs"), include_str!("rustc.rs"), include_str!("std_edits.rs")];
    crate::digest::of_bytes(recipe.concat().as_bytes())[..12].to_owned()
}

/// The folders that cargo unpacks crates into, the more specific last. Their names depend on the
/// machine and on the registry's mirror, so they must not reach a module.
pub fn registry_folders() -> Vec<PathBuf> {
    let Some(home) = crate::cargo::home() else {
        return Vec::new();
    };
    let registries = ["registry/index", "registry/src"].map(|dir| fs::read_dir(home.join(dir)));
    let names = registries.into_iter().flatten().flatten().flatten();
    let mut folders: Vec<_> =
        names.map(|e| home.join("registry/src").join(e.file_name())).collect();
    folders.push(home);
    // A compiler that is given a relative path sees the folder with its links resolved.
    folders.extend(folders.iter().filter_map(|f| f.canonicalize().ok()).collect::<Vec<_>>());
    folders.sort();
    folders.dedup();
    folders
}
