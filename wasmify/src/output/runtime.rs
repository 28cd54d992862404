//! The copy of the runtime crate that generated crates depend on.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::semver::Version;
use serde::{Deserialize, Serialize};
use toml::Table;
use walkdir::WalkDir;
use wasmify_runtime::__private::tool::WASMTIME_VERSION;

use super::{Files, ledger, publish};
use crate::record::{self, Record};
use crate::{config, console, digest};

pub const FOLDER: &str = ".runtime";

pub const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/runtime.rs"));

/// Which edition of the runtime's hidden interface the tool uses: `__private`, the macros' plan and
/// the guests' wire format. A runtime has all earlier editions too, and its `__code!` lists them.
pub const INTERFACE: u32 = 1;

const BROKEN: &str = "the runtime's manifest is broken";

/// How deep under a project's root a copy is looked for.
const SEARCH_DEPTH: usize = 5;

/// What the record of a copy says.
#[derive(Deserialize, Serialize)]
pub struct Edition {
    #[serde(rename = "runtime")]
    pub digest: String,
    version: Version,
    interface: u32,
}

/// `None` if the folder has no copy.
pub fn edition(folder: &Path) -> Result<Option<Edition>> {
    record::read(folder)
}

/// Whether the copy in a folder runs what this tool generates.
pub fn is_usable(folder: &Path) -> Result<bool> {
    Ok(edition(folder)?.is_some_and(|it| it.interface >= INTERFACE))
}

pub fn digest() -> Result<String> {
    Ok(digest::of_value(&SOURCES)?)
}

pub fn version() -> Result<Version> {
    let (_, manifest) = SOURCES.iter().find(|(name, _)| *name == "Cargo.toml").context(BROKEN)?;
    let manifest: Table = manifest.parse().context(BROKEN)?;
    let version = manifest.get("package").and_then(|package| package.get("version")?.as_str());
    version.context(BROKEN)?.parse().context(BROKEN)
}

