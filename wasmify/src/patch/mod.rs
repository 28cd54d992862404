//! `wasmify patch`: puts a crate with the same API in the place of a `-sys` crate, and undoes that.

pub mod check;
mod linkers;
mod manifest;
mod plan;
mod recorded;
mod removal;
pub mod sources;
mod tokens;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::Package;
use cargo_metadata::semver::Version;
use serde::{Deserialize, Serialize};

pub use self::manifest::script_lines;
pub use self::recorded::Recorded;
use crate::cli::{Backend, PatchArgs};
use crate::config::{Config, Request};
use crate::freshness::Stamp;
use crate::output::{Files, Output, relative, runtime};
use crate::project::replacement::{self, Undo};
use crate::project::transaction::Transaction;
use crate::project::{self, Project};
use crate::record::{self, Record};
use crate::source::{Spec, Wanted, name};
use crate::update::{self, Update};
use crate::{build, console};

/// The part of a drop-in's record that says how it stands to its project.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Patched {
    /// The features that the project had turned on.
    features: Vec<String>,
    /// The options with which cargo finds the crate in the project.
    options: Vec<String>,
    original: Original,
    undo: Undo,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Original {
    #[default]
    Registry,
    /// From the workspace's root.
    Path(PathBuf),
    /// Git or another registry, where only cargo can find it.
    Elsewhere,
}

/// A drop-in on disk.
struct DropIn {
    folder: PathBuf,
    record: Record,
    patched: Patched,
}

/// A crate as the command line names it.
struct Named {
    name: String,
    version: Option<Version>,
}

/// One version of a crate, to be patched.
struct Target {
    package: Package,
    spec: Spec,
    folder: PathBuf,
    patched: Patched,
    /// An earlier drop-in is in its place already.
    in_place: bool,
}

pub fn run(args: PatchArgs) -> Result<()> {
    console::start();
    let root = project::root()?;
    let named = args.crates.iter().map(|it| Named::parse(it)).collect::<Result<Vec<_>>>()?;
    if args.undo {
        return removal::undo(&root, &named);
    }
    let config = Config::of_project(&root)?;
    let mut targets = Vec::new();
    for krate in &named {
        for target in plan::targets(&root, krate, &args.cargo_options(), &named)? {
            if !targets.iter().any(|other: &Target| other.folder == target.folder) {
                targets.push(target);
            }
        }
    }
    // All that takes long comes before the first change to the project.
    let (mut built, mut update) = (Vec::new(), Update::default());
    for Target { package, spec, folder, patched, .. } in &targets {
        let (krate, earlier) = (&*package.name, record::read::<Record>(folder)?);
        let backend = args.backend.or(config.patch(krate).backend).or(config.stated_backend);
        let backend = backend.or(earlier.as_ref().map(|record| record.backend));
        let (mut record, files) = patched.compile(&root, krate, spec, folder, backend, &config)?;
        let runtime = runtime::locate(folder);
        if update::is_due(&runtime)? {
            update.move_runtime(&runtime);
            if let Some(Patched { undo, .. }) = earlier.and_then(|record| record.patch) {
                record.patch = Some(Patched { undo, ..patched.clone() });
                update.include(folder, Output::new(folder)?.seal(&record, files.clone())?);
            }
        }
        built.push((record, files));
    }
    let updated = update.apply()?;

    let mut transaction = Transaction::default();
    transaction.watch(&root.join("Cargo.lock"))?;
    let mut new = removal::NewFolders::default();
    let mut summary = String::new();
    for (target, (record, files)) in targets.into_iter().zip(built) {
        new.watch(&target.folder);
        summary += &install(&root, target, record, files, &mut transaction)?;
    }
    transaction.commit();
    new.keep();
    updated.commit();
    console::result(&format!(
        "{summary}`cargo build` now runs that C in a sandbox. Add `wasmify check` to your CI.\n"
    ))
}

/// Writes the drop-in and makes cargo use it. Returns what to tell the user.
fn install(
    root: &Path,
    target: Target,
    mut record: Record,
    files: Files,
    transaction: &mut Transaction,
) -> Result<String> {
    let Target { package, folder, patched, in_place, .. } = target;
    let output = Output::new(&folder)?;
    if !in_place {
        let earlier = record::read::<Record>(&folder)?.and_then(|it| it.patch).unwrap_or_default();
        replacement::undo(root, &folder, &earlier.undo, transaction)?;
    }
    record.patch = Some(patched.clone());
    output.publish(&output.seal(&record, files.clone())?)?;
    let project = Project::reload(root, &patched.options)?;
    if !in_place {
        let remember = |undo| {
            record.patch = Some(Patched { undo, ..patched.clone() });
            output.publish(&output.seal(&record, files.clone())?).map(drop)
        };
        replacement::replace(&project, &patched.options, &package, &folder, transaction, remember)?;
    }

    let (all, shown) = (record.functions.len(), relative(&folder, root));
    let unmapped = record.functions.iter().filter(|it| !it.bound).count();
    let (Package { name, version, .. }, shown) = (package, shown.display());
    let mut summary =
        format!("{name} {version} is patched, in {shown}, on the {} back end\n", record.backend);
    writeln!(summary, "  {} of {all} functions have a shim", all - unmapped)?;
    if unmapped > 0 {
        writeln!(
            summary,
            "  a program that reaches another does not link; `wasmify inspect {shown}` says why"
        )?;
    }
    Ok(summary)
}

/// The drop-ins in a workspace's folder for them.
fn drop_ins(root: &Path) -> Result<Vec<DropIn>> {
    #[derive(Deserialize)]
    struct Sort {
        patch: Option<serde::de::IgnoredAny>,
    }

    let mut found = Vec::new();
    for folder in project::patched_folders(root) {
        if record::read::<Sort>(&folder)?.is_some_and(|sort| sort.patch.is_some())
            && let Some(mut record) = record::read::<Record>(&folder)?
        {
            found.push(DropIn { patched: record.patch.take().unwrap_or_default(), record, folder });
        }
    }
    Ok(found)
}

impl Patched {
    /// Builds the drop-in's files, without writing them.
    fn compile(
        &self,
        root: &Path,
        krate: &str,
        spec: &Spec,
        folder: &Path,
        backend: Option<Backend>,
        config: &Config,
    ) -> Result<(Record, Files)> {
        let without = config.recipe(krate)?.drop_in.without;
        let request = Request {
            spec: spec.clone(),
            name: None,
            out: Some(folder.to_owned()),
            publishable: false,
            features: self.features.iter().filter(|it| !without.contains(it)).cloned().collect(),
            default_features: false,
            backend,
        };
        let output = Output::new(folder)?;
        let mut built = build::drop_in(&request, config, &output, &config.patch(krate).settings())?;
        let original = built.original.take().context("the build has lost the crate's manifest")?;
        manifest::write(&original, &built.record, &self.features, &output, &mut built.files)?;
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

impl Named {
    fn parse(text: &str) -> Result<Named> {
        let (krate, version) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        Ok(match Spec::registry(krate, version)? {
            Spec::Registry { name, version: Wanted::Exactly(it) } => {
                Named { name, version: Some(it) }
            }
            _ => Named { name: krate.to_owned(), version: None },
        })
    }

    fn matches(&self, krate: &str, version: &Version) -> bool {
        name::fold(krate) == name::fold(&self.name)
            && self.version.as_ref().is_none_or(|own| own.cmp_precedence(version).is_eq())
    }
}

impl std::fmt::Display for Named {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}`", self.name)?;
        self.version.iter().try_for_each(|version| write!(f, " {version}"))
    }
}
