//! Replaces the files that wasmify wrote in a folder, in one step, and touches no others.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, CWD, RenameFlags};
use walkdir::WalkDir;

use super::ledger::Ledger;
use super::record;
use crate::cache::create_parent;
use crate::files::{Files, discard, ignore_absence};

/// The folder in which new files are written before they are put in place. One name serves all
/// outputs in a parent folder, since each publisher locks the parent.
const STAGING: &str = ".wasmify-staging";

/// What publishing changes. Every other file stays, with its modification time.
#[derive(Default)]
struct Changes<'a> {
    write: Vec<(&'a str, &'a [u8])>,
    remove: BTreeSet<String>,
}

/// Fails if the folder is not ours to write, so that a build can stop before its slow steps.
pub fn check(folder: &Path) -> Result<()> {
    changes(folder, &Files::new())?;
    let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(folder);
    ensure!(existing.is_dir(), "{} is a file, so it cannot hold the output", existing.display());
    rustix::fs::access(existing, Access::WRITE_OK)
        .with_context(|| format!("cannot write in {}", existing.display()))
}

/// Fails if publishing these files would lose something of the user's.
pub fn check_files(folder: &Path, files: &Files) -> Result<()> {
    changes(folder, files).map(drop)
}

/// Makes an absolute `folder` hold `files`. Returns whether that changed anything.
pub fn publish(folder: &Path, files: &Files) -> Result<bool> {
    Ok(!publish_all(&[(folder, files)])?.is_empty())
}

/// Publishes several folders. Every new folder is written in full before the first is put in place,
/// and they are put in place in the given order. Returns the indices of those that changed.
pub fn publish_all(outputs: &[(&Path, &Files)]) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for (folder, _) in outputs {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_path_buf());
        let parent = folder.parent().with_context(|| cannot_write(&folder))?;
        let parent = fs::create_dir_all(parent).and_then(|()| parent.canonicalize());
        places.push((parent.with_context(|| cannot_write(&folder))?, folder));
    }
    // Every process takes its locks in the same order.
    let parents: BTreeSet<_> = places.iter().map(|(parent, _)| parent).collect();
    let _parents = parents.into_iter().map(|it| Parent::lock(it)).collect::<Result<Vec<_>>>()?;

    let mut staged = Vec::new();
    for (index, ((parent, folder), (_, files))) in places.iter().zip(outputs).enumerate() {
        let changes = changes(folder, files)?;
        if changes.write.is_empty() && changes.remove.is_empty() {
            continue;
        }
        let staging = parent.join(STAGING).join(index.to_string());
        // A swap would leave the user's shell in a folder that is gone.
        let occupied = std::env::current_dir().is_ok_and(|current| current.starts_with(folder));
        let is_staged =
            !occupied && stage(folder, &staging, &changes).with_context(|| cannot_write(folder))?;
        staged.push((index, folder, is_staged.then_some(staging), changes));
    }
    for (_, folder, staging, changes) in &staged {
        if staging.as_ref().is_none_or(|staging| swap(folder, staging).is_err()) {
            let staging = folder.join(STAGING);
            let replaced = replace_each(folder, &staging, changes);
            replaced.and(discard(&staging)).with_context(|| cannot_write(folder))?;
        }
    }
    Ok(staged.into_iter().map(|(index, ..)| index).collect())
}

fn cannot_write(folder: &Path) -> String {
    format!("cannot write {}", folder.display())
}

/// A locked folder that holds outputs. Its staging folder is absent before and after.
struct Parent {
    staging: PathBuf,
    _lock: fs::File,
}

impl Parent {
    fn lock(folder: &Path) -> Result<Parent> {
        let lock = fs::File::open(folder).with_context(|| cannot_write(folder))?;
        // Some network file systems lock no folders, and a lone build needs no lock.
        let _ = lock.lock();
        let staging = folder.join(STAGING);
        discard(&staging).with_context(|| cannot_write(folder))?;
        Ok(Parent { staging, _lock: lock })
    }
}

impl Drop for Parent {
    fn drop(&mut self) {
        // The next publisher clears what stays, or reports it.
        let _ = discard(&self.staging);
    }
}

/// Compares the folder with `files`, and refuses to lose anything that the user wrote.
fn changes<'a>(folder: &Path, files: &'a Files) -> Result<Changes<'a>> {
    let shown = folder.display();
    if folder.symlink_metadata().is_ok() && !folder.join(record::FILE).exists() {
        let empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(
            empty,
            "{shown} exists and wasmify did not write it; move it, or use another --out"
        );
    }
    let ledger = Ledger::read(folder)?;
    let present = |name: &str| folder.join(name).symlink_metadata().is_ok();
    let holds = |name: &str, bytes: &[u8]| fs::read(folder.join(name)).is_ok_and(|b| b == bytes);

    let mut changes = Changes::default();
    changes.write.extend(files.iter().map(|(name, bytes)| (&**name, &**bytes)));
    changes.write.retain(|(name, bytes)| !holds(name, bytes));
    changes.remove.extend(ledger.files.keys().filter(|name| !files.contains_key(*name)).cloned());

    let written = |name: &&str| changes.write.iter().any(|(other, _)| other == name);
    let edited = ledger.altered(folder).filter(|n| written(n) || changes.remove.contains(*n));
    let added = changes.write.iter().map(|(name, _)| *name);
    let added = added.filter(|name| *name != record::FILE && !ledger.files.contains_key(*name));
    let at_risk: Vec<_> = edited.chain(added).filter(|name| present(name)).collect();
    if !at_risk.is_empty() {
        bail!(
            "building would overwrite your changes to {} in {shown}; move or delete what you \
             changed, and build again",
            at_risk.join(", ")
        );
    }
    Ok(changes)
}

