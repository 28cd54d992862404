//! A local copy of RustSec's advisory database.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cargo_metadata::Package;
use cargo_metadata::semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

pub struct Database(PathBuf);

#[derive(Serialize)]
pub struct Advisory {
    pub id: String,
    pub title: String,
}

#[derive(Deserialize)]
struct Header {
    advisory: About,
    #[serde(default)]
    versions: Versions,
}

#[derive(Deserialize)]
struct About {
    id: String,
    withdrawn: Option<toml::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Versions {
    patched: Vec<VersionReq>,
    unaffected: Vec<VersionReq>,
}

impl Database {
    /// The one in `given`, or else the one that `cargo audit` keeps, if it is there.
    pub fn open(given: Option<&Path>) -> Result<Option<Database>> {
        if let Some(folder) = given {
            ensure!(
                folder.join("crates").is_dir(),
                "{} has no `crates` folder; name a checkout of RustSec's advisory-db",
                folder.display()
            );
        }
        let home = crate::cargo::home();
        let folder = given.map(Path::to_owned).or(home.map(|home| home.join("advisory-db")));
        Ok(folder.map(|it| Database(it.join("crates"))).filter(|it| it.0.is_dir()))
    }

    pub fn of(&self, package: &Package) -> Vec<Advisory> {
        let mut found: Vec<_> = crate::files::children(&self.0.join(&*package.name))
            .filter_map(|file| affecting(&fs::read_to_string(file).ok()?, &package.version))
            .collect();
        found.sort_by(|a, b| a.id.cmp(&b.id));
        found
    }
}

/// An advisory is Markdown that starts with a block of TOML.
fn affecting(text: &str, version: &Version) -> Option<Advisory> {
    let (header, body) = text.trim_start().strip_prefix("```toml")?.split_once("\n```")?;
    let Header { advisory, versions } = toml::from_str(header).ok()?;
    let is_spared =
        versions.patched.iter().chain(&versions.unaffected).any(|range| range.matches(version));
    let title = body.lines().find_map(|line| line.strip_prefix("# "));
    let title = title.unwrap_or_default().replace(char::is_control, " ");
    (!is_spared && advisory.withdrawn.is_none()).then_some(Advisory { id: advisory.id, title })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_versions_that_are_neither_patched_nor_unaffected_are_marked() {
        let text = "```toml\n[advisory]\nid = 'X-1'\n[versions]\npatched = ['>= 0.2.3']\nunaffected = ['< 0.1.0']\n```\n\n# Overflow\n";
        let title = |text: &str, version: &str| {
            affecting(text, &version.parse().unwrap()).map(|it| it.title)
        };
        assert_eq!(
            ["0.0.9", "0.2.2", "0.2.3"].map(|it| title(text, it)),
            [None, Some("Overflow".to_owned()), None]
        );
        assert_eq!(
            title(&text.replace("[versions]", "withdrawn = '2024-01-01'\n[versions]"), "0.2.2"),
            None
        );
    }
}
