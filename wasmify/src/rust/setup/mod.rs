//! `wasmify init`: brings a project in line with its `wasmify.toml`.

pub mod attributes;
pub mod hook;
pub mod package;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::entries::{self, Entry};
use super::marked::{Plan, sites};
use super::model::{Crate, World};
use super::proxy;
use crate::check::Findings;
use crate::config::{self, Config};
use crate::console;
use crate::output::runtime;
use crate::project::transaction::Transaction;
use crate::project::{self, Project};
use crate::update::{self, Applied, Update};

const FOLDER: &str = "sandboxes";
/// A copy of `wasmify.toml` as it was at the last `init`.
const APPLIED: &str = "sandboxes/applied.toml";

const TEMPLATE: &str = "\
# What runs in a sandbox. Run `wasmify init` after a change; `wasmify audit` suggests entries.
#
# [crates]
# base64 = {}
#
# [functions]
# \"parser::parse\" = { transient = true }
";

pub fn run() -> Result<()> {
    console::start();
    let root = project::root()?;
    let mut change = Change::default();
    let report = apply(&root, &mut change)?;
    change.commit()?;
    console::result(&report)
}

/// All that `init` does to a project. Dropping it undoes that.
#[derive(Default)]
pub struct Change {
    pub files: Transaction,
    pub proxies: proxy::Replacements,
    /// It comes first, so it is undone last.
    updated: Applied,
}

impl Change {
    pub fn commit(self) -> Result<()> {
        self.files.commit();
        self.updated.commit();
        self.proxies.commit()
    }
}

/// Returns what to tell the user.
pub fn apply(root: &Path, change: &mut Change) -> Result<String> {
    let (config, applied) = (Config::of_project(root)?, applied(root)?);
    let runtime = runtime_folder(root);
    if update::is_due(&runtime)? {
        let mut update = Update::default();
        update.move_runtime(&runtime);
        proxy::unlisted(root, &config)?.iter().for_each(|folder| update.leave(folder));
        change.updated = update.apply()?;
    }
    change.files.watch(&root.join("Cargo.lock"))?;
    if !root.join(config::FILE).exists() {
        change.files.write(&root.join(config::FILE), TEMPLATE)?;
    }
    runtime::publish(&runtime)?;
    fs::create_dir_all(root.join(FOLDER))?;
    // Until its runtime is right, cargo may be unable to resolve the project.
    for package in entries::own_packages(&Project::members_only(root)?) {
        if package.dependencies.iter().any(|it| it.name == "wasmify-runtime") {
            package::set_up(root, package, &runtime, config.backend, &mut change.files)?;
        }
    }

    let mut report = proxy::sync(root, &config, change)?;
    let world = World::new(Project::reload(root, &[])?, None)?;
    let own = own_entries(world.project, &config.rust);
    let stale: Vec<_> = applied.rust.iter().filter(|entry| !config.rust.contains(entry)).collect();
    let world = attributes::remove(world, &stale, &mut change.files)?;
    let world = attributes::insert(world, &own, &mut change.files)?;

    let packages = entries::own_packages(world.project);
    let mut targets = String::new();
    for package in &packages {
        let mut wanted =
            packages.len() == 1 || package.manifest_path.parent().is_some_and(|it| it == root);
        wanted |= world.project.direct(package).iter().any(|(_, it)| proxy::is_proxy(it));
        for krate in entries::crates_of(world, package)? {
            let plan = Plan::new(krate, sites::find(krate));
            plan.problem().into_iter().for_each(console::warn);
            if !plan.sites.is_empty() {
                let names: Vec<_> =
                    plan.library.sandboxes.iter().map(|it| format!("`{}`", it.name)).collect();
                report += &format!(
                    "{}: {} marked, in {}\n",
                    krate.files[0].path.display(),
                    plan.sites.len(),
                    if names.is_empty() { "no sandbox".to_owned() } else { names.join(", ") }
                );
            }
            wanted |= !plan.sites.is_empty();
            targets += &format!("{}\n", krate.target.src_path);
        }
        if wanted {
            package::set_up(root, package, &runtime, config.backend, &mut change.files)?;
        }
    }
    hook::write(root, &targets, &mut change.files)?;
    change.files.write(&root.join(APPLIED), &fs::read_to_string(root.join(config::FILE))?)?;
    let ignored = root.join(FOLDER).join(".gitignore");
    let old = fs::read_to_string(&ignored).unwrap_or_default();
    if !old.lines().any(|line| line == "/.tool") {
        change.files.write(&ignored, &format!("/.tool\n{old}"))?;
    }
    Project::reload(root, &[]).context("cargo cannot use the project with the runtime")?;
    Ok(report + "The project is in line with wasmify.toml\n")
}

pub fn runtime_folder(root: &Path) -> PathBuf {
    runtime::locate(&root.join(FOLDER).join("own"))
}

fn applied(root: &Path) -> Result<Config> {
    let path = root.join(APPLIED);
    if path.exists() { Config::load(Some(&path)) } else { Ok(Config::default()) }
}

fn own_entries<'a>(project: &Project, entries: &'a [Entry]) -> Vec<&'a Entry> {
    let others: Vec<_> =
        entries::of_dependencies(project, entries).into_values().flatten().collect();
    entries.iter().filter(|entry| !others.contains(entry)).collect()
}

/// How the project differs from what `init` would make of it, as far as these crates go.
pub fn disagreement(
    world: &'static World,
    config: &Config,
    crates: &[&'static Crate],
) -> Result<Option<String>> {
    let root = &world.project.root;
    let applied = applied(root)?;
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
        for entry in own_entries(world.project, &config.rust) {
            if let Some(site) = attributes::missing(&entry.sites(krate), &marked).first() {
                return Ok(Some(format!(
                    "{entry} in wasmify.toml names {}, which has no `#[sandbox]`",
                    site.def().place(site.range.start)
                )));
            }
        }
    }
    if is_marked && runtime::edition(&runtime_folder(root))?.is_none() {
        return Ok(Some("the project's runtime is missing".to_owned()));
    }
    proxy::disagreement(world.project, config)
}

/// For `wasmify check`.
pub fn check(root: &Path, config: &Config, findings: &mut Findings) -> Result<()> {
    let is_set_up = root.join(APPLIED).exists();
    let members = Project::members_only(root)?;
    let mentions_runtime = |package: &&cargo_metadata::Package| {
        let files = crate::source::tree::files(crate::workspace::graph::root(package));
        let mut sources = files.filter(|path| path.extension().is_some_and(|it| it == "rs"));
        sources
            .any(|path| fs::read_to_string(path).is_ok_and(|text| text.contains("wasmify_runtime")))
    };
    if !is_set_up
        && config.rust.is_empty()
        && !entries::own_packages(&members).iter().any(mentions_runtime)
    {
        return Ok(());
    }
    let world = World::new(Project::load(root, &[])?, None)?;
    let (mut all, mut problems) = (Vec::new(), Vec::new());
    for package in entries::own_packages(world.project) {
        for krate in entries::crates_of(world, package)? {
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
        problems.extend(disagreement(world, config, &all)?);
    }
    let unknown = own_entries(world.project, &config.rust)
        .into_iter()
        .filter(|entry| all.iter().all(|it| entry.sites(it).is_empty()));
    findings.problems.extend(unknown.map(|entry| entry.not_found().to_string()));
    problems.extend(proxy::check(world.project, findings)?);
    findings.problems.extend(problems.into_iter().map(|why| format!("{why}; run `wasmify init`")));
    Ok(())
}
