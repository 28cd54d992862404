//! Has cargo compile each crate of a guest with the checks that the project's profile gives it.

use std::path::Path;

use anyhow::Result;
use cargo_metadata::Package;
use toml::Table;
use wasmify_wit::recipe::Build;

use super::manifest;
use crate::guest_build::graph::Graph;
use crate::rust::profile::{Checked, Checks, Profile};
use crate::{cache, toolchain};

/// Sets the checks for the guest in `folder`, which is made from the package `own`.
pub fn configure(
    folder: &Path,
    graph: &Graph,
    own: &Package,
    profile: &Profile,
    build: &mut Build,
) -> Result<()> {
    // Guests share their compiled build dependencies, so those always get the same checks.
    let usual = profile.of_dependencies();
    for (table, checks) in [("RELEASE", usual), ("RELEASE_BUILD_OVERRIDE", Checks::NONE)] {
        for (key, is_on) in checks.by_key() {
            let key = key.to_uppercase().replace('-', "_");
            build.env.insert(format!("CARGO_PROFILE_{table}_{key}"), is_on.to_string());
        }
    }
    // A variable cannot set the profile of one package, so the exceptions go into a configuration
    // file.
    let mut packages = Table::new();
    for package in graph.packages() {
        let checks = of(package, own, profile).map_or(Checks::NONE, |it| it.checks);
        if checks != usual {
            let keys = checks.by_key().map(|(key, is_on)| (key.to_owned(), is_on.into()));
            let spec = format!("{}@{}", package.name, package.version);
            packages.insert(spec, Table::from_iter(keys).into());
        }
    }
    let config = toml::toml! { [profile.release] package = packages };
    cache::put(&folder.join(".cargo/config.toml"), config.to_string()).map(drop)
}

/// The checks of one crate of the guest. `None` for the crates that wasmify adds, which never have
/// any.
pub fn of(package: &Package, own: &Package, profile: &Profile) -> Option<Checked> {
    let added: Table = toolchain::GUEST_DEPENDENCIES.parse().unwrap_or_default();
    if package.name == "wasmify-runtime" || added.contains_key(package.name.as_str()) {
        return None;
    }
    let package = if package.name == manifest::library_name(own) { own } else { package };
    let (name, version) = (package.name.to_string(), package.version.clone());
    Some(Checked { name, version, checks: profile.checks(package) })
}
