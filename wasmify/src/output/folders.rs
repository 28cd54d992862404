//! Generated folders that go back to what they were unless a command succeeds.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{ledger, publish};
use crate::console;
use crate::files::{self, Files};

/// Dropping this without [`commit`](Self::commit) puts every folder back as it was.
#[derive(Default)]
pub struct Folders(Vec<(PathBuf, Before)>);

enum Before {
    /// What wasmify had written there.
    Files(Files),
    /// It did not exist, and nor did this many of the folders above it.
    Absent(usize),
}

impl Folders {
    /// Includes a folder that is about to be written.
    pub fn watch(&mut self, folder: &Path) -> Result<()> {
        if self.0.iter().all(|(known, _)| known != folder) {
            let before = match folder.ancestors().take_while(|it| !it.exists()).count() {
                0 => Before::Files(ledger::contents(folder)?),
                absent => Before::Absent(absent - 1),
            };
            self.0.push((folder.to_owned(), before));
        }
        Ok(())
    }

    pub fn commit(mut self) {
        self.0.clear();
    }
}

impl Drop for Folders {
    fn drop(&mut self) {
        for (folder, before) in self.0.iter().rev() {
            let restored = match before {
                Before::Files(files) => publish::publish(folder, files).map(drop),
                Before::Absent(above) => {
                    let discarded = files::discard(folder);
                    // A folder that holds something else by now stays.
                    folder.ancestors().skip(1).take(*above).for_each(|it| _ = fs::remove_dir(it));
                    discarded.map_err(Into::into)
                }
            };
            if let Err(error) = restored {
                console::warn(format_args!("cannot restore {}: {error:#}", folder.display()));
            }
        }
    }
}
