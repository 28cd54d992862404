//! The user's project, which is a cargo workspace: its dependency graph, and edits to its
//! manifests.
//!
//! - `manifest` edits a TOML file and keeps its comments and layout, and `entry` lists a crate in one.
//! - `replacement` makes a generated crate take a dependency's place, and undoes that.
//! - `pin` keeps `cargo update` from dropping a `[patch]` entry.
//! - `members` keeps folders out of a workspace whose `members` has wildcards.
//! - `vendor` copes with a project whose sources are vendored.
//! - `program` has the crates that are really linked, and `verify` builds and links them.
//! - `lock` remembers the locked versions that a replacement has displaced.
//! - `overlay` lets cargo resolve the project as it would be after a change.

pub mod entry;
pub mod lock;
pub mod manifest;
pub mod members;
pub mod overlay;
pub mod pin;
pub mod program;
pub mod replacement;
pub mod vendor;
pub mod verify;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{Metadata, Node, NodeDep, Package, PackageId};

use crate::cargo::{self, metadata};
use crate::files;
use crate::source::{name, tree};

/// Where the crates that stand in for dependencies go, from the workspace's root.
pub const PATCHED: &str = "sandboxes/patched";

/// The start of the option that names a target.
const TARGET: &str = "--target=";

/// The most packages that are updated to make room for a generated crate's dependencies.
const MAX_UPDATES: usize = 16;

/// A workspace, as cargo resolves it.
pub struct Project {
    pub root: PathBuf,
    /// The folder whose manifest and lock file cargo has read: `root`, or its place in an overlay.
    pub resolved_in: PathBuf,
    metadata: Metadata,
}

/// The root of the workspace that holds the current folder.
pub fn root() -> Result<PathBuf> {
    let args = ["locate-project", "--workspace", "--message-format", "plain"];
    let run = cargo::query(Path::new("."), &args)?;
    ensure!(
        run.succeeded,
        "cargo cannot open a project here; run this in a cargo project\n{}",
        cargo::errors(&run.log)
    );
    Ok(Path::new(run.stdout.trim_end()).parent().context("cargo names no manifest")?.to_owned())
}

/// What a workspace has in [`PATCHED`], in a fixed order.
pub fn patched_folders(root: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> = files::children(&root.join(PATCHED)).collect();
    folders.sort();
    folders
}

impl Project {
    /// Resolves the workspace with these of cargo's options for features and targets. That may write
    /// its lock file. The target is this machine unless there is a `--target=`, which may be `all`.
    pub fn load(root: &Path, options: &[String]) -> Result<Project> {
        let (targets, mut args): (Vec<_>, Vec<_>) =
            options.iter().map(String::as_str).partition(|it| it.starts_with(TARGET));
        let host = targets.is_empty().then_some("host-tuple");
        let targets = targets.iter().map(|it| &it[TARGET.len()..]).chain(host);
        args.extend(targets.filter(|it| *it != "all").flat_map(|it| ["--filter-platform", it]));
        let mut project = Project::ask(root, &args)?;
        project.forget_pins();
        Ok(project)
    }

    /// Drops the dependencies that no target has, which cargo lists when it is asked for all.
    fn forget_pins(&mut self) {
        for node in self.metadata.resolve.iter_mut().flat_map(|it| &mut it.nodes) {
            for edge in &mut node.deps {
                edge.dep_kinds
                    .retain(|it| it.target.as_ref().is_none_or(|it| it.to_string() != pin::NEVER));
            }
            node.deps.retain(|edge| !edge.dep_kinds.is_empty());
            node.dependencies.retain(|id| node.deps.iter().any(|edge| edge.pkg == *id));
        }
        let members = &self.metadata.workspace_members;
        let used: BTreeSet<_> = self.below(members).into_iter().chain(members).cloned().collect();
        self.metadata.packages.retain(|it| used.contains(&it.id));
    }

    /// The members alone. This works while the dependencies cannot be resolved.
    pub fn members_only(root: &Path) -> Result<Project> {
        Project::ask(root, &["--no-deps"])
    }

