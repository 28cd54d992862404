//! Makes proxies and keeps them in line with `wasmify.toml`.
//!
//! A *proxy* is a generated crate with a dependency's name and API, whose work is done in a
//! sandbox. The dependency is split into two *halves*, one for the host and one for the guest. Each
//! of its functions is a *candidate* for the sandbox, and its *placement* says what the host has of
//! it.
//!
//! - `macros` writes out the items that macros generate.
//! - `functions` lists the candidates, and `split` chooses their placements.
//! - `render` writes both halves, and `objects` adds what returning `&dyn Trait` needs.
//! - `trial` compiles the halves, and revises the split until they compile.
//! - `dependents` names the crates that a proxy affects, or does not reach.
//! - `package` makes the proxy's files, and `recorded` makes them again for an update.

mod dependents;
mod functions;
mod macros;
mod objects;
mod package;
pub mod recorded;
mod render;
mod split;
mod trial;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Package;

use super::entries;
use super::model::Model;
use super::profile::Profile;
use super::proxy_record::{Proxy, ProxyRecord, existing, is_proxy};
use crate::cargo::metadata;
use crate::config::{Config, RustEntry};
use crate::console::progress;
use crate::files::paths::relative;
use crate::files::transaction::Transaction;
use crate::files::{self, Files};
use crate::output::freshness::{Findings, tampering};
use crate::output::{ledger, publish, runtime, stamp};
use crate::project::replacement::{self, Undo};
use crate::project::{PATCHED, Project};
use crate::source::name::fold;

impl ProxyRecord {
    /// Builds a proxy's files, without writing them.
    fn make(
        model: &'static Model,
        package: &'static Package,
        entries: &[&RustEntry],
        config: &Config,
    ) -> Result<(ProxyRecord, Files)> {
        let package::BuiltProxy { files, summary, checks } =
            package::make(model, package, entries, config)
                .with_context(|| format!("cannot sandbox {} {}", package.name, package.version))?;
        let (folder, root) = (metadata::root(package), &model.project.root);
        let original = match package.source {
            Some(_) => None,
            None => Some((relative(folder, root), stamp::digest_of_files(folder)?)),
        };
        let proxy = Proxy {
            name: package.name.to_string(),
            entries: entries.iter().copied().cloned().collect(),
            backend: config.backend,
            features: model.project.features(package),
            original,
            checks,
            summary,
            undo: Undo::default(),
        };
        Ok((ProxyRecord { proxy, runtime: runtime::digest()? }, files))
    }
}

/// The folders of proxies that have been written or taken away. Dropping this puts them back.
#[derive(Default)]
pub struct Replacements(Vec<PathBuf>);

impl Replacements {
    fn aside(folder: &Path) -> PathBuf {
        folder.with_file_name(format!(".{}.old", folder.file_name().unwrap_or_default().display()))
    }

    fn vacate(&mut self, folder: &Path) -> Result<()> {
        if !self.0.iter().any(|known| known == folder) {
            publish::check(folder)?;
            files::discard(&Self::aside(folder))?;
            if folder.exists() {
                fs::rename(folder, Self::aside(folder))
                    .with_context(|| format!("cannot move {}", folder.display()))?;
            }
            self.0.push(folder.to_owned());
        }
        Ok(())
    }

    pub fn commit(mut self) -> Result<()> {
        Ok(std::mem::take(&mut self.0)
            .iter()
            .try_for_each(|folder| files::discard(&Self::aside(folder)))?)
    }
}

impl Drop for Replacements {
    fn drop(&mut self) {
        for folder in &self.0 {
            _ = files::discard(folder);
            _ = fs::rename(Self::aside(folder), folder);
        }
    }
}

/// Why a proxy is not what `wasmify.toml` and the project call for.
fn staleness(
    project: &Project,
    config: &Config,
    folder: &Path,
    proxy: &Proxy,
) -> Result<Option<String>> {
    let (name, wanted) = (&proxy.name, entries::of_dependencies(project, &config.rust));
    let Some(package) = project.at(folder) else {
        return Ok(Some(format!("cargo does not use the proxy of `{name}`")));
    };
    let changed = |(original, digest): &(PathBuf, String)| {
        !stamp::digest_of_files(&project.root.join(original)).is_ok_and(|now| now == *digest)
    };
    let has_entries =
        wanted.get(&fold(name)).is_some_and(|it| it.iter().copied().eq(&proxy.entries));
    let features = project.features(package);
    Ok(if !has_entries || config.backend != proxy.backend {
        Some(format!("the proxy of `{name}` was made from other settings"))
    } else if let Some(feature) = features.iter().find(|it| !proxy.features.contains(it)) {
        Some(format!("the proxy of `{name}` was made without the feature `{feature}`"))
    } else if let Some(member) = bypassing(project, package) {
        Some(format!("`{member}` depends on the original `{name}`, and not on its proxy"))
    } else {
        let has_changed = proxy.original.as_ref().is_some_and(changed);
        has_changed.then(|| format!("`{name}` has changed since its proxy was made"))
    })
}

/// A package of the workspace that uses the registry's crate beside the proxy. That is possible only
/// where the runtime uses the crate too, so that it has no `[patch]`.
fn bypassing<'a>(project: &'a Project, proxy: &Package) -> Option<&'a str> {
    let mut originals = project.named(&proxy.name).into_iter();
    let original = originals.find(|it| {
        it.version == proxy.version
            && it.source.as_ref().is_some_and(|source| source.is_crates_io())
    })?;
    let is_own = |user: &&Package| project.own_packages().iter().any(|it| it.id == user.id);
    project.dependents(original).into_iter().find(is_own).map(|it| it.name.as_str())
}

