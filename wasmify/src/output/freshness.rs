//! Whether a generated crate is as wasmify wrote it, and still matches what it was made from.

use std::path::Path;

use anyhow::Result;

use super::ledger::Ledger;
use super::record::{Origin, Record};
use super::runtime;
use super::stamp::Stamp;
use crate::backend::Backend;
use crate::config::{Config, Request};
use crate::console;
use crate::source::{Spec, Wanted, name};

/// What `wasmify check` has found.
#[derive(Default)]
pub struct Findings {
    /// A line for each thing that is in order.
    pub sandboxed: Vec<String>,
    /// A line for each problem, which says what is wrong and what to run.
    pub problems: Vec<String>,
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
    let fits = runtime::read_record(&runtime)?.is_some_and(|it| it.digest == digest);
    Ok((!fits).then(|| format!("it was not generated for the runtime in {}", runtime.display())))
}

/// Why a crate is stale, given the stamp that it would get now and the back end that it should have.
pub fn changes(record: &Record, now: &Stamp, backend: Option<Backend>) -> Vec<String> {
    let mut changes = Vec::new();
    if record.stamp.settings != now.settings {
        changes.push("its recipe or its settings have changed".to_owned());
    }
    if record.stamp.shipped != now.shipped {
        console::warn(format_args!(
            "this wasmify has another recipe for {}; generate {} again to get it",
            record.source.name, record.package
        ));
    }
    if record.stamp.files != now.files {
        changes.push(format!("the source of {} has changed", record.source.name));
    }
    if let Some(backend) = backend.filter(|it| *it != record.backend) {
        changes.push(format!("it is on the {} back end, and not on {backend}", record.backend));
    }
    changes.iter().map(|change| format!("it is stale: {change}")).collect()
}

/// Why the crate for an entry of `[sandboxes]` is stale.
pub fn changes_of_entry(record: &Record, entry: &Request, config: &Config) -> Result<Vec<String>> {
    let source = &record.source;
    if let Spec::Registry { name, version } = &entry.spec
        && (source.origin != Origin::Registry
            || name::fold(name) != name::fold(&source.name)
            || matches!(version, Wanted::Exactly(it) if it.cmp_precedence(&source.version).is_ne()))
    {
        return Ok(vec![format!("it is stale: it holds {} {}", source.name, source.version)]);
    }
    Ok(changes(record, &Stamp::of_request(entry, &source.name, config)?, entry.backend))
}
