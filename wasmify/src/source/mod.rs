//! Identifies the source, which is the crate or the folder of C that a guest is built from.
//!
//! A [`Spec`] is a source as the user names it, and a [`Source`] is one that has been found.
//!
//! - `name` checks and compares the names of crates.
//! - `registry` finds a crate's spelling and version in the registry.
//! - `tree` lists the files that belong to a source on disk.

pub mod name;
mod registry;
pub mod tree;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::semver::Version;
use serde::Serialize;

use crate::files;

pub use registry::look_up;

/// A source as the user names it.
#[derive(Clone, Debug, PartialEq)]
pub enum Spec {
    Registry { name: String, version: Wanted },
    Path(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// The version that the output already has, or else the newest.
    Any,
    Latest,
    Exactly(Version),
}

#[derive(Serialize)]
pub struct Source {
    /// The crate's name, spelt as its package spells it.
    pub name: String,
    pub origin: Origin,
}

#[derive(Serialize)]
pub enum Origin {
    Registry(Version),
    /// A crate's folder.
    Path(PathBuf),
    /// A folder of C or C++ that is not a crate.
    Folder(PathBuf),
}

impl Spec {
    pub fn parse(argument: &Path) -> Result<Spec> {
        let text = argument.to_str().context("cargo cannot use a path that is not UTF-8")?;
        if text.contains('/') || text.starts_with('.') || text == "Cargo.toml" || argument.is_dir()
        {
            return Ok(Spec::Path(argument.to_owned()));
        }
        match text.split_once('@') {
            Some((name, version)) => Spec::registry(name, Some(version)),
            None if argument.exists() && name::check(text).is_err() => {
                Ok(Spec::Path(argument.to_owned()))
            }
            None => Spec::registry(text, None),
        }
    }

    /// Whether both name one crate, in whatever version, or one folder.
    pub fn has_the_source_of(&self, other: &Spec) -> bool {
        match (self, other) {
            (Spec::Registry { name: a, .. }, Spec::Registry { name: b, .. }) => {
                name::fold(a) == name::fold(b)
            }
            (Spec::Path(a), Spec::Path(b)) => a.canonicalize().ok() == b.canonicalize().ok(),
            _ => false,
        }
    }

    pub fn registry(name: &str, version: Option<&str>) -> Result<Spec> {
        name::check(name)?;
        let version = match version {
            None => Wanted::Any,
            Some("latest") => Wanted::Latest,
            Some(text) => {
                let version = Version::parse(text.trim_start_matches(['=', 'v'])).ok();
                Wanted::Exactly(version.with_context(|| {
                    format!("`{text}` is not an exact version of `{name}`, such as 1.2.3")
                })?)
            }
        };
        Ok(Spec::Registry { name: name.to_owned(), version })
    }
}

impl Source {
    /// The crate or the plain folder at a path.
    pub fn at(path: &Path) -> Result<Source> {
        let shown = path.display();
        let mut folder = path.canonicalize().with_context(|| format!("cannot open {shown}"))?;
        if folder.is_file() && folder.ends_with("Cargo.toml") {
            folder.pop();
        }
        ensure!(folder.is_dir(), "{shown} is a file; name the folder that holds the library");
        ensure!(folder.to_str().is_some(), "cargo cannot use {shown}: its path is not UTF-8");

        let manifest = folder.join("Cargo.toml");
        if !manifest.exists() {
            let name = name::of_folder(&folder.file_name().unwrap_or_default().to_string_lossy());
            return Ok(Source { name, origin: Origin::Folder(folder) });
        }
        let table = files::read_toml(&manifest)?;
        match table.get("package").and_then(|package| package.get("name")?.as_str()) {
            Some(name) => {
                name::check(name).with_context(|| format!("cannot read {}", manifest.display()))?;
                Ok(Source { name: name.to_owned(), origin: Origin::Path(folder) })
            }
            None if table.contains_key("workspace") => {
                bail!("{shown} is a workspace; name the folder of the member to build")
            }
            None => bail!("{} has no `package.name`", manifest.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments() {
        let parse = |text: &str| Spec::parse(Path::new(text));
        let registry = |version| Spec::Registry { name: "a-sys".into(), version };
        assert_eq!(parse("a-sys").unwrap(), registry(Wanted::Any));
        assert_eq!(parse("a-sys@latest").unwrap(), registry(Wanted::Latest));
        assert_eq!(
            parse("a-sys@=1.2.3").unwrap(),
            registry(Wanted::Exactly(Version::new(1, 2, 3)))
        );
        assert_eq!(parse("x/a@1").unwrap(), Spec::Path("x/a@1".into()));
        for bad in ["", "a-sys@", "a-sys@^1.2.3", "@1.2.3", "a\" b"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