/// What keeps a dependency that `wasmify.toml` names from being sandboxed as it says.
pub fn disagreement(project: &Project, config: &Config) -> Result<Option<String>> {
    let proxies = existing(&project.root)?;
    for name in entries::of_dependencies(project, &config.rust).into_keys() {
        // A dependency may be optional, or another platform's.
        let why = match proxies.iter().find(|(_, it)| fold(&it.proxy.name) == name) {
            Some(_) if project.named(&name).is_empty() => None,
            Some((folder, record)) => staleness(project, config, folder, &record.proxy)?,
            None => Some(format!("`{name}` has no proxy")),
        };
        if why.is_some() {
            return Ok(why);
        }
    }
    Ok(None)
}

/// The folders of the proxies that were made from entries which `wasmify.toml` no longer has.
pub fn unlisted(root: &Path, config: &Config) -> Result<Vec<PathBuf>> {
    let mut proxies = existing(root)?;
    proxies.retain(|(_, it)| !it.proxy.entries.iter().all(|entry| config.rust.contains(entry)));
    Ok(proxies.into_iter().map(|(folder, _)| folder).collect())
}

/// The part of `wasmify check` for proxies. Returns the problems that [`disagreement`] does not
/// see.
pub fn check(project: &Project, findings: &mut Findings) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    for (folder, ProxyRecord { proxy, runtime }) in existing(&project.root)? {
        let Some(package) = project.at(&folder) else { continue };
        let unpinned = replacement::lacks_pin(project, package, &folder)?
            .then(|| "`cargo update` can drop it".to_owned());
        let other = project.named(&proxy.name).into_iter().find(|it| it.version != package.version);
        let other = other.map(|it| {
            format!("version {} is in the project too, and is not sandboxed", it.version)
        });
        let changed = Profile::release(project)?.change(&proxy.checks);
        match tampering(&folder, Some(&runtime))?.or(unpinned).or(other).or(changed) {
            Some(why) => problems.push(format!("the proxy of `{}`: {why}", proxy.name)),
            None => findings.sandboxed.push(proxy.summary),
        }
    }
    Ok(problems)
}

/// Makes, renews and removes proxies. Returns a line about each that there is.
pub fn sync(
    root: &Path,
    config: &Config,
    transaction: &mut Transaction,
    folders: &mut Replacements,
) -> Result<String> {
    let project = Project::reload(root, &[]).ok();
    for (folder, ProxyRecord { proxy, runtime }) in existing(root)? {
        let is_current = |project: &Project| -> Result<bool> {
            let unpinned = project
                .at(&folder)
                .map(|it| replacement::lacks_pin(project, it, &folder))
                .transpose()?;
            Ok(staleness(project, config, &folder, &proxy)?.is_none()
                && Profile::release(project)?.change(&proxy.checks).is_none()
                && unpinned == Some(false))
        };
        let is_whole =
            runtime == runtime::digest()? && tampering(&folder, Some(&runtime))?.is_none();
        if !is_whole || project.as_ref().map(is_current).transpose()? != Some(true) {
            progress(format_args!("Removing the proxy of {}", proxy.name));
            replacement::undo(root, &folder, &proxy.undo, transaction)?;
            folders.vacate(&folder)?;
        }
    }
    // A checkout may have the manifests of a project, and not its generated crates.
    for entry in config.rust.iter().filter(|_| project.is_none()) {
        let krate = entry.key.split("::").next().unwrap_or_default();
        replacement::undo_deleted(root, krate, transaction)?;
    }

    // All proxies are built before any is installed, so that each guest is compiled from the
    // originals of its dependencies.
    let model = Model::new(Project::reload(root, &[])?)?;
    let mut made = Vec::new();
    for (name, entries) in entries::of_dependencies(model.project, &config.rust) {
        let package = entries::dependency(model.project, &name)?;
        if !is_proxy(package) {
            made.push((package, ProxyRecord::make(model, package, &entries, config)?));
        }
    }
    for (package, (mut record, files)) in made {
        let (folder, project) =
            (root.join(PATCHED).join(&*package.name), Project::reload(root, &[])?);
        ensure!(
            project.packages().any(|it| it.id == package.id),
            "`{}` goes into the sandbox of a crate that uses it; take it out of wasmify.toml",
            package.name
        );
        folders.vacate(&folder)?;
        publish::publish(&folder, &ledger::seal(files.clone(), &record)?)?;
        let mut remember = |undo| {
            record.proxy.undo = undo;
            publish::publish(&folder, &ledger::seal(files.clone(), &record)?).map(drop)
        };
        match replacement::replace(&project, &[], package, &folder, transaction, &mut remember) {
            // The runtime depends on the crate, and the proxy on the runtime.
            Err(error) if error.to_string().contains("cyclic") => {
                replacement::undo(root, &folder, &undo_of(root, &folder)?, transaction)?;
                replacement::replace_in_members(&project, package, &folder, transaction, remember)?;
            }
            replaced => replaced?,
        }
    }
    let project = Project::reload(root, &[])?;
    let lines = existing(root)?.into_iter().map(|(folder, record)| {
        format!("{}\n{}", record.proxy.summary, dependents::notes(&project, &folder))
    });
    Ok(lines.collect())
}

fn undo_of(root: &Path, folder: &Path) -> Result<Undo> {
    let found = existing(root)?.into_iter().find(|it| it.0 == folder);
    Ok(found.map(|it| it.1.proxy.undo).unwrap_or_default())
}
