//! Reads `wasmify.toml`, and the recipes that ship with the tool in the same format.
//!
//! An *entry* is one key of a table in that file, with its value. A [`Request`] is one sandbox
//! crate to generate, whether an entry or the command line asks for it.
//!
//! - `document` parses TOML and makes errors that point at a line.
//! - `patches` has the entries of `[patches]`, and `policy` the table `[policy]`.
//! - `rust_entry` has the entries that name Rust, and `options` their values.

mod document;
mod options;
mod patches;
mod policy;
mod rust_entry;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cargo_metadata::semver::VersionReq;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;
use wasmify_wit::recipe::Recipe;

use self::document::Document;
pub use self::options::Options;
use self::patches::Patch;
pub use self::policy::{Policy, Rule};
pub use self::rust_entry::{RustEntry, Table};
use crate::backend::{Backend, has_native_code};
use crate::console;
use crate::source::{Spec, name};

pub const FILE: &str = "wasmify.toml";

/// The newest format of the file. One that states none has format 1.
const FORMAT: u32 = 1;

const SHIPPED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/recipes.rs"));

#[derive(Default)]
pub struct Config {
    /// The file that it was read from.
    pub file: Option<PathBuf>,
    /// The back end for whatever names none of its own.
    pub backend: Backend,
    /// The file's `backend` key, if it has one.
    pub stated_backend: Option<Backend>,
    /// The targets that the project is built for. If there are none, it may be built for any.
    pub targets: Vec<String>,
    pub policy: Policy,
    pub sandboxes: Vec<Request>,
    /// The entries of `[patches]`, by the crate's name as [`name::fold`] gives it.
    pub patches: BTreeMap<String, Patch>,
    /// The Rust crates and items to sandbox.
    pub rust: Vec<RustEntry>,
    recipes: BTreeMap<String, Recipe>,
    /// The whole file, as plain data.
    written: toml::Table,
    document: Document,
}

/// One crate to generate.
#[derive(Clone)]
pub struct Request {
    pub spec: Spec,
    /// The package's name less `-sandbox`, if it is not to be named after the source.
    pub name: Option<String>,
    pub out: Option<PathBuf>,
    pub features: Vec<String>,
    pub default_features: bool,
    /// The back end, if the user has asked for one.
    pub backend: Option<Backend>,
    /// Whether the crate depends on the registry's runtime, and not on a copy in the project.
    pub publishable: bool,
}

/// The part of the file that is read first, since a later format may have keys that this tool would
/// refuse.
#[derive(Deserialize)]
struct Header {
    format: Option<Spanned<u32>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tables {
    #[serde(rename = "format")]
    _format: IgnoredAny,
    backend: Option<Backend>,
    targets: Vec<Spanned<String>>,
    policy: Policy,
    patches: BTreeMap<String, Patch>,
    recipes: BTreeMap<Spanned<String>, Recipe>,
    sandboxes: BTreeMap<Spanned<String>, SandboxEntry>,
    crates: BTreeMap<Spanned<String>, Options>,
    modules: BTreeMap<Spanned<String>, Options>,
    types: BTreeMap<Spanned<String>, Options>,
    functions: BTreeMap<Spanned<String>, Options>,
}

/// An entry of `[sandboxes]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[serde(expecting = "a table such as `{ crate = \"NAME\", version = \"1.2.3\" }`")]
struct SandboxEntry {
    #[serde(rename = "crate")]
    krate: Option<String>,
    version: Option<String>,
    path: Option<PathBuf>,
    features: Vec<String>,
    default_features: Option<bool>,
    out: Option<PathBuf>,
    backend: Option<Backend>,
    publishable: bool,
}

impl Config {
    /// Reads the given file, or else `./wasmify.toml` if there is one.
    pub fn load(given: Option<&Path>) -> Result<Config> {
        let Some(path) = given else { return Config::load_if_present(Path::new(FILE)) };
        let config = Config::parse(&Document::read(path)?, path.parent().unwrap_or(Path::new("")))?;
        Ok(Config { file: Some(path.to_owned()), ..config })
    }

    /// Reads the `wasmify.toml` at the root of a workspace, if there is one.
    pub fn of_project(root: &Path) -> Result<Config> {
        Config::load_if_present(&root.join(FILE))
    }

    pub fn load_if_present(path: &Path) -> Result<Config> {
        let is_present = path.symlink_metadata().is_ok();
        if is_present { Config::load(Some(path)) } else { Ok(Config::default()) }
    }

    /// Reads text that is in no file.
    pub fn of_text(name: &str, text: &str) -> Result<Config> {
        Config::parse(&Document::new(name, text), Path::new(""))
    }

