//! The steps for a Rust guest that is written against a `.wit` of its own.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use cargo_metadata::semver::Version;
use cargo_metadata::{DependencyKind, Package as Crate};
use wasmify_runtime::__private::tool;
use wasmify_wit::guest;
use wasmify_wit::world::{Package, World};

use super::module::describe_import;
use super::{Bound, Job};
use crate::cargo::dependency::key;
use crate::console::progress;
use crate::guest_build::BuildFolder;
use crate::guest_build::compile::Compiler;
use crate::guest_build::graph::Graph;
use crate::output::record;
use crate::rewrite;

/// The crate's `wit/` folder, if it has one and uses wit-bindgen.
pub fn folder(source: &Crate, root: &Path) -> Option<PathBuf> {
    let mut dependencies = source.dependencies.iter();
    let generates = dependencies
        .any(|it| it.name.starts_with("wit-bindgen") && it.kind != DependencyKind::Development);
    Some(root.join("wit")).filter(|folder| generates && folder.is_dir())
}

/// Refuses a wit-bindgen whose code takes a pointer to have four bytes.
pub(super) fn check_generator(graph: &Graph, title: &str) -> Result<()> {
    const OLDEST: Version = Version::new(0, 41, 0);
    let id = &graph.source().id.repr;
    let own = graph.source().dependencies.iter().filter(|it| it.name.starts_with("wit-bindgen"));
    let mut used = own.filter_map(|it| graph.dependency(id, &key(it).replace('-', "_")));
    let Some(old) = used.find(|package| package.version < OLDEST) else { return Ok(()) };
    bail!(
        "{title} uses {} {}, whose code works only with 32-bit pointers; use version {OLDEST} or later",
        old.name,
        old.version
    )
}

pub(super) fn bind<'a>(
    job: &Job,
    build_folder: &BuildFolder,
    mut compiler: Compiler<'a>,
    folder: &Path,
    title: &str,
) -> Result<Bound<'a>> {
    let refused = |problem: String| anyhow!("cannot bind the WIT of {title}\n{problem}");
    let package = Package::read(folder).map_err(refused)?;
    // If the package has only one world, its problems are reported before the slow compilation.
    package.only_world().transpose().map_err(refused)?;

    progress(format_args!("Compiling {title} for WebAssembly"));
    build_folder.write_guest(&guest::around_world().map_err(anyhow::Error::msg)?)?;
    let linked = compiler.link().map_err(|error| explain(error, title))?;
    drop(compiler);
    let sections = rewrite::world::sections(&linked.wasm)?;
    let world =
        package.only_world().unwrap_or_else(|| package.world(&sections)).map_err(refused)?;

    progress("Optimising the module");
    let keep = world.exports.iter().map(|export| export.name.clone()).collect();
    let wasm = rewrite::world::connect(&linked.wasm, &world)?;
    let module = rewrite::Parsed::new(&wasm)?.finish(&keep, job.backend)?;

    let mut sources = world.generate(&format!("{title}, in a sandbox."));
    sources.extend(package.files);
    let functions = world.functions().map(|(name, method)| record::Function {
        name,
        bound: true,
        reason: None,
        method: Some(method),
        hint: None,
    });
    Ok(Bound {
        linked,
        module: module.wasm,
        sources,
        imports: module.imports.into_iter().map(|import| describe(import, &world)).collect(),
        functions: functions.collect(),
        warnings: [job.toolchain.warnings(&job.recipe.build), module.warnings].concat(),
    })
}

fn describe((module, name): (String, String), world: &World) -> record::Import {
    let mut own = world.imports.iter().filter(|_| module == tool::IMPORT_MODULE);
    match own.find(|import| import.joined_name() == name) {
        Some(import) => record::Import {
            module: import.module.clone(),
            name: import.name.clone(),
            description: import.description.clone(),
        },
        None => describe_import((module, name)),
    }
}

fn explain(error: anyhow::Error, title: &str) -> anyhow::Error {
    match error.to_string().contains("conflicts with global allocator") {
        true => anyhow!(
            "{title} has a `#[global_allocator]`, and a sandbox has one heap, which the host's \
             buffers share; remove it"
        ),
        false => error,
    }
}
