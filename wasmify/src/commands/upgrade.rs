//! `wasmify update CRATE`: moves patched and proxied crates, and their wrappers, to their newest versions.
//!
//! Cargo chooses the versions while the generated crates are briefly out of the project. The project is
//! then put back, and stays sandboxed while the new drop-ins are built.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use cargo_metadata::Package;

use super::change::{Change, verified};
use super::init;
use super::patch::batch::Planned;
use crate::cargo::{self, metadata};
use crate::cli::UpdateArgs;
use crate::config::Config;
use crate::output::outdated;
use crate::output::record::{self, Kind};
use crate::patch::{CrateArg, removal, wrappers};
use crate::project::{self, Project, lock, replacement, vendor};
use crate::rust::proxy_record;
use crate::source::name;
use crate::{console, files};

/// The crates that move.
#[derive(Default)]
struct Chosen {
    patched: Vec<CrateArg>,
    proxied: Vec<String>,
}

pub fn run(args: &UpdateArgs) -> Result<()> {
    let root = project::root()?;
    let config = Config::of_project(&root)?;
    outdated::ensure_current(&root)?;
    let everything = config.widest_options();

    let mut trial = Change::default();
    trial.files.watch(&root.join(lock::FILE))?;
    let project = Project::load(&root, &everything)?;
    let chosen = Chosen::of(&project, &args.crates)?;
    let is_vendored =
        project.packages().any(|it| metadata::root(it).join(".cargo-checksum.json").exists());
    chosen.take_out(&root, &mut trial)?;
    let before = Project::reload(&root, &everything)?;
    let (mut specs, mut names) =
        (vec!["update".to_owned(), "--verbose".to_owned()], BTreeSet::new());
    for krate in chosen.patched.iter().map(|it| &it.name).chain(&chosen.proxied) {
        for package in before.named(krate).into_iter().flat_map(|it| with_wrappers(&before, it)) {
            specs.extend(package.source.is_some().then(|| package.id.repr.clone()));
            names.insert(package.name.to_string());
        }
    }
    ensure!(
        specs.len() > 2,
        "those crates are on disk; change them there, and run `wasmify update`"
    );
    let specs: Vec<_> = specs.iter().map(String::as_str).collect();
    let run = if is_vendored { vendor::outside } else { cargo::query }(&root, &specs)?;
    ensure!(run.succeeded, "cargo cannot update them\n{}", cargo::errors(&run.log));
    let (moves, notes) = news(&run.log, &names);
    if moves.is_empty() {
        return console::result(&format!(
            "{notes}Everything has its newest version that the manifests allow\n"
        ));
    }
    let new_lock = files::read_text(&root.join(lock::FILE))?;
    let planned = Planned::of(&root, &chosen.patched, &[], None, &config)?;
    drop(trial);

    let built = planned.build(&root, &config)?;
    let mut options = built.options();
    options.extend((!chosen.proxied.is_empty() && !options.contains(&Vec::new())).then(Vec::new));
    options.retain(|_| !args.proof.no_verify);
    let (change, (old, summary)) = verified(&root, &options, |change| {
        built.update_others(change)?;
        let old = chosen.take_out(&root, change)?;
        change.files.write(&root.join(lock::FILE), &new_lock)?;
        let mut summary = built.install(&root, change)?;
        if !chosen.proxied.is_empty() {
            summary += &init::apply(&root, change)?;
        }
        Ok((old, summary))
    })?;
    let project = Project::load(&root, &everything)?;
    change.commit()?;
    removal::clear(&project, &old)?;
    console::result(&format!("{moves}{notes}{summary}"))
}

impl Chosen {
    /// A name is that of a patched or a proxied crate, or of a patched one's wrapper.
    fn of(project: &Project, names: &[String]) -> Result<Chosen> {
        let mut chosen = Chosen::default();
        for wanted in names {
            let is_named = |it: &Package| name::fold(&it.name) == name::fold(wanted);
            let mut found = false;
            for package in project.packages().filter(|it| it.source.is_none()) {
                let (folder, name) = (metadata::root(package), package.name.to_string());
                match record::kind(folder)? {
                    Some(Kind::Proxy) if is_named(package) => chosen.proxied.push(name),
                    Some(Kind::DropIn)
                        if !wrappers::is_copy(folder)
                            && with_wrappers(project, package).into_iter().any(is_named) =>
                    {
                        chosen.patched.retain(|it| it.name != name);
                        chosen.patched.push(CrateArg { name, version: None });
                    }
                    _ => continue,
                }
                found = true;
            }
            if !found {
                bail!(
                    "`{wanted}` is neither patched nor proxied here. Move a crate of `wasmify build` with \
                     `wasmify build {wanted}@latest`, and any other with `cargo update`"
                );
            }
        }
        Ok(chosen)
    }

    /// Gives the project the originals back. Returns the folders of the drop-ins.
    fn take_out(&self, root: &Path, change: &mut Change) -> Result<Vec<PathBuf>> {
        let mut folders = Vec::new();
        for krate in &self.patched {
            folders.extend(removal::take_out(root, krate, &mut change.files, &mut change.folders)?);
        }
        for (folder, record) in proxy_record::existing(root)? {
            if self.proxied.contains(&record.proxy.name) {
                replacement::undo(root, &folder, &record.proxy.undo, &mut change.files)?;
            }
        }
        Ok(folders)
    }
}

/// A crate, those that depend on it, and those above these that are named after it, as `zstd` is above
/// `zstd-safe`. The project's own packages are none of them.
fn with_wrappers<'a>(project: &'a Project, package: &'a Package) -> Vec<&'a Package> {
    let (own, stem) = (project.own_packages(), name::fold(name::short(&package.name)));
    let direct = project.dependents(package);
    let above = direct.iter().flat_map(|it| project.dependents(it));
    let above: Vec<_> = above.filter(|it| name::fold(&it.name).contains(&stem)).collect();
    let wrappers = direct.into_iter().chain(above).filter(|it| !own.contains(it));
    [package].into_iter().chain(wrappers).collect()
}

/// The lines of `cargo update` about these crates: those that have moved, and those that have a newer
/// version which a manifest rules out.
fn news(log: &str, names: &BTreeSet<String>) -> (String, String) {
    let (mut moves, mut notes) = (String::new(), String::new());
    for line in log.lines() {
        let [verb, name, rest] = line.trim().splitn(3, ' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let (change, newer) = rest.split_once(" (available: ").unwrap_or((rest, ""));
        if names.contains(name) && ["Adding", "Updating"].contains(&verb) {
            moves += &format!("Updated {name} {change}\n");
        }
        if names.contains(name) && !newer.is_empty() {
            let newer = newer.split([',', ')']).next().unwrap_or_default();
            notes +=
                &format!("{name} {newer} exists, and a Cargo.toml or your Rust rules it out\n");
        }
    }
    (moves, notes)
}
