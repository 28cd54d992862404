//! Asks the registry, through cargo, how a crate is spelt and which version to take.

use std::fs;

use anyhow::{Context, Result, bail};
use cargo_metadata::semver::Version;
use serde::Deserialize;

use super::{Origin, Source, name};
use crate::{cache, cargo, console};

#[derive(Deserialize)]
struct Lock {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: Version,
}

/// Finds the given version of a crate, or its newest one.
pub fn look_up(typed: &str, version: Option<&Version>) -> Result<Source> {
    console::progress(format_args!("Looking up {typed}"));
    let mut found = resolve(typed, version)?;
    if let Err(log) = &found
        && let Some(spelling) = other_spelling(typed, log)
    {
        found = resolve(spelling, version)?;
    }
    let log = match found {
        Ok(source) => return Ok(source),
        Err(log) => log,
    };
    let line = |start: &str| log.lines().find_map(|line| line.trim().strip_prefix(start));
    let about_it = log.contains("required by package `wasmify-probe");
    if about_it && log.contains("no matching package") && !log.contains("offline") {
        let similar = line("perhaps you meant:").map(|s| format!("; did you mean {}?", s.trim()));
        bail!("the registry has no crate named `{typed}`{}", similar.unwrap_or_default());
    }
    if let Some(version) = version
        && let Some(others) = line("candidate versions found which didn't match:")
        && about_it
    {
        bail!("the registry has no version {version} of `{typed}`; it has{others}");
    }
    bail!("cannot find `{typed}` in the registry\n{}", cargo::errors(&log))
}

/// Has cargo resolve a dependency on the crate. If cargo cannot, the inner error is its log.
fn resolve(name: &str, version: Option<&Version>) -> Result<Result<Source, String>> {
    let probe = tempfile::Builder::new().prefix("probe-").tempdir_in(cache::dir()?)?;
    let requirement = version.map_or("*".to_owned(), cargo::exactly);
    let manifest = toml::toml! {
        [package]
        name = "wasmify-probe"
        edition = "2024"
        [lib]
        path = "lib.rs"
        [dependencies.source]
        package = name
        version = requirement
        default-features = false
        [workspace]
    };
    fs::write(probe.path().join("Cargo.toml"), manifest.to_string())?;
    let run = cargo::query(probe.path(), &["generate-lockfile"])?;
    if !run.succeeded {
        return Ok(Err(run.log));
    }
    let lock: Lock = toml::from_str(&fs::read_to_string(probe.path().join("Cargo.lock"))?)?;
    // A crate may depend on another version of itself.
    let wanted = |other: &Version| version.is_none_or(|v| v.cmp_precedence(other).is_eq());
    let found = lock.package.into_iter().filter(|p| p.name == name && wanted(&p.version));
    let found = found.max_by(|a, b| a.version.cmp(&b.version));
    let found = found.with_context(|| format!("cargo resolved no version of `{name}`"))?;
    Ok(Ok(Source { name: found.name, origin: Origin::Registry(found.version) }))
}

/// A name in cargo's suggestions that differs from ours only in case, `-` and `_`.
fn other_spelling<'a>(typed: &str, log: &'a str) -> Option<&'a str> {
    let mut words = log.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
    words.find(|word| *word != typed && name::fold(word) == name::fold(typed))
}
