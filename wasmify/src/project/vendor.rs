//! Projects that keep their dependencies' sources in a folder, as `cargo vendor` makes it.
//!
//! That folder lacks the crates that a change brings in. Cargo reads the project's `.cargo/config.toml`
//! only if it runs inside the project, so it is run outside until the folder has been completed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{MetadataCommand, Package};

use super::pin::identity;
use crate::cargo::{self, Run, metadata};
use crate::files::children;
use crate::files::paths::shown;
use crate::source::tree;
use crate::{cache, console};

/// The file that `cargo vendor` adds to each crate.
const CHECKSUMS: &str = ".cargo-checksum.json";

/// A [query](cargo::query) that goes to the registry for what is not vendored.
pub fn query(root: &Path, args: &[&str]) -> Result<Run> {
    let run = cargo::query(root, args)?;
    if searched(&run).is_some() { outside(root, args) } else { Ok(run) }
}

/// A query that ignores the vendored sources.
pub fn outside(root: &Path, args: &[&str]) -> Result<Run> {
    let manifest = format!("--manifest-path={}", root.join("Cargo.toml").display());
    cargo::query(&cache::dir()?, &[args, &[&manifest]].concat())
}

/// The folder of vendored sources, if it lacks a crate that the project needs.
pub fn incomplete(root: &Path) -> Result<Option<PathBuf>> {
    Ok(searched(&cargo::query(root, &["tree", "--depth=0"])?))
}

/// Adds the crates that the vendored sources lack, and changes none that are there. `announce` gets
/// each new folder before it exists.
pub fn complete(root: &Path, mut announce: impl FnMut(&Path) -> Result<()>) -> Result<()> {
    let Some(vendor) = incomplete(root)? else { return Ok(()) };
    console::progress(format_args!("Adding the new dependencies to {}", shown(&vendor)));
    let scratch = tempfile::Builder::new().prefix(".wasmify-").tempdir_in(&vendor)?;
    let into = scratch.path().to_str().context("cargo cannot use a path that is not UTF-8")?;
    let run = outside(root, &["vendor", "--versioned-dirs", "--respect-source-config", into])?;
    ensure!(run.succeeded, "cargo cannot vendor the new dependencies\n{}", cargo::errors(&run.log));
    let present: BTreeSet<_> = children(&vendor).map(|it| identity(&it)).collect();
    for new in children(scratch.path()).filter(|it| !present.contains(&identity(it))) {
        let place = vendor.join(new.strip_prefix(scratch.path())?);
        announce(&place)?;
        fs::rename(&new, &place).with_context(|| format!("cannot write {}", place.display()))?;
    }
    Ok(())
}

pub fn holds(package: &Package) -> bool {
    metadata::root(package).join(CHECKSUMS).exists()
}

/// Whether a package is vendored, and has a file that differs from the registry's.
pub fn is_edited(root: &Path, package: &Package) -> Result<bool> {
    if !holds(package) {
        return Ok(false);
    }
    let run = outside(root, &["metadata", "--format-version=1", "--all-features"])?;
    ensure!(run.succeeded, "cargo cannot fetch {}\n{}", package.name, cargo::errors(&run.log));
    let published = MetadataCommand::parse(&run.stdout)?.packages;
    let Some(published) = published.iter().find(|it| it.id == package.id) else { return Ok(true) };
    let (ours, theirs) = (metadata::root(package), metadata::root(published));
    let differs = |file: PathBuf| {
        let name = file.strip_prefix(ours).unwrap_or(&file);
        fs::read(&file).ok() != fs::read(theirs.join(name)).ok()
    };
    // If cargo's global settings name the folder, there is nothing to compare with.
    Ok(ours == theirs || tree::files(ours).filter(|it| !it.ends_with(CHECKSUMS)).any(differs))
}

/// The folder in which a failed query has looked for a crate.
fn searched(run: &Run) -> Option<PathBuf> {
    let (_, rest) = run.log.split_once("location searched: directory source `")?;
    Some(rest.split_once("` (which is replacing")?.0.into())
}
