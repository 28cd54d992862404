//! `wasmify build`: turns the arguments into requests, builds each and writes the crates.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::inspect::Summary;
use crate::build::{Sealed, build, identify};
use crate::cli::BuildArgs;
use crate::config::{self, Config, Request};
use crate::console;
use crate::files::transaction::Transaction;
use crate::output::runtime;
use crate::project::members;
use crate::source::{Source, Spec, Wanted, name};
use crate::update::Update;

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
            make_room(&built.output.folder)?;
            let Some(runtime) = &built.outdated_runtime else {
                return report(&built, built.output.publish(&built.files)?);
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
    waiting.iter().try_for_each(|built| report(built, true))
}

/// Keeps a workspace around the output working.
fn make_room(output: &Path) -> Result<()> {
    let mut transaction = Transaction::default();
    if let Some(root) = runtime::project_root(output).filter(|it| it.join("Cargo.toml").exists()) {
        members::make_room(
            root,
            output,
            Config::of_project(root)?.is_native_only(),
            &mut transaction,
        )?;
    }
    transaction.commit();
    Ok(())
}

fn report(Sealed { out, record, .. }: &Sealed, changed: bool) -> Result<()> {
    console::progress(match changed {
        true => format!("Wrote {}", out.display()),
        false => format!("{} is up to date", out.display()),
    });
    console::result(&Summary { record, out }.to_string())
}

/// The request for a source on the command line. It starts from the source's entry in
/// `[sandboxes]`, unless `--out` is given, and the other options override that.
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
