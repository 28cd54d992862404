//! Patches the dependencies whose recipes say that all calling threads share their thread-locals.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toml::Table;

use crate::cargo::dependency::table;
use crate::cargo::metadata;
use crate::config::Config;
use crate::files::{mirror, read_lossy};
use crate::project::Project;
use crate::source::tree;

const MACRO: &str = include_str!("../../../guest/rust/shared_thread_local.rs.in");

/// Writes a mirror of each such crate into `folder`, and adds it to a guest's `[patch]` tables.
pub fn share(project: &Project, config: &Config, folder: &Path, patches: &mut Table) -> Result<()> {
    for package in
        project.packages().filter(|it| it.source.as_ref().is_some_and(|it| it.is_crates_io()))
    {
        let is_shared = config.recipe(&package.name)?.build.shared_thread_locals;
        let Some(library) = metadata::library(package).filter(|_| is_shared) else { continue };
        let (root, mut files) = (metadata::root(package), BTreeMap::<PathBuf, Vec<u8>>::new());
        for file in tree::files(root).filter(|it| it.extension().is_some_and(|it| it == "rs")) {
            let text = read_lossy(&file).replace("::std::thread_local!", "thread_local!");
            let text = text.replace("std::thread_local!", "thread_local!");
            let text = text.replace("thread_local!", "crate::shared_thread_local!");
            let end = if file == library.src_path { MACRO } else { "" };
            files.insert(file.strip_prefix(root)?.to_owned(), (text + end).into());
        }
        let name = package.name.to_string();
        let key = format!("{name}-{}", package.version).replace(['.', '+'], "-");
        mirror::write(Some(root), &folder.join(&key), &files)?;
        let path = folder.join(&key).display().to_string();
        table(patches, "crates-io").insert(key, toml::toml! { package = name path = path }.into());
    }
    Ok(())
}
