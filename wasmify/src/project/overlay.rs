//! A view of the file system in which some files are different, so that cargo can resolve a project
//! as it is going to be while the project stays as it is.
//!
//! The view is a folder of the cache that stands for `/`. It has the new files, and links to all
//! else. Cargo works out `..` without following links, so relative paths stay inside it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::replacement::{self, Undo};
use super::{Project, lock};
use crate::cache;
use crate::files::paths::absolute;
use crate::files::transaction::Transaction;
use crate::files::{self, Files, mirror};

pub struct Overlay {
    folder: TempDir,
    /// The files that differ, by their paths relative to `/`.
    files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Overlay {
    pub fn new() -> Result<Overlay> {
        let folder = tempfile::Builder::new().prefix("overlay-").tempdir_in(cache::dir()?)?;
        Ok(Overlay { folder, files: BTreeMap::new() })
    }

    /// Where an absolute path is in the view.
    pub fn path(&self, real: &Path) -> PathBuf {
        self.folder.path().join(from_top(real))
    }

    /// Gives an absolute folder these files.
    pub fn put(&mut self, folder: &Path, files: &Files) -> Result<()> {
        let place =
            |(name, bytes): (&String, &Vec<u8>)| (from_top(folder).join(name), bytes.clone());
        self.files.extend(files.iter().map(place));
        self.write()
    }

    /// The workspace at `root` as it would be without the crates in these folders, which stand in
    /// for others. Its paths are the real ones, but for `resolved_in`.
    pub fn without(
        &mut self,
        root: &Path,
        features: &[String],
        replacements: &[(&Path, &Undo)],
    ) -> Result<Project> {
        let view = self.open(root)?;
        for (_, undo) in replacements {
            undo.manifests().try_for_each(|it| self.copy(root, &absolute(&root.join(it))?))?;
        }
        self.write()?;
        // Undoing keeps the versions only through a lock file, which a checkout may lack.
        Project::reload(&view, features).map_err(|error| self.explain(&error))?;
        let mut edits = Transaction::default();
        for (folder, undo) in replacements {
            replacement::undo(&view, &self.path(folder), undo, &mut edits)?;
        }
        edits.commit();
        let project = Project::reload(&view, features).map_err(|error| self.explain(&error))?;
        let prefix = serde_json::to_string(self.folder.path())?;
        let json = serde_json::to_string(&project.metadata)?;
        let json = json.replace(prefix.trim_end_matches('"'), "\"");
        Ok(Project {
            root: root.to_owned(),
            resolved_in: view,
            metadata: serde_json::from_str(&json)?,
        })
    }

    /// Gives the crates on disk their own dependencies back, in place of the crates in these folders.
    pub fn restore_paths(&mut self, root: &Path, replacements: &[(&Path, &Undo)]) -> Result<()> {
        for (_, undo) in replacements {
            undo.manifests().try_for_each(|it| self.copy(root, &absolute(&root.join(it))?))?;
        }
        self.write()?;
        let mut edits = Transaction::default();
        for (folder, undo) in replacements {
            replacement::restore_paths(&self.path(root), &self.path(folder), undo, &mut edits)?;
        }
        edits.commit();
        Ok(())
    }

    /// The real path of a place in the view. Any other path stays as it is.
    pub fn real(&self, seen: &Path) -> PathBuf {
        seen.strip_prefix(self.folder.path()).map_or(seen.to_owned(), |it| Path::new("/").join(it))
    }

    /// The lock file that the workspace at `root` would have.
    pub fn lock(&mut self, root: &Path) -> Result<String> {
        let view = self.open(root)?;
        Project::reload(&view, &[]).map_err(|error| self.explain(&error))?;
        fs::read_to_string(view.join(lock::FILE)).context("cargo wrote no lock file")
    }

    /// Copies the files of a workspace that get edited, since an edit would go through a link.
    /// Returns the place of its root in the view.
    fn open(&mut self, root: &Path) -> Result<PathBuf> {
        let view = self.path(root);
        ["Cargo.toml", lock::FILE].iter().try_for_each(|name| self.copy(root, &root.join(name)))?;
        self.write()?;
        let members = Project::members_only(&view).map_err(|error| self.explain(&error))?;
        for member in members.members() {
            let inner = member.manifest_path.as_std_path().strip_prefix(self.folder.path());
            let inner = inner.with_context(|| {
                format!("the workspace names {} by an absolute path; make it relative", member.name)
            })?;
            self.copy(root, &Path::new("/").join(inner))?;
        }
        self.write()?;
        Ok(view)
    }

    /// Copies a file into the view. Absolute paths in it that lead into the project at `root` are
    /// changed to lead into the view.
    fn copy(&mut self, root: &Path, file: &Path) -> Result<()> {
        if self.files.contains_key(from_top(file)) || !file.exists() {
            return Ok(());
        }
        let mut text = files::read_text(file)?;
        for quote in ['"', '\''] {
            let [real, seen] =
                [root, &self.path(root)].map(|it| format!("{quote}{}/", it.display()));
            text = text.replace(&real, &seen);
        }
        self.files.insert(from_top(file).to_owned(), text.into_bytes());
        Ok(())
    }

    fn write(&self) -> Result<()> {
        mirror::write(Some(Path::new("/")), self.folder.path(), &self.files)
    }

    /// An error of cargo's, with the paths that the user knows.
    fn explain(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow::anyhow!(format!("{error:#}").replace(&*self.folder.path().to_string_lossy(), ""))
    }
}

fn from_top(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
