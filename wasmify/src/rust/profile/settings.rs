//! What a user has told cargo: in variables, in its configuration files and in the root manifest.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::cargo;
use crate::files::read_toml;
use crate::rust::model::Cfg;

pub struct CargoSettings {
    /// The files and their contents, in cargo's order of precedence. The manifest is the last, with
    /// only its profiles.
    pub files: Vec<(PathBuf, Table)>,
    /// The configuration files that cargo would read if they existed.
    pub absent: Vec<PathBuf>,
    /// Whether environment variables are read. Tests turn that off.
    pub has_variables: bool,
}

impl CargoSettings {
    /// As cargo sees them when it runs in `folder`, for the workspace at `root`.
    pub fn read(folder: &Path, root: &Path) -> Result<CargoSettings> {
        let mut settings =
            CargoSettings { files: Vec::new(), absent: Vec::new(), has_variables: true };
        for folder in folder.ancestors().map(|it| it.join(".cargo")).chain(cargo::home()) {
            let names = ["config", "config.toml"].map(|name| folder.join(name));
            settings.absent.extend(names.iter().filter(|it| !it.exists()).cloned());
            names.into_iter().find(|it| it.is_file()).map_or(Ok(()), |it| settings.add(&it))?;
        }
        let path = root.join("Cargo.toml");
        let mut manifest = read_toml(&path)?;
        manifest.retain(|key, _| key == "profile");
        settings.files.push((path, manifest));
        Ok(settings)
    }

    /// Adds a configuration file, and after it those that it includes.
    fn add(&mut self, path: &Path) -> Result<()> {
        let Ok(path) = path.canonicalize() else { return Ok(()) };
        if self.files.iter().any(|(known, _)| *known == path) {
            return Ok(());
        }
        let table = read_toml(&path)?;
        let included = table.get("include").and_then(Value::as_array).cloned().unwrap_or_default();
        self.files.push((path.clone(), table));
        let mut names =
            included.iter().rev().filter_map(|it| it.get("path").unwrap_or(it).as_str());
        names.try_for_each(|name| self.add(&path.with_file_name(name)))
    }

    /// What each file has under these keys.
    pub fn all<'a>(&'a self, keys: &[&str]) -> Vec<&'a Value> {
        let find = |(_, table): &'a (PathBuf, Table)| {
            keys[1..].iter().try_fold(table.get(keys[0])?, |value, key| value.get(key))
        };
        self.files.iter().filter_map(find).collect()
    }

    /// The value that holds for these keys, as the text of a variable.
    pub fn text(&self, keys: &[&str]) -> Option<String> {
        let written = |value: &&Value| value.as_str().map_or(value.to_string(), str::to_owned);
        self.variable(&variable_for(keys)).or_else(|| self.all(keys).first().map(written))
    }

    fn variable(&self, name: &str) -> Option<String> {
        env::var(name).ok().filter(|_| self.has_variables)
    }

    /// The flags that cargo adds for rustc on this machine. The first source that has any counts.
    pub fn rustflags(&self) -> Result<Vec<String>> {
        if let Some(flags) = self.variable("CARGO_ENCODED_RUSTFLAGS") {
            return Ok(flags.split('\x1f').map(str::to_owned).collect());
        } else if let Some(flags) = self.variable("RUSTFLAGS") {
            return Ok(words(&flags));
        }
        let mut flags = self.list(&["target", &build_machine()?, "rustflags"]);
        let tables = self.all(&["target"]).into_iter().filter_map(Value::as_table);
        let mut targets: Vec<_> = tables.flat_map(Table::keys).collect();
        targets.sort();
        targets.dedup();
        let cfg = Cfg::of_target(None)?;
        for target in targets {
            if target.starts_with("cfg(") && cfg.holds(target, false) {
                flags.extend(self.list(&["target", target, "rustflags"]));
            }
        }
        Ok(if flags.is_empty() { self.list(&["build", "rustflags"]) } else { flags })
    }

    /// The list under these keys. Cargo joins the arrays of all files, with the preferred file's
    /// last. If the preferred value is a string, it is used alone.
    fn list(&self, keys: &[&str]) -> Vec<String> {
        let values = self.all(keys);
        let arrays = values.iter().rev().filter_map(|it| it.as_array()).flatten();
        let mut list = match values.first().and_then(|it| it.as_str()) {
            Some(text) => words(text),
            None => arrays.filter_map(Value::as_str).map(str::to_owned).collect(),
        };
        list.extend(words(&self.variable(&variable_for(keys)).unwrap_or_default()));
        list
    }
}

/// The variable that overrides these keys.
pub fn variable_for(keys: &[&str]) -> String {
    format!("CARGO_{}", keys.join("_").to_uppercase().replace(['-', '.'], "_"))
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// The build machine's target triple.
fn build_machine() -> Result<String> {
    let run = cargo::query(Path::new("."), &["--version", "--verbose"])?;
    let host = run.stdout.lines().find_map(|line| line.strip_prefix("host: "));
    host.map(str::to_owned).context("cargo does not name its host; see `wasmify doctor`")
}
