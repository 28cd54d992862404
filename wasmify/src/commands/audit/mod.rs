//! `wasmify audit`: where a project has `unsafe` code or C, and what can be done about each.
//!
//! A *finding* is one `unsafe` block or one dependency, with its status. A *suggestion* is the
//! entry of `wasmify.toml` that would sandbox it.
//!
//! - `blocks` has the findings in the project's own code.
//! - `dependencies` has those in the Rust crates that it links, and `exposure` finds its C.
//! - `screen` prints them.
//! - `advisories` looks a crate up in RustSec's database.

mod advisories;
mod blocks;
mod dependencies;
mod screen;

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use self::advisories::Database;
use super::change::{Change, verified};
use super::init;
use crate::cli::AuditArgs;
use crate::config::{self, Config, Table};
use crate::console::{self, progress};
use crate::exposure::{self, Library, State};
use crate::files::transaction::Transaction;
use crate::project::manifest::Manifest;
use crate::project::program::Program;
use crate::project::{self, Project, lock};
use crate::rust::model::Model;

#[derive(Clone, Copy, Serialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
enum Status {
    Sandboxed,
    /// It is not sandboxed, and a tested recipe or a trial shows that [`Finding::how`] would do that.
    Possible,
    Exposed,
}

#[derive(Serialize)]
struct Finding {
    /// A place in the source, or a crate and its version.
    name: String,
    /// What is unsafe about it.
    holds: String,
    status: Status,
    how: String,
    /// The entry that `--apply` tries.
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<Suggestion>,
    advisories: Vec<advisories::Advisory>,
    /// What only a crate with C has.
    #[serde(flatten)]
    c: Option<Reached>,
    /// How much `unsafe` it has.
    #[serde(skip)]
    weight: usize,
}

#[derive(Serialize)]
struct Reached {
    /// The chain of dependencies through which it enters the program.
    path: Vec<String>,
    /// The project's functions and other places that use it on the host.
    callers: Vec<String>,
}

#[derive(Clone, Serialize, PartialEq)]
struct Suggestion {
    table: Table,
    key: String,
}

#[derive(Serialize)]
struct Report {
    own: Vec<Finding>,
    /// Those with C come first.
    dependencies: Vec<Finding>,
}

/// The modules of the standard library, and below them the macros and names, that need an operating
/// system.
const SYSTEM: [&str; 7] = ["fs", "net", "process", "thread", "env", "os", "arch"];
const SYSTEM_WORDS: [&str; 9] = [
    "println",
    "print",
    "eprintln",
    "eprint",
    "stdin",
    "stdout",
    "asm",
    "libc",
    "is_x86_feature_detected",
];

pub fn run(args: &AuditArgs) -> Result<()> {
    console::start();
    let root = project::root()?;
    let database = Database::open(args.advisories.as_deref())?;
    let shown = if args.all || args.json { usize::MAX } else { screen::CALLERS };
    let mut report = Report::of(&root, database.as_ref(), shown)?;
    if args.apply || args.try_out {
        let outcomes = try_entries(&root, &report, args.apply)?;
        if args.apply {
            report = Report::of(&root, database.as_ref(), shown)?;
        }
        for finding in report.own.iter_mut().chain(&mut report.dependencies) {
            match outcomes.iter().find(|it| finding.entry.as_ref() == Some(&it.0)) {
                Some((_, Some(why))) => (finding.how, finding.entry) = (why.clone(), None),
                Some((Suggestion { table, key }, None)) if args.try_out => {
                    finding.status = Status::Possible;
                    finding.how = format!("list `{key}` under [{table}], and run `wasmify init`");
                }
                _ => {}
            }
        }
    }
    console::result(&if args.json {
        serde_json::to_string_pretty(&report)? + "\n"
    } else {
        screen::text(&report, args.all, database.is_some())
    })
}

impl Finding {
    /// `verdict` is an entry that may sandbox it, or else its status and the reason for that.
    fn new(name: String, holds: String, verdict: Result<Suggestion, (Status, String)>) -> Finding {
        let (status, how, entry) = match verdict {
            Ok(it) => (Status::Exposed, format!("try `{}` under [{}]", it.key, it.table), Some(it)),
            Err((status, how)) => (status, how, None),
        };
        Finding { name, holds, status, how, entry, advisories: Vec::new(), c: None, weight: 0 }
    }

    fn of_library(library: &Library, database: Option<&Database>, shown: usize) -> Finding {
        let status = match library.state {
            State::Generated(_) | State::Inside => Status::Sandboxed,
            State::Patchable(_) => Status::Possible,
            State::Exposed(_) => Status::Exposed,
        };
        let path = library.path.iter().map(|it| it.name.to_string()).collect();
        Finding {
            advisories: database.map(|it| it.of(library.package)).unwrap_or_default(),
            c: Some(Reached { path, callers: library.callers.clone() }),
            ..Finding::new(
                library.title(),
                library.holds.clone(),
                Err((status, library.advice(shown))),
            )
        }
    }
}

impl Report {
    /// The advice for a library names at most `shown` callers.
    fn of(root: &Path, database: Option<&Database>, shown: usize) -> Result<Report> {
        let mut unchanged = Transaction::default();
        unchanged.watch(&root.join(lock::FILE))?;
        let model = Model::new(Project::load(root, &[])?)?;
        let program = Program::of(model.project, &[])?;
        let survey = exposure::survey(model, &program, &Config::of_project(root)?)?;
        let libraries = survey.libraries.iter().map(|it| Finding::of_library(it, database, shown));
        let others = dependencies::findings(model.project, &program, &survey, database);
        Ok(Report { own: blocks::findings(model), dependencies: libraries.chain(others).collect() })
    }
}

/// Returns each entry with the reason why it does not work, if there is one.
fn try_entries(
    root: &Path,
    report: &Report,
    keep: bool,
) -> Result<Vec<(Suggestion, Option<String>)>> {
    let mut entries: Vec<Suggestion> = Vec::new();
    for entry in report.dependencies.iter().chain(&report.own).filter_map(|it| it.entry.as_ref()) {
        entries.extend((!entries.contains(entry)).then(|| entry.clone()));
    }
    let finish = |change: Change| if keep { change.commit() } else { Ok(()) };
    if !entries.is_empty() {
        finish(attempt(root, None).context("the project does not build as it is")?)?;
    }
    let mut outcomes = Vec::new();
    for entry in entries {
        progress(format_args!("Trying `{}`", entry.key));
        let why = attempt(root, Some(&entry)).and_then(finish).err().map(|error| {
            let why = format!("{error:#}").replace("nothing has changed, because ", "");
            why.lines().take(2).map(str::trim).collect::<Vec<_>>().join(": ")
        });
        outcomes.push((entry, why));
    }
    Ok(outcomes)
}

/// Adds an entry and carries it out, and fails unless the project then builds.
fn attempt(root: &Path, entry: Option<&Suggestion>) -> Result<Change> {
    let made = verified(root, &[Vec::new()], |change| {
        if let Some(Suggestion { table, key }) = entry {
            let file = root.join(config::FILE);
            if !file.exists() {
                change.files.write(&file, "")?;
            }
            let mut settings = Manifest::read(&file)?;
            let empty = toml_edit::InlineTable::new().into();
            settings.set(&[&table.to_string(), key], empty, "added by `wasmify audit --apply`.")?;
            settings.save(&mut change.files)?;
        }
        init::apply(root, change)
    });
    Ok(made?.0)
}
