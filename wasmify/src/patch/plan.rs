//! Which packages of the project a command patches, and where their sources are.

use std::path::Path;

use anyhow::{Result, bail};
use cargo_metadata::Package;
use wasmify_wit::spelling;

use super::{CrateArg, DropIn, PatchTarget, drop_ins, linkers, wrappers};
use crate::cargo::metadata;
use crate::config::Config;
use crate::files::paths::relative;
use crate::files::transaction::Transaction;
use crate::output::record::{Original, Patched};
use crate::project::{PATCHED, Project, entry, members, replacement, vendor};
use crate::source::{Spec, Wanted, name};

/// Finds the versions of a crate that the project uses. It leaves the project as it is. `spared` tells
/// the crates whose C may call it, because they are patched too.
pub fn targets(
    root: &Path,
    krate: &CrateArg,
    options: &[String],
    spared: &dyn Fn(&Package) -> bool,
) -> Result<Vec<PatchTarget>> {
    let mut unchanged = Transaction::default();
    unchanged.watch(&root.join("Cargo.lock"))?;
    let mut earlier = drop_ins(root)?;
    earlier.retain(|it| krate.matches(&it.record.source.name, &it.record.source.version));
    let given = options;
    let mut options = match earlier.first() {
        Some(earlier) if options.is_empty() => earlier.patched.options.clone(),
        _ => options.to_vec(),
    };
    let as_it_is = Project::load(root, &options);
    let is_in_place = |it: &DropIn| {
        let Ok(project) = &as_it_is else { return false };
        // A copy is made from the original's manifest, which may have changed if it is on disk.
        (matches!(it.patched.original, Original::Registry)
            || matches!(it.patched.original, Original::Path(_)) && it.patched.serves.is_none())
            && project.at(&it.folder).is_some_and(|package| {
                replacement::lacks_pin(project, package, &it.folder).is_ok_and(|lacks| !lacks)
            })
    };
    let (in_place, loose): (Vec<_>, Vec<_>) = earlier.into_iter().partition(is_in_place);
    let mut undone = !loose.is_empty();
    for drop_in in &loose {
        replacement::undo(root, &drop_in.folder, &drop_in.patched.undo, &mut unchanged)?;
    }
    undone |= wrappers::undo_deleted(root, &krate.name, &mut unchanged)?;
    let mut project = if undone { Project::reload(root, &options)? } else { as_it_is? };
    if options.is_empty() && project.named(&krate.name).is_empty() {
        options = options_for(&project, &krate.name);
        project = Project::load(root, &options)?;
    }
    // It may be a dependency of another target.
    for features in [given.to_vec(), vec!["--all-features".to_owned()]] {
        if project.named(&krate.name).is_empty() {
            options = [features, Config::of_project(root)?.target_options()].concat();
            project = Project::load(root, &options)?;
        }
    }

    let mut packages = project.named(&krate.name);
    packages.retain(|it| krate.matches(&it.name, &it.version));
    if packages.is_empty() {
        let nearest = spelling::nearest(&krate.name, project.packages().map(|it| it.name.as_str()));
        let nearest = nearest.map(|it| format!("; the nearest name is `{it}`")).unwrap_or_default();
        bail!("{krate} is not among this project's dependencies{nearest}");
    }
    let mut targets: Vec<PatchTarget> = Vec::new();
    for package in packages {
        if let Some(why) = membership(&project, package)? {
            bail!("cannot patch {}: {why}", package.name);
        }
        let earlier = in_place.iter().find(|it| project.at(&it.folder) == Some(package));
        if let Some(why) = linkers::find(&project, package, spared) {
            bail!("cannot patch {}: {why}", package.name);
        }
        let original = match (earlier, &package.source) {
            (Some(earlier), _) => earlier.patched.original.clone(),
            (_, None) => Original::Path(relative(metadata::root(package), root)),
            (_, Some(source)) if source.is_crates_io() && !vendor::is_edited(root, package)? => {
                Original::Registry
            }
            _ => Original::Elsewhere,
        };
        let (name, version) = (package.name.to_string(), Wanted::Exactly(package.version.clone()));
        let spec = match &original {
            Original::Registry => Spec::Registry { name, version },
            Original::Path(path) => Spec::Path(root.join(path)),
            Original::Elsewhere => Spec::Path(metadata::root(package).to_owned()),
        };
        let usual = root.join(PATCHED).join(&*package.name);
        let is_taken = targets.iter().any(|it| it.folder == usual) || project.at(&usual).is_some();
        let folder = match earlier {
            Some(earlier) => earlier.folder.clone(),
            None if is_taken => root.join(PATCHED).join(entry::versioned(package)),
            None => usual,
        };
        let undo = earlier.map(|it| it.patched.undo.clone()).unwrap_or_default();
        let (features, options) = (project.features(package), options.clone());
        let patched = Patched { features, options, original, undo, serves: None };
        let in_place = earlier.is_some();
        let (height, package) = (project.below([&package.id]).len(), package.clone());
        targets.push(PatchTarget { package, spec, folder, patched, in_place, height });
    }
    Ok(targets)
}

/// Why a crate cannot be patched while it is a member of the workspace.
pub fn membership(project: &Project, package: &Package) -> Result<Option<String>> {
    let why = "it is a member of this workspace, which cannot hold two crates of one name and version, \
               so move it from `members` to `exclude` first";
    Ok((project.is_member(package) && !can_leave(&project.root, package)?).then(|| why.to_owned()))
}

/// Whether a member stops being one once nothing depends on it, or can be excluded. Cargo counts any
/// path dependency inside the project as a member.
fn can_leave(root: &Path, package: &Package) -> Result<bool> {
    fn inherits(table: &toml::Table) -> bool {
        let mut inner = table.values().filter_map(toml::Value::as_table);
        table.get("workspace").is_some_and(toml::Value::is_bool) || inner.any(inherits)
    }

    let folder = relative(metadata::root(package), root);
    let manifest = crate::cargo::manifest::read(metadata::root(package));
    Ok(!(members::is_listed(root, &folder)?
        || members::matches_wildcard(root, &folder)? && inherits(&manifest)))
}

/// Cargo's options that bring in an optional dependency: the plainest feature that names it.
fn options_for(project: &Project, krate: &str) -> Vec<String> {
    let names = |entry: &String| {
        name::fold(entry.trim_start_matches("dep:").split('/').next().unwrap_or_default())
            == name::fold(krate)
    };
    let features =
        project.members().flat_map(|member| member.features.iter().map(move |it| (member, it)));
    let plainest =
        features.filter(|(_, (_, on))| on.iter().any(names)).min_by_key(|(_, (_, on))| on.len());
    vec![plainest.map_or("--all-features".to_owned(), |(member, (feature, _))| {
        format!("--features={}/{feature}", member.name)
    })]
}
