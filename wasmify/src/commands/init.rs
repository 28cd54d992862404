//! `wasmify init`: brings a project in line with its `wasmify.toml`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::change::{Change, verified};
use crate::cli::Proof;
use crate::config::{self, Config};
use crate::console;
use crate::output::{FOLDED, hook, outdated, runtime};
use crate::project::{self, Project, pin};
use crate::rust::marked::{Plan, sites};
use crate::rust::model::Model;
use crate::rust::setup::{APPLIED, attributes, own_entries, package};
use crate::rust::{entries, proxy, proxy_record};
use crate::update::Update;

const FOLDER: &str = "sandboxes";
const TEMPLATE: &str = "\
# What runs in a sandbox. Run `wasmify init` after a change; `wasmify audit` suggests entries.
#
# [crates]
# base64 = {}
#
# [functions]
# \"parser::parse\" = { transient = true }
";

pub fn run(proof: &Proof) -> Result<()> {
    console::start();
    let root = project::root()?;
    let options = if proof.no_verify { Vec::new() } else { vec![Vec::new()] };
    let (change, report) = verified(&root, &options, |change| apply(&root, change))?;
    change.commit()?;
    console::result(&report)
}

/// Makes the project agree with its `wasmify.toml`, and returns the report for the user.
pub fn apply(root: &Path, change: &mut Change) -> Result<String> {
    let (config, applied) =
        (Config::of_project(root)?, Config::load_if_present(&root.join(APPLIED))?);
    let runtime = hook::runtime_folder(root);
    if outdated::needs_update(&runtime)? {
        let mut update = Update::default();
        update.move_runtime(&runtime);
        proxy::unlisted(root, &config)?.iter().for_each(|folder| update.leave(folder));
        change.updated.push(update.apply()?);
    }
    change.make_room(root)?;
    change.folders.watch(&runtime)?;
    if !root.join(config::FILE).exists() {
        change.files.write(&root.join(config::FILE), TEMPLATE)?;
    }
    runtime::publish(&runtime)?;
    fs::create_dir_all(root.join(FOLDER))?;
    // Cargo may be unable to resolve the project until each package names the right runtime, so
    // that is set first.
    for package in Project::members_only(root)?.own_packages() {
        if package.dependencies.iter().any(|it| it.name == "wasmify-runtime") {
            package::set_up(root, package, &runtime, config.backend, &mut change.files)?;
        }
    }

    let mut report = proxy::sync(root, &config, &mut change.files, &mut change.proxies)?;
    let model = Model::new(Project::reload(root, &[])?)?;
    let own = own_entries(model.project, &config.rust);
    let stale: Vec<_> = applied.rust.iter().filter(|entry| !config.rust.contains(entry)).collect();
    let model = attributes::remove(model, &stale, &mut change.files)?;
    let model = attributes::insert(model, &own, &mut change.files)?;

    let packages = model.project.own_packages();
    let mut targets = String::new();
    for package in &packages {
        let mut wanted =
            packages.len() == 1 || package.manifest_path.parent().is_some_and(|it| it == root);
        wanted |= model.project.direct(package).iter().any(|(_, it)| proxy_record::is_proxy(it));
        for krate in entries::crates_of(model, package)? {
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
    let folded =
        ["/applied.toml", "/hook.rs"].map(|file| (".gitattributes", format!("{file} {FOLDED}")));
    for (name, line) in [(".gitignore", "/.tool".to_owned())].into_iter().chain(folded) {
        let file = root.join(FOLDER).join(name);
        let old = fs::read_to_string(&file).unwrap_or_default();
        if !old.lines().any(|it| it == line) {
            change.files.write(&file, &format!("{line}\n{old}"))?;
        }
    }
    pin::unpublish(root, &mut change.files)?;
    Project::reload(root, &[]).context("cargo cannot use the project with the runtime")?;
    Ok(report + "The project is in line with wasmify.toml\n")
}