    fn parse(document: &Document, folder: &Path) -> Result<Config> {
        if let Header { format: Some(format) } = document.parse()?
            && !(1..=FORMAT).contains(format.get_ref())
        {
            let message =
                format!("this wasmify reads format {FORMAT}, not {format}; install a newer one");
            return Err(document.problem(format.span(), &message));
        }
        let tables: Tables = document.parse()?;
        let mut config = Config {
            backend: tables.backend.unwrap_or_default(),
            stated_backend: tables.backend,
            policy: tables.policy,
            patches: tables.patches.into_iter().map(|(key, it)| (name::fold(&key), it)).collect(),
            written: document.parse()?,
            document: document.clone(),
            ..Config::default()
        };
        for target in tables.targets {
            if cfg_expr::targets::get_builtin_target_by_triple(target.get_ref()).is_none() {
                let all = cfg_expr::targets::ALL_BUILTINS.iter().map(|it| it.triple.as_str());
                let hint = wasmify_wit::spelling::nearest(target.get_ref(), all);
                let hint = hint.unwrap_or("x86_64-unknown-linux-gnu");
                let message = format!("`{target}` is not a target of Rust's, such as `{hint}`");
                return Err(document.problem(target.span(), &message));
            }
            config.targets.push(target.into_inner());
        }
        for (key, recipe) in tables.recipes {
            if let Some(Err(error)) = recipe.versions.as_deref().map(VersionReq::parse) {
                let message = format!("`versions` must be a range such as \">=1.2, <2\": {error}");
                return Err(document.problem(key.span(), &message));
            }
            if config.recipes.insert(name::fold(key.get_ref()), recipe).is_some() {
                return Err(document.problem(key.span(), &format!("a second recipe for `{key}`")));
            }
        }
        let kinds = [Table::Crates, Table::Modules, Table::Types, Table::Functions];
        let lists = [tables.crates, tables.modules, tables.types, tables.functions];
        for (table, list) in kinds.into_iter().zip(lists) {
            for (key, options) in list {
                if let Some(problem) = options.problem() {
                    return Err(document.problem(key.span(), &problem));
                }
                config.rust.push(RustEntry { table, key: key.into_inner(), options });
            }
        }
        for (key, entry) in tables.sandboxes {
            let request = entry.request(key.get_ref(), folder, config.stated_backend);
            let request = request.map_err(|e| document.problem(key.span(), &format!("{e:#}")))?;
            let clash = |other: &Request| other.out == request.out || other.name == request.name;
            if config.sandboxes.iter().any(clash) {
                let message = format!("`{key}` has the name or the `out` of another sandbox");
                return Err(document.problem(key.span(), &message));
            }
            config.sandboxes.push(request);
        }
        Ok(config)
    }

    /// Whether every sandbox runs as native code on every target, so that none needs Wasmtime.
    pub fn is_native_only(&self) -> bool {
        let own = self.sandboxes.iter().map(|it| it.backend);
        let mut backends = own.chain(self.patches.values().map(|it| it.backend)).flatten();
        self.backend == Backend::Native
            && backends.all(|it| it == Backend::Native)
            && !self.targets.is_empty()
            && self.targets.iter().all(|it| has_native_code(it))
    }

    /// Cargo's options for all of the project's targets.
    pub fn target_options(&self) -> Vec<String> {
        let any = self.targets.is_empty().then_some("all");
        let targets = self.targets.iter().map(String::as_str).chain(any);
        targets.map(|it| format!("--target={it}")).collect()
    }

    /// Cargo's options for all of the project's features and targets.
    pub fn widest_options(&self) -> Vec<String> {
        [vec!["--all-features".to_owned()], self.target_options()].concat()
    }

    pub fn patch(&self, krate: &str) -> Patch {
        self.patches.get(&name::fold(krate)).cloned().unwrap_or_default()
    }

    /// Puts a file and a line before a problem with a crate's recipe, if the user has written the key
    /// that the problem starts with.
    pub fn locate(&self, krate: &str, problem: &str) -> String {
        let mut recipes =
            self.written.get("recipes").and_then(|it| it.as_table()).into_iter().flatten();
        let own = recipes.find(|(key, _)| name::fold(key) == name::fold(krate));
        let place = own.and_then(|(key, _)| self.document.place(&["recipes", key], problem));
        place.map_or_else(|| problem.to_owned(), |place| format!("{place}: {problem}"))
    }

    /// A crate's entry in one of the tables, as plain TOML. Digests are taken of this form, because
    /// the structs change with the tool.
    pub fn as_written(&self, table: &str, krate: &str) -> Option<toml::Value> {
        let mut entries = self.written.get(table)?.as_table()?.iter();
        entries.find(|(key, _)| name::fold(key) == name::fold(krate)).map(|(_, it)| it.clone())
    }

