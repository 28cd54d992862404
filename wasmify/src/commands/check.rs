//! `wasmify check`: whether all that is meant to be sandboxed is, and is up to date. It needs no
//! wasm toolchain and changes no file.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use crate::config::Config;
use crate::output::ledger::Ledger;
use crate::output::runtime;
use crate::project::transaction::Transaction;
use crate::record::{self, Record};
use crate::{console, freshness, project, update};

/// Looks at the workspace with this root.
type Check = fn(&Path, &Config, &mut Findings) -> Result<()>;

const CHECKS: &[Check] = &[listed_sandboxes, crate::patch::check::run, crate::rust::init::check];

#[derive(Default)]
pub struct Findings {
    /// A line for each thing that is in order.
    pub sandboxed: Vec<String>,
    /// Each says what is wrong, and what to run.
    pub problems: Vec<String>,
}

pub fn run() -> Result<ExitCode> {
    let root = project::root()?;
    let config = Config::of_project(&root)?;
    // The other checks would each name a command that does only a part of this.
    update::ensure_not_needed(&root)?;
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

/// Why a generated crate, or its runtime, is not as wasmify wrote it. `digest` is that of the
/// runtime that it was generated for, unless it takes that from a registry.
pub fn tampering(folder: &Path, digest: Option<&str>) -> Result<Option<String>> {
    let runtime = runtime::locate(folder);
    for folder in [folder].into_iter().chain(digest.map(|_| &*runtime)) {
        if let Some(file) = Ledger::read(folder)?.altered(folder).next() {
            return Ok(Some(format!("{} is not as wasmify wrote it", folder.join(file).display())));
        }
    }
    let Some(digest) = digest else { return Ok(None) };
    let fits = runtime::edition(&runtime)?.is_some_and(|it| it.digest == digest);
    Ok((!fits).then(|| format!("it was not generated for the runtime in {}", runtime.display())))
}

/// The crates of `[sandboxes]`.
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
