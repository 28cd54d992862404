//! All that a command does to a project, and the proof that the project still works.

use std::fmt;
use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::interrupt;
use crate::config::Config;
use crate::console::{self, progress};
use crate::files::transaction::Transaction;
use crate::output::folders::Folders;
use crate::output::runtime;
use crate::project::verify::Build;
use crate::project::{PATCHED, lock, members, vendor};
use crate::rust::proxy;
use crate::update::Applied;

/// Dropping this without [`commit`](Self::commit) puts the project back as it was. The fields are in
/// the order in which they have to be undone.
#[derive(Default)]
pub struct Change {
    pub files: Transaction,
    pub proxies: proxy::Replacements,
    pub folders: Folders,
    pub updated: Vec<Applied>,
    pub proved: Proved,
}

/// How far a build has shown that the changed project works.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proved {
    #[default]
    Nothing,
    Libraries,
    Programs,
}

/// The error for a project that stops compiling once Wasmtime is among its dependencies.
#[derive(Debug)]
pub struct ClashesWithWasmtime;

impl fmt::Display for ClashesWithWasmtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "nothing has changed, because Wasmtime's trait impls would leave a type ambiguous. Spell \
             the type out, or use the native back end",
        )
    }
}

impl Change {
    /// Prepares for new crates among the project's patched ones.
    pub fn make_room(&mut self, root: &Path) -> Result<()> {
        let any = root.join(PATCHED).join("crate");
        self.files.watch(&root.join(lock::FILE))?;
        self.folders.watch(&runtime::locate(&any))?;
        members::make_room(root, &any, Config::of_project(root)?.is_native_only(), &mut self.files)
    }

    /// Completes the project's vendored sources, if it has any.
    pub fn vendor(&mut self, root: &Path) -> Result<()> {
        vendor::complete(root, |folder| self.folders.watch(folder))
    }

    pub fn commit(self) -> Result<()> {
        self.files.commit();
        self.folders.commit();
        self.updated.into_iter().for_each(|it| drop(it.commit()));
        self.proxies.commit()
    }
}

/// Makes a change, which the caller has yet to commit, and fails unless the project then builds and
/// links with each of these lists of cargo's options. `apply` may be called twice.
pub fn verified<T>(
    root: &Path,
    options: &[Vec<String>],
    apply: impl FnMut(&mut Change) -> Result<T>,
) -> Result<(Change, T)> {
    interrupt::deferred(|| verify(root, options, apply))
}

fn verify<T>(
    root: &Path,
    options: &[Vec<String>],
    mut apply: impl FnMut(&mut Change) -> Result<T>,
) -> Result<(Change, T)> {
    let mut attempt = || -> Result<_> {
        let mut change = Change::default();
        let outcome = apply(&mut change)?;
        change.vendor(root)?;
        Ok((change, outcome))
    };
    let (mut made, mut proved) = (attempt()?, Proved::Nothing);
    for options in options {
        interrupt::check()?;
        let Some(build) = Build::of(root, options)? else { continue };
        proved = proved.max(if build.has_program { Proved::Programs } else { Proved::Libraries });
        progress("Building the project, to see that it still links");
        let Some(failure) = build.run(root)? else { continue };
        drop(made);
        interrupt::check()?;
        if failure.lacks_shims() {
            bail!(
                "nothing has changed, because {failure}\nGive these functions a recipe in wasmify.toml \
                 (see docs/patch.md), or put `#[sandbox]` on your functions that use the library"
            );
        }
        progress("Building it as it was");
        let mut unchanged = Transaction::default();
        unchanged.watch(&root.join(lock::FILE))?;
        let earlier = build.run(root)?;
        drop(unchanged);
        match earlier.filter(|it| failure.is_within(it)) {
            None if failure.is_about_wasmtime() => {
                return Err(anyhow!("{failure}").context(ClashesWithWasmtime));
            }
            None => {
                bail!("nothing has changed, because the project would no longer build\n{failure}")
            }
            Some(_) if failure.spares_the_program() => {
                console::warn(format_args!("{} did not build before either", failure.units()));
                made = attempt()?;
            }
            Some(_) => bail!(
                "nothing has changed, because the project does not build, with this change or without \
                 it. Repair it first, or pass --no-verify\n{failure}"
            ),
        }
    }
    made.0.proved = proved;
    Ok(made)
}
