//! Generates the sources of a drop-in.
//!
//! A *shim* is a function with a C function's signature that makes the call in a sandbox. This file
//! has their tables generated, and `sources` makes the original crate's Rust use them.

mod sources;

use anyhow::{Context, Result};
use cargo_metadata::{BuildScript, Package};
use wasmify_runtime::__private::tool;
use wasmify_wit::drop_in::{self, Settings};
use wasmify_wit::interface::Interface;
use wasmify_wit::{Contract, File};

use self::sources::Sources;
use super::{Job, misfit, module};
use crate::guest_build::compile::Linked;
use crate::rewrite::{Finished, Parsed};

/// The drop-in's sources and its module. Functions without a shim are unbound in `interface`.
pub(super) fn generate(
    job: &Job,
    settings: &Settings,
    source: &Package,
    linked: &Linked,
    parsed: Parsed,
    interface: &mut Interface,
) -> Result<(Vec<File>, Finished)> {
    let Sources { files: mut sources, tables, diverging } =
        sources::read(source, linked.script.as_ref())?;
    for function in interface.functions.iter_mut().filter(|it| diverging.contains(&it.name)) {
        function.signature = Err("it never returns, and a shim has to".to_owned());
    }
    let shims = Contract::check(interface, job.recipe).shims;
    let shims = shims.map_err(|problems| misfit(job, &problems))?;
    let module = module::finish(parsed, &shims.interface, job)?;
    let found = match &drop_in::probes(&shims, job.name)[..] {
        [] => Vec::new(),
        probes => {
            tool::probe(&module.wasm, probes).context("cannot read the library's variables")?
        }
    };
    let text = drop_in::generate(&shims, job.name, &source.name, settings, &found);
    sources.push(File { path: tables, text });
    *interface = shims.interface;
    Ok((sources, module))
}

/// What the original's build script told rustc, as lines for cargo.
pub(super) fn script_lines(script: &BuildScript) -> Vec<String> {
    let cfgs = script.cfgs.iter().map(|cfg| format!("cargo::rustc-cfg={cfg}"));
    // A value with a slash is taken for a path on the build machine, and is left out.
    let variables = script.env.iter().filter(|(_, value)| !value.contains('/'));
    cfgs.chain(variables.map(|(name, value)| format!("cargo::rustc-env={name}={value}"))).collect()
}
