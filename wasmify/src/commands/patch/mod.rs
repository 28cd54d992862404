//! `wasmify patch`: builds a drop-in for each crate and makes the project use it, or undoes that.
//!
//! - `batch` has the steps for the crates that are patched together.
//! - `all` chooses the crates if the command names none.

mod all;
pub(super) mod batch;

use std::path::Path;

use anyhow::Result;

use self::batch::Planned;
use super::change::{Change, ClashesWithWasmtime, Proved, verified};
use crate::backend::{Backend, RUNS_NATIVE_CODE};
use crate::cli::PatchArgs;
use crate::config::Config;
use crate::console;
use crate::patch::{CrateArg, removal};
use crate::project::{self, Project};

pub fn run(args: &PatchArgs) -> Result<()> {
    console::start();
    let root = project::root()?;
    let named = args.crates.iter().map(|it| CrateArg::parse(it)).collect::<Result<Vec<_>>>()?;
    if args.undo {
        return undo(&root, &named);
    }
    let config = Config::of_project(&root)?;
    if named.is_empty() {
        return all::run(&root, args, &config);
    }
    let (summary, proved) = patch(&root, &named, args, &config)?;
    console::result(&(summary + closing_words(proved)))
}

/// Patches all of these crates or none, and returns what to tell the user.
fn patch(
    root: &Path,
    named: &[CrateArg],
    args: &PatchArgs,
    config: &Config,
) -> Result<(String, Proved)> {
    let is_stated = |it: &CrateArg| config.patch(&it.name).backend.is_some();
    let is_free = args.backend.or(config.stated_backend).is_none() && !named.iter().any(is_stated);
    match patch_on(args.backend, root, named, args, config) {
        Err(error) if error.is::<ClashesWithWasmtime>() && is_free && RUNS_NATIVE_CODE => {
            console::progress(
                "With Wasmtime the project does not compile; taking the native back end",
            );
            patch_on(Some(Backend::Native), root, named, args, config).map_err(|_| error)
        }
        outcome => outcome,
    }
}

fn patch_on(
    backend: Option<Backend>,
    root: &Path,
    named: &[CrateArg],
    args: &PatchArgs,
    config: &Config,
) -> Result<(String, Proved)> {
    let planned = Planned::of(root, named, &args.cargo_options(), backend, config)?;
    let built = planned.build(root, config)?;
    let mut options = Vec::new();
    if !args.proof.no_verify {
        built.ensure_usable()?;
        options = built.options();
    }
    let (change, summary) = verified(root, &options, |change| {
        built.update_others(change)?;
        built.install(root, change)
    })?;
    let proved = change.proved;
    change.commit()?;
    Ok((summary, proved))
}

fn closing_words(proved: Proved) -> &'static str {
    match proved {
        Proved::Nothing => {
            "The project has not been built. `cargo build` names any function that it needs and that \
             has no shim.\n"
        }
        Proved::Libraries => {
            "The library builds, and its tests and examples link, with that C in a sandbox. Add \
             `wasmify check` to your CI.\n"
        }
        Proved::Programs => {
            "The project builds and links, with that C in a sandbox. Add `wasmify check` to your CI.\n"
        }
    }
}

fn undo(root: &Path, crates: &[CrateArg]) -> Result<()> {
    let (mut change, mut folders, mut summary) = (Change::default(), Vec::new(), String::new());
    for krate in crates {
        folders.extend(removal::take_out(root, krate, &mut change.files, &mut change.folders)?);
        summary += &format!("{krate} is no longer sandboxed\n");
    }
    let project = Project::reload(root, &[])?;
    change.vendor(root)?;
    change.commit()?;
    removal::clear(&project, &folders)?;
    console::result(&summary)
}
