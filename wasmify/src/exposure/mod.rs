//! Finds the C and C++ that a project's program has, and what would sandbox each.
//!
//! A *library* here is a crate that brings such code in. It is *exposed* if the host can reach it, and
//! its *callers* are the project's own functions that use the dependency through which it comes.
//!
//! - `detect` tells which crates have C.
//! - `policy` is the part of `wasmify check` that enforces `[policy]`.

mod detect;
pub mod policy;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use cargo_metadata::semver::VersionReq;
use cargo_metadata::{Package, PackageId};

use crate::cargo::metadata;
use crate::config::Config;
use crate::console;
use crate::output::record::{self, Kind, Record};
use crate::patch::{linkers, plan, plugins};
use crate::project::program::{Paths, Program};
use crate::rust::callers::{self, Uses};
use crate::rust::model::Model;
use crate::rust::setup;

pub struct Survey {
    /// The program's libraries, by name.
    pub libraries: Vec<Library>,
    /// All packages that the host can reach.
    pub host: Paths<'static>,
}

pub struct Library {
    pub package: &'static Package,
    /// What it has, in a few words.
    pub holds: String,
    /// How it enters the program: on the host, if it is exposed.
    pub path: Vec<&'static Package>,
    pub state: State,
    pub callers: Vec<String>,
}

#[derive(PartialEq)]
pub enum State {
    /// It is a generated crate, or a patched one.
    Generated(Kind),
    /// Only sandboxed Rust reaches it.
    Inside,
    /// It is exposed, and patching the crate of this name would sandbox it.
    Patchable(String),
    /// It is exposed, and this is why no patch is known to work.
    Exposed(String),
}

/// The uses that each of the project's packages makes of its dependencies.
type AllUses = BTreeMap<&'static PackageId, BTreeMap<&'static PackageId, Uses>>;

pub fn survey(
    model: &'static Model,
    program: &Program<'static>,
    config: &Config,
) -> Result<Survey> {
    let (project, all) = (model.project, program.all());
    let mut libraries = Vec::new();
    for path in all.values() {
        let package = path[path.len() - 1];
        let generated = generated(package)?;
        let holds =
            generated.map(|_| "generated".to_owned()).or_else(|| detect::c_of(project, package));
        let state = generated.map_or(State::Inside, State::Generated);
        let library =
            |holds| Library { package, holds, path: path.clone(), state, callers: Vec::new() };
        libraries.extend(holds.map(library));
    }
    libraries.sort_by_key(|it| (&it.package.name, &it.package.version));

    let own = project.own_packages();
    let below: BTreeMap<_, _> = own
        .iter()
        .flat_map(|it| program.direct(it))
        .map(|it| (&it.id, program.paths(&[it], |_, _| true)))
        .collect();
    let native =
        || libraries.iter().filter(|it| it.state == State::Inside).map(|it| &it.package.id);
    let leading = below.iter().filter(|(_, paths)| native().any(|it| paths.contains_key(it)));
    let mut wanted: BTreeSet<_> = leading.map(|(id, _)| *id).chain(native()).collect();
    // With sandboxed Rust, any dependency may be out of the host's reach.
    if own.iter().any(|it| setup::package::is_set_up(it)) {
        wanted.extend(below.keys());
    }
    let mut uses = AllUses::new();
    for &package in &own {
        if program.direct(package).iter().chain([&package]).any(|it| wanted.contains(&it.id)) {
            // Source that cannot be read counts as the host's.
            uses.extend(callers::of(model, package, &wanted).ok().map(|it| (&package.id, it)));
        }
    }
    let is_inside = |from: &Package, to: &Package| {
        uses.get(&from.id).and_then(|it| it.get(&to.id)).is_some_and(Uses::is_sandboxed)
    };
    let host = program.paths(&program.roots, |from, to| !is_inside(from, to));
    let mut exposed = Vec::new();
    for library in libraries.iter_mut().filter(|it| it.state == State::Inside) {
        let package = library.package;
        if let Some(path) = host.get(&package.id).filter(|_| !is_inside(package, package)) {
            library.path = path.clone();
            library.callers = callers_of(package, &own, &uses, &below);
            exposed.push(library);
        }
    }
    advise(model, &mut exposed, &all, config)?;
    Ok(Survey { libraries, host })
}

/// The kind of a generated crate that has C in a sandbox.
fn generated(package: &Package) -> Result<Option<Kind>> {
    let folder = metadata::root(package);
    Ok(match record::kind(folder)? {
        None | Some(Kind::Proxy) => None,
        kind => kind.filter(|_| {
            // The edited copy of a wrapper has no functions.
            record::read::<Record>(folder)
                .is_ok_and(|it| it.is_some_and(|it| !it.functions.is_empty()))
        }),
    })
}

