//! Builds the files of a sandbox crate or of a drop-in from a source, in memory.
//!
//! This file identifies the source and reuses the last result where it can. A [`Job`] holds all
//! that decides what is built.
//!
//! - `pipeline` runs the steps, and binds a C library to a sandbox crate or a drop-in.
//!   `attempts` runs it again in another way where it fails.
//! - `drop_in` generates a drop-in's Rust, and `world` binds a guest with its own `.wit`.
//! - `module` finds the functions that linked but cannot work, and finishes the module.
//! - `saved` keeps the last result, and `inputs` tells whether the user's files have changed since.
//! - `recorded` recovers the request from a crate's record, for an update.

mod attempts;
mod drop_in;
mod inputs;
mod module;
mod pipeline;
pub mod recorded;
mod saved;
mod world;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cargo_metadata::semver::VersionReq;
use wasmify_wit::File;
use wasmify_wit::drop_in::Settings;
use wasmify_wit::recipe::Recipe;

pub use self::inputs::use_the_runtime;
use crate::backend::Backend;
use crate::config::{Config, Request};
use crate::files::Files;
use crate::guest_build::BuildFolder;
use crate::guest_build::compile::Linked;
use crate::guest_build::resolve::{Dependency, Plugin, Seed};
use crate::output::record::{self, Record};
use crate::output::stamp::Stamp;
use crate::output::{GUEST_LOCK, Output, outdated, runtime};
use crate::project::overlay::Overlay;
use crate::source::{self, Origin, Source, Spec, Wanted, name};
use crate::toolchain::Toolchain;
use crate::{console, digest};

const DEFAULT_PARENT: &str = "sandboxes";

/// Everything that decides what is built.
#[derive(Clone, Copy)]
struct Job<'a> {
    /// The package's name less `-sandbox`.
    name: &'a str,
    dependency: Dependency<'a>,
    backend: Backend,
    recipe: &'a Recipe,
    config: &'a Config,
    toolchain: &'a Toolchain,
    seed: Option<Seed<'a>>,
    /// The settings of a drop-in's shims. `None` for a sandbox crate, which has methods instead.
    shims: Option<&'a Settings>,
}

/// A finished module with its bindings.
struct Bound<'a> {
    linked: Linked<'a>,
    module: Vec<u8>,
    /// The generated crate's `src/` and `wit/`.
    sources: Vec<File>,
    imports: Vec<record::Import>,
    functions: Vec<record::Function>,
    warnings: Vec<String>,
}

/// A crate that is ready to be written.
pub struct Sealed {
    /// Its folder, as the user knows it.
    pub out: PathBuf,
    pub output: Output,
    pub record: Record,
    pub files: Files,
    /// The project's copy of the runtime, if that must be updated before the crate is written.
    pub outdated_runtime: Option<PathBuf>,
}

/// Builds a sandbox crate without writing it. At most it writes the runtime, where the source needs
/// that to compile and no other crate is affected.
pub fn build(request: &Request, source: &Source, config: &Config, locked: bool) -> Result<Sealed> {
    let name = request.name.as_deref().unwrap_or(name::short(&source.name));
    let out = request.out.clone().unwrap_or_else(|| Path::new(DEFAULT_PARENT).join(name));
    let output = Output::new(&out)?;
    output.check()?;
    let copy = runtime::locate(&output.folder);
    let mut needs_copy = !request.publishable;
    let obtain = |source: &Source| obtain(request, source, config, &out, locked, None);
    let mut package = match &source.origin {
        Origin::Path(folder) if use_the_runtime(folder) => {
            needs_copy = true;
            if outdated::needs_update(&copy)? {
                // The source is compiled against the runtime that the project is about to get.
                let mut overlay = Overlay::new()?;
                overlay.put(&copy, &runtime::sealed(&copy)?)?;
                let origin = Origin::Path(overlay.path(folder));
                obtain(&Source { name: source.name.clone(), origin })?
            } else {
                runtime::publish(&copy)?;
                obtain(source)?
            }
        }
        _ => obtain(source)?,
    };
    package.record.stamp = Stamp::of_request(request, &source.name, config)?;
    package.record.publishable = request.publishable;
    package.record.request =
        Some(recorded::record_request(request, source, config, &output.folder)?);
    if locked {
        warn_of_other_tools(&out, &package.record);
    }
    let outdated_runtime = (needs_copy && outdated::needs_update(&copy)?).then_some(copy);
    let output = if request.publishable { output.publishable() } else { output };
    let files = output.seal(&package.record, package.files)?;
    Ok(Sealed { out, output, record: package.record, files, outdated_runtime })
}

/// The files of a drop-in for `output`, less its manifest.
pub fn drop_in(
    request: &Request,
    config: &Config,
    output: &Output,
    settings: &Settings,
    plugins: &[Plugin],
) -> Result<saved::BuiltCrate> {
    let source = match &request.spec {
        // The project depends on this version, so the registry need not be asked whether it exists.
        Spec::Registry { name, version: Wanted::Exactly(version) } => {
            Source { name: name.clone(), origin: Origin::Registry(version.clone()) }
        }
        _ => identify(request, false)?,
    };
    obtain(request, &source, config, &output.folder, false, Some((settings, plugins)))
}

