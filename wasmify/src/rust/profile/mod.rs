//! The `debug-assertions` and `overflow-checks` that cargo gives each crate of a project, so that
//! the crate has the same in a guest.
//!
//! Cargo reports neither, so they are worked out as "Profiles" in the Cargo Book describes.
//! `settings` reads what the user has set. A build script also observes its own package's checks,
//! which covers what no file shows: `--config`, and the profiles `test` and `bench`.

mod settings;

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use cargo_metadata::Package;
use cargo_metadata::semver::{Version, VersionReq};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};
use serde::{Deserialize, Serialize};

use self::settings::{CargoSettings, variable_for};
use crate::cargo::metadata;
use crate::files;
use crate::output::hook::OBSERVED;
use crate::project::Project;

const KEYS: [&str; 2] = ["debug-assertions", "overflow-checks"];

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq)]
pub struct Checks {
    pub debug_assertions: bool,
    pub overflow_checks: bool,
}

/// A crate of a guest, with the checks that it was compiled with.
#[derive(Deserialize, Serialize)]
pub struct Checked {
    pub name: String,
    pub version: Version,
    #[serde(flatten)]
    pub checks: Checks,
}

pub struct Profile {
    settings: CargoSettings,
    /// Its name, and then those that it inherits from.
    names: Vec<String>,
    /// The packages that `"*"` does not stand for.
    members: BTreeSet<String>,
    rustflags: Vec<String>,
    /// A package's name, and what its build script has observed.
    observed: Option<(String, Checks)>,
}

impl Checks {
    pub const NONE: Checks = Checks { debug_assertions: false, overflow_checks: false };

    pub fn by_key(self) -> [(&'static str, bool); 2] {
        [(KEYS[0], self.debug_assertions), (KEYS[1], self.overflow_checks)]
    }
}

impl Profile {
    /// The profile of `cargo build --release`, for this machine.
    pub fn release(project: &Project) -> Result<Profile> {
        let settings = CargoSettings::read(&project.root, &project.root)?;
        let rustflags = settings.rustflags()?;
        Ok(Profile::new("release", settings, members(project), rustflags))
    }

    /// The profile of the build whose script runs the tool for `package`, with `out` as `OUT_DIR`.
    pub fn of_build(project: &Project, package: &Package, out: &Path) -> Result<Profile> {
        // Cargo's folder for a profile has the profile's name, and holds `build`.
        let build = out.ancestors().skip(2).find(|it| it.ends_with("build"));
        let name = build.and_then(|it| it.parent()?.file_name()?.to_str());
        let name = name.filter(|it| *it != "debug").unwrap_or("dev");
        // `PWD` is the only trace of the folder in which cargo was started, which decides the
        // configuration files that it reads.
        let started = env::var_os("PWD").map(PathBuf::from);
        let started = started
            .filter(|it| metadata::root(package).starts_with(it) && it.starts_with(&project.root));
        let settings =
            CargoSettings::read(started.as_deref().unwrap_or(&project.root), &project.root)?;
        let rustflags = settings.rustflags()?;
        let mut profile = Profile::new(name, settings, members(project), rustflags);
        profile.observe(&package.name, &package.version, &env::var(OBSERVED).unwrap_or_default());
        Ok(profile)
    }

    fn new(
        name: &str,
        settings: CargoSettings,
        members: BTreeSet<String>,
        rustflags: Vec<String>,
    ) -> Profile {
        let mut names = Vec::new();
        let mut next = Some(name.to_owned());
        while let Some(name) = next.filter(|it| !names.contains(it)) {
            next = settings.text(&["profile", &name, "inherits"]).or(match &*name {
                "test" => Some("dev".to_owned()),
                "bench" => Some("release".to_owned()),
                _ => None,
            });
            names.push(name);
        }
        Profile { settings, names, members, rustflags, observed: None }
    }

    /// Takes in the value of [`OBSERVED`], as far as a build script has its package's checks.
    fn observe(&mut self, name: &str, version: &Version, observed: &str) {
        let observed: Vec<bool> = observed.split(' ').flat_map(str::parse).collect();
        // Cargo counts on a build script being unoptimised when it chooses the flags for it.
        if observed.len() != KEYS.len() || self.flag("opt-level").is_some() {
            return;
        }
        let expected = self.stated(Some((name, version))).by_key();
        let [debug_assertions, overflow_checks] = [0, 1].map(|index| {
            let (key, expected) = expected[index];
            if self.inherited(&["build-override", key]).is_some() {
                expected
            } else {
                observed[index]
            }
        });
        self.observed = Some((name.to_owned(), Checks { debug_assertions, overflow_checks }));
    }

    pub fn checks(&self, package: &Package) -> Checks {
        self.effective(Some((&package.name, &package.version)))
    }

    /// The checks of a dependency that no setting names.
    pub fn of_dependencies(&self) -> Checks {
        self.effective(None)
    }

    /// How the release profile differs from what these crates were compiled with.
    pub fn change(&self, crates: &[Checked]) -> Option<String> {
        crates.iter().find_map(|Checked { name, version, checks }| {
            let now = self.effective(Some((name, version))).by_key();
            let (key, is_on) = now.into_iter().find(|it| !checks.by_key().contains(it))?;
            Some(format!("the release profile now has `{key} = {is_on}` for `{name}`"))
        })
    }