fn callers_of(
    library: &Package,
    own: &[&'static Package],
    uses: &AllUses,
    below: &BTreeMap<&PackageId, Paths>,
) -> Vec<String> {
    let mut found = Vec::new();
    for uses in uses.values() {
        // Where one of the project's packages uses another, the inner one has the callers.
        let is_wrapper = |id: &PackageId| {
            own.iter().all(|it| it.id != *id)
                && below.get(id).is_some_and(|it| it.contains_key(&library.id))
        };
        let is_it = |id: &PackageId| *id == library.id;
        found.extend(uses.iter().filter(|(id, _)| is_it(id) || is_wrapper(id)).map(|it| it.1));
    }
    let functions: BTreeSet<_> = found.iter().flat_map(|it| &it.functions).collect();
    let places: BTreeSet<_> = found.iter().flat_map(|it| &it.places).collect();
    functions.into_iter().chain(places).cloned().collect()
}

/// Decides which of the exposed libraries can be patched.
fn advise(
    model: &'static Model,
    exposed: &mut [&mut Library],
    all: &Paths,
    config: &Config,
) -> Result<()> {
    for library in exposed.iter_mut() {
        let name = library.package.name.to_string();
        let why =
            misfit(library.package, config)?.or(plan::membership(model.project, library.package)?);
        library.state = why.map_or(State::Patchable(name), State::Exposed);
    }
    for index in 0..exposed.len() {
        let (package, is_patchable) = (exposed[index].package, exposed[index].is_patchable());
        let recipe = config.recipe(&package.name)?;
        for other in exposed.iter_mut().filter(|it| is_patchable && it.package.id != package.id) {
            if !plugins::functions(other.package, &recipe).is_empty() {
                other.state = State::Patchable(package.name.to_string());
            }
        }
    }
    // A library that cannot be patched may hold back one that it links, and that one the next.
    loop {
        let patched: Vec<_> =
            exposed.iter().filter(|it| it.is_patchable()).map(|it| &it.package.id).collect();
        let blocked = exposed.iter_mut().filter(|it| it.is_patchable()).find_map(|library| {
            let spared = |it: &Package| patched.contains(&&it.id) || !all.contains_key(&it.id);
            Some((linkers::find(model.project, library.package, spared)?, library))
        });
        let Some((why, library)) = blocked else { return Ok(()) };
        library.state = State::Exposed(why);
    }
}

/// Why no recipe is known to fit this version of a crate.
fn misfit(package: &Package, config: &Config) -> Result<Option<String>> {
    let recipe = config.recipe(&package.name)?;
    Ok(match recipe.versions {
        // Each shipped recipe for shims has its versions, so this one is the user's.
        None if !recipe.drop_in.functions.is_empty() => None,
        None => Some("it has no recipe".to_owned()),
        Some(range) if VersionReq::parse(&range)?.matches(&package.version) => None,
        Some(range) => Some(format!("its recipe is tested with {range}")),
    })
}

impl Library {
    pub fn title(&self) -> String {
        format!("{} {}", self.package.name, self.package.version)
    }

    pub fn is_patchable(&self) -> bool {
        matches!(self.state, State::Patchable(_))
    }

    pub fn is_sandboxed(&self) -> bool {
        matches!(self.state, State::Generated(_) | State::Inside)
    }

    /// Where it runs, or what would sandbox it. It names at most `shown` callers.
    pub fn advice(&self, shown: usize) -> String {
        match &self.state {
            State::Generated(_) => "its C runs in a sandbox".to_owned(),
            State::Inside => "only sandboxed code reaches it".to_owned(),
            State::Patchable(krate) => format!("run `wasmify patch {krate}`"),
            State::Exposed(why) => format!("{why}; {}", self.by_hand(shown)),
        }
    }

    /// How to sandbox it without a recipe.
    pub fn by_hand(&self, shown: usize) -> String {
        if self.callers.is_empty() {
            let wrapper = self.path.get(1).unwrap_or(&self.package);
            return format!("put `#[sandbox]` on the functions that use {}", wrapper.name);
        }
        let callers: Vec<_> = self
            .callers
            .iter()
            .map(|it| match it.contains(".rs") {
                true => format!("what uses it in {it}"),
                false => format!("`{it}`"),
            })
            .collect();
        format!("put `#[sandbox]` on {}", console::abridged(&callers, shown))
    }
}
