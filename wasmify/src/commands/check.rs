//! `wasmify check`: whether all that is meant to be sandboxed is, and is up to date. It changes
//! nothing but cargo's target folder.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use crate::cli::Proof;
use crate::config::Config;
use crate::files::paths::shown;
use crate::files::transaction::Transaction;
use crate::output::freshness::{self, Findings, tampering};
use crate::output::inventory::Inventory;
use crate::output::record::{self, Record};
use crate::output::{compiled, outdated};
use crate::project::verify::Build;
use crate::project::{Project, vendor};
use crate::{cargo, console, project};

/// One check of the project whose root is given.
type Check = fn(&Path, &Config, &mut Findings) -> Result<()>;

const CHECKS: &[Check] = &[
    listed_sandboxes,
    crate::patch::check::run,
    crate::rust::setup::check,
    crate::exposure::policy::check,
    runtime_dependencies,
    native_code,
];

pub fn run(proof: &Proof) -> Result<ExitCode> {
    console::start();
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
    if findings.problems.is_empty() && !proof.no_verify {
        links(&root, &mut findings)?;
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

/// Verifies the machine code in every generated crate, whatever its record says.
fn native_code(root: &Path, _: &Config, findings: &mut Findings) -> Result<()> {
    let mut confined = 0;
    for folder in Inventory::of_project(root)?.crates.keys() {
        for (library, verdict) in compiled::verified(folder)? {
            match verdict {
                Ok(()) => confined += 1,
                Err(violation) => findings.problems.push(format!(
                    "the verifier refuses {}, since {violation}; run `wasmify update`",
                    shown(&library)
                )),
            }
        }
    }
    if confined > 0 && findings.problems.is_empty() {
        let modules = if confined == 1 { "module" } else { "modules" };
        findings.sandboxed.push(format!("the native code of {confined} {modules} is verified"));
    }
    Ok(())
}

/// Builds the project if a patched crate lacks a shim, since only the linker can tell whether that
/// function is needed.
fn links(root: &Path, findings: &mut Findings) -> Result<()> {
    let mut partial = crate::patch::drop_ins(root)?;
    partial.retain(|it| it.record.functions.iter().any(|function| !function.bound));
    let mut lists = BTreeSet::from_iter(partial.into_iter().map(|it| it.patched.options));
    if !lists.is_empty()
        && Project::members_only(root)?.own_packages().iter().any(|it| !it.features.is_empty())
    {
        lists.insert(vec!["--all-features".to_owned()]);
    }
    for options in &lists {
        let Some(build) = Build::of(root, options)? else { continue };
        console::progress("Building the project, to see that it links");
        match build.run(root)? {
            Some(failure) if failure.is_about_symbols() => {
                findings.sandboxed.clear();
                findings
                    .problems
                    .push(format!("{failure}\nGive these functions a recipe, or undo the patch"));
                break;
            }
            // This machine may lack something that the project's build needs.
            Some(failure) => {
                console::warn(format_args!("cannot tell whether the project links\n{failure}"))
            }
            None => {}
        }
    }
    Ok(())
}

/// Looks for vendored sources that lack the runtime's dependencies, and for a Wasmtime that is newer than
/// the one which has precompiled the modules.
fn runtime_dependencies(root: &Path, _: &Config, findings: &mut Findings) -> Result<()> {
    if findings.sandboxed.is_empty() {
        return Ok(());
    }
    if let Some(folder) = vendor::incomplete(root)? {
        findings
            .problems
            .push(format!("{} lacks some dependencies; run `cargo vendor`", folder.display()));
    }
    // A project may list sandboxes that its manifest does not resolve with yet.
    let Ok(project) = Project::load(root, &[]) else { return Ok(()) };
    for runtime in project.named("wasmify-runtime") {
        let wanted =
            runtime.dependencies.iter().find(|it| it.name == "wasmtime" && it.target.is_none());
        let locked = project.direct(runtime).into_iter().find(|(_, it)| it.name == "wasmtime");
        if let (Some(wanted), Some((_, locked))) = (wanted, locked)
            && wanted.req.to_string()[1..] != cargo::exactly(&locked.version)[1..]
            && !project.features(runtime).iter().any(|it| it == "compiler")
        {
            console::warn(format_args!(
                "the project has Wasmtime {}, and an earlier one has precompiled its modules. To get the \
                 fixes to its compiler too, install wasmify without --locked and run `wasmify update`",
                locked.version
            ));
        }
    }
    Ok(())
}
