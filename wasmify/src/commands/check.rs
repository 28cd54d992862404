//! `wasmify check`: whether all that is meant to be sandboxed is, and is up to date. It needs no
//! wasm toolchain and changes no file.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use crate::config::Config;
use crate::files::transaction::Transaction;
use crate::output::freshness::{self, Findings, tampering};
use crate::output::outdated;
use crate::output::record::{self, Record};
use crate::{console, project};

/// One check of the project whose root is given.
type Check = fn(&Path, &Config, &mut Findings) -> Result<()>;

const CHECKS: &[Check] = &[listed_sandboxes, crate::patch::check::run, crate::rust::setup::check];

pub fn run() -> Result<ExitCode> {
    let root = project::root()?;
    let config = Config::of_project(&root)?;
    // This comes first, because each other check would advise a command that does only a part of
    // the update.
    outdated::ensure_current(&root)?;
    // Cargo brings the lock file up to date whenever it is asked for the graph.
    let mut unchanged = Transaction::default();
    unchanged.watch(&root.join("Cargo.lock"))?;

    let mut findings = Findings::default();
    for check in CHECKS {
        check(&root, &config, &mut findings)?;
    }
    let Findings { sandboxed, problems } = findings;
    if sandboxed.is_empty() && problems.is_empty() {
        console::result("Nothing in this project is set up to be sandboxed\n")?;
    }
    console::result(&sandboxed.iter().map(|line| format!("ok: {line}\n")).collect::<String>())?;
    problems.iter().for_each(|problem| console::error(&anyhow::anyhow!("{problem}")));
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Checks the crates that `[sandboxes]` lists.
fn listed_sandboxes(_: &Path, config: &Config, findings: &mut Findings) -> Result<()> {
    for request in &config.sandboxes {
        let (Some(name), Some(out)) = (&request.name, &request.out) else { continue };
        let mut problems = Vec::new();
        match record::read::<Record>(out)? {
            Some(record) => {
                let runtime = (!record.publishable).then_some(&*record.runtime);
                problems.extend(tampering(out, runtime)?);
                problems.extend(freshness::changes_of_entry(&record, request, config)?);
            }
            None => problems.push(format!("{} does not hold it", out.display())),
        }
        if problems.is_empty() {
            findings.sandboxed.push(format!("sandbox `{name}` is built"));
        }
        let advise = |why| format!("sandbox `{name}`: {why}; run `wasmify build`");
        findings.problems.extend(problems.iter().map(advise));
    }
    Ok(())
}