/// Builds the whole new folder beside the old one. `false` if this file system cannot do that.
fn stage(folder: &Path, staging: &Path, changes: &Changes) -> io::Result<bool> {
    let exists = folder.exists();
    if exists && fs::create_dir_all(staging).is_err() {
        return Ok(false);
    }
    write_all(staging, changes)?;
    Ok(!exists || link_the_rest(folder, staging, changes).is_ok())
}

fn swap(folder: &Path, staging: &Path) -> io::Result<()> {
    if !folder.exists() {
        return fs::rename(staging, folder);
    }
    Ok(rustix::fs::renameat_with(CWD, staging, CWD, folder, RenameFlags::EXCHANGE)?)
}

fn link_the_rest(folder: &Path, staging: &Path, changes: &Changes) -> io::Result<()> {
    // A folder's files are visited before the folder, so one whose files are all removed is never
    // created.
    for entry in WalkDir::new(folder).contents_first(true) {
        let entry = entry?;
        let name = entry.path().strip_prefix(folder).map_err(io::Error::other)?;
        let new = staging.join(name);
        if entry.file_type().is_dir() {
            if fs::read_dir(entry.path())?.next().is_none() {
                fs::create_dir_all(&new)?;
            }
            if new.is_dir() {
                fs::set_permissions(&new, entry.metadata()?.permissions())?;
            }
        } else if !new.is_file() && !name.to_str().is_some_and(|n| changes.remove.contains(n)) {
            create_parent(&new)?;
            fs::hard_link(entry.path(), &new)?;
        }
    }
    Ok(())
}

/// Where folders cannot be exchanged, every file is written before the first is renamed.
fn replace_each(folder: &Path, staging: &Path, changes: &Changes) -> io::Result<()> {
    write_all(staging, changes)?;
    for name in &changes.remove {
        ignore_absence(fs::remove_file(folder.join(name)))?;
    }
    for (name, _) in &changes.write {
        create_parent(&folder.join(name))?;
        fs::rename(staging.join(name), folder.join(name))?;
    }
    Ok(())
}

fn write_all(staging: &Path, changes: &Changes) -> io::Result<()> {
    for (name, bytes) in &changes.write {
        create_parent(&staging.join(name))?;
        fs::write(staging.join(name), bytes)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::ledger::seal;
    use super::*;

    fn files(entries: &[(&str, &str)]) -> Files {
        let files = entries.iter().map(|(name, text)| (name.to_string(), text.as_bytes().to_vec()));
        seal(files.collect(), &serde_json::json!({})).unwrap()
    }

    fn text(path: impl AsRef<Path>) -> String {
        fs::read_to_string(path).unwrap()
    }

    #[test]
    fn both_ways_of_publishing_change_only_what_is_ours_and_different() {
        for by_swap in [true, false] {
            let parent = tempfile::tempdir().unwrap();
            let out = parent.path().join("out");
            publish(&out, &files(&[("same", "1"), ("src/new", "1"), ("old/gone", "1")])).unwrap();
            fs::write(out.join("src/notes"), "mine").unwrap();
            fs::create_dir(out.join("empty")).unwrap();
            std::os::unix::fs::symlink("nowhere", out.join("link")).unwrap();
            let modified = || out.join("same").metadata().unwrap().modified().unwrap();
            let before = modified();

            let next = files(&[("same", "1"), ("src/new", "2")]);
            let (changes, staging) = (changes(&out, &next).unwrap(), parent.path().join(STAGING));
            if by_swap {
                assert!(stage(&out, &staging, &changes).unwrap());
                swap(&out, &staging).unwrap();
            } else {
                replace_each(&out, &staging, &changes).unwrap();
            }
            assert_eq!([text(out.join("src/new")), text(out.join("src/notes"))], ["2", "mine"]);
            assert!(out.join("empty").is_dir() && out.join("link").is_symlink());
            assert!(!out.join("old/gone").exists());
            assert_eq!(modified(), before);
            assert!(!publish(&out, &next).unwrap());
            assert!(!staging.exists(), "what a killed build leaves behind is cleared");
        }
    }

    #[test]
    fn no_folder_changes_unless_all_can() {
        let parent = tempfile::tempdir().unwrap();
        let [first, second] = ["first", "second"].map(|name| parent.path().join(name));
        let [old, new] = ["1", "2"].map(|text| files(&[("file", text)]));
        publish_all(&[(&first, &old), (&second, &old)]).unwrap();
        fs::write(second.join("file"), "mine").unwrap();
        assert!(publish_all(&[(&first, &new), (&second, &new)]).is_err());
        assert_eq!(text(first.join("file")), "1");
        assert!(!parent.path().join(STAGING).exists());
    }

    #[test]
    fn the_users_text_is_never_overwritten() {
        let parent = tempfile::tempdir().unwrap();
        let out = parent.path().join("out");
        publish(&out, &files(&[("edited", "1")])).unwrap();
        fs::write(out.join("edited"), "mine").unwrap();
        fs::write(out.join("added"), "mine").unwrap();
        let next = files(&[("edited", "2"), ("added", "2")]);
        let error = publish(&out, &next).unwrap_err().to_string();
        assert!(error.contains("your changes to edited, added"), "{error}");
        assert!(publish(&out, &files(&[])).is_err());
        assert_eq!([text(out.join("edited")), text(out.join("added"))], ["mine", "mine"]);

        fs::remove_file(out.join("edited")).unwrap();
        fs::remove_file(out.join("added")).unwrap();
        publish(&out, &next).unwrap();
        assert_eq!(text(out.join("edited")), "2");
    }
}
