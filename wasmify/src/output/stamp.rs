//! What a generated crate was made from, so that `wasmify check` can tell when that has changed.
//! The digests are stored, so a later release must compute the same ones.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::cli::Backend;
use crate::config::{self, Config, Request};
use crate::output::relative;
use crate::record::{Origin, Record};
use crate::source::{Spec, Wanted, name, tree};
use crate::{console, digest};

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Stamp {
    /// Of the user's recipe and settings.
    settings: String,
    /// Of the shipped recipe. A later tool may have another, which leaves the crate as good as it was.
    shipped: String,
    /// Of the files of a source on disk.
    files: Option<String>,
}

impl Stamp {
    pub fn new(
        krate: &str,
        config: &Config,
        settings: &impl Serialize,
        folder: Option<&Path>,
    ) -> Result<Stamp> {
        let [shipped, own] = config.recipe_as_written(krate)?;
        Ok(Stamp {
            settings: digest::of_value(&(own, settings))?,
            shipped: digest::of_value(&shipped)?,
            files: folder.map(digest_of_files).transpose()?,
        })
    }

    /// For a crate that `wasmify build` writes.
    pub fn of_request(request: &Request, krate: &str, config: &Config) -> Result<Stamp> {
        let folder = match &request.spec {
            Spec::Path(path) if path.is_file() => path.parent(),
            Spec::Path(path) => Some(&**path),
            Spec::Registry { .. } => None,
        };
        Stamp::new(krate, config, &options(request), folder)
    }

    /// Whether a crate was built with this request's options, and with this recipe of the user's.
    pub fn has_settings(&self, request: &Request, recipe: Option<&toml::Value>) -> bool {
        digest::of_value(&(recipe, options(request))).is_ok_and(|digest| digest == self.settings)
    }

    /// Whether a crate was built from the files that this folder has.
    pub fn has_files(&self, folder: &Path) -> bool {
        digest_of_files(folder).is_ok_and(|digest| Some(digest) == self.files)
    }
}

fn options(request: &Request) -> impl Serialize {
    (BTreeSet::from_iter(&request.features), request.default_features, request.publishable)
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

/// The same for an entry of `[sandboxes]`.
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

pub fn digest_of_files(folder: &Path) -> Result<String> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let files = tree::files(folder).filter(|file| is_source(file));
    let files = files.map(|file| {
        let name = relative(&file, folder).to_string_lossy().into_owned();
        (name, digest::of_file(&file).unwrap_or_default())
    });
    Ok(digest::of_value(&files.collect::<Vec<_>>())?)
}

/// Leaves out what editors and native builds leave lying about, which another checkout lacks.
fn is_source(file: &Path) -> bool {
    const LITTER: [&str; 7] = [".o", ".obj", ".a", ".so", ".dylib", ".swp", "~"];
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    !(name.starts_with('.')
        || ["Cargo.lock", config::FILE].contains(&&*name)
        || LITTER.iter().any(|end| name.ends_with(end)))
}
