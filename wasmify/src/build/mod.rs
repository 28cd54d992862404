//! `wasmify build`: decides what to build and where it goes, and skips work that is done.

pub mod compiled;
mod drop_in;
mod inputs;
mod module;
mod pipeline;
mod recorded;
mod saved;
mod world;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use wasmify_wit::drop_in::Settings;
use wasmify_wit::recipe::Recipe;

pub use self::recorded::Recorded;
use crate::cli::{Backend, BuildArgs};
use crate::config::{self, Config, Request};
use crate::freshness::Stamp;
use crate::inspect::Summary;
use crate::output::{Files, GUEST_LOCK, Output, runtime};
use crate::project::overlay::Overlay;
use crate::record::{self, Record};
use crate::source::{self, Origin, Source, Spec, Wanted, name};
use crate::toolchain::Toolchain;
use crate::update::{self, Update};
use crate::workspace::Workspace;
use crate::workspace::resolve::{Dependency, Seed};
use crate::{console, digest};

const DEFAULT_PARENT: &str = "sandboxes";

/// Everything that decides what is built.
struct Job<'a> {
    /// The package's name less `-sandbox`.
    name: &'a str,
    dependency: Dependency<'a>,
    backend: Backend,
    recipe: &'a Recipe,
    toolchain: &'a Toolchain,
    seed: Option<Seed<'a>>,
    /// Set for a drop-in, which has shims in place of methods.
    shims: Option<&'a Settings>,
}

/// A crate that is ready to be written.
struct Built {
    /// Its folder, as the user knows it.
    out: PathBuf,
    output: Output,
    record: Record,
    files: Files,
    /// The project's runtime, if the crate needs this tool's in its place.
    moves: Option<PathBuf>,
}

pub fn run(args: BuildArgs) -> Result<()> {
    console::start();
    let config = Config::load(args.config.as_deref())?;
    let requests = match &args.source {
        Some(source) => vec![request_for(Spec::parse(source)?, &args, &config)?],
        None => {
            let listed = config.sandboxes.iter().cloned();
            listed.map(|it| Request { backend: args.backend.or(it.backend), ..it }).collect()
        }
    };
    ensure!(
        !requests.is_empty(),
        "nothing to build: name a crate or a folder, or list some as `[sandboxes.NAME]` in {}",
        args.config.as_deref().unwrap_or(Path::new(config::FILE)).display()
    );
    let (mut update, mut waiting) = (Update::default(), Vec::new());
    for request in &requests {
        let mut step = || -> Result<()> {
            let built = build(request, &identify(request, args.locked)?, &config, args.locked)?;
            let Some(runtime) = &built.moves else {
                return built.report(built.output.publish(&built.files)?);
            };
            update.move_runtime(runtime);
            update.include(&built.output.folder, built.files.clone());
            waiting.push(built);
            Ok(())
        };
        match request.name.as_deref().filter(|_| args.source.is_none()) {
            Some(name) => step().with_context(|| format!("sandbox `{name}`"))?,
            None => step()?,
        }
    }
    update.apply()?.commit();
    waiting.iter().try_for_each(|built| built.report(true))
}

impl Built {
    fn report(&self, changed: bool) -> Result<()> {
        let Built { out, record, .. } = self;
        console::progress(match changed {
            true => format!("Wrote {}", out.display()),
            false => format!("{} is up to date", out.display()),
        });
        console::result(&Summary { record, out }.to_string())
    }
}

/// The options go on top of the source's entry in `[sandboxes]`, unless they name another folder.
fn request_for(spec: Spec, args: &BuildArgs, config: &Config) -> Result<Request> {
    let krate = match &spec {
        Spec::Registry { name, .. } => name.clone(),
        Spec::Path(path) => Source::at(path)?.name,
    };
    let entry = config.sandboxes.iter().filter(|_| args.out.is_none()).find(|entry| {
        entry.name.as_deref().map(name::fold) == Some(name::fold(name::short(&krate)))
            && entry.spec.has_the_source_of(&spec)
    });
    let mut request = entry.cloned().unwrap_or_else(|| Request {
        spec: spec.clone(),
        name: None,
        out: args.out.clone(),
        features: Vec::new(),
        default_features: true,
        backend: config.stated_backend,
        publishable: false,
    });
    if !matches!(spec, Spec::Registry { version: Wanted::Any, .. }) {
        request.spec = spec;
    }
    let features = args.features.iter().flat_map(|list| list.split([',', ' ']));
    request.features.extend(features.filter(|it| !it.is_empty()).map(str::to_owned));
    request.default_features &= !args.no_default_features;
    request.backend = args.backend.or(request.backend);
    request.publishable |= args.publishable;
    Ok(request)
}