    /// [`load`](Self::load) after an edit. It updates the locked packages that are too old for
    /// what the edit brings in.
    pub fn reload(root: &Path, features: &[String]) -> Result<Project> {
        let error = match Project::load(root, features) {
            Ok(project) => return Ok(project),
            Err(error) => error,
        };
        let (mut log, mut update) = (error.to_string(), vec!["update".to_owned()]);
        while let Some(name) = log.split("failed to select a version for `").nth(1) {
            let name = name.split('`').next().unwrap_or_default().to_owned();
            if update.contains(&name) || update.len() > MAX_UPDATES {
                break;
            }
            update.push(name);
            let run = vendor::query(root, &update.iter().map(String::as_str).collect::<Vec<_>>())?;
            if run.succeeded {
                return Project::load(root, features);
            }
            log = run.log;
        }
        Err(error)
    }

    fn ask(root: &Path, options: &[&str]) -> Result<Project> {
        let run = vendor::query(root, &[&["metadata", "--format-version", "1"], options].concat())?;
        if !run.succeeded {
            bail!("cargo cannot resolve {}\n{}", root.display(), cargo::errors(&run.log));
        }
        let metadata = serde_json::from_str(&run.stdout).context("cannot read cargo's metadata")?;
        Ok(Project { root: root.to_owned(), resolved_in: root.to_owned(), metadata })
    }

    pub fn packages(&self) -> impl Iterator<Item = &Package> {
        self.metadata.packages.iter()
    }

    pub fn members(&self) -> impl Iterator<Item = &Package> {
        self.packages().filter(|package| self.is_member(package))
    }

    /// The members that wasmify has not generated.
    pub fn own_packages(&self) -> Vec<&Package> {
        let is_generated = |package: &&Package| {
            metadata::root(package).ancestors().take(2).any(|it| it.join(tree::RECORD).exists())
        };
        self.members().filter(|package| !is_generated(package)).collect()
    }

    pub fn is_member(&self, package: &Package) -> bool {
        self.metadata.workspace_members.contains(&package.id)
    }

    /// Every version of a crate that is in the graph.
    pub fn named(&self, krate: &str) -> Vec<&Package> {
        self.packages().filter(|package| name::fold(&package.name) == name::fold(krate)).collect()
    }

    /// The package that cargo reads from this folder.
    pub fn at(&self, folder: &Path) -> Option<&Package> {
        let manifest = folder.join("Cargo.toml").canonicalize().ok()?;
        self.packages().find(|package| {
            package.source.is_none()
                && package.manifest_path.canonicalize().is_ok_and(|path| path == manifest)
        })
    }

    /// The features that are on in a package, for any of the workspace's targets.
    pub fn features(&self, package: &Package) -> Vec<String> {
        metadata::features(&self.metadata, package)
    }

    /// A package's direct dependencies, each with the name that its code has for it.
    pub fn direct(&self, package: &Package) -> Vec<(&NodeDep, &Package)> {
        let direct = self.node(&package.id).into_iter().flat_map(|node| &node.deps);
        direct.filter_map(|it| Some((it, self.packages().find(|p| p.id == it.pkg)?))).collect()
    }

    /// The packages that depend directly on this one. A pin does not count.
    pub fn dependents(&self, package: &Package) -> Vec<&Package> {
        let uses = |other: &&Package| self.dependencies(&other.id).any(|id| *id == package.id);
        self.packages().filter(uses).collect()
    }

    /// Whether `from` depends on `to`, directly or not.
    pub fn reaches(&self, from: &Package, to: &Package) -> bool {
        self.below([&from.id]).contains(&to.id)
    }

    /// All that these packages depend on, directly or not.
    pub fn below<'a>(
        &'a self,
        from: impl IntoIterator<Item = &'a PackageId>,
    ) -> BTreeSet<&'a PackageId> {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(from));
        while let Some(id) = pending.pop() {
            pending.extend(self.dependencies(id).filter(|id| seen.insert(*id)));
        }
        seen
    }

    fn dependencies(&self, id: &PackageId) -> impl Iterator<Item = &PackageId> {
        self.node(id).into_iter().flat_map(|node| &node.dependencies)
    }

    fn node(&self, id: &PackageId) -> Option<&Node> {
        metadata::node(&self.metadata, &id.repr)
    }
}
