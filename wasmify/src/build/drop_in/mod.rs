//! Turns a linked guest into the sources of a drop-in.
//!
//! A *shim* is a function with a C function's signature that makes the call in a sandbox. This file
//! has their tables generated, and `sources` makes the original crate's Rust use them.

mod sources;

use anyhow::Result;
use cargo_metadata::{BuildScript, Package};
use wasmify_wit::drop_in::{self, Settings};
use wasmify_wit::interface::Interface;
use wasmify_wit::{Contract, File, wit};

use self::sources::Sources;
use super::module::{self, describe_import};
use super::{Bound, Job, misfit};
use crate::console::progress;
use crate::guest_build::compile::Linked;
use crate::output::record;

pub(super) fn bind<'a>(
    job: &Job,
    settings: &Settings,
    source: &Package,
    mut interface: Interface,
    linked: Linked<'a>,
    mut warnings: Vec<String>,
) -> Result<Bound<'a>> {
    let Sources { files: mut sources, tables, diverging } =
        sources::read(source, linked.script.as_ref())?;
    for function in interface.functions.iter_mut().filter(|it| diverging.contains(&it.name)) {
        function.signature = Err("it never returns, and a shim has to".to_owned());
    }
    let shims = Contract::check(&interface, job.recipe).shims;
    let shims = shims.map_err(|problems| misfit(job, &problems))?;
    let text = drop_in::generate(&shims, job.name, &source.name, settings);
    sources.push(File { path: tables, text });
    let interface = shims.interface;
    sources.extend(wit::generate(&interface, job.name));

    progress("Optimising the module");
    let module = module::finish(&linked.wasm, &interface, job)?;
    warnings.extend(module.warnings);
    let imports = module.imports.into_iter().map(describe_import).collect();
    let functions = interface.functions.into_iter().map(|function| {
        let (name, reason) = (function.c_name().to_owned(), function.signature.err());
        record::Function { name, bound: reason.is_none(), reason, method: None, hint: None }
    });
    let functions = functions.collect();
    Ok(Bound { linked, module: module.wasm, sources, imports, functions, warnings })
}

/// What the original's build script told rustc, as lines for cargo.
pub(super) fn script_lines(script: &BuildScript) -> Vec<String> {
    let cfgs = script.cfgs.iter().map(|cfg| format!("cargo::rustc-cfg={cfg}"));
    // A value with a slash is taken for a path on the build machine, and is left out.
    let variables = script.env.iter().filter(|(_, value)| !value.contains('/'));
    cfgs.chain(variables.map(|(name, value)| format!("cargo::rustc-env={name}={value}"))).collect()
}
