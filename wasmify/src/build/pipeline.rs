//! The steps from a source to a generated crate's files.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use cargo_metadata::Package as Crate;
use wasmify_runtime::__private::tool;
use wasmify_wit::interface::Interface;
use wasmify_wit::{Contract, File, Form, MethodContract, guest, safe_crate, wit};

use super::inputs::{self, Inputs};
use super::module::{self, describe_import};
use super::saved::BuiltCrate;
use super::{Bound, Job, drop_in, misfit, world};
use crate::cargo::metadata;
use crate::console::progress;
use crate::guest_build::compile::Compiler;
use crate::guest_build::graph::Graph;
use crate::guest_build::{self, BuildFolder};
use crate::output::licenses::{self, Compiled, Licenses};
use crate::output::record::{self, Record};
use crate::output::{GUEST_LOCK, compiled, runtime};
use crate::rewrite::Parsed;
use crate::source::Origin;
use crate::{cache, digest, frontend};

/// A build folder that is ready to compile.
struct Prepared {
    graph: Graph,
    lock: String,
    /// The folder that holds the C.
    root: PathBuf,
    inputs: Inputs,
}

pub(super) fn run(job: &Job, build_folder: &BuildFolder) -> Result<BuiltCrate> {
    let build = &job.recipe.build;
    progress(format_args!("Resolving {}", job.dependency.source.name));
    let Prepared { graph, lock, root, mut inputs } = prepare(job, build_folder)?;
    let source = graph.source();
    let title = format!("{} {}", job.dependency.source.name, source.version);
    let compiler = Compiler::new(build_folder, &graph, job.toolchain, &root, build)?;

    let Bound { linked, module, sources, imports, functions, warnings } =
        match world::folder(source, &root).filter(|_| job.shims.is_none()) {
            Some(folder) => {
                world::check_generator(&graph, &title)?;
                world::bind(job, build_folder, compiler, &folder, &title)?
            }
            None => bind_c(job, build_folder, compiler, source, &root, &title)?,
        };

    let mut files = compiled::files(module, job.backend, job.toolchain)?;
    files.insert(GUEST_LOCK.to_owned(), lock.into_bytes());

    progress("Generating the crate");
    for File { path, text } in sources {
        let clash = files.insert(path.clone(), text.into_bytes());
        ensure!(clash.is_none(), "{title} has a file {path}, and wasmify needs that name");
    }
    let Licenses { files: license_files, expression } =
        licenses(&linked.crates, source, &root, job)?;

    let record = Record {
        package: job.shims.map_or(format!("{}-sandbox", job.name), |_| source.name.to_string()),
        source: describe_source(job, &graph),
        backend: job.backend,
        tools: job.toolchain.versions().into_iter().chain(own_versions()).collect(),
        license: expression,
        license_files: license_files.keys().cloned().collect(),
        imports,
        functions,
        runtime: runtime::digest()?,
        stamp: Default::default(),
        publishable: false,
        request: None,
        patch: None,
    };
    files.extend(license_files);
    let lines = linked.script.iter().flat_map(drop_in::script_lines).collect();
    let original = job.shims.map(|_| (source.clone(), lines));
    if !matches!(job.dependency.source.origin, Origin::Registry(_)) {
        let cache = cache::dir()?;
        inputs.extend(linked.inputs.into_iter().filter(|path| !path.starts_with(&cache)));
    }
    Ok(BuiltCrate { record, files, warnings, inputs, original })
}

fn bind_c<'a>(
    job: &Job,
    build_folder: &BuildFolder,
    mut compiler: Compiler<'a>,
    source: &Crate,
    root: &Path,
    title: &str,
) -> Result<Bound<'a>> {
    let build = &job.recipe.build;
    progress(format_args!("Compiling {title} for WebAssembly"));
    let (mut interface, mut remarks) = match job.dependency.source.origin {
        Origin::Folder(_) => (
            frontend::read(&source.id.repr, &mut compiler)?,
            frontend::folder::remarks(&build_folder.source())?,
        ),
        _ => {
            let (id, guest) = (&source.id.repr, build_folder.guest());
            frontend::header::read(id, &mut compiler, root, build, job.toolchain, &guest)?
        }
    };
    let job = &Job { recipe: &remarks.apply(&mut interface, job.recipe)?, ..*job };
    ensure!(
        !interface.functions.is_empty() || job.shims.is_none(),
        "{title} declares no `extern` functions; patch the -sys crate that it uses"
    );
    ensure!(
        !interface.functions.is_empty(),
        "{title} declares no `extern` functions, so there is nothing to bind; name the -sys crate \
         that does, or give its C headers as `headers` under [recipes.{}.build] in wasmify.toml",
        source.name
    );
    if job.shims.is_none() {
        check(&interface, job)?;
    } else {
        wasmify_wit::drop_in::declare(&mut interface, job.recipe)
            .map_err(|problem| misfit(job, &[problem]))?;
    }

    progress(format_args!("Linking a guest for {} functions", interface.bound().count()));
    let guest = guest::generate(&interface, job.name).map_err(anyhow::Error::msg)?;
    build_folder.write_guest(&job.dependency.with_plugins(guest))?;
    let linked = compiler.link()?;
    let mut warnings = job.toolchain.warnings(build);
    warnings.extend(remarks.warnings);
    let parsed = Parsed::new(&linked.wasm)?;
    warnings.extend(module::unbind_unusable(&parsed, &mut interface, job.name)?);
    ensure_some_bound(&interface, title, &compiler)?;
    drop(compiler);
    let ((mut sources, module), bindings) = if let Some(settings) = job.shims {
        (drop_in::generate(job, settings, source, &linked, parsed, &mut interface)?, None)
    } else {
        let bindings = check(&interface, job)?;
        if !bindings.skipped.is_empty() {
            let names = bindings.skipped.join(", ");
            progress(format_args!("Leaving out what the recipe has and this build lacks: {names}"));
        }
        let description = format!("{title}, in a sandbox.");
        let sources = safe_crate::generate(&bindings, job.name, &description);
        ((sources, module::finish(parsed, &interface, job)?), Some(bindings))
    };
    sources.extend(wit::generate(&interface, job.name));
    warnings.extend(module.warnings);
    let imports = module.imports.into_iter().map(describe_import).collect();
    let functions = describe_functions(&interface, bindings.as_ref());
    Ok(Bound { linked, module: module.wasm, sources, imports, functions, warnings })
}