    /// The paths that a change would show in. `scratch` is a folder for this method's own use.
    ///
    /// Cargo takes a missing file for a changed one, but passes over a dangling link in a folder.
    /// So the files that do not exist yet get links there, dated so that they are no changes.
    pub fn watched(&self, scratch: &Path) -> Result<BTreeSet<PathBuf>> {
        files::discard(scratch)?;
        fs::create_dir_all(scratch)?;
        let past = Timespec { tv_sec: 1, tv_nsec: 0 };
        let times = Timestamps { last_access: past, last_modification: past };
        let backdate = |path: &Path| utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW);
        for (index, file) in self.settings.absent.iter().enumerate() {
            let link = scratch.join(index.to_string());
            symlink(file, &link)?;
            backdate(&link)?;
        }
        backdate(scratch)?;
        let files = self.settings.files.iter().map(|(path, _)| path.clone());
        Ok(files.chain([scratch.to_owned()]).collect())
    }

    /// The variables that a change would be made in. Cargo itself watches the flags for rustc.
    pub fn variables(&self) -> impl Iterator<Item = String> {
        self.names.iter().flat_map(|name| KEYS.map(|key| variable_for(&["profile", name, key])))
    }

    /// What rustc makes of cargo's flags and then the user's. Cargo passes only those that differ
    /// from rustc's defaults: assertions if unoptimised, and overflow checks along with assertions.
    fn effective(&self, package: Option<(&str, &Version)>) -> Checks {
        let stated = self.stated(package);
        let flag = |key| self.flag(key).map(|it| !["n", "no", "off", "false"].contains(&it));
        let level =
            self.overridden(package, "opt-level").or_else(|| self.inherited(&["opt-level"]));
        let is_default = stated.debug_assertions == level.map_or(self.is_dev(), |it| it == "0");
        let by_level = self.flag("opt-level").filter(|_| is_default).map(|it| it == "0");
        let debug_assertions = flag(KEYS[0]).or(by_level).unwrap_or(stated.debug_assertions);
        let follows = stated.overflow_checks == stated.debug_assertions;
        let usual = if follows { debug_assertions } else { stated.overflow_checks };
        Checks { debug_assertions, overflow_checks: flag(KEYS[1]).unwrap_or(usual) }
    }

    /// What the profile says of a package, or of any other dependency.
    fn stated(&self, package: Option<(&str, &Version)>) -> Checks {
        let [debug_assertions, overflow_checks] = [0, 1].map(|index| {
            let key = KEYS[index];
            let written = |text: String| text == "true";
            let mut base = self.inherited(&[key]).map_or(self.is_dev(), written);
            if let Some((observer, seen)) = &self.observed {
                let seen = seen.by_key()[index].1;
                if package.is_some_and(|(name, _)| name == observer) {
                    return seen;
                }
                // If no setting names the observed package, what it has observed holds for the
                // whole profile.
                if !self.names_package(observer, key) {
                    base = seen;
                }
            }
            self.overridden(package, key).map_or(base, written)
        });
        Checks { debug_assertions, overflow_checks }
    }

    fn is_dev(&self) -> bool {
        self.names.last().is_some_and(|name| name == "dev")
    }

    fn inherited(&self, keys: &[&str]) -> Option<String> {
        self.names.iter().find_map(|name| self.settings.text(&[&["profile", name], keys].concat()))
    }

    /// The keys of the profile's `package` tables.
    fn specs(&self) -> impl Iterator<Item = &String> {
        let tables =
            self.names.iter().flat_map(|it| self.settings.all(&["profile", it, "package"]));
        tables.filter_map(toml::Value::as_table).flat_map(toml::Table::keys)
    }

    fn names_package(&self, name: &str, key: &str) -> bool {
        let mut own = self.specs().filter(|spec| parse(spec).0 == name);
        own.any(|spec| self.inherited(&["package", spec, key]).is_some())
    }

    fn overridden(&self, package: Option<(&str, &Version)>, key: &str) -> Option<String> {
        let fits = |spec: &&String| {
            let (wanted, versions) = parse(spec);
            package.is_some_and(|(name, version)| {
                name == wanted && versions.is_none_or(|it| it.matches(version))
            })
        };
        let is_member = package.is_some_and(|(name, _)| self.members.contains(name));
        let mut specs =
            self.specs().filter(fits).map(String::as_str).chain((!is_member).then_some("*"));
        specs.find_map(|spec| self.inherited(&["package", spec, key]))
    }

    /// The last value that the user's flags give one of rustc's `-C` options.
    fn flag(&self, key: &str) -> Option<&str> {
        let (mut flags, mut found) = (self.rustflags.iter().map(String::as_str), None);
        while let Some(flag) = flags.next() {
            let option = match flag {
                "-C" | "--codegen" => flags.next(),
                "-O" => Some("opt-level=3"),
                _ => flag.strip_prefix("-C").or(flag.strip_prefix("--codegen=")),
            };
            let Some(option) = option else { continue };
            let (name, value) = option.split_once('=').unwrap_or((option, "on"));
            if name.replace('_', "-") == key {
                found = Some(value);
            }
        }
        found
    }
}

fn members(project: &Project) -> BTreeSet<String> {
    project.own_packages().iter().map(|it| it.name.to_string()).collect()
}

/// The name and the versions in a package's specification, such as `json@0.12` or `URL#json`.
fn parse(spec: &str) -> (&str, Option<VersionReq>) {
    let spec = spec.rsplit('#').next().unwrap_or(spec);
    let Some((name, version)) = spec.split_once(['@', ':']) else { return (spec, None) };
    (name, format!("={version}").parse().ok())
}

#[cfg(test)]
mod tests;
