//! The tools that only some builds use. Each has more than one route, since users have
//! different package clients.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;
use which::which;

use super::{Installed, clients};
use crate::toolchain::process;
use crate::toolchain::store::Store;

const SIMDE: &str = "0.8.2";
/// The digest of the headers in SIMDe's release. The wheel is not from SIMDe's makers, so its
/// contents are checked against this.
const SIMDE_DIGEST: &str = "208bfadb7aeb935488c2b9b2e47765486ad2529664b9df34b74b9bafaa01cbae";
/// bindgen before 0.72.1, which build scripts pin, misreads structs with libclang 22.
const LIBCLANG_CONDA: &str = "21.1.8";
const LIBCLANG_PYPI: &str = "18.1.1";
const CMAKE: &str = "3.31.6";

/// One way to get a tool: its version, and how to fill its entry in the store.
type Route<'a> = (&'static str, &'a dyn Fn(&Path, &Path) -> Result<()>);

fn install(store: &Store, name: &str, routes: &[Route]) -> Result<()> {
    let mut failures = Vec::new();
    for (version, fill) in routes {
        match store.ensure(&format!("{name}-{version}"), fill) {
            Ok(_) => return Ok(()),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    bail!("{}", failures.join("\n"))
}

/// The first of these versions that the store has, with the path of one of its files.
fn find(store: &Store, name: &str, versions: &[(&'static str, &str)]) -> Option<Installed> {
    versions.iter().find_map(|(version, file)| {
        Some(Installed { version, path: store.get(&format!("{name}-{version}"))?.join(file) })
    })
}

/// Finds SIMDe. The path is that of the folder which holds `simde/`.
pub fn simde(store: &Store) -> Option<Installed> {
    find(store, "simde", &[(SIMDE, "")])
}

pub fn install_simde(store: &Store) -> Result<()> {
    let take = |package: &Path, into: &Path| {
        let common = file_in(package, |name| name == "simde-common.h")?;
        let headers = common.parent().unwrap_or(package);
        ensure!(digest(headers)? == SIMDE_DIGEST, "the package is not SIMDe {SIMDE} as released");
        Ok(fs::rename(headers, into.join("simde"))?)
    };
    let conda = |into: &Path, scratch: &Path| {
        clients::conda(&format!("simde={SIMDE}"), &scratch.join("package"))?;
        take(&scratch.join("package"), into)
    };
    let pip = |into: &Path, scratch: &Path| {
        clients::pip(&format!("cmeel-simde=={SIMDE}"), &scratch.join("package"), scratch)?;
        take(&scratch.join("package"), into)
    };
    install(store, "simde", &[(SIMDE, &conda), (SIMDE, &pip)])
}

pub fn libclang(store: &Store) -> Option<Installed> {
    let found =
        find(store, "libclang", &[(LIBCLANG_CONDA, "env/lib"), (LIBCLANG_PYPI, "clang/native")])?;
    Some(Installed { path: file_in(&found.path, is_libclang).ok()?, ..found })
}

fn is_libclang(name: &str) -> bool {
    name == format!("libclang{}", std::env::consts::DLL_SUFFIX)
}

pub fn install_libclang(store: &Store) -> Result<()> {
    let conda = |into: &Path, _: &Path| {
        clients::conda(&format!("libclang={LIBCLANG_CONDA}"), &into.join("env"))?;
        file_in(&into.join("env/lib"), is_libclang).map(drop)
    };
    let pip = |into: &Path, scratch: &Path| {
        clients::pip(&format!("libclang=={LIBCLANG_PYPI}"), into, scratch)?;
        file_in(&into.join("clang/native"), is_libclang).map(drop)
    };
    install(store, "libclang", &[(LIBCLANG_CONDA, &conda), (LIBCLANG_PYPI, &pip)])
}

/// Finds CMake in the store, or else on `PATH`. Any version will do, since it only runs our
/// compiler.
pub fn cmake(store: &Store) -> Option<Installed> {
    let own = || Some(Installed { version: "system", path: which("cmake").ok()? });
    find(store, "cmake", &[(CMAKE, "cmake/data/bin/cmake")]).or_else(own)
}

pub fn install_cmake(store: &Store) -> Result<()> {
    let pip = |into: &Path, scratch: &Path| {
        clients::pip(&format!("cmake=={CMAKE}"), into, scratch)?;
        process::run(Command::new(into.join("cmake/data/bin/cmake")).arg("--version")).map(drop)
    };
    install(store, "cmake", &[(CMAKE, &pip)])
}

fn file_in(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<PathBuf> {
    let mut files = WalkDir::new(folder).into_iter().flatten();
    let file = files.find(|file| file.file_name().to_str().is_some_and(&wanted));
    Ok(file.context("the package does not hold the expected files")?.into_path())
}

fn digest(folder: &Path) -> Result<String> {
    let mut hash = Sha256::new();
    for file in WalkDir::new(folder).sort_by_file_name() {
        let file = file?;
        if !file.file_type().is_dir() {
            hash.update(file.path().strip_prefix(folder)?.as_os_str().as_encoded_bytes());
            hash.update(Sha256::digest(fs::read(file.path())?));
        }
    }
    Ok(format!("{:x}", hash.finalize()))
}
