//! The keys and values under which a manifest lists a crate.

use cargo_metadata::Package;
use cargo_metadata::semver::Version;
use toml_edit::{InlineTable, Item, Value};

use super::manifest::Manifest;

pub fn package_name<'a>(key: &'a str, entry: &'a Item) -> &'a str {
    entry.get("package").and_then(Item::as_str).unwrap_or(key)
}

pub fn free_key(manifest: &Manifest, table: &[&str], package: &Package) -> String {
    match manifest.get(&[table, &[&package.name]].concat()) {
        Some(_) => versioned(package),
        None => package.name.to_string(),
    }
}

/// A name for one of several versions of a crate.
pub fn versioned(package: &Package) -> String {
    let Version { major, minor, patch, .. } = package.version;
    format!("{}-{major}_{minor}_{patch}", package.name)
}

pub fn entry<'a>(
    package: &Package,
    key: &str,
    keys: impl IntoIterator<Item = (&'a str, Value)>,
) -> Value {
    let renamed = (key != *package.name).then(|| ("package", package.name.as_str().into()));
    renamed.into_iter().chain(keys).collect::<InlineTable>().into()
}
