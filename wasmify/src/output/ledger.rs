//! Which files of a folder wasmify wrote. The list is part of the folder's record.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::record::{self, INTERFACE};
use crate::digest;
use crate::files::Files;

#[derive(Default, Deserialize, Serialize)]
pub struct Ledger {
    /// The digest of each file but the record itself.
    pub files: BTreeMap<String, String>,
}

impl Ledger {
    pub fn of(files: &Files) -> Ledger {
        let files = files.iter().map(|(name, bytes)| (name.clone(), digest::of_bytes(bytes)));
        Ledger { files: files.collect() }
    }

    /// Reads a folder's ledger, which is empty if the folder has no record.
    pub fn read(folder: &Path) -> Result<Ledger> {
        let ledger: Ledger = record::read(folder)?.unwrap_or_default();
        for name in ledger.files.keys() {
            let inside = Path::new(name).components().all(|c| matches!(c, Component::Normal(_)));
            let record = folder.join(record::FILE);
            ensure!(inside, "{} lists `{name}`, which is outside its folder", record.display());
        }
        Ok(ledger)
    }

    /// The files that have been changed or removed.
    pub fn altered(&self, folder: &Path) -> impl Iterator<Item = &str> {
        let same = |name, digest| digest::of_file(&folder.join(name)).ok().as_ref() == Some(digest);
        let altered = self.files.iter().filter(move |&(name, digest)| !same(name, digest));
        altered.map(|(name, _)| &**name)
    }
}

/// The files that wasmify wrote in a folder, with its record, as far as they are still there.
pub fn contents(folder: &Path) -> Result<Files> {
    let names = Ledger::read(folder)?.files.into_keys().chain([record::FILE.to_owned()]);
    Ok(names.filter_map(|name| fs::read(folder.join(&name)).ok().map(|it| (name, it))).collect())
}

/// Adds the record, which holds the fields of `contents` and lists the other files.
pub fn seal(mut files: Files, contents: &impl Serialize) -> Result<Files> {
    #[derive(Serialize)]
    struct Sealed<'a, T> {
        format: u32,
        interface: u32,
        #[serde(flatten)]
        contents: &'a T,
        #[serde(flatten)]
        ledger: Ledger,
    }

    let ledger = Ledger::of(&files);
    let sealed = Sealed { format: record::FORMAT, interface: INTERFACE, contents, ledger };
    let text = serde_json::to_string_pretty(&sealed)? + "\n";
    files.insert(record::FILE.to_owned(), text.into_bytes());
    Ok(files)
}