    /// The shipped recipe and the user's. If either has tables for a crate that the recipe extends,
    /// it is a list of all its tables.
    pub fn recipe_as_written(&self, krate: &str) -> Result<[Option<toml::Value>; 2]> {
        let (mut shipped, mut own) = (Vec::new(), Vec::new());
        for (name, _) in self.lineage(krate)? {
            shipped.extend(Config::shipped(&name)?.as_written("recipes", &name));
            own.extend(self.as_written("recipes", &name));
        }
        Ok([shipped, own].map(|mut all| if all.len() > 1 { Some(all.into()) } else { all.pop() }))
    }

    fn shipped(krate: &str) -> Result<Config> {
        let is_for_it =
            |file: &str| name::fold(file.trim_end_matches(".toml")) == name::fold(krate);
        let found = SHIPPED.iter().find(|(file, _)| is_for_it(file));
        found.map_or_else(|| Ok(Config::default()), |(file, text)| Config::of_text(file, text))
    }

    /// A crate and each that its recipe extends in turn, with their own shipped and user's entries.
    fn lineage(&self, krate: &str) -> Result<Vec<(String, Recipe)>> {
        let (mut lineage, mut next) = (Vec::<(String, Recipe)>::new(), Some(krate.to_owned()));
        while let Some(name) = next.map(|it| name::fold(&it)) {
            ensure!(
                lineage.iter().all(|it| it.0 != name),
                "[recipes.{krate}]: `extends` goes in a circle"
            );
            let shipped = Config::shipped(&name)?.recipes.remove(&name).map(Recipe::shipped);
            let own = self.recipes.get(&name).cloned();
            ensure!(
                lineage.is_empty() || shipped.is_some() || own.is_some(),
                "[recipes.{krate}]: `extends` names `{name}`, which has no recipe"
            );
            let recipe = shipped.unwrap_or_default().overlay(own.unwrap_or_default());
            next = recipe.extends.clone();
            lineage.push((name, recipe));
        }
        Ok(lineage)
    }

