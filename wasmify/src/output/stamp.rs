//! The stamp in a record: digests of what a generated crate was made from.
//!
//! The digests are stored, so a later release must compute the same ones.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::{self, Config, Request};
use crate::digest;
use crate::files::paths::relative;
use crate::source::{Spec, tree};

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Stamp {
    /// The digest of the user's recipe and settings.
    pub(super) settings: String,
    /// The digest of the shipped recipe. A difference here is only a warning, since a crate still
    /// works when a later tool ships another recipe.
    pub(super) shipped: String,
    /// The digest of the source's files, if the source is on disk.
    pub(super) files: Option<String>,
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

    /// The stamp of a copy of the crate in this folder.
    pub fn of_files(folder: &Path) -> Result<Stamp> {
        Ok(Stamp { files: Some(digest_of_files(folder)?), ..Stamp::default() })
    }

    /// The stamp of a crate that `wasmify build` writes.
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

pub fn digest_of_files(folder: &Path) -> Result<String> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let files = tree::files(folder).filter(|file| is_source(file));
    let files = files.map(|file| {
        let name = relative(&file, folder).to_string_lossy().into_owned();
        (name, digest::of_file(&file).unwrap_or_default())
    });
    Ok(digest::of_value(&files.collect::<Vec<_>>())?)
}

/// Whether a file counts as part of the source. What editors and native builds leave behind does
/// not, because another checkout lacks it.
fn is_source(file: &Path) -> bool {
    const LITTER: [&str; 7] = [".o", ".obj", ".a", ".so", ".dylib", ".swp", "~"];
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    !(name.starts_with('.')
        || ["Cargo.lock", config::FILE].contains(&&*name)
        || LITTER.iter().any(|end| name.ends_with(end)))
}
