//! Writes the guest's manifest and has cargo choose the crates.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use toml::Table;
use wasmify_wit::{File, spelling};

use super::BuildFolder;
use super::graph::Graph;
use crate::cargo;
use crate::output::GUEST_LOCK;
use crate::source::{Origin, Source};
use crate::toolchain::{self, TARGET, Toolchain};

/// How a lock file names the registry, whichever mirror serves it.
const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// How the guest depends on the source.
#[derive(Clone, Copy)]
pub struct Dependency<'a> {
    pub source: &'a Source,
    pub features: &'a [String],
    pub default_features: bool,
    /// Other crates whose C goes into the guest.
    pub plugins: &'a [Plugin],
}

/// A crate whose C extends the source's, as a grammar does a parser's.
#[derive(Serialize)]
pub struct Plugin {
    pub source: Source,
    pub features: Vec<String>,
    /// The functions through which callers reach it.
    pub functions: Vec<String>,
}

impl Dependency<'_> {
    /// Adds the plugins to the guest's sources, since rustc links only crates that are named.
    pub fn with_plugins(&self, mut sources: Vec<File>) -> Vec<File> {
        for root in sources.iter_mut().filter(|it| it.path == "src/lib.rs") {
            root.text
                .extend((0..self.plugins.len()).map(|at| format!("extern crate plugin{at};\n")));
        }
        sources
    }

    /// The entries that a lock file lacks for the source and the plugins. Cargo takes a yanked
    /// version only if it is locked.
    fn missing_from(&self, lock: &str) -> String {
        let mut more = if lock.is_empty() { "version = 4\n" } else { "" }.to_owned();
        for source in [self.source].into_iter().chain(self.plugins.iter().map(|it| &it.source)) {
            let Origin::Registry(version) = &source.origin else { continue };
            let entry = format!("name = {:?}\nversion = \"{version}\"\n", source.name);
            if !lock.replace('\r', "").contains(&entry) {
                more += &format!("\n[[package]]\n{entry}source = {CRATES_IO:?}\n");
            }
        }
        more
    }
}

/// A lock file to start from.
#[derive(Clone, Copy)]
pub struct Seed<'a> {
    pub lock: &'a str,
    /// Whether it is an error for cargo to change it.
    pub locked: bool,
}

impl BuildFolder {
    /// Returns the graph and its lock file, in which a registry crate still has its registry.
    pub fn resolve(
        &self,
        dependency: &Dependency,
        seed: Option<Seed>,
        toolchain: &Toolchain,
    ) -> Result<(Graph, String)> {
        self.write_sources([("src/lib.rs", "")])?;
        if !dependency.features.is_empty() {
            let bare = Dependency { features: &[], default_features: false, ..*dependency };
            let seed = seed.map(|seed| Seed { locked: false, ..seed });
            check_features(&self.graph(&bare, seed, None, toolchain)?, dependency.features)?;
        }
        let graph = self.graph(dependency, seed, None, toolchain)?;
        Ok((graph, fs::read_to_string(self.guest().join("Cargo.lock"))?))
    }

    /// Makes `source/` stand in for the registry's copy, which a build script must not write into.
    pub fn patch(
        &self,
        dependency: &Dependency,
        lock: &str,
        toolchain: &Toolchain,
    ) -> Result<Graph> {
        self.graph(dependency, Some(Seed { lock, locked: false }), Some(&self.source()), toolchain)
    }

    fn graph(
        &self,
        dependency: &Dependency,
        seed: Option<Seed>,
        patch: Option<&Path>,
        toolchain: &Toolchain,
    ) -> Result<Graph> {
        let (guest, name) = (self.guest(), &dependency.source.name);
        fs::write(guest.join("Cargo.toml"), self.manifest(dependency, patch)?.to_string())?;
        let locked = seed.is_some_and(|seed| seed.locked);
        let lock = seed.map_or("", |seed| seed.lock);
        let more = if locked { String::new() } else { dependency.missing_from(lock) };
        fs::write(guest.join("Cargo.lock"), [lock, &more].concat())?;

        let run = guest_metadata(&guest, toolchain, locked)?;
        if run.succeeded {
            return Graph::parse(&run.stdout).with_context(|| format!("cannot use `{name}`"));
        }
        if locked && run.log.contains("--locked") {
            bail!(
                "the output's {GUEST_LOCK} does not fit this build of `{name}`: the source, its \
                 version or its features are different; build without --locked to update it"
            );
        }
        if seed.is_some() && run.log.contains("failed to parse lock file") {
            bail!(
                "the output's {GUEST_LOCK} is damaged; restore it, or delete it and build without --locked"
            );
        }
        bail!("cargo cannot resolve `{name}`\n{}", cargo::errors(&run.log))
    }

