//! `wasmify patch` without names: patches each crate that has a fitting recipe, and says what will work
//! for the others.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{closing_words, patch};
use crate::cli::PatchArgs;
use crate::commands::change::Proved;
use crate::config::Config;
use crate::console;
use crate::exposure::{self, Library, State};
use crate::files::transaction::Transaction;
use crate::output::record::Kind;
use crate::patch::{CrateArg, wrappers};
use crate::project::program::Program;
use crate::project::{Project, lock};
use crate::rust::model::Model;

pub fn run(root: &Path, args: &PatchArgs, config: &Config) -> Result<()> {
    let libraries = survey(root, &args.cargo_options(), config)?;
    let (fitting, others): (Vec<_>, Vec<_>) = libraries.iter().partition(|it| is_chosen(it));
    let name = |it: &Library| CrateArg {
        name: it.package.name.to_string(),
        version: Some(it.package.version.clone()),
    };
    let named: Vec<_> = fitting.iter().map(|it| name(it)).collect();

    let (mut summary, mut proved, mut failed) = (String::new(), Proved::Nothing, Vec::new());
    match (!named.is_empty()).then(|| patch(root, &named, args, config)) {
        None => {}
        Some(Ok(outcome)) => (summary, proved) = outcome,
        Some(Err(error)) if named.len() == 1 => failed.push((fitting[0], error)),
        // One crate's failure does not keep the others outside their sandboxes.
        Some(Err(_)) => {
            for library in fitting {
                console::progress(format_args!("Trying {} alone", library.package.name));
                match patch(root, &[name(library)], args, config) {
                    Ok(it) => (summary, proved) = (summary + &it.0, proved.max(it.1)),
                    Err(error) => failed.push((library, error)),
                }
            }
        }
    }

    let is_done = !summary.is_empty();
    for (library, error) in &failed {
        console::error(&anyhow::anyhow!("cannot patch {}: {error:#}", library.title()));
        if !library.is_sandboxed() {
            summary += &format!("{} is not patched; {}\n", library.title(), library.by_hand(3));
        }
    }
    for library in others.iter().filter(|it| matches!(it.state, State::Exposed(_))) {
        summary += &format!("{} is not patched: {}\n", library.title(), library.advice(3));
    }
    summary += match (is_done, summary.is_empty()) {
        (true, _) => closing_words(proved),
        (false, true) => "The project has no C outside a sandbox, so there is nothing to patch\n",
        (false, false) => "Nothing has changed\n",
    };
    console::result(&summary)?;
    ensure!(failed.is_empty(), "not every crate that has a recipe could be patched");
    Ok(())
}

/// The project's libraries, each before those that it depends on.
fn survey(root: &Path, options: &[String], config: &Config) -> Result<Vec<Library>> {
    let mut unchanged = Transaction::default();
    unchanged.watch(&root.join(lock::FILE))?;
    let model = Model::new(Project::load(root, options)?)?;
    let mut libraries =
        exposure::survey(model, &Program::of(model.project, options)?, config)?.libraries;
    libraries.sort_by_key(|it| Reverse(model.project.below([&it.package.id]).len()));
    Ok(libraries)
}

/// A crate that is patched already is patched again, which brings it up to date. A plugin comes with
/// its library.
fn is_chosen(library: &Library) -> bool {
    match &library.state {
        State::Patchable(krate) => *krate == *library.package.name,
        State::Generated(kind) => {
            *kind == Kind::DropIn
                && !wrappers::is_copy(crate::cargo::metadata::root(library.package))
        }
        State::Inside | State::Exposed(_) => false,
    }
}