/// Where the runtime of the crate in `out` belongs. A program can link only one copy, so that is
/// the one its project already has, or else a new one beside the crate.
pub fn locate(out: &Path) -> PathBuf {
    let beside = out.with_file_name(FOLDER);
    let is_copy = |path: &PathBuf| path.ends_with(FOLDER) && path.join(record::FILE).is_file();
    if beside.exists() {
        return beside;
    }
    let Some(project) = project_root(out) else { return beside };
    let folders = WalkDir::new(project).max_depth(SEARCH_DEPTH).sort_by_file_name().into_iter();
    let folders = folders.filter_entry(|entry| {
        let (path, hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        let foreign = || hidden || path.join("CACHEDIR.TAG").exists() || is_workspace(path);
        entry.file_type().is_dir() && (entry.depth() == 0 || !foreign())
    });
    folders.flatten().map(|entry| entry.path().join(FOLDER)).find(is_copy).unwrap_or(beside)
}

/// The workspace that holds `out`, or else the nearest package or folder with a `wasmify.toml`.
fn project_root(out: &Path) -> Option<&Path> {
    let ancestors =
        || out.ancestors().skip(1).take_while(|path| !path.join("CACHEDIR.TAG").exists());
    let marked = |path: &&Path| ["Cargo.toml", config::FILE].iter().any(|f| path.join(f).is_file());
    ancestors().find(|path| is_workspace(path)).or_else(|| ancestors().find(marked))
}

fn is_workspace(folder: &Path) -> bool {
    let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
    manifest.parse::<Table>().is_ok_and(|manifest| manifest.contains_key("workspace"))
}

/// Fails if [`publish`] would.
pub fn check(folder: &Path) -> Result<()> {
    publish::check(folder)?;
    let (Some(Edition { version: theirs, .. }), ours) = (edition(folder)?, version()?) else {
        return Ok(());
    };
    ensure!(
        theirs <= ours,
        "{} is version {theirs} of the runtime, and this wasmify has only {ours}; update wasmify, \
         or remove that folder and generate all crates again",
        folder.display()
    );
    Ok(())
}

/// Puts this tool's runtime in place of any other. Returns whether the folder changed.
pub fn write(folder: &Path) -> Result<bool> {
    let edition = Edition { digest: digest()?, version: version()?, interface: INTERFACE };
    publish::publish(folder, &ledger::seal(files()?, &edition)?)
}

/// Brings a project's runtime up to this tool's, on behalf of the crate in `out`.
pub fn publish(folder: &Path, out: &Path) -> Result<()> {
    check(folder)?;
    if !write(folder)? {
        return Ok(());
    }
    let digest = digest()?;
    let neighbours = fs::read_dir(folder.parent().unwrap_or(folder))?.flatten();
    for neighbour in neighbours.map(|entry| entry.path()).filter(|path| path != out) {
        if matches!(record::read::<Record>(&neighbour), Ok(Some(other)) if other.runtime != digest)
        {
            console::warn(format_args!(
                "{} was generated for another version of the runtime; build it again",
                neighbour.display()
            ));
        }
    }
    Ok(())
}

fn files() -> Result<Files> {
    let mut files = super::housekeeping();
    for (name, text) in SOURCES {
        let text =
            if name.ends_with("Cargo.toml") { manifest(name, text)? } else { text.to_string() };
        files.insert(name.to_string(), text.into_bytes());
    }
    Ok(files)
}

/// A manifest fit to be a member of the user's workspace, where our tests must not run.
fn manifest(file: &str, original: &str) -> Result<String> {
    let mut manifest: Table = original.parse().context(BROKEN)?;
    let mut dependencies = Vec::new();
    manifest.retain(|key, _| !["dev-dependencies", "test", "bench", "example"].contains(&key));
    manifest.entry("lib").or_insert_with(|| Table::new().into());
    for (key, table) in manifest.iter_mut().filter_map(|(k, v)| Some((k, v.as_table_mut()?))) {
        match key.as_str() {
            "lib" => table.extend(toml::toml! { test = false doctest = false bench = false }),
            "package" => table.extend(toml::toml! { publish = false readme = false }),
            "dependencies" => dependencies.extend(table.iter_mut()),
            _ => {}
        }
    }
    for (name, dependency) in dependencies {
        let Some(dependency) = dependency.as_table_mut() else { continue };
        if name == "wasmtime" {
            // Precompiled code is used only by the very version that compiled it.
            dependency.insert("version".to_owned(), format!("={WASMTIME_VERSION}").into());
        } else if let Some(part) = name.strip_prefix("wasmify-") {
            // The build script has put each of our other crates in a folder of that name.
            let up = if file.contains('/') { "../" } else { "" };
            dependency.insert("path".to_owned(), format!("{up}{part}").into());
        }
    }
    Ok(format!("{}{manifest}", super::HEADER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_has_no_tests_and_pins_wasmtime() {
        let files = files().unwrap();
        assert!(files.contains_key("src/lib.rs") && files.contains_key("build.rs"));
        assert!(!files.keys().any(|name| name.starts_with("tests/")));
        let manifest: Table = toml::from_slice(&files["Cargo.toml"]).unwrap();
        assert!(!manifest.contains_key("dev-dependencies"));
        let version = manifest["dependencies"]["wasmtime"]["version"].as_str();
        assert_eq!(version, Some(&*format!("={WASMTIME_VERSION}")));
    }

    #[test]
    fn a_project_has_one_copy_and_a_nested_workspace_its_own() {
        let root = tempfile::tempdir().unwrap();
        let path = |name| root.path().join(name);
        for (file, text) in [
            ("Cargo.toml", "[workspace]"),
            ("a-nested/Cargo.toml", "[workspace]"),
            ("a-nested/.runtime/wasmify.json", ""),
            ("app/Cargo.toml", "[package]"),
            ("lib/sandboxes/.runtime/wasmify.json", ""),
        ] {
            fs::create_dir_all(path(file).parent().unwrap()).unwrap();
            fs::write(path(file), text).unwrap();
        }
        assert_eq!(locate(&path("app/vendor/x")), path("lib/sandboxes/.runtime"));
        assert_eq!(locate(&path("a-nested/vendor/x")), path("a-nested/.runtime"));
    }
}
