//! `wasmify patch`: builds a drop-in for each crate and makes the project use it, or undoes that.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use cargo_metadata::Package;

use crate::backend::Backend;
use crate::cli::PatchArgs;
use crate::config::Config;
use crate::console;
use crate::files::Files;
use crate::files::paths::relative;
use crate::files::transaction::Transaction;
use crate::output::record::{self, Patched, Record};
use crate::output::{Output, outdated, runtime};
use crate::patch::{CrateArg, PatchTarget, plan, plugins, removal, wrappers};
use crate::project::{self, Project, replacement};
use crate::update::Update;

pub fn run(args: PatchArgs) -> Result<()> {
    console::start();
    let root = project::root()?;
    let named = args.crates.iter().map(|it| CrateArg::parse(it)).collect::<Result<Vec<_>>>()?;
    if args.undo {
        return removal::undo(&root, &named);
    }
    let config = Config::of_project(&root)?;
    let mut targets = Vec::new();
    for krate in &named {
        for target in plan::targets(
            &root,
            krate,
            &args.cargo_options(),
            &named,
            &config.recipe(&krate.name)?,
        )? {
            if !targets.iter().any(|other: &PatchTarget| other.folder == target.folder) {
                targets.push(target);
            }
        }
    }
    // Every drop-in is built before the project is changed, so a failed or interrupted build
    // changes nothing.
    let (mut built, mut update) = (Vec::new(), Update::default());
    for target in targets {
        let PatchTarget { package, spec, folder, patched, .. } = &target;
        let (krate, earlier) = (&*package.name, record::read::<Record>(folder)?);
        let backend = args.backend.or(config.patch(krate).backend).or(config.stated_backend);
        let backend = backend.or(earlier.as_ref().map(|record| record.backend));
        let (extending, inside): (Vec<_>, Vec<_>) =
            plugins::targets(&root, &target, &config.recipe(krate)?)?.into_iter().unzip();
        let (mut record, files) =
            patched.compile(&root, krate, (spec, &inside), folder, backend, &config)?;
        let runtime = runtime::locate(folder);
        if outdated::needs_update(&runtime)? {
            update.move_runtime(&runtime);
            if let Some(Patched { undo, .. }) = earlier.and_then(|record| record.patch) {
                record.patch = Some(Patched { undo, ..patched.clone() });
                update.include(folder, Output::new(folder)?.seal(&record, files.clone())?);
            }
        }
        let mut copies = match record.backend {
            Backend::Cranelift => wrappers::copies(&root, &target, &record, &config)?,
            Backend::Native => Vec::new(),
        };
        for plugin in extending.into_iter().zip(inside) {
            copies.extend(plugins::copy(plugin, &target, &record)?);
        }
        built.extend([(target, record, files)].into_iter().chain(copies));
    }
    let updated = update.apply()?;

    let mut transaction = Transaction::default();
    transaction.watch(&root.join("Cargo.lock"))?;
    let mut new = removal::NewFolders::default();
    let mut summary = String::new();
    for (target, record, files) in built {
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
    target: PatchTarget,
    mut record: Record,
    files: Files,
    transaction: &mut Transaction,
) -> Result<String> {
    let PatchTarget { package, folder, patched, in_place, .. } = target;
    let output = Output::new(&folder)?;
    if !in_place {
        let earlier = record::read::<Record>(&folder)?.and_then(|it| it.patch).unwrap_or_default();
        replacement::undo(root, &folder, &earlier.undo, transaction)?;
    }
    wrappers::undo_deleted(root, &package.name, transaction)?;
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
    if let Some(krate) = patched.serves {
        let how = if all > 0 {
            "and its C is in the sandbox of"
        } else {
            "with an edit that it needs beside the patched"
        };
        return Ok(format!("{name} {version} is copied to {shown}, {how} {krate}\n"));
    }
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
