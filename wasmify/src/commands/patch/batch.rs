//! Crates that are patched together: planned, then built in memory, then put into the project.

use std::cmp::Reverse;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use cargo_metadata::Package;

use crate::backend::Backend;
use crate::commands::change::Change;
use crate::config::Config;
use crate::files::Files;
use crate::files::paths::relative;
use crate::guest_build::resolve::Plugin;
use crate::output::record::{self, Original, Patched, Record};
use crate::output::{Output, outdated, runtime};
use crate::patch::{CrateArg, PatchTarget, neighbours, plan, plugins, wrappers};
use crate::project::{Project, pin, replacement};
use crate::update::Update;

pub struct Planned(Vec<Library>);

struct Library {
    target: PatchTarget,
    backend: Backend,
    wrappers: Vec<(PatchTarget, Files)>,
    plugins: Vec<(PatchTarget, Plugin)>,
}

/// The drop-ins and the copies, in the order in which they are put in.
pub struct Built(Vec<(PatchTarget, Record, Files)>);

impl Planned {
    /// `options` are cargo's, and `backend` is the one that the command line names.
    pub fn of(
        root: &Path,
        named: &[CrateArg],
        options: &[String],
        backend: Option<Backend>,
        config: &Config,
    ) -> Result<Planned> {
        let mut libraries = Vec::<Library>::new();
        for krate in named {
            let recipe = config.recipe(&krate.name)?;
            let spared = |it: &Package| {
                named.iter().any(|named| named.matches(&it.name, &it.version))
                    || !plugins::functions(it, &recipe).is_empty()
            };
            for target in plan::targets(root, krate, options, &spared)? {
                if libraries.iter().any(|it| it.target.folder == target.folder) {
                    continue;
                }
                let earlier = record::read::<Record>(&target.folder)?.map(|it| it.backend);
                let stated =
                    backend.or(config.patch(&krate.name).backend).or(config.stated_backend);
                let backend = stated.or(earlier).unwrap_or_default();
                let wrappers = match backend {
                    Backend::Cranelift => wrappers::copies(root, &target, &recipe)?,
                    Backend::Native => Vec::new(),
                };
                let plugins = plugins::targets(root, &target, &recipe)?;
                libraries.push(Library { target, backend, wrappers, plugins });
            }
        }
        // A crate on disk has to leave the project before its dependency does, or its manifest is edited.
        libraries.sort_by_key(|it| Reverse(it.target.height));
        Ok(Planned(libraries))
    }

    /// This leaves the project alone, so a failed or interrupted build changes nothing.
    pub fn build(self, root: &Path, config: &Config) -> Result<Built> {
        let mut built = Vec::new();
        for Library { target, backend, wrappers, plugins } in self.0 {
            let PatchTarget { package, spec, folder, patched, .. } = &target;
            let (extending, inside): (Vec<_>, Vec<_>) = plugins.into_iter().unzip();
            let (record, files) = patched.compile(
                root,
                &package.name,
                (spec, &inside),
                folder,
                Some(backend),
                config,
            )?;
            let mut copies = Vec::new();
            for (wrapper, files) in wrappers {
                let record = wrappers::describe(&wrapper.package, &record);
                copies.push((wrapper, record, files));
            }
            for plugin in extending.into_iter().zip(inside) {
                copies.extend(plugins::copy(plugin, &target, &record)?);
            }
            built.extend([(target, record, files)].into_iter().chain(copies));
        }
        Ok(Built(built))
    }
}

impl Built {
    /// The lists of cargo's options with which the project uses these crates.
    pub fn options(&self) -> Vec<Vec<String>> {
        let mut all: Vec<_> = self.0.iter().map(|it| it.0.patched.options.clone()).collect();
        all.sort();
        all.dedup();
        all
    }

    /// Fails if a drop-in has no shim at all. A library without tests would still link.
    pub fn ensure_usable(&self) -> Result<()> {
        for (PatchTarget { package, patched, .. }, record, _) in &self.0 {
            ensure!(
                patched.serves.is_some() || record.functions.iter().any(|it| it.bound),
                "nothing has changed, because none of the {} functions of {} would have a shim. Put \
                 `#[sandbox]` on your functions that use it, which `wasmify audit` lists, or pass \
                 --no-verify and write a recipe (see docs/patch.md)",
                record.functions.len(),
                package.name
            );
        }
        Ok(())
    }

    /// Brings the rest of the project up to this tool's runtime.
    pub fn update_others(&self, change: &mut Change) -> Result<()> {
        let mut update = Update::default();
        for (PatchTarget { folder, patched, .. }, record, files) in &self.0 {
            let runtime = runtime::locate(folder);
            if patched.serves.is_none() && outdated::needs_update(&runtime)? {
                update.move_runtime(&runtime);
                if let Some(Patched { undo, .. }) =
                    record::read::<Record>(folder)?.and_then(|it| it.patch)
                {
                    let record = Record {
                        patch: Some(Patched { undo, ..patched.clone() }),
                        ..record.clone()
                    };
                    update.include(folder, Output::new(folder)?.seal(&record, files.clone())?);
                }
            }
        }
        change.updated.push(update.apply()?);
        Ok(())
    }

    /// Returns what to tell the user.
    pub fn install(&self, root: &Path, change: &mut Change) -> Result<String> {
        change.make_room(root)?;
        let mut summary = String::new();
        for (target, record, files) in self.0.iter().cloned() {
            summary += &install(root, target, record, files, change)?;
        }
        pin::unpublish(root, &mut change.files)?;
        Ok(summary)
    }
}

/// Writes the drop-in and makes cargo use it. Returns what to tell the user.
fn install(
    root: &Path,
    target: PatchTarget,
    mut record: Record,
    files: Files,
    change: &mut Change,
) -> Result<String> {
    let PatchTarget { package, folder, patched, in_place, .. } = target;
    let (output, transaction) = (Output::new(&folder)?, &mut change.files);
    change.folders.watch(&folder)?;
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
        if let Original::Path(original) = &patched.original {
            neighbours::redirect(root, &root.join(original), &folder, &mut change.folders)?;
        }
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
            "  code that reaches another will not link; see `wasmify inspect {shown}`"
        )?;
    }
    if patched.options.iter().any(|it| it.starts_with("--target=")) {
        writeln!(
            summary,
            "  only another target uses it, so build for that one to see that it links"
        )?;
    }
    Ok(summary)
}
