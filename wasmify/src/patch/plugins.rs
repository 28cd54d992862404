//! Crates whose C extends a patched library, as a grammar does a parser. That C goes into the library's
//! sandbox, and the project gets a copy of each crate without it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use cargo_metadata::{DependencyKind, Package};
use wasmify_wit::recipe::Recipe;

use super::{CrateArg, PatchTarget, linkers, manifest, plan, wrappers};
use crate::cargo::metadata;
use crate::files::Files;
use crate::guest_build::resolve::Plugin;
use crate::output::Output;
use crate::output::record::{self, Record};
use crate::output::stamp::Stamp;
use crate::source::{Origin, Source, Spec};
use crate::toolchain::extensions::is_c_file;

/// A plugin's build script still runs, for what else it does, and compiles this.
const NO_CODE: &str =
    "/* wasmify has moved this code into a sandbox. */\ntypedef int wasmify_moved;\n";

/// The name under which a copy depends on the drop-in, which defines the plugin's functions.
pub(super) const DROP_IN: &str = "wasmify_drop_in";

/// The functions that make this crate a plugin of the library with this recipe.
pub fn functions(package: &Package, recipe: &Recipe) -> BTreeSet<String> {
    let Some(plugins) = &recipe.drop_in.plugins else { return BTreeSet::new() };
    let is_candidate = linkers::builds_c(package) || wrappers::is_copy(metadata::root(package));
    let declared = is_candidate.then(|| linkers::functions(package)).into_iter().flatten();
    declared.filter(|name| name.starts_with(&plugins.prefix)).collect()
}

/// The project's plugins of a library that is about to be patched.
pub fn targets(
    root: &Path,
    library: &PatchTarget,
    recipe: &Recipe,
) -> Result<Vec<(PatchTarget, Plugin)>> {
    let (options, mut found) = (&library.patched.options, Vec::new());
    if recipe.drop_in.plugins.is_none() {
        return Ok(found);
    }
    let (project, _unchanged) = wrappers::project_of(root, library)?;
    let plugins = project
        .packages()
        .filter(|it| it.name != library.package.name && !functions(it, recipe).is_empty());
    for package in plugins {
        ensure!(
            metadata::library(package).is_some() && metadata::root(package) != root,
            "{} builds C that extends {}; move that C and its `extern` block into a crate of their own",
            package.name,
            library.package.name
        );
        let krate =
            CrateArg { name: package.name.to_string(), version: Some(package.version.clone()) };
        for mut target in plan::targets(root, &krate, options, &|_| false)? {
            target.patched.serves = Some(library.package.name.to_string());
            let source = source(&package.name, &package.version, &target.spec);
            let functions = functions(&target.package, recipe).into_iter().collect();
            let plugin = Plugin { source, features: target.patched.features.clone(), functions };
            found.push((target, plugin));
        }
    }
    Ok(found)
}

/// Where the guest finds a plugin's original.
pub(super) fn source(name: &str, version: &cargo_metadata::semver::Version, spec: &Spec) -> Source {
    let origin = match spec {
        Spec::Registry { .. } => Origin::Registry(version.clone()),
        Spec::Path(path) => Origin::Path(path.clone()),
    };
    Source { name: name.to_owned(), origin }
}

/// The copy that takes a plugin's place, unless the project has it already.
pub fn copy(
    (target, plugin): (PatchTarget, Plugin),
    library: &PatchTarget,
    drop_in: &Record,
) -> Result<Option<(PatchTarget, Record, Files)>> {
    let package = &target.package;
    let root = match &target.spec {
        Spec::Path(path) => path,
        Spec::Registry { .. } if target.in_place => return Ok(None),
        Spec::Registry { .. } => metadata::root(package),
    };
    let main =
        metadata::required_library(package)?.src_path.strip_prefix(metadata::root(package))?;
    let mut normal = package.dependencies.iter().filter(|it| it.kind == DependencyKind::Normal);
    let needs_library =
        !normal.any(|it| it.name == *library.package.name && it.rename.as_deref() != Some(DROP_IN));
    let mut files = wrappers::files_of(root)?;
    for (name, bytes) in &mut files {
        if is_c_file(Path::new(name)) {
            *bytes = NO_CODE.into();
        } else if needs_library && name == main {
            bytes.extend(format!("\nextern crate {DROP_IN} as _;\n").bytes());
        }
    }
    let library = needs_library.then_some((&library.package, &*library.folder));
    files.insert(
        "Cargo.toml".to_owned(),
        manifest::of_plugin(package, library, &Output::new(&target.folder)?)?.into_bytes(),
    );
    let mut record = wrappers::describe(package, drop_in);
    let bound =
        |name| record::Function { name, bound: true, reason: None, method: None, hint: None };
    record.functions = plugin.functions.into_iter().map(bound).collect();
    if let Spec::Path(path) = &target.spec {
        (record.source.origin, record.stamp) = (record::Origin::Path, Stamp::of_files(path)?);
    }
    Ok(Some((target, record, files)))
}
