//! The record of a proxy, which says what it was made from, and the proxies that a project has.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::Package;
use serde::{Deserialize, Serialize};

use super::profile::Checked;
use crate::backend::Backend;
use crate::cargo::metadata;
use crate::config::{RustEntry, Table};
use crate::output::record::{self, Kind};
use crate::project::patched_folders;
use crate::project::replacement::Undo;

#[derive(Deserialize, Serialize)]
pub struct ProxyRecord {
    pub proxy: Proxy,
    pub runtime: String,
}

#[derive(Deserialize, Serialize)]
pub struct Proxy {
    pub name: String,
    pub entries: Vec<RustEntry>,
    pub backend: Backend,
    pub features: Vec<String>,
    /// The original's folder from the workspace's root and the digest of its files, if it is on disk.
    pub original: Option<(PathBuf, String)>,
    /// The crates of its guest, with the checks that the release profile gave each.
    #[serde(default)]
    pub checks: Vec<Checked>,
    pub summary: String,
    pub undo: Undo,
}

/// Reads a proxy's record. `None` if the folder holds no proxy or a damaged one, which [`existing`]
/// reports.
fn read(folder: &Path) -> Option<ProxyRecord> {
    record::read(folder).ok().flatten()
}

pub fn existing(root: &Path) -> Result<Vec<(PathBuf, ProxyRecord)>> {
    let mut proxies = Vec::new();
    for folder in patched_folders(root) {
        let is_aside = folder.extension().is_some_and(|it| it == "old");
        if !is_aside && record::kind(&folder)? == Some(Kind::Proxy) {
            proxies.extend(record::read(&folder)?.map(|record| (folder, record)));
        }
    }
    Ok(proxies)
}

pub fn is_proxy(package: &Package) -> bool {
    package.source.is_none() && read(metadata::root(package)).is_some()
}

/// What a proxy has in its sandbox, and whether that is all of the crate's `unsafe`.
pub fn summary(package: &Package) -> Option<(String, bool)> {
    let proxy = read(metadata::root(package)).filter(|_| package.source.is_none())?.proxy;
    Some((
        proxy.summary.split_once(": ")?.1.to_owned(),
        proxy.entries.iter().all(|it| it.table == Table::Crates),
    ))
}

/// Where the crate is that the proxy in `folder` stands for, if it is on disk.
pub fn original_folder(root: &Path, folder: &Path) -> Option<PathBuf> {
    Some(root.join(read(folder)?.proxy.original?.0))
}

/// The folders of the crates on disk that have proxies.
pub fn originals(root: &Path) -> Result<Vec<PathBuf>> {
    let proxies = existing(root)?.into_iter();
    Ok(proxies.filter_map(|(_, record)| Some(root.join(record.proxy.original?.0))).collect())
}
