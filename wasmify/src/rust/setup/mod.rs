//! Sets a project up for sandboxed Rust, and tells how it differs from its `wasmify.toml`.
//!
//! A package is *set up* when it depends on the runtime and its build script includes the hook.
//!
//! - `package` sets up one package.
//! - `attributes` adds and removes `#[sandbox]` on the items that `wasmify.toml` names.

pub mod attributes;

pub mod package;

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::marked::{Plan, sites};
use super::model::{Crate, Model};
use super::{entries, proxy};
use crate::cargo::metadata;
use crate::config::{Config, RustEntry};
use crate::output::freshness::Findings;
use crate::output::{hook, runtime};
use crate::project::Project;

/// A copy of `wasmify.toml` as it was at the last `init`.
pub const APPLIED: &str = "sandboxes/applied.toml";

pub fn own_entries<'a>(project: &Project, entries: &'a [RustEntry]) -> Vec<&'a RustEntry> {
    let others: Vec<_> =
        entries::of_dependencies(project, entries).into_values().flatten().collect();
    entries.iter().filter(|entry| !others.contains(entry)).collect()
}

/// How the project differs from what `init` would make of it, as far as these crates go.
pub fn disagreement(
    model: &'static Model,
    config: &Config,
    crates: &[&'static Crate],
) -> Result<Option<String>> {
    let root = &model.project.root;
    let applied = Config::load_if_present(&root.join(APPLIED))?;
    if let Some(entry) = config.rust.iter().find(|entry| !applied.rust.contains(entry)) {
        return Ok(Some(format!("{entry} in wasmify.toml is new or has changed")));
    } else if let Some(entry) = applied.rust.iter().find(|entry| !config.rust.contains(entry)) {
        return Ok(Some(format!("{entry} has left wasmify.toml")));
    } else if applied.backend != config.backend {
        return Ok(Some("the back end in wasmify.toml has changed".to_owned()));
    }
    let mut is_marked = false;
    for krate in crates {
        let marked = sites::find(krate);
        is_marked |= !marked.is_empty();
        for entry in own_entries(model.project, &config.rust) {
            if let Some(site) = sites::missing(&entry.sites(krate), &marked).first() {
                return Ok(Some(format!(
                    "{entry} in wasmify.toml names {}, which has no `#[sandbox]`",
                    site.def().location(site.range.start)
                )));
            }
        }
    }
    if is_marked && runtime::read_record(&hook::runtime_folder(root))?.is_none() {
        return Ok(Some("the project's runtime is missing".to_owned()));
    }
    proxy::disagreement(model.project, config)
}

/// The part of `wasmify check` for sandboxed Rust.
pub fn check(root: &Path, config: &Config, findings: &mut Findings) -> Result<()> {
    let is_set_up = root.join(APPLIED).exists();
    let members = Project::members_only(root)?;
    let mentions_runtime = |package: &&cargo_metadata::Package| {
        let files = crate::source::tree::files(metadata::root(package));
        let mut sources = files.filter(|path| path.extension().is_some_and(|it| it == "rs"));
        sources
            .any(|path| fs::read_to_string(path).is_ok_and(|text| text.contains("wasmify_runtime")))
    };
    if !is_set_up && config.rust.is_empty() && !members.own_packages().iter().any(mentions_runtime)
    {
        return Ok(());
    }
    let model = Model::new(Project::load(root, &[])?)?;
    let (mut all, mut problems) = (Vec::new(), Vec::new());
    for package in model.project.own_packages() {
        for krate in entries::crates_of(model, package)? {
            let plan = Plan::new(krate, sites::find(krate));
            findings.problems.extend(plan.problem());
            if !plan.sites.is_empty() && !package::is_set_up(package) {
                problems.push(format!(
                    "`{}` has sandboxed items, and is not set up for them",
                    package.name
                ));
            } else if !plan.sites.is_empty() && plan.problem().is_none() {
                findings.sandboxed.push(format!(
                    "{} has {} sandboxed items",
                    krate.files[0].path.display(),
                    plan.sites.len()
                ));
            }
            all.push(krate);
        }
    }
    if is_set_up || !config.rust.is_empty() {
        problems.extend(disagreement(model, config, &all)?);
    }
    let unknown = own_entries(model.project, &config.rust)
        .into_iter()
        .filter(|entry| all.iter().all(|it| entry.sites(it).is_empty()));
    findings.problems.extend(unknown.map(|entry| entry.not_found().to_string()));
    problems.extend(proxy::check(model.project, findings)?);
    findings.problems.extend(problems.into_iter().map(|why| format!("{why}; run `wasmify init`")));
    Ok(())
}
