//! The steps for a Rust guest that is written against a `.wit` of its own.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use cargo_metadata::{DependencyKind, Package as Crate};
use wasmify_runtime::__private::tool;
use wasmify_wit::guest;
use wasmify_wit::world::{Package, World};

use super::Job;
use super::pipeline::{Bound, describe_import, write_guest};
use crate::console::progress;
use crate::workspace::Workspace;
use crate::workspace::compile::Compiler;
use crate::{record, rewrite};

/// The crate's `wit/` folder, if it has one and uses wit-bindgen.
pub fn folder(source: &Crate, root: &Path) -> Option<PathBuf> {
    let mut dependencies = source.dependencies.iter();
    let generates = dependencies
        .any(|it| it.name.starts_with("wit-bindgen") && it.kind != DependencyKind::Development);
    Some(root.join("wit")).filter(|folder| generates && folder.is_dir())
}

pub(super) fn bind<'a>(
    job: &Job,
    workspace: &Workspace,
    mut compiler: Compiler<'a>,
    folder: &Path,
    title: &str,
) -> Result<Bound<'a>> {
    let refused = |problem: String| anyhow!("cannot bind the WIT of {title}\n{problem}");
    let package = Package::read(folder).map_err(refused)?;
    // Where the world is certain, its problems need not wait for the compiler.
    package.only_world().transpose().map_err(refused)?;

    progress(format_args!("Compiling {title} for WebAssembly"));
    write_guest(workspace, guest::around_world())?;
    let linked = compiler.link().map_err(|error| explain(error, title))?;
    drop(compiler);
    let sections = rewrite::world::sections(&linked.wasm)?;
    let world =
        package.only_world().unwrap_or_else(|| package.world(&sections)).map_err(refused)?;

    progress("Optimising the module");
    let build = &job.recipe.build;
    let keep = world.exports.iter().map(|export| export.name.clone()).collect();
    let wasm = rewrite::world::connect(&linked.wasm, &world)?;
    let module = rewrite::finish(&wasm, &keep, |wasm| job.toolchain.optimise(wasm, build))?;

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
        warnings: [job.toolchain.warnings(build), module.warnings].concat(),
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
