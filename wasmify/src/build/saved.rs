//! The last crate that was built in a build folder, kept so that a repeat build starts no compiler.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use crate::cache;
use crate::files::{self, Files};
use crate::output::GUEST_LOCK;
use crate::output::ledger::Ledger;
use crate::output::record::Record;

const STATE: &str = "state.json";

/// A generated crate, less what depends on where it is written.
#[derive(Deserialize, Serialize)]
pub struct BuiltCrate {
    pub record: Record,
    #[serde(skip)]
    pub files: Files,
    pub warnings: Vec<String>,
    pub inputs: Inputs,
    /// For a drop-in: the crate that it stands in for, and what its build script told cargo.
    pub original: Option<(cargo_metadata::Package, Vec<String>)>,
}

#[derive(Deserialize, Serialize)]
struct State<P> {
    key: String,
    ledger: Ledger,
    package: P,
}

/// The saved crate, if it is whole and was built under this key, from this lock file and from the
/// user's files as they are now.
pub fn load(folder: &Path, key: &str, lock: Option<&str>) -> Option<BuiltCrate> {
    let state: State<BuiltCrate> =
        serde_json::from_slice(&fs::read(folder.join(STATE)).ok()?).ok()?;
    let mut package = state.package;
    if state.key != key || !package.inputs.are_unchanged() {
        return None;
    }
    for name in state.ledger.files.keys() {
        package.files.insert(name.clone(), fs::read(folder.join(name)).ok()?);
    }
    let own_lock = package.files.get(GUEST_LOCK)?;
    let fits = lock.is_none_or(|lock| lock.as_bytes() == own_lock);
    (fits && Ledger::of(&package.files).files == state.ledger.files).then_some(package)
}

pub fn store(folder: &Path, key: &str, package: &BuiltCrate) -> Result<()> {
    let state = State { key: key.to_owned(), ledger: Ledger::of(&package.files), package };
    let state = serde_json::to_vec(&state)?;
    files::discard(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    for (name, bytes) in &package.files {
        cache::put(&folder.join(name), bytes)?;
    }
    cache::put(&folder.join(STATE), state).map(drop)
}