    /// The shipped recipe for a crate with the user's entries on top, over the one that it extends.
    pub fn recipe(&self, krate: &str) -> Result<Recipe> {
        let (folded, lineage) = (name::fold(krate), self.lineage(krate)?.into_iter().rev());
        let recipe =
            lineage.fold(Recipe::default(), |base, (_, own)| base.inherited().overlay(own));
        if self.recipes.contains_key(&folded) {
            return Ok(recipe);
        }
        let close =
            |key: &&String| *key == name::short(&folded) || strsim::osa_distance(key, &folded) == 1;
        if let Some(key) = self.recipes.keys().find(close) {
            console::warn(format_args!(
                "`[recipes.{key}]` does not apply to `{krate}`, whose table is `[recipes.{krate}]`"
            ));
        }
        Ok(recipe)
    }
}

impl SandboxEntry {
    fn request(self, key: &str, folder: &Path, backend: Option<Backend>) -> Result<Request> {
        name::check(key)?;
        let name = name::short(key);
        let spec = match self.path {
            Some(_) if self.krate.is_some() || self.version.is_some() => {
                anyhow::bail!("`{key}` has a `path`, so it takes no `crate` or `version`")
            }
            Some(path) => Spec::Path(folder.join(path)),
            None => Spec::registry(self.krate.as_deref().unwrap_or(key), self.version.as_deref())?,
        };
        Ok(Request {
            spec,
            name: Some(name.to_owned()),
            out: Some(folder.join(self.out.unwrap_or_else(|| Path::new("sandboxes").join(name)))),
            features: self.features,
            default_features: self.default_features.unwrap_or(true),
            backend: self.backend.or(backend),
            publishable: self.publishable,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(&Document::new(FILE, text), Path::new("project"))
    }

    fn problem(text: &str) -> String {
        parse(text).err().expect("the text is broken").to_string()
    }

    #[test]
    fn each_shipped_file_holds_the_recipe_it_is_named_for() {
        assert!(!SHIPPED.is_empty());
        for (file, text) in SHIPPED {
            let config = Config::of_text(file, text).unwrap();
            let crates: Vec<_> = config.recipes.into_keys().collect();
            assert_eq!(crates, [name::fold(file.trim_end_matches(".toml"))]);
        }
    }

    #[test]
    fn the_examples_of_the_manual_are_read() {
        let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap();
        let pages = pages.map(|page| std::fs::read_to_string(page.unwrap().path()).unwrap());
        let text: String = pages.collect();
        let blocks = text.split("```toml\n").skip(1).map(|it| it.split("```").next().unwrap());
        // The others are lines of a Cargo.toml.
        let blocks: Vec<_> = blocks.filter(|block| !block.contains(" = { path = ")).collect();
        assert!(blocks.len() > 5);
        blocks.iter().for_each(|block| drop(parse(block).unwrap()));
    }

    #[test]
    fn a_recipe_gets_the_entries_of_the_one_it_extends_and_not_its_build() {
        let text = "[recipes.fork-sys]\nextends = 'libz-ng-sys'\nfunctions.crc32.name = 'own'";
        let recipe = parse(text).unwrap().recipe("fork-sys").unwrap();
        assert_eq!(recipe.functions["crc32"].name.as_deref(), Some("own"));
        assert!(
            recipe.functions["zng_deflateInit2"].optional && recipe.functions["deflate"].optional
        );
        assert!(recipe.build.features.is_empty() && recipe.versions.is_none());
        for (text, expected) in [
            ("[recipes]\na.extends = 'b'\nb.extends = 'a'", "goes in a circle"),
            ("[recipes]\na.extends = 'b'", "`b`, which has no recipe"),
        ] {
            assert!(parse(text).unwrap().recipe("a").unwrap_err().to_string().contains(expected));
        }
    }

    #[test]
    fn the_differential_test_has_both_ends_of_each_range_of_versions() {
        let crates = include_str!("../../../tests/patch/differential/crates.toml");
        for (krate, entry) in crates.parse::<toml::Table>().unwrap() {
            let range = Config::default().recipe(&krate).unwrap().versions.unwrap();
            let ends = entry["versions"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
            let ends: Vec<_> = ends.map(|it| it.parse().unwrap()).collect();
            let range = VersionReq::parse(&range).unwrap();
            assert!(ends.iter().all(|end| range.matches(end)), "{krate}");
            let lowest = &range.comparators[0];
            assert_eq!(
                (lowest.minor, lowest.patch.unwrap_or(0)),
                (Some(ends[0].minor), ends[0].patch)
            );
        }
    }

    #[test]
    fn paths_are_relative_to_the_file() {
        let text = "\u{feff}[sandboxes.zip-sys]\r\npath = 'vendor/zip'\r\n";
        let config = parse(text).unwrap();
        let request = &config.sandboxes[0];
        assert_eq!(request.spec, Spec::Path("project/vendor/zip".into()));
        assert_eq!(request.out.as_deref(), Some(Path::new("project/sandboxes/zip")));
    }

    #[test]
    fn an_unknown_key_gets_its_place_and_the_nearest_key() {
        let problem = problem("\u{feff}[sandboxes]\r\na = { out = 'é', feautres = [] }\r\n");
        assert!(problem.starts_with("wasmify.toml:2:18: "), "{problem}");
        assert!(problem.contains("nearest valid key is `features`"), "{problem}");
    }

    #[test]
    fn a_problem_with_a_recipe_gets_the_line_of_its_innermost_key() {
        let text = "[recipes.a_sys.drop-in.functions.f]\nfault = 0\nargs.x.is = 'input'\nargs.x.of = 'y'\nreturns = 'new'";
        let config = Config::of_text("wasmify.toml", text).unwrap();
        for (why, line) in [
            ("it is odd", 1),
            ("`x`: it is odd; say `of`", 3),
            ("`x`: `of` is odd", 4),
            ("its result: odd", 5),
        ] {
            let problem = format!("drop-in.functions.f: {why}");
            assert_eq!(config.locate("a-sys", &problem), format!("wasmify.toml:{line}: {problem}"));
        }
        assert_eq!(config.locate("a-sys", "functions.g: odd"), "functions.g: odd");
    }

    #[test]
    fn entries_that_cannot_be_built_are_refused() {
        for (text, expected) in [
            ("[crates]\na = { transiet = true }", "nearest valid key is `transient`"),
            ("[functions]\na = { types = ['u8) evil('] }", "2:1: `u8) evil(` is not a Rust type"),
            ("[crates]\na = { deadline-ms = 0 }", "2:1: a limit cannot be 0"),
            ("[sandboxes.a]\npath = 'a'\nversion = '1.0.0'", "takes no `crate` or `version`"),
            ("[sandboxes.a]\nversion = '1'", "an exact version"),
            ("[sandboxes.'../a']", "not a crate name"),
            ("[sandboxes.a]\n[sandboxes.a-sys]", "of another sandbox"),
            ("[recipes.a-b]\n[recipes.a_b]", "a second recipe"),
            ("[recipes.a]\nversions = 'new'", "`versions` must be a range"),
            ("[sandboxes]\na = '1.0.0'", "a table such as"),
            ("format = 2\nfrom-the-future = true", "1:10: this wasmify reads format 1, not 2"),
            ("format = 1\nfrom-the-future = true", "2:1: unknown field"),
            ("targets = ['x86_64-unknown-linux-gun']", "such as `x86_64-unknown-linux-gnu`"),
            ("[policy]\nunsandboxed-c = 'deni'", "nearest valid value is `deny`"),
            ("[sandboxes.a\n", "wasmify.toml:1:13: "),
        ] {
            assert!(problem(text).contains(expected), "{}", problem(text));
        }
    }
}
