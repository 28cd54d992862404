//! Patched crates on disk that depend on each other.
//!
//! A guest is built from the originals of its dependencies, so that each sandbox has its own copy of
//! their C. A drop-in depends on their drop-ins, since a program can have only one of the two.

use std::path::Path;

use anyhow::Result;
use cargo_metadata::Package;

use super::drop_ins;
use crate::build::use_the_runtime;
use crate::files::paths::absolute;
use crate::output::folders::Folders;
use crate::output::inventory::is_same;
use crate::output::record::{self, Original, Record};
use crate::output::{Output, ledger, publish};
use crate::project::overlay::Overlay;
use crate::project::replacement;
use crate::source::Spec;

/// A crate as its guest is to see it.
pub(super) struct View {
    pub spec: Spec,
    overlay: Option<Overlay>,
}

impl View {
    pub fn of(root: &Path, spec: &Spec) -> Result<View> {
        let folder = match spec {
            Spec::Path(folder) if use_the_runtime(folder) => folder,
            _ => return Ok(View { spec: spec.clone(), overlay: None }),
        };
        let (all, mut overlay) = (drop_ins(root)?, Overlay::new()?);
        let all: Vec<_> = all.iter().map(|it| (&*it.folder, &it.patched.undo)).collect();
        overlay.restore_paths(root, &all)?;
        Ok(View { spec: Spec::Path(overlay.path(&absolute(folder)?)), overlay: Some(overlay) })
    }

    /// Gives the package that the guest was built from the dependencies that its drop-in needs.
    pub fn relink(&self, root: &Path, package: &mut Package) -> Result<()> {
        let all = drop_ins(root)?;
        for path in package.dependencies.iter_mut().filter_map(|it| it.path.as_mut()) {
            let seen = path.as_std_path();
            let real = self.overlay.as_ref().map_or(seen.to_owned(), |it| it.real(seen));
            let stands_in =
                |it: &Original| matches!(it, Original::Path(it) if is_same(&root.join(it), &real));
            let drop_in = all.iter().find(|it| stands_in(&it.patched.original));
            *path = drop_in.map_or(real, |it| it.folder.clone()).try_into()?;
        }
        Ok(())
    }
}

/// Makes the drop-ins that depend on the crate in `from` depend on that in `to`.
pub fn redirect(root: &Path, from: &Path, to: &Path, folders: &mut Folders) -> Result<()> {
    for folder in drop_ins(root)?.into_iter().map(|it| it.folder) {
        let Some(text) = replacement::redirected(&folder.join("Cargo.toml"), from, to)? else {
            continue;
        };
        let Some(record) = record::read::<Record>(&folder)? else { continue };
        publish::check(&folder)?;
        let mut files = ledger::contents(&folder)?;
        files.remove(record::FILE);
        files.insert("Cargo.toml".to_owned(), text.into_bytes());
        folders.watch(&folder)?;
        publish::publish(&folder, &Output::new(&folder)?.seal(&record, files)?)?;
    }
    Ok(())
}
