//! Plans, builds, checks and removes drop-ins.
//!
//! A *drop-in* is a generated crate with the name and the API of a `-sys` crate, its *original*,
//! whose C it runs in a sandbox.
//!
//! - `plan` finds the packages to patch, and `linkers` the C of other crates that would break.
//! - `manifest` writes a drop-in's manifest and build script.
//! - `wrappers` copies a wrapper that needs an edit, and `plugins` a crate whose C extends the library.
//! - `neighbours` handles patched crates on disk that depend on each other.
//! - `recorded` builds a drop-in again for an update.
//! - `check` is the part of `wasmify check` for drop-ins, and `removal` undoes a patch.

pub mod check;
pub mod linkers;
mod manifest;
pub mod neighbours;
pub mod plan;
pub mod plugins;
pub mod recorded;
pub mod removal;
pub mod wrappers;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::Package;
use cargo_metadata::semver::Version;
use wasmify_wit::recipe::{self, Recipe, Superseded};

use crate::backend::Backend;
use crate::config::{Config, Request};
use crate::files::Files;
use crate::guest_build::resolve::Plugin;
use crate::output::Output;
use crate::output::record::{self, Kind, Original, Patched, Record};
use crate::output::stamp::Stamp;
use crate::source::{Spec, Wanted, name};
use crate::{build, console, project};

/// A drop-in on disk.
pub struct DropIn {
    pub folder: PathBuf,
    pub record: Record,
    pub patched: Patched,
}

/// A crate as the command line names it.
#[derive(Clone)]
pub struct CrateArg {
    pub name: String,
    pub version: Option<Version>,
}

/// One version of a crate, to be patched.
#[derive(Clone)]
pub struct PatchTarget {
    pub package: Package,
    pub spec: Spec,
    pub folder: PathBuf,
    pub patched: Patched,
    /// Whether the project already uses an earlier drop-in for it.
    pub in_place: bool,
    /// How many packages it depends on, which is more than any of those does.
    pub height: usize,
}

/// The drop-ins in a workspace's folder for them.
pub fn drop_ins(root: &Path) -> Result<Vec<DropIn>> {
    let mut found = Vec::new();
    for folder in project::patched_folders(root) {
        if record::kind(&folder)? == Some(Kind::DropIn)
            && let Some(mut record) = record::read::<Record>(&folder)?
        {
            found.push(DropIn { patched: record.patch.take().unwrap_or_default(), record, folder });
        }
    }
    Ok(found)
}

impl Patched {
    /// Builds the drop-in's files, without writing them.
    pub fn compile(
        &self,
        root: &Path,
        krate: &str,
        (spec, plugins): (&Spec, &[Plugin]),
        folder: &Path,
        backend: Option<Backend>,
        config: &Config,
    ) -> Result<(Record, Files)> {
        let Recipe {
            build,
            drop_in: recipe::DropIn { without, superseded, functions, notice, .. },
            ..
        } = config.recipe(krate)?;
        let was_bundled = build.features.iter().all(|it| self.features.contains(it));
        if let Some(Superseded { by, because }) = superseded.filter(|_| !was_bundled) {
            console::warn(format_args!(
                "patched, {krate} always uses the library that it bundles, and never the system's. \
                 That may be a step back: {because}. To avoid it, move to {by}"
            ));
        }
        notice.iter().for_each(console::warn);
        let view = neighbours::View::of(root, spec)?;
        let request = Request {
            spec: view.spec.clone(),
            name: None,
            out: Some(folder.to_owned()),
            publishable: false,
            features: self.features.iter().filter(|it| !without.contains(it)).cloned().collect(),
            default_features: false,
            backend,
        };
        let output = Output::new(folder)?;
        let mut built =
            build::drop_in(&request, config, &output, &config.patch(krate).settings(), plugins)?;
        let mut original =
            built.original.take().context("the build has lost the crate's manifest")?;
        view.relink(root, &mut original.0)?;
        let opens_files = functions
            .values()
            .flat_map(|it| it.cases.iter().flatten().chain([it]))
            .any(|it| it.opens.is_some());
        manifest::write(
            &original,
            &built.record,
            &self.features,
            opens_files,
            &output,
            &mut built.files,
        )?;
        built.record.stamp = self.stamp(root, krate, config)?;
        Ok((built.record, built.files))
    }

    fn stamp(&self, root: &Path, krate: &str, config: &Config) -> Result<Stamp> {
        let folder = match &self.original {
            Original::Path(path) => Some(root.join(path)),
            Original::Registry | Original::Elsewhere => None,
        };
        Stamp::new(krate, config, &config.as_written("patches", krate), folder.as_deref())
    }
}

impl CrateArg {
    pub fn parse(text: &str) -> Result<CrateArg> {
        let (krate, version) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        Ok(match Spec::registry(krate, version)? {
            Spec::Registry { name, version: Wanted::Exactly(it) } => {
                CrateArg { name, version: Some(it) }
            }
            _ => CrateArg { name: krate.to_owned(), version: None },
        })
    }

    pub fn matches(&self, krate: &str, version: &Version) -> bool {
        name::fold(krate) == name::fold(&self.name)
            && self.version.as_ref().is_none_or(|own| own.cmp_precedence(version).is_eq())
    }
}

impl std::fmt::Display for CrateArg {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}`", self.name)?;
        self.version.iter().try_for_each(|version| write!(f, " {version}"))
    }
}
