//! From a generated crate's record back to the request that made it.
//!
//! A record for edition 1 of the runtime's interface does not say where a source on disk is, which
//! file had the recipe, or which features were asked for. Its stamp has digests of all three, so
//! they are found by trying the candidates. That also finds what has moved since.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::config::{self, Config, Request};
use crate::console;
use crate::files::children;
use crate::files::paths::{absolute, relative};
use crate::output::Rebuild;
use crate::output::record::{self, Record, RecordedRequest};
use crate::source::{Origin, Source, Spec, Wanted, name, tree};

/// The most sets of features that are tried. The small ones come first.
const MAX_FEATURE_SETS: usize = 1 << 12;

/// How many folders above the project are searched for a source.
const MAX_CLIMB: usize = 2;

/// What the record of the crate in the absolute `folder` keeps of a request.
pub(super) fn record_request(
    request: &Request,
    source: &Source,
    config: &Config,
    folder: &Path,
) -> Result<RecordedRequest> {
    let from_folder = |path: &Path| Ok::<_, anyhow::Error>(relative(&absolute(path)?, folder));
    let path = match &request.spec {
        Spec::Path(path) if path.is_file() => Some(from_folder(&path.with_file_name("."))?),
        Spec::Path(path) => Some(from_folder(path)?),
        Spec::Registry { .. } => None,
    };
    let has_recipe = config.as_written("recipes", &source.name).is_some();
    let config = config.file.as_deref().filter(|_| has_recipe).map(from_folder).transpose()?;
    let mut features = request.features.clone();
    features.sort();
    features.dedup();
    Ok(RecordedRequest { path, config, features, default_features: request.default_features })
}

/// Reads the record in `folder`. What it does not name is looked for in the project at `root`.
pub fn read(folder: &Path, root: &Path) -> Result<Rebuild> {
    let record: Record = record::read(folder)?.context("its record is gone")?;
    let search = Search { record: &record, folder, root };
    let configs = search.configs()?;
    let (krate, version) = (record.source.name.clone(), record.source.version.clone());
    let (spec, source) = match record.source.origin {
        record::Origin::Registry => (
            Spec::Registry { name: krate.clone(), version: Wanted::Exactly(version.clone()) },
            Source { name: krate, origin: Origin::Registry(version) },
        ),
        record::Origin::Path | record::Origin::Folder => {
            let path = search.source(&configs)?;
            (Spec::Path(path.clone()), Source::at(&path)?)
        }
    };
    // An old record lacks the features that were asked for. Until `settings` finds them, the
    // request has all that were on.
    let asked = record.request.as_ref();
    let request = Request {
        spec,
        name: Some(search.name().to_owned()),
        out: Some(folder.to_owned()),
        features: asked.map_or(&record.source.features, |it| &it.features).clone(),
        default_features: asked.is_some_and(|it| it.default_features),
        backend: Some(record.backend),
        publishable: record.publishable,
    };
    let (request, config) = search.settings(request, configs)?;
    Ok(Box::new(move || Ok(super::build(&request, &source, &config, false)?.files)))
}

struct Search<'a> {
    record: &'a Record,
    folder: &'a Path,
    root: &'a Path,
}