fn prepare(job: &Job, build_folder: &BuildFolder) -> Result<Prepared> {
    let (dependency, build) = (&job.dependency, &job.recipe.build);
    let stamp = |inputs: &Inputs| {
        let wrappers = env!("WASMIFY_WRAPPER_REVISION");
        digest::of_value(&(wrappers, job.toolchain.versions(), build, inputs))
    };
    match &dependency.source.origin {
        Origin::Registry(_) => {
            let (published, lock) = build_folder.resolve(dependency, job.seed, job.toolchain)?;
            let inputs = Inputs::of(published.local().flat_map(inputs::of_crate));
            let original = metadata::root(published.source());
            build_folder.renew(&stamp(&inputs)?, |copy| guest_build::copy_crate(original, copy))?;
            let graph = build_folder.patch(dependency, &lock, job.toolchain)?;
            Ok(Prepared { graph, lock, root: build_folder.source(), inputs })
        }
        Origin::Path(root) => {
            let (graph, lock) = build_folder.resolve(dependency, job.seed, job.toolchain)?;
            let included = build.include.iter().map(|folder| root.join(folder));
            let inputs = Inputs::of(graph.local().flat_map(inputs::of_crate).chain(included));
            build_folder.renew(&stamp(&inputs)?, |_| Ok(()))?;
            Ok(Prepared { graph, lock, root: root.clone(), inputs })
        }
        Origin::Folder(root) => {
            let named = [&build.headers, &build.sources, &build.include].into_iter().flatten();
            let inputs = Inputs::of(named.map(|path| root.join(path)).chain([root.clone()]));
            build_folder.renew(&stamp(&inputs)?, |into| {
                frontend::folder::write_crate(root, build, job.toolchain, into)
            })?;
            let (graph, lock) = build_folder.resolve(dependency, job.seed, job.toolchain)?;
            Ok(Prepared { graph, lock, root: root.clone(), inputs })
        }
    }
}

fn check<'a>(interface: &'a Interface, job: &'a Job) -> Result<MethodContract<'a>> {
    Contract::check(interface, job.recipe).methods.map_err(|problems| misfit(job, &problems))
}

fn ensure_some_bound(interface: &Interface, title: &str, compiler: &Compiler) -> Result<()> {
    if interface.bound().next().is_some() {
        return Ok(());
    }
    let unbound = interface.functions.iter();
    let unbound: Vec<_> =
        unbound.filter_map(|f| Some((&f.name, f.signature.as_ref().err()?))).collect();
    if unbound.iter().any(|(_, reason)| *reason == module::UNDEFINED) {
        bail!(compiler.lacks_library(&format!(
            "{title} defines none of the functions that it declares: it expects a system library"
        )));
    }
    let lines: String =
        unbound.iter().map(|(name, reason)| format!("\n  {name}: {reason}")).collect();
    bail!("no function of {title} can be bound:{lines}")
}

fn licenses(crates: &[&Crate], source: &Crate, source_root: &Path, job: &Job) -> Result<Licenses> {
    let compiled = crates.iter().map(|krate| match krate.id == source.id {
        true => Compiled {
            bundled: job.recipe.license.as_deref(),
            root: source_root,
            ..Compiled::of(krate)
        },
        false => Compiled::of(krate),
    });
    let mut found = licenses::collect(&compiled.collect::<Vec<_>>())?;
    found.files.extend(job.toolchain.licenses()?);
    Ok(found)
}

fn own_versions() -> [(String, String); 2] {
    [("wasmify", env!("CARGO_PKG_VERSION")), ("wasmtime", tool::WASMTIME_VERSION)]
        .map(|(tool, version)| (tool.to_owned(), version.to_owned()))
}

fn describe_source(job: &Job, graph: &Graph) -> record::Source {
    let source = job.dependency.source;
    record::Source {
        name: source.name.clone(),
        version: graph.source().version.clone(),
        origin: match source.origin {
            Origin::Registry(_) => record::Origin::Registry,
            Origin::Path(_) => record::Origin::Path,
            Origin::Folder(_) => record::Origin::Folder,
        },
        features: graph.features(graph.source()),
    }
}

fn describe_functions(
    interface: &Interface,
    bindings: Option<&MethodContract>,
) -> Vec<record::Function> {
    let functions = interface.functions.iter().map(|function| {
        let reason = function.signature.as_ref().err().cloned();
        let (method, hint) = match bindings.map(|it| it.form(&function.name)) {
            Some(Form::Method(method)) => (Some(method), None),
            Some(Form::Hint(hint)) => (None, Some(hint)),
            Some(Form::Raw) | None => (None, None),
        };
        let name = function.c_name().to_owned();
        record::Function { name, bound: reason.is_none(), reason, method, hint }
    });
    functions.collect()
}