/// Builds a crate's files, or loads them from the build folder if nothing has changed.
fn obtain(
    request: &Request,
    source: &Source,
    config: &Config,
    out: &Path,
    locked: bool,
    drop_in: Option<(&Settings, &[Plugin])>,
) -> Result<saved::BuiltCrate> {
    Output::new(out)?.check()?;
    let name = request.name.as_deref().unwrap_or(name::short(&source.name));

    let latest = matches!(request.spec, Spec::Registry { version: Wanted::Latest, .. });
    let lock = fs::read_to_string(out.join(GUEST_LOCK)).ok().filter(|_| locked || !latest);
    if locked && lock.is_none() {
        return Err(no_lock(out));
    }
    let (shims, plugins) = (drop_in.map(|it| it.0), drop_in.map_or(&[][..], |it| it.1));
    let mut recipe = config.recipe(&source.name)?;
    recipe.drop_in.declare_plugins(plugins.iter().flat_map(|it| &it.functions));
    if shims.is_some() {
        if !recipe.build.features.iter().all(|it| request.features.contains(it)) {
            recipe.build.flags.splice(..0, recipe.drop_in.system_flags.clone());
        }
        recipe.build = recipe.build.overlay(recipe.drop_in.build.clone());
    }
    if let Origin::Folder(folder) = &source.origin {
        crate::frontend::folder::check_sizes(folder, &recipe.build)?;
    }
    let mut features = [&request.features[..], &recipe.build.features].concat();
    features.sort();
    features.dedup();
    let default_features = request.default_features;
    let job = Job {
        name,
        dependency: Dependency { source, features: &features, default_features, plugins },
        backend: request.backend.unwrap_or_default(),
        recipe: &recipe,
        config,
        toolchain: &Toolchain::find()?,
        seed: lock.as_deref().map(|lock| Seed { lock, locked }),
        shims,
    };

    // Each set of features and build settings has its own build folder, or their builds would keep
    // invalidating each other.
    let identity =
        digest::of_value(&(&source, &features, default_features, &recipe.build, plugins))?;
    let build_folder =
        BuildFolder::open(&format!("{}-{identity:.16}", source.name), &source.origin)?;
    let tool = digest::of_file(&std::env::current_exe()?).context("cannot read the tool itself")?;
    let key = digest::of_value(&(tool, job.toolchain.versions(), &recipe, shims))?;
    let result = build_folder.result(name, job.backend);
    let package = match saved::load(&result, &key, lock.as_deref()) {
        Some(package) => package,
        None => {
            build_folder.prune_others();
            let package = attempts::run(&job, &build_folder)?;
            saved::store(&result, &key, &package)?;
            package
        }
    };

    package.warnings.iter().for_each(console::warn);
    let record::Source { name, version, .. } = &package.record.source;
    if let Some(range) =
        recipe.versions.filter(|it| VersionReq::parse(it).is_ok_and(|it| !it.matches(version)))
    {
        console::warn(format_args!(
            "the recipe for {name} is tested with the versions {range}, and this is {version}; run \
             your tests with care"
        ));
    }
    Ok(package)
}

/// Finds the source. The registry is asked only for what an existing output does not settle.
pub fn identify(request: &Request, locked: bool) -> Result<Source> {
    let (typed, wanted) = match &request.spec {
        Spec::Path(path) => return Source::at(path),
        Spec::Registry { name, version } => (name, version),
    };
    let out = request.out.clone().unwrap_or_else(|| existing_default_out(typed));
    let previous = record::read::<Record>(&out).ok().flatten().map(|record| record.source);
    let previous = previous.filter(|source| {
        source.origin == record::Origin::Registry && name::fold(&source.name) == name::fold(typed)
    });
    let version = match wanted {
        Wanted::Exactly(version) => Some(version),
        Wanted::Any | Wanted::Latest => None,
    };
    if let Some(previous) = previous
        && *wanted != Wanted::Latest
        && version.is_none_or(|version| version.cmp_precedence(&previous.version).is_eq())
    {
        return Ok(Source { name: previous.name, origin: Origin::Registry(previous.version) });
    }
    if locked && !out.join(GUEST_LOCK).exists() {
        bail!(no_lock(&out));
    }
    source::look_up(typed, version)
}

/// The default folder for a crate, under the registry's spelling if that folder exists.
fn existing_default_out(typed: &str) -> PathBuf {
    let wanted = name::fold(name::short(typed));
    let mut folders = fs::read_dir(DEFAULT_PARENT).into_iter().flatten().flatten();
    let found = folders.find(|entry| name::fold(&entry.file_name().to_string_lossy()) == wanted);
    found.map_or_else(|| Path::new(DEFAULT_PARENT).join(name::short(typed)), |entry| entry.path())
}

fn no_lock(out: &Path) -> anyhow::Error {
    anyhow::anyhow!(
        "--locked needs {}, which is not there; copy an earlier output to that folder, or build \
         without --locked",
        out.join(GUEST_LOCK).display()
    )
}

/// Warns of each tool whose version differs from the last build's, since `--locked` pins only
/// crates.
fn warn_of_other_tools(out: &Path, record: &Record) {
    let Ok(Some(previous)) = record::read::<Record>(out) else { return };
    for (tool, old) in &previous.tools {
        let new = record.tools.get(tool).map_or("none", String::as_str);
        if new != old {
            console::warn(format_args!(
                "the output was built with {tool} {old}, and now with {new}"
            ));
        }
    }
}

/// The error for a recipe that does not fit its library.
fn misfit(job: &Job, problems: &[String]) -> anyhow::Error {
    let name = &job.dependency.source.name;
    let problems: Vec<_> = problems.iter().map(|it| job.config.locate(name, it)).collect();
    anyhow::anyhow!("[recipes.{name}] does not fit the library:\n  {}", problems.join("\n  "))
}
