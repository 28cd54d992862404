//! Reads manifests directly, for the times when cargo cannot resolve them yet.

use std::fs;
use std::path::Path;

use cargo_metadata::{Package, Target};

/// The manifest in a folder. It is empty if there is none, or if it is not TOML.
pub fn read(folder: &Path) -> toml::Table {
    fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default().parse().unwrap_or_default()
}

/// The value of every `path` key in a manifest's table, at any depth.
pub fn paths(table: &toml::Table) -> Vec<&str> {
    let own = table.get("path").and_then(toml::Value::as_str);
    table.values().filter_map(toml::Value::as_table).flat_map(paths).chain(own).collect()
}

/// The manifest of an unpublished copy of `package`, whose only target is `target` as a library, with
/// its root file at `path`.
pub fn of_copy(package: &Package, target: &Target, path: &Path) -> toml::Table {
    let (name, version) = (package.name.as_str(), package.version.to_string());
    let (library, edition) = (target.name.replace('-', "_"), target.edition.as_str());
    let path = path.display().to_string();
    toml::toml! {
        [package]
        name = name
        version = version
        edition = edition
        publish = false
        autobins = false
        autoexamples = false
        autotests = false
        autobenches = false

        [lib]
        name = library
        path = path
        test = false
        doctest = false
    }
}