impl Search<'_> {
    fn name(&self) -> &str {
        self.record.package.strip_suffix("-sandbox").unwrap_or(&self.record.package)
    }

    /// A path that the record has.
    fn stated(&self, path: fn(&RecordedRequest) -> &Option<PathBuf>) -> Option<PathBuf> {
        absolute(&self.folder.join(path(self.record.request.as_ref()?).as_ref()?)).ok()
    }

    fn entry<'c>(&self, config: &'c Config) -> Option<&'c Request> {
        let is_here = |out: &Path| out.canonicalize().ok() == self.folder.canonicalize().ok();
        config.sandboxes.iter().find(|entry| entry.out.as_deref().is_some_and(is_here))
    }

    fn recipe(&self, config: &Config) -> Option<toml::Value> {
        config.recipe_as_written(&self.record.source.name).ok().and_then(|[_, own]| own)
    }

    /// The files that may have the crate's entry or its recipe, the likeliest first.
    fn configs(&self) -> Result<Vec<Config>> {
        let mut configs = Vec::new();
        if let Some(file) = self.stated(|it| &it.config).filter(|file| file.exists()) {
            configs.push(Config::load(Some(&file))?);
        }
        let above = self.folder.ancestors().take_while(|it| it.starts_with(self.root));
        let usual = above.chain([self.root]).map(|folder| folder.join(config::FILE));
        // `--config` takes a file of any name, so every other TOML file is a candidate.
        let others = tree::folders(self.root).flat_map(|it| children(&it)).filter(|path| {
            path.extension().is_some_and(|it| it == "toml")
                && !["Cargo.toml", "applied.toml"].iter().any(|name| path.ends_with(name))
        });
        let loaded = usual.chain(others).filter_map(|file| Config::load(Some(&file)).ok());
        configs.extend(loaded.filter(|it| self.entry(it).is_some() || self.recipe(it).is_some()));
        Ok(configs)
    }

    /// The folder of a source on disk.
    fn source(&self, configs: &[Config]) -> Result<PathBuf> {
        let wanted = &self.record.source;
        let fits = |path: &PathBuf| {
            !path.join(record::FILE).exists()
                && Source::at(path).is_ok_and(|found| {
                    matches!(found.origin, Origin::Path(_))
                        == (wanted.origin == record::Origin::Path)
                        && name::fold(&found.name) == name::fold(&wanted.name)
                })
        };
        let listed = configs.iter().filter_map(|config| match &self.entry(config)?.spec {
            Spec::Path(path) => Some(path.clone()),
            Spec::Registry { .. } => None,
        });
        let listed: Vec<_> = listed.collect();
        let stated = self.stated(|it| &it.path);
        if let Some(path) = stated.iter().chain(&listed).find(|it| fits(it)) {
            return Ok(path.clone());
        }
        let inside: Vec<_> = tree::folders(self.root).filter(fits).collect();
        let above = self.root.ancestors().skip(1).take(MAX_CLIMB);
        let beside = above.clone().flat_map(children);
        let outside = beside.chain(above.map(Path::to_owned)).filter(fits);
        let same = inside.iter().cloned().chain(outside).find(|it| self.record.stamp.has_files(it));
        // An edited crate is still recognised by its package's name. An edited plain folder is not,
        // since its name proves too little.
        let only = match &inside[..] {
            [only] if wanted.origin == record::Origin::Path => Some(only.clone()),
            _ => None,
        };
        // An entry may also name a source that has been renamed.
        let renamed = listed.into_iter().find(|it| it.exists());
        same.or(only).or(renamed).with_context(|| {
            let why = match stated {
                Some(path) => format!("{} no longer holds it", path.display()),
                None => "the record does not say where it is".to_owned(),
            };
            let advice = self.advice("path = \"THE SOURCE'S FOLDER\"");
            format!("its source `{}` cannot be found: {why}. {advice}", wanted.name)
        })
    }

    /// The request and the recipe that the crate was built with, or else the recipe as it is now.
    fn settings(&self, request: Request, mut configs: Vec<Config>) -> Result<(Request, Config)> {
        let stated = self.stated(|it| &it.config);
        let requests: Vec<_> = match self.record.request {
            Some(_) => vec![request.clone()],
            None => {
                let listed = configs.iter().filter_map(|config| self.entry(config));
                let listed = listed.map(|entry| (entry.features.clone(), entry.default_features));
                let sets = feature_sets(&request.features).into_iter();
                let all = listed.chain(sets.flat_map(|set| [(set.clone(), true), (set, false)]));
                all.map(|(features, default_features)| Request {
                    features,
                    default_features,
                    ..request.clone()
                })
                .collect()
            }
        };
        configs.push(Config::default());
        for (index, config) in configs.iter().enumerate() {
            let recipe = self.recipe(config);
            let made = |it: &&Request| self.record.stamp.has_settings(it, recipe.as_ref());
            if let Some(request) = requests.iter().find(made) {
                return Ok((request.clone(), configs.swap_remove(index)));
            }
        }
        let is_its_file = |it: &PathBuf| Some(it) == stated.as_ref() || it.ends_with(config::FILE);
        let is_its_own =
            |it: &Config| self.entry(it).is_some() || it.file.as_ref().is_some_and(is_its_file);
        let krate = &self.record.source.name;
        let Some(config) = configs.into_iter().find(is_its_own) else {
            let source = match &request.spec {
                Spec::Path(path) => format!("path = {:?}", relative(path, self.root)),
                Spec::Registry { .. } => format!("crate = {krate:?}"),
            };
            bail!(
                "it was built with a recipe that no file of the project has. Copy \
                 `[recipes.{krate}]` into {}. To do without a recipe, list the crate there. {}",
                config::FILE,
                self.advice(&source)
            );
        };
        console::warn(format_args!(
            "the recipe for {krate} has changed since {} was built, and is used as it is now",
            self.record.package
        ));
        Ok((request, config))
    }

    /// How to tell the tool what the record does not. `source` is the entry's line for that.
    fn advice(&self, source: &str) -> String {
        let Record { backend, publishable, source: record::Source { features, .. }, .. } =
            self.record;
        let mut entry = format!("[sandboxes.{}]\n{source}\n", self.name());
        entry += &format!("out = {:?}\nbackend = \"{backend}\"", relative(self.folder, self.root));
        entry.extend((!features.is_empty()).then(|| format!("\nfeatures = {features:?}")));
        entry.extend(publishable.then_some("\npublishable = true"));
        format!(
            "Add this entry to {}, or remove the crate's folder, and try again:\n{entry}",
            self.root.join(config::FILE).display()
        )
    }
}

/// The sets of features that a request may have named, given those that were on.
fn feature_sets(on: &[String]) -> Vec<Vec<String>> {
    // `default` may be asked for even where a crate has no such feature.
    let mut names = on.to_vec();
    names.extend((!on.iter().any(|it| it == "default")).then(|| "default".to_owned()));
    // Each set comes with the position of the first name that may still join it.
    let mut sets = vec![(Vec::new(), 0)];
    let mut next = 0;
    while let Some((set, first)) = sets.get(next).filter(|_| sets.len() < MAX_FEATURE_SETS).cloned()
    {
        sets.extend((first..names.len()).map(|at| ([&set, &names[at..=at]].concat(), at + 1)));
        next += 1;
    }
    sets.into_iter().map(|(set, _)| set).chain([on.to_vec()]).collect()
}