    fn manifest(&self, dependency: &Dependency, patch: Option<&Path>) -> Result<Table> {
        let text = |path: &Path| {
            let text = path.to_str().map(str::to_owned);
            text.with_context(|| format!("cargo cannot use {}: it is not UTF-8", path.display()))
        };
        let Dependency { source, features, default_features, plugins } = *dependency;
        let (name, features) = (&*source.name, features.to_vec());
        let mut line =
            toml::toml! { package = name features = features default-features = default_features };
        match &source.origin {
            Origin::Registry(version) => {
                line.insert("version".into(), cargo::exactly(version).into())
            }
            Origin::Path(path) => line.insert("path".into(), text(path)?.into()),
            Origin::Folder(_) => {
                // The crate that is made for a folder has its own name, which its manifest gives.
                let made: Table = fs::read_to_string(self.source().join("Cargo.toml"))?.parse()?;
                let name = made["package"].get("name");
                line.extend(name.map(|name| ("package".into(), name.clone())));
                line.insert("path".into(), text(&self.source())?.into())
            }
        };
        let own = format!("{}\n{}", wasmify_wit::guest::WIT_BINDGEN, toolchain::GUEST_DEPENDENCIES);
        let mut dependencies: Table = own.parse()?;
        dependencies.insert("source".into(), line.into());
        for (at, Plugin { source: Source { name, origin }, features, .. }) in
            plugins.iter().enumerate()
        {
            let place = match origin {
                Origin::Registry(version) => ("version", cargo::exactly(version)),
                Origin::Path(path) | Origin::Folder(path) => ("path", text(path)?),
            };
            let (name, features) = (&**name, features.clone());
            let mut line =
                toml::toml! { package = name features = features default-features = false };
            line.insert(place.0.to_owned(), place.1.into());
            dependencies.insert(format!("plugin{at}"), line.into());
        }

        let mut manifest = guest_manifest(dependencies);
        if let Some(path) = patch.map(text).transpose()? {
            manifest.extend(toml::toml! {
                [patch.crates-io.source]
                package = name
                path = path
            });
        }
        Ok(manifest)
    }
}

/// The manifest of the crate that becomes the module.
pub fn guest_manifest(dependencies: Table) -> Table {
    toml::toml! {
        dependencies = dependencies
        [package]
        name = "wasmify-guest"
        version = "0.0.0"
        edition = "2024"
        [lib]
        name = "wasmify_guest"
        crate-type = ["cdylib"]
        [profile.release]
        lto = true
        codegen-units = 1
        panic = "abort"
        strip = "debuginfo"
        [workspace]
    }
}

fn check_features(graph: &Graph, wanted: &[String]) -> Result<()> {
    let package = graph.source();
    let known: Vec<_> = package.features.keys().map(String::as_str).collect();
    let exists = |feature: &&String| *feature == "default" || known.contains(&feature.as_str());
    let Some(unknown) = wanted.iter().find(|feature| !exists(feature)) else { return Ok(()) };
    let hint = match spelling::nearest(unknown, known.iter().copied()) {
        Some(nearest) => format!("the nearest is `{nearest}`, and it has {}", known.join(", ")),
        None => "it has none".to_owned(),
    };
    bail!("{} {} has no feature `{unknown}`; {hint}", package.name, package.version)
}

/// The output of `cargo metadata` for the crates that the guest's target needs.
pub fn guest_metadata(guest: &Path, toolchain: &Toolchain, locked: bool) -> Result<cargo::Run> {
    let mut args = vec!["metadata", "--format-version", "1", "--filter-platform", TARGET];
    args.extend(locked.then_some("--locked"));
    cargo::query_with(guest, &args, &toolchain.rustc_variables(guest)?)
}
