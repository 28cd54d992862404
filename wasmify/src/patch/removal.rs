//! `wasmify patch --undo`, and the removal of generated folders.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::{CrateArg, DropIn, drop_ins, wrappers};
use crate::console;
use crate::files::transaction::Transaction;
use crate::output::ledger::Ledger;
use crate::output::{record, runtime};
use crate::project::{PATCHED, Project, replacement};
use crate::source::name;

pub fn undo(root: &Path, crates: &[CrateArg]) -> Result<()> {
    let (mut transaction, all) = (Transaction::default(), drop_ins(root)?);
    let (mut folders, mut summary) = (Vec::new(), String::new());
    for krate in crates {
        let known = folders.len();
        let is_named =
            |it: &&DropIn| krate.matches(&it.record.source.name, &it.record.source.version);
        let serves = |wrapper: &&DropIn| {
            let mut served = all
                .iter()
                .filter(|it| wrapper.patched.serves.as_ref() == Some(&it.record.source.name));
            let served_name = wrapper.patched.serves.as_deref().map(name::fold);
            served_name == Some(name::fold(&krate.name)) && served.all(|it| is_named(&it))
        };
        for drop_in in all.iter().filter(serves).chain(all.iter().filter(is_named)) {
            replacement::undo(root, &drop_in.folder, &drop_in.patched.undo, &mut transaction)?;
            folders.push(&drop_in.folder);
        }
        // The user may have deleted the folder first.
        let undone =
            wrappers::undo_deleted(root, &krate.name, &mut transaction)? || folders.len() > known;
        ensure!(undone, "{krate} is not patched, so there is nothing to undo");
        summary += &format!("{krate} is no longer sandboxed\n");
    }
    let project = Project::reload(root, &[])?;
    transaction.commit();
    for folder in folders {
        let runtime = runtime::locate(folder);
        remove(folder);
        if project.at(&runtime).is_none() {
            remove_unused(&runtime);
        }
    }
    console::result(&summary)
}

/// Folders that a failed command must not leave behind.
#[derive(Default)]
pub struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    pub fn watch(&mut self, folder: &Path) {
        let folders = [runtime::locate(folder), folder.to_owned()];
        self.0.extend(folders.into_iter().filter(|folder| !folder.exists()));
    }

    pub fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        self.0.iter().for_each(|folder| remove(folder));
    }
}

/// Removes the drop-ins' own runtime, unless another generated crate may use it.
fn remove_unused(runtime: &Path) {
    let Some(sandboxes) =
        runtime.parent().filter(|it| it.ends_with(PATCHED)).and_then(Path::parent)
    else {
        return;
    };
    let mut entries = WalkDir::new(sandboxes).max_depth(3).into_iter().flatten();
    if !entries.any(|it| it.file_name() == record::FILE && !it.path().starts_with(runtime)) {
        remove(runtime);
    }
}

/// Removes what wasmify wrote in a folder, and the folders that this leaves empty. What the user
/// has changed or added stays.
fn remove(folder: &Path) {
    let Ok(ledger) = Ledger::read(folder) else { return };
    let altered: Vec<_> = ledger.altered(folder).collect();
    let own = ledger.files.keys().map(String::as_str).filter(|name| !altered.contains(name));
    // Whatever cannot be removed is named below.
    own.chain([record::FILE]).for_each(|name| drop(fs::remove_file(folder.join(name))));
    let entries = WalkDir::new(folder).contents_first(true).into_iter().flatten();
    entries.for_each(|entry| drop(fs::remove_dir(entry.path())));
    if folder.exists() {
        console::warn(format_args!("{} stays, since it holds files of yours", folder.display()));
    }
    let parents = folder.ancestors().skip(1).take(Path::new(PATCHED).iter().count());
    parents.for_each(|parent| drop(fs::remove_dir(parent)));
}
