//! `wasmify update CRATE`: moves patched and proxied crates, and their wrappers, to their newest versions.
//!
//! Cargo chooses the versions while the generated crates are briefly out of the project. The project is
//! then put back, and stays sandboxed while the new drop-ins are built.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cargo_metadata::Package;

use super::change::{Change, verified};
use super::init;
use super::patch::batch::Planned;
use crate::cargo;
use crate::cli::UpdateArgs;
use crate::config::Config;
use crate::console;
use crate::output::outdated;
use crate::patch::{CrateArg, drop_ins, removal};
use crate::project::lock::Lock;
use crate::project::{self, Project, lock, replacement, vendor};
use crate::rust::proxy_record;
use crate::source::name;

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

    let (old_lock, chosen) = (Lock::read(&root)?, Chosen::of(&root, &args.crates, &everything)?);
    let mut trial = Change::default();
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
    let is_vendored = before.packages().any(vendor::holds) || vendor::incomplete(&root)?.is_some();
    let run = if is_vendored { vendor::outside } else { cargo::query }(&root, &specs)?;
    ensure!(run.succeeded, "cargo cannot update them\n{}", cargo::errors(&run.log));
    let new_lock = Lock::read(&root)?;
    let (moves, notes) = (moves(&old_lock, &new_lock, &names), held_back(&run.log, &names));
    if moves.is_empty() {
        return console::result(&format!(
            "{notes}Everything has its newest version that the manifests allow\n"
        ));
    }
    // Cargo has dropped the runtime's dependencies, which are to keep their versions.
    let new_lock = new_lock.with_rest_of(old_lock, &names);
    let planned = Planned::of(&root, &chosen.patched, &[], None, &config)?;
    drop(trial);

    let built = planned.build(&root, &config)?;
    let mut options = built.options();
    options.extend((!chosen.proxied.is_empty() && !options.contains(&Vec::new())).then(Vec::new));
    options.retain(|_| !args.no_verify);
    let (change, (old, summary)) = verified(&root, &options, |change| {
        built.update_others(change)?;
        let old = chosen.take_out(&root, change)?;
        new_lock.write(&root, &mut change.files)?;
        let mut summary = built.install(&root, change)?;
        if !chosen.proxied.is_empty() {
            summary += &init::apply(&root, change)?;
        }
        // Cargo has dropped the runtime's dependencies once more, and has then taken the newest.
        new_lock.write(&root, &mut change.files)?;
        Project::reload(&root, &everything)?;
        Ok((old, summary))
    })?;
    let project = Project::load(&root, &everything)?;
    change.commit()?;
    removal::clear(&project, &old)?;
    console::result(&format!("{moves}{notes}{summary}"))
}

impl Chosen {
    /// A name is that of a patched or a proxied crate, or of a patched one's wrapper.
    fn of(root: &Path, names: &[String], options: &[String]) -> Result<Chosen> {
        let patched = drop_ins(root)?.into_iter().filter(|it| it.patched.serves.is_none());
        let patched = BTreeSet::from_iter(patched.map(|it| it.record.source.name));
        let mut chosen = Chosen {
            patched: patched.into_iter().map(|name| CrateArg { name, version: None }).collect(),
            proxied: proxy_record::existing(root)?.into_iter().map(|it| it.1.proxy.name).collect(),
        };
        // With its pins, the project may not resolve: the user may have raised a wrapper's version.
        let mut trial = Change::default();
        chosen.take_out(root, &mut trial)?;
        let project = Project::reload(root, options)?;
        let is_same = |a: &str, b: &str| name::fold(a) == name::fold(b);
        let stands_for = |wanted: &str, krate: &CrateArg| {
            let mut family =
                project.named(&krate.name).into_iter().flat_map(|it| with_wrappers(&project, it));
            family.any(|it| is_same(&it.name, wanted))
        };
        for wanted in names {
            ensure!(
                chosen.patched.iter().any(|it| stands_for(wanted, it))
                    || chosen.proxied.iter().any(|it| is_same(it, wanted)),
                "`{wanted}` is neither patched nor proxied here. Move a crate of `wasmify build` with \
                 `wasmify build {wanted}@latest`, and any other with `cargo update`"
            );
        }
        chosen.patched.retain(|it| names.iter().any(|wanted| stands_for(wanted, it)));
        chosen.proxied.retain(|it| names.iter().any(|wanted| is_same(it, wanted)));
        Ok(chosen)
    }

    /// Gives the project the originals back. Returns the folders of the drop-ins.
    fn take_out(&self, root: &Path, change: &mut Change) -> Result<Vec<PathBuf>> {
        change.files.watch(&root.join(lock::FILE))?;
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

/// A line for each of these crates that has other versions than before.
fn moves(old: &Lock, new: &Lock, names: &BTreeSet<String>) -> String {
    let line = |name: &String| {
        let [old, new] = [old, new].map(|it| it.versions(name).collect::<Vec<_>>().join(", "));
        (old != new && !old.is_empty()).then(|| format!("Updated {name} {old} -> {new}\n"))
    };
    names.iter().filter_map(line).collect()
}

/// A line for each of these crates of which `cargo update` has seen a newer version than it could take.
fn held_back(log: &str, names: &BTreeSet<String>) -> String {
    let note = |line: &str| {
        let name = line.split_whitespace().nth(1).filter(|it| names.contains(*it))?;
        let newer = line.split_once(" (available: ")?.1.split([',', ')']).next()?;
        Some(format!(
            "{name} {newer} exists, and a Cargo.toml or your Rust rules it out. If it is yours, raise \
             the version there and run this again\n"
        ))
    };
    log.lines().filter_map(note).collect()
}
