//! What replacing a crate takes out of the lock file, so that undoing it brings back those very
//! versions and not the newest.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::semver::Version;
use serde::{Deserialize, Serialize};

use crate::files::transaction::Transaction;

pub const FILE: &str = "Cargo.lock";

/// How the names of the crates start that are released with Wasmtime.
const WASMTIME: [&str; 5] = ["cranelift", "pulley", "wasmtime", "wiggle", "winch"];

#[derive(Default, Deserialize, Serialize)]
pub struct Lock {
    #[serde(default)]
    package: Vec<Locked>,
    #[serde(flatten)]
    rest: toml::Table,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
struct Locked {
    name: String,
    version: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    checksum: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Displaced {
    /// The crate, all that it depended on, and whatever else has changed or gone.
    before: Vec<Locked>,
    /// The newer versions that have taken the place of some of those.
    updated: Vec<Locked>,
}

impl Lock {
    /// Reads a project's lock file. The result is empty if there is none.
    pub fn read(root: &Path) -> Result<Lock> {
        let Ok(text) = fs::read_to_string(root.join(FILE)) else { return Ok(Lock::default()) };
        let cannot = || format!("cannot read {}", root.join(FILE).display());
        let mut lock: Lock = toml::from_str(&text).with_context(cannot)?;
        // Cargo leaves out the version of a name that occurs once, which another lock file needs.
        let versions: BTreeMap<_, _> =
            lock.package.iter().map(|it| (it.name.clone(), it.version.clone())).collect();
        for need in lock.package.iter_mut().flat_map(|it| &mut it.dependencies) {
            if let Some(version) = versions.get(need) {
                *need = format!("{need} {version}");
            }
        }
        Ok(lock)
    }

    /// What has changed between this and `after`, where `krate` is replaced.
    pub fn displaced(&self, after: &Lock, krate: &str) -> Displaced {
        let mut names = vec![krate];
        for index in 0.. {
            let Some(name) = names.get(index).copied() else { break };
            let needs = self.package.iter().filter(|it| it.name == name);
            for need in needs.flat_map(|it| &it.dependencies).filter_map(|it| it.split(' ').next())
            {
                if !names.contains(&need) {
                    names.push(need);
                }
            }
        }
        let needed = |it: &&Locked| names.contains(&&*it.name) || !after.package.contains(it);
        let before: Vec<_> = self.package.iter().filter(needed).cloned().collect();
        let updated = |it: &&Locked| !self.has(it) && before.iter().any(|old| old.excludes(it));
        Displaced { updated: after.package.iter().filter(updated).cloned().collect(), before }
    }

    pub fn versions(&self, name: &str) -> impl Iterator<Item = String> {
        self.package.iter().filter(move |it| it.name == name).map(|it| format!("v{}", it.version))
    }

    /// Adds what only `old` has, but for the crates of these names. Cargo later drops what nothing needs.
    pub fn with_rest_of(mut self, mut old: Lock, names: &BTreeSet<String>) -> Lock {
        old.package.retain(|it| {
            !names.contains(&it.name) && self.package.iter().all(|new| !new.excludes(it))
        });
        self.package.extend(old.package);
        self
    }

    /// Replaces the project's lock file, and keeps the comment at its top.
    pub fn write(&self, root: &Path, transaction: &mut Transaction) -> Result<()> {
        let text = fs::read_to_string(root.join(FILE)).unwrap_or_default();
        let header: String =
            text.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
        transaction.write(&root.join(FILE), &(header + &toml::to_string(self)?))
    }

    fn has(&self, wanted: &Locked) -> bool {
        self.package.iter().any(|it| it.is(wanted))
    }
}

impl Displaced {
    /// Puts the old versions back into the lock file. Cargo later drops those that nothing needs.
    pub fn restore(&self, root: &Path, transaction: &mut Transaction) -> Result<()> {
        let mut lock = Lock::read(root)?;
        if lock.package.is_empty() {
            return Ok(());
        }
        // The user's own Wasmtime keeps the security fixes that it has got.
        let stays = |it: &Locked| WASMTIME.iter().any(|start| it.name.starts_with(start));
        lock.package.retain(|it| stays(it) || !self.updated.iter().any(|new| new.is(it)));
        for old in &self.before {
            match lock.package.iter_mut().find(|it| it.excludes(old)) {
                // The user may have changed what a crate on disk depends on.
                Some(same) if same.is(old) && old.source.is_some() => *same = old.clone(),
                Some(_) => {}
                None => lock.package.push(old.clone()),
            }
        }
        lock.write(root, transaction)
    }
}

impl Locked {
    fn is(&self, other: &Locked) -> bool {
        self.excludes(other) && self.version == other.version
    }

    /// Whether the two are semver-compatible versions of one crate, of which cargo allows only one.
    fn excludes(&self, other: &Locked) -> bool {
        let line = |version: &Version| match (version.major, version.minor) {
            (0, 0) => (0, 0, version.patch),
            (0, minor) => (0, minor, 0),
            (major, _) => (major, 0, 0),
        };
        (&self.name, &self.source, line(&self.version))
            == (&other.name, &other.source, line(&other.version))
    }
}
