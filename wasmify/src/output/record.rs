//! `wasmify.json`: what a generated crate was made from, and what it holds.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::semver::Version;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::backend::Backend;
use crate::project::replacement::Undo;
use crate::source::tree;

pub const FILE: &str = tree::RECORD;

/// The version of the file's format. It is raised when a reader of the previous one would misread
/// the file.
pub const FORMAT: u32 = 1;
/// Which edition of the runtime's hidden interface the tool uses: `__private`, the macros' plan and
/// the guests' wire format. A runtime has only one, and its `__code!` refuses all others.
pub const INTERFACE: u32 = 2;

#[derive(Clone, Deserialize, Serialize)]
pub struct Record {
    pub package: String,
    pub source: Source,
    pub backend: Backend,
    pub tools: BTreeMap<String, String>,
    /// An SPDX expression, absent if the source states no licence.
    pub license: Option<String>,
    pub license_files: Vec<String>,
    pub imports: Vec<Import>,
    pub functions: Vec<Function>,
    /// The digest of the runtime's sources.
    pub runtime: String,
    pub stamp: Stamp,
    /// Whether the crate depends on the registry's runtime, and not on a copy in the project.
    pub publishable: bool,
    /// What `wasmify build` was asked for. A drop-in lacks this, and so does a crate for edition 1
    /// of the runtime's interface.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<RecordedRequest>,
    /// How a drop-in is installed in its project. Other crates lack this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<Patched>,
}

impl Record {
    /// What `inspect --json` prints: all but the tool's own bookkeeping.
    pub fn public(&self) -> Result<serde_json::Value> {
        let mut value = serde_json::to_value(self)?;
        if let Some(keys) = value.as_object_mut() {
            keys.retain(|key, _| !["stamp", "request", "patch"].contains(&key.as_str()));
        }
        Ok(value)
    }
}

/// What `wasmify build` was given, as far as the rest of the record does not say. Paths are from
/// the generated crate's folder.
#[derive(Clone, Deserialize, Serialize)]
pub struct RecordedRequest {
    /// The source, if it is on disk.
    pub path: Option<PathBuf>,
    /// The file with the user's recipe, if there is such a recipe.
    pub config: Option<PathBuf>,
    pub features: Vec<String>,
    pub default_features: bool,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Source {
    pub name: String,
    pub version: Version,
    pub origin: Origin,
    /// Every feature that is on, whoever asked for it.
    pub features: Vec<String>,
}

#[derive(Clone, Copy, Deserialize, Serialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Registry,
    Path,
    Folder,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Import {
    pub module: String,
    pub name: String,
    pub description: String,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Function {
    pub name: String,
    pub bound: bool,
    /// Why it is not bound.
    pub reason: Option<String>,
    /// Its slice-level method.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// The annotation that would give it a slice-level method.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// The kinds of generated crate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Written by `wasmify build`.
    Sandbox,
    /// Written by `wasmify patch`.
    DropIn,
    /// Written by `wasmify init`.
    Proxy,
}

/// The kind of crate in a folder. `None` if the folder has no record.
pub fn kind(folder: &Path) -> Result<Option<Kind>> {
    #[derive(Deserialize)]
    struct Header {
        patch: Option<IgnoredAny>,
        proxy: Option<IgnoredAny>,
    }
    Ok(read(folder)?.map(|Header { patch, proxy }| match (patch, proxy) {
        (Some(_), _) => Kind::DropIn,
        (_, Some(_)) => Kind::Proxy,
        (None, None) => Kind::Sandbox,
    }))
}

/// The edition of the runtime's hidden interface that a folder was generated for.
pub fn interface(folder: &Path) -> Result<Option<u32>> {
    #[derive(Deserialize)]
    struct Header {
        /// The crates of the first edition do not state it.
        interface: Option<u32>,
    }

    Ok(read::<Header>(folder)?.map(|header| header.interface.unwrap_or(1)))
}

/// Reads the keys that `T` has from a folder's record. `None` if the folder has no record.
pub fn read<T: DeserializeOwned>(folder: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }

    let path = folder.join(FILE);
    let shown = path.display();
    let bytes = match fs::read(&path) {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        other => other.with_context(|| format!("cannot read {shown}"))?,
    };
    let damaged =
        || format!("{shown} is not a generated crate's record; restore it, or remove the folder");
    let Header { format } = serde_json::from_slice(&bytes).with_context(damaged)?;
    ensure!(
        format == FORMAT,
        "{shown} has format {format}, which needs another version of wasmify"
    );
    serde_json::from_slice(&bytes).map(Some).with_context(damaged)
}

/// The part of a drop-in's record that says how it is installed in its project.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Patched {
    /// The features that the project had turned on.
    pub features: Vec<String>,
    /// The options with which cargo finds the crate in the project.
    pub options: Vec<String>,
    pub original: Original,
    pub undo: Undo,
    /// For the edited copy of a wrapper: the patched crate that needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serves: Option<String>,
}

/// Where the crate that a drop-in replaces comes from.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Original {
    #[default]
    Registry,
    /// A folder, relative to the project's root.
    Path(PathBuf),
    /// Git or another registry, where only cargo can find it.
    Elsewhere,
}