/// Changes nothing that a project has.
fn build(request: &Request, source: &Source, config: &Config, locked: bool) -> Result<Built> {
    let name = request.name.as_deref().unwrap_or(name::short(&source.name));
    let out = request.out.clone().unwrap_or_else(|| Path::new(DEFAULT_PARENT).join(name));
    let output = Output::new(&out)?;
    output.check()?;
    let copy = runtime::locate(&output.folder);
    let mut needs_copy = !request.publishable;
    let mut package = match &source.origin {
        Origin::Path(folder) if inputs::use_the_runtime(folder) => {
            needs_copy = true;
            if update::is_due(&copy)? {
                // The source is compiled against the runtime that the project is about to get.
                let mut overlay = Overlay::new()?;
                overlay.put(&copy, &runtime::sealed()?)?;
                let origin = Origin::Path(overlay.path(folder));
                let source = Source { name: source.name.clone(), origin };
                obtain(request, &source, config, &out, locked, None)?
            } else {
                runtime::publish(&copy)?;
                obtain(request, source, config, &out, locked, None)?
            }
        }
        _ => obtain(request, source, config, &out, locked, None)?,
    };
    package.record.stamp = Stamp::of_request(request, &source.name, config)?;
    package.record.publishable = request.publishable;
    package.record.request = Some(recorded::asked(request, source, config, &output.folder)?);
    if locked {
        warn_of_other_tools(&out, &package.record);
    }
    let moves = (needs_copy && update::is_due(&copy)?).then_some(copy);
    let output = if request.publishable { output.publishable() } else { output };
    let files = output.seal(&package.record, package.files)?;
    Ok(Built { out, output, record: package.record, files, moves })
}

/// The files of a drop-in for `output`, less its manifest.
pub fn drop_in(
    request: &Request,
    config: &Config,
    output: &Output,
    settings: &Settings,
) -> Result<saved::Package> {
    let source = match &request.spec {
        // The project's graph has shown that it exists.
        Spec::Registry { name, version: Wanted::Exactly(version) } => {
            Source { name: name.clone(), origin: Origin::Registry(version.clone()) }
        }
        _ => identify(request, false)?,
    };
    obtain(request, &source, config, &output.folder, false, Some(settings))
}

/// Builds a package, unless the last one will do.
fn obtain(
    request: &Request,
    source: &Source,
    config: &Config,
    out: &Path,
    locked: bool,
    shims: Option<&Settings>,
) -> Result<saved::Package> {
    Output::new(out)?.check()?;
    let name = request.name.as_deref().unwrap_or(name::short(&source.name));

    let latest = matches!(request.spec, Spec::Registry { version: Wanted::Latest, .. });
    let lock = fs::read_to_string(out.join(GUEST_LOCK)).ok().filter(|_| locked || !latest);
    if locked && lock.is_none() {
        return Err(no_lock(out));
    }
    let recipe = config.recipe(&source.name)?;
    let mut features = [&request.features[..], &recipe.build.features].concat();
    features.sort();
    features.dedup();
    let default_features = request.default_features;
    let job = Job {
        name,
        dependency: Dependency { source, features: &features, default_features },
        backend: request.backend.unwrap_or_default(),
        recipe: &recipe,
        toolchain: &Toolchain::find()?,
        seed: lock.as_deref().map(|lock| Seed { lock, locked }),
        shims,
    };

    // Variants of one crate have a workspace each, or they would keep undoing each other's work.
    let identity = digest::of_value(&(&source, &features, default_features, &recipe.build))?;
    let workspace = Workspace::open(&format!("{}-{identity:.16}", source.name), &source.origin)?;
    let tool = digest::of_file(&std::env::current_exe()?).context("cannot read the tool itself")?;
    let key = digest::of_value(&(tool, job.toolchain.versions(), &recipe))?;
    let result = workspace.result(name, job.backend);
    let package = match saved::load(&result, &key, lock.as_deref()) {
        Some(package) => package,
        None => {
            workspace.prune_others();
            let package = pipeline::run(&job, &workspace)?;
            saved::store(&result, &key, &package)?;
            package
        }
    };

    package.warnings.iter().for_each(console::warn);
    Ok(package)
}

/// Finds the source. The registry is asked only for what an existing output does not settle.
fn identify(request: &Request, locked: bool) -> Result<Source> {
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

/// The lock file pins crates, not tools.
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
