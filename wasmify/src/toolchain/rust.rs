//! The user's Rust compiler, and a standard library for wasm that matches it.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::install::clients;
use super::store::Store;
use super::{TARGET, process};

const STD_ENTRY: &str = "rust-std-";

pub struct Rust {
    pub rustc: PathBuf,
    pub cargo: PathBuf,
    pub version: String,
    commit: String,
    sysroot: PathBuf,
}

pub enum Std {
    /// In rustc's own sysroot.
    Shipped,
    /// In this sysroot of ours.
    Built(PathBuf),
}

impl Std {
    pub fn origin(&self) -> &'static str {
        match self {
            Std::Shipped => "prebuilt",
            Std::Built(_) => "from source",
        }
    }
}

impl Rust {
    /// The programs are named by their real paths: rustup's proxies would choose a toolchain anew
    /// in each folder that they run in.
    pub fn find() -> Result<Self> {
        let rustc = PathBuf::from(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
        let sysroot = process::run(Command::new(&rustc).args(["--print", "sysroot"]))
            .context("Rust is missing; install it with rustup")?;
        let sysroot = PathBuf::from(sysroot.trim_end());
        let own = |name: &str| Some(sysroot.join("bin").join(name)).filter(|file| file.is_file());
        let rustc = own("rustc").unwrap_or(rustc);
        let cargo = own("cargo").or_else(|| process::on_path("cargo"));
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
        format!("{STD_ENTRY}{}-{}", self.version, self.commit)
    }

    pub fn std(&self, store: &Store) -> Option<Std> {
        let files = fs::read_dir(library_folder(&self.sysroot)).into_iter().flatten().flatten();
        if files.into_iter().any(|file| file.file_name().to_string_lossy().starts_with("libstd-")) {
            return Some(Std::Shipped);
        }
        store.get(&self.entry()).map(Std::Built)
    }

    /// Names the missing library, and the reason if rustc has changed since the last install.
    pub fn missing_std(&self, store: &Store) -> String {
        let names = store.names();
        let what = format!("Rust's standard library for {TARGET}");
        match names.iter().filter_map(|name| name.strip_prefix(STD_ENTRY)).max() {
            Some(old) => {
                format!("{what} (built for rustc {old}, but rustc is now {})", self.description())
            }
            None => what,
        }
    }

    /// Building comes before rustup because it touches nothing outside the cache, and works where
    /// only package registries are in reach.
    pub fn install_std(&self, store: &Store) -> Result<()> {
        if clients::conda_client().is_some() {
            let built =
                store.ensure(&self.entry(), |sysroot, scratch| self.build(sysroot, scratch));
            return built.map(drop).with_context(|| {
                format!("cannot build it from source; run `rustup target add {TARGET}` instead")
            });
        }
        let Some(rustup) = process::on_path("rustup") else {
            bail!("that needs rustup or micromamba; your system may also have a package of it");
        };
        process::run(Command::new(rustup).args(["target", "add", TARGET])).map(drop)
    }

    fn build(&self, sysroot: &Path, scratch: &Path) -> Result<()> {
        let prefix = scratch.join("source");
        clients::conda(&format!("rust-src={}", self.version), &prefix)?;
        let library = prefix.join("lib/rustlib/src/rust/library");
        let mut flags = vec![
            "-Zforce-unstable-if-unmarked".to_owned(),
            "-Cembed-bitcode=yes".to_owned(),
            format!("--remap-path-prefix={}=/rustc/library", library.display()),
        ];
        for folder in registry_folders() {
            flags.push(format!("--remap-path-prefix={}=/rustc/deps", folder.display()));
        }
        let mut cargo = self.cargo_in(&library, &scratch.join("target"), &flags);
        cargo.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_DEFAULT_LIB_METADATA", "wasmify");
        cargo.args(["build", "--release", "--locked", "--quiet"]);
        process::run(cargo.args(["-p", "std", "-p", "panic_abort", "-p", "proc_macro"]))?;

        let into = library_folder(sysroot);
        fs::create_dir_all(&into)?;
        for file in fs::read_dir(scratch.join("target").join(TARGET).join("release/deps"))? {
            let file = file?;
            if file.path().extension().is_some_and(|end| end == "rlib" || end == "rmeta") {
                fs::rename(file.path(), into.join(file.file_name()))?;
            }
        }
        Ok(())
    }

    /// Cargo for the wasm target. The variables also override the user's `.cargo/config.toml`.
    pub fn cargo_in(&self, folder: &Path, target_dir: &Path, rustflags: &[String]) -> Command {
        let mut cargo = process::isolated(&self.cargo);
        cargo.current_dir(folder).env("RUSTC", &self.rustc);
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

fn library_folder(sysroot: &Path) -> PathBuf {
    sysroot.join("lib/rustlib").join(TARGET).join("lib")
}

/// The folders that cargo unpacks crates into, the more specific last. Their names depend on the
/// machine and on the registry's mirror, so they must not reach a module.
pub fn registry_folders() -> Vec<PathBuf> {
    let Some(home) = crate::workspace::cargo::home() else {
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
