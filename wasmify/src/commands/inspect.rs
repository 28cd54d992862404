//! Shows what a generated crate holds: in full for `inspect`, in short after a build.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::console;
use crate::output::ledger::Ledger;
use crate::output::record::{self, Origin, Record};

/// How many names a build's summary gives for one reason.
const NAMES_IN_SUMMARY: usize = 6;
const REASONS_IN_SUMMARY: usize = 8;

pub fn run(dir: &Path, json: bool) -> Result<()> {
    let shown = dir.display();
    ensure!(dir.is_dir(), "{shown} is not a folder; name one that `wasmify build` wrote");
    let record: Record = record::read(dir)?.with_context(|| {
        format!("{shown} has no {}; name a folder that `wasmify build` wrote", record::FILE)
    })?;
    for file in Ledger::read(dir)?.altered(dir) {
        console::warn(format_args!("{} is not as wasmify wrote it", dir.join(file).display()));
    }
    if json {
        console::result(&(serde_json::to_string_pretty(&record.public()?)? + "\n"))
    } else {
        console::result(&Details(&record).to_string())
    }
}

/// The result of a build, whose output the user knows as `out`.
pub struct Summary<'a> {
    pub record: &'a Record,
    pub out: &'a Path,
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Record { package, source, .. } = self.record;
        let out = self.out.display().to_string();
        writeln!(f, "{package}, from {} {}, is in {out}", source.name, source.version)?;
        writeln!(f, "  {}", counts(self.record))?;
        let mut reasons = unbound(self.record).into_iter();
        for (reason, names) in reasons.by_ref().take(REASONS_IN_SUMMARY) {
            let shown = console::abridged(&names, NAMES_IN_SUMMARY);
            let more =
                if names.len() > NAMES_IN_SUMMARY { ", which `wasmify inspect` lists" } else { "" };
            writeln!(f, "  not bound ({reason}): {shown}{more}")?;
        }
        let others: usize = reasons.map(|(_, names)| names.len()).sum();
        if others > 0 {
            writeln!(f, "  not bound for other reasons: {others}, which `wasmify inspect` lists")?;
        }
        writeln!(f, "Add it to the [dependencies] of Cargo.toml:")?;
        writeln!(f, "  {package} = {{ path = {} }}", toml::Value::from(out))
    }
}

struct Details<'a>(&'a Record);

impl Display for Details<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let record = self.0;
        let source = &record.source;
        let origin = match source.origin {
            Origin::Registry => "the registry",
            Origin::Path => "a path",
            Origin::Folder => "a plain folder",
        };
        let features = source.features.join(", ");
        writeln!(f, "Package    {}", record.package)?;
        writeln!(f, "Source     {} {}, from {origin}", source.name, source.version)?;
        writeln!(f, "Features   {}", if features.is_empty() { "none" } else { &features })?;
        writeln!(f, "Back end   {}", record.backend)?;
        writeln!(f, "Licence    {}", record.license.as_deref().unwrap_or("not stated"))?;
        writeln!(f, "Functions  {}", counts(record))?;

        section(f, "Toolchain", record.tools.iter().map(|(tool, version)| (&**tool, &**version)))?;
        section(f, "Imports", record.imports.iter().map(|i| (&*i.name, &*i.description)))?;
        let column = |cell: fn(&record::Function) -> Option<&str>| {
            record.functions.iter().filter_map(move |f| Some((&*f.name, cell(f)?)))
        };
        section(f, "Not bound", column(|f| f.reason.as_deref()))?;
        section(f, "Slice-level methods", column(|f| f.method.as_deref()))?;
        section(f, "Annotations that would give one", column(|f| f.hint.as_deref()))?;
        section(f, "Licence files", record.license_files.iter().map(|file| (&**file, "")))
    }
}

fn section<'a>(
    f: &mut Formatter,
    title: &str,
    rows: impl Iterator<Item = (&'a str, &'a str)>,
) -> fmt::Result {
    let rows: Vec<_> = rows.collect();
    let Some(width) = rows.iter().map(|(left, _)| left.chars().count()).max() else {
        return writeln!(f, "\n{title}: none");
    };
    writeln!(f, "\n{title}")?;
    for (left, right) in rows {
        writeln!(f, "  {}", format!("{left:width$}  {right}").trim_end())?;
    }
    Ok(())
}

fn counts(record: &Record) -> String {
    let all = record.functions.len();
    let bound = record.functions.iter().filter(|f| f.bound).count();
    let methods = record.functions.iter().filter(|f| f.method.is_some()).count();
    format!("{bound} of {all} functions bound, {methods} with a slice-level method")
}

/// The names of the unbound functions, by reason.
fn unbound(record: &Record) -> BTreeMap<&str, Vec<&str>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for function in &record.functions {
        if let Some(reason) = &function.reason {
            groups.entry(&**reason).or_default().push(&*function.name);
        }
    }
    groups
}
