//! `wasmify patch --undo`, and the removal of generated folders.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::{CrateArg, DropIn, drop_ins, neighbours, wrappers};
use crate::console;
use crate::files::transaction::Transaction;
use crate::output::folders::Folders;
use crate::output::ledger::Ledger;
use crate::output::record::{self, Original};
use crate::output::runtime;
use crate::project::{PATCHED, Project, members, replacement};
use crate::source::name;

/// Takes a crate's drop-ins, and the copies that serve them, out of the manifests. Returns their
/// folders, which are still there. Cargo has yet to tidy the lock file.
pub fn take_out(
    root: &Path,
    krate: &CrateArg,
    transaction: &mut Transaction,
    folders: &mut Folders,
) -> Result<Vec<PathBuf>> {
    let (all, mut taken) = (drop_ins(root)?, Vec::new());
    let is_named = |it: &&DropIn| krate.matches(&it.record.source.name, &it.record.source.version);
    let serves = |wrapper: &&DropIn| {
        let mut served =
            all.iter().filter(|it| wrapper.patched.serves.as_ref() == Some(&it.record.source.name));
        let served_name = wrapper.patched.serves.as_deref().map(name::fold);
        served_name == Some(name::fold(&krate.name)) && served.all(|it| is_named(&it))
    };
    for DropIn { folder, patched, .. } in
        all.iter().filter(serves).chain(all.iter().filter(is_named))
    {
        if let Original::Path(original) = &patched.original {
            neighbours::redirect(root, folder, &root.join(original), folders)?;
        }
        replacement::undo(root, folder, &patched.undo, transaction)?;
        taken.push(folder.clone());
    }
    // The user may have deleted the folder first.
    let undone = wrappers::undo_deleted(root, &krate.name, transaction)? || !taken.is_empty();
    ensure!(undone, "{krate} is not patched, so there is nothing to undo");
    Ok(taken)
}

/// Removes the folders of drop-ins that `project` no longer uses.
pub fn clear(project: &Project, folders: &[PathBuf]) -> Result<()> {
    let mut transaction = Transaction::default();
    for folder in folders.iter().filter(|it| project.at(it).is_none()) {
        let runtime = runtime::locate(folder);
        remove(folder);
        if project.at(&runtime).is_none() {
            remove_unused(&runtime);
        }
        members::tidy(&project.root, folder, &mut transaction)?;
    }
    transaction.commit();
    Ok(())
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
