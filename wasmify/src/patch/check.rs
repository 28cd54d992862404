//! What `wasmify check` looks for in a project's drop-ins.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use cargo_metadata::Package;

use super::{DropIn, drop_ins, linkers, plugins};
use crate::config::Config;
use crate::output::freshness::{self, Findings, tampering};
use crate::output::record::Original;
use crate::project::program::Program;
use crate::project::{Project, replacement};
use crate::source::name;

pub fn run(root: &Path, config: &Config, findings: &mut Findings) -> Result<()> {
    let all = drop_ins(root)?;
    for krate in config.patches.keys() {
        if !all.iter().any(|it| name::fold(&it.record.source.name) == *krate) {
            let problem = format!(
                "wasmify.toml lists {krate}, which is not patched; run `wasmify patch {krate}`"
            );
            findings.problems.push(problem);
        }
    }
    // This fails if a manifest names a drop-in that is gone.
    let mut projects = BTreeMap::from([(&[][..], Project::load(root, &[])?)]);
    if all.is_empty() {
        return Ok(());
    }
    let widest = config.widest_options();
    let everything = Project::load(root, &widest)?;
    let linked = Program::of(&everything, &widest)?.all();
    for drop_in in &all {
        if let Some(krate) = &drop_in.patched.serves {
            let problem = tampering(&drop_in.folder, None)?;
            findings.problems.extend(
                problem.map(|why| format!("{why}; undo the patch of {krate}, and make it again")),
            );
            if let Original::Path(path) = &drop_in.patched.original
                && !drop_in.record.stamp.has_files(&root.join(path))
            {
                findings
                    .problems
                    .push(format!("{} has changed; run `wasmify patch {krate}`", path.display()));
            }
            continue;
        }
        let options = &drop_in.patched.options[..];
        if !projects.contains_key(options) {
            projects.insert(options, Project::load(root, options)?);
        }
        let source = &drop_in.record.source;
        let (krate, title) = (&source.name, format!("{} {}", source.name, source.version));
        let mut problems = problems(&projects[options], drop_in, config)?;
        let mut escapes = escapes(&projects[options], &|_| true, drop_in, &all, config)?;
        let is_linked = |it: &Package| linked.contains_key(&it.id);
        escapes.extend(self::escapes(&everything, &is_linked, drop_in, &all, config)?);
        problems.extend(escapes);
        if problems.is_empty() {
            findings.sandboxed.push(format!("{title} runs in a sandbox"));
        }
        let advice = format!("run `wasmify patch {krate}`, or `wasmify patch --undo {krate}`");
        findings.problems.extend(problems.iter().map(|why| format!("{title}: {why}; {advice}")));
    }
    Ok(())
}

/// The ways in which the library, or C that needs it, is outside its sandbox, among the packages that
/// count.
fn escapes(
    project: &Project,
    counts: &dyn Fn(&Package) -> bool,
    drop_in: &DropIn,
    all: &[DropIn],
    config: &Config,
) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    let is_outside = |package: &&Package| {
        counts(package) && all.iter().all(|it| project.at(&it.folder) != Some(*package))
    };
    for other in project.named(&drop_in.record.source.name).into_iter().filter(is_outside) {
        let users: Vec<_> = project.dependents(other).iter().map(|it| it.name.as_str()).collect();
        let (version, users) = (&other.version, users.join(", "));
        found.insert(format!("version {version} runs outside the sandbox, for {users}"));
    }
    if let Some(package) = project.at(&drop_in.folder) {
        let recipe = config.recipe(&package.name)?;
        let is_plugin = |it: &Package| !plugins::functions(it, &recipe).is_empty();
        found.extend(linkers::find(project, package, |it| !counts(it) || is_plugin(it)));
        let outside = project.packages().filter(|it| is_plugin(it)).filter(is_outside);
        found.extend(
            outside.map(|it| format!("the C of {} {} is not in its sandbox", it.name, it.version)),
        );
    }
    Ok(found)
}

fn problems(project: &Project, drop_in: &DropIn, config: &Config) -> Result<Vec<String>> {
    let DropIn { folder, record, patched } = drop_in;
    let mut problems = Vec::new();
    match project.at(folder) {
        None => problems.push("the patch is unused".to_owned()),
        Some(package) => {
            let features = project.features(package);
            if features != patched.features {
                let (then, now) = (patched.features.join(", "), features.join(", "));
                problems.push(format!("its features have changed from [{then}] to [{now}]"));
            }
            if replacement::lacks_pin(project, package, folder)? {
                problems.push("its pin is gone, so `cargo update` may drop the patch".to_owned());
            }
        }
    }
    problems.extend(tampering(folder, Some(&record.runtime))?);
    let krate = &record.source.name;
    let now = patched.stamp(&project.root, krate, config)?;
    let backend = config.patch(krate).backend.or(config.stated_backend);
    problems.extend(freshness::changes(record, &now, backend));
    Ok(problems)
}
