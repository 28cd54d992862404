//! `wasmify audit`: where a project has `unsafe` code or C, and what can be done about each.
//!
//! A *finding* is one `unsafe` block or one dependency, with its status. A *suggestion* is the
//! entry of `wasmify.toml` that would sandbox it.
//!
//! - `blocks` has the findings in the project's own code.
//! - `dependencies` has those in the crates that it links.
//! - `advisories` looks a crate up in RustSec's database.

mod advisories;
mod blocks;
mod dependencies;

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::init::{self, Change};
use crate::cargo;
use crate::cli::AuditArgs;
use crate::config::{self, Table};
use crate::console::{self, progress};
use crate::project::manifest::Manifest;
use crate::project::{self, Project};
use crate::rust::model::Model;

#[derive(Clone, Copy, Serialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
enum Status {
    Sandboxed,
    /// It is not sandboxed, and [`Finding::how`] says what would sandbox it.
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
}

#[derive(Clone, Serialize, PartialEq)]
struct Suggestion {
    table: Table,
    key: String,
}

#[derive(Serialize)]
struct Report {
    own: Vec<Finding>,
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
    let database = advisories::Database::open(args.advisories.as_deref())?;
    let mut report = Report::of(&root, database.as_ref())?;
    if args.apply {
        let failures = apply(&root, &report)?;
        report = Report::of(&root, database.as_ref())?;
        for finding in report.own.iter_mut().chain(&mut report.dependencies) {
            if let Some((_, why)) = failures.iter().find(|it| finding.entry.as_ref() == Some(&it.0))
            {
                (finding.status, finding.how, finding.entry) = (Status::Exposed, why.clone(), None);
            }
        }
    }
    console::result(&if args.json {
        serde_json::to_string_pretty(&report)? + "\n"
    } else {
        report.text(database.is_some())?
    })
}

impl Finding {
    /// `verdict` is the entry that would sandbox it, or else its status and the reason for that.
    fn new(name: String, holds: String, verdict: Result<Suggestion, (Status, String)>) -> Finding {
        let (status, how, entry) = match verdict {
            Ok(it) => {
                (Status::Possible, format!("list `{}` under [{}]", it.key, it.table), Some(it))
            }
            Err((status, how)) => (status, how, None),
        };
        Finding { name, holds, status, how, entry, advisories: Vec::new() }
    }
}

impl Report {
    fn of(root: &Path, database: Option<&advisories::Database>) -> Result<Report> {
        let model = Model::new(Project::load(root, &[])?)?;
        Ok(Report {
            own: blocks::findings(model)?,
            dependencies: dependencies::findings(model.project, database),
        })
    }

    fn text(&self, has_database: bool) -> Result<String> {
        let mut text = String::new();
        for (title, findings) in [
            ("The project's own `unsafe`", &self.own),
            ("Dependencies with `unsafe`, C or an advisory", &self.dependencies),
        ] {
            let sandboxed = findings.iter().filter(|it| it.status == Status::Sandboxed).count();
            writeln!(text, "{title}: {sandboxed} of {} sandboxed", findings.len())?;
            for Finding { name, holds, status, how, advisories, .. } in findings {
                let status = match status {
                    Status::Sandboxed => "sandboxed",
                    Status::Possible => "can be   ",
                    Status::Exposed => "exposed  ",
                };
                writeln!(text, "  {status}  {name} ({holds}): {how}")?;
                advisories
                    .iter()
                    .try_for_each(|it| writeln!(text, "             {}: {}", it.id, it.title))?;
            }
        }
        if self.own.iter().chain(&self.dependencies).any(|it| it.entry.is_some()) {
            text += "`wasmify audit --apply` tries each entry, and keeps those with which the project builds\n";
        }
        if !has_database {
            text += "No advisories were looked up; give a copy of RustSec's advisory-db with --advisories\n";
        }
        Ok(text)
    }
}

/// Returns the entries that did not work, with the reason.
fn apply(root: &Path, report: &Report) -> Result<Vec<(Suggestion, String)>> {
    let mut entries: Vec<Suggestion> = Vec::new();
    for entry in report.dependencies.iter().chain(&report.own).filter_map(|it| it.entry.as_ref()) {
        entries.extend((!entries.contains(entry)).then(|| entry.clone()));
    }
    if !entries.is_empty() {
        attempt(root, None).context("the project does not build as it is")?;
    }
    let mut failures = Vec::new();
    for entry in entries {
        progress(format_args!("Trying `{}`", entry.key));
        if let Err(error) = attempt(root, Some(&entry)) {
            let why = format!("{error:#}");
            failures
                .push((entry, why.lines().take(2).map(str::trim).collect::<Vec<_>>().join(": ")));
        }
    }
    Ok(failures)
}

/// Adds an entry and carries it out. Nothing of that stays unless the project then builds.
fn attempt(root: &Path, entry: Option<&Suggestion>) -> Result<()> {
    let mut change = Change::default();
    if let Some(Suggestion { table, key }) = entry {
        let mut settings = Manifest::read(&root.join(config::FILE))?;
        let empty = toml_edit::InlineTable::new().into();
        settings.set(&[&table.to_string(), key], empty, "added by `wasmify audit --apply`.")?;
        settings.save(&mut change.files)?;
    }
    init::apply(root, &mut change)?;
    let mut check = Command::new("cargo");
    check.current_dir(root);
    check.args(["check", "--workspace", "--all-targets", "--message-format=short"]);
    let run = cargo::run(&mut check, |_| false)?;
    let error = run.log.lines().find(|line| line.contains("error")).unwrap_or_default();
    ensure!(run.succeeded, "the project does not build with it\n{error}");
    change.commit()
}
