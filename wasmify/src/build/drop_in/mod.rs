//! Generates the sources of a drop-in.
//!
//! A *shim* is a function with a C function's signature that makes the call in a sandbox. This file
//! has their tables generated, and `sources` makes the original crate's Rust use them.

mod sources;

use anyhow::Result;
use cargo_metadata::{BuildScript, Package};
use wasmify_wit::drop_in::{self, Settings};
use wasmify_wit::interface::Interface;
use wasmify_wit::{Contract, File};

use self::sources::Sources;
use super::{Job, misfit};

/// The drop-in's Rust. Each function that gets no shim is unbound in `interface`.
pub(super) fn generate(
    job: &Job,
    settings: &Settings,
    source: &Package,
    script: Option<&BuildScript>,
    interface: &mut Interface,
) -> Result<Vec<File>> {
    let Sources { files: mut sources, tables, diverging } = sources::read(source, script)?;
    for function in interface.functions.iter_mut().filter(|it| diverging.contains(&it.name)) {
        function.signature = Err("it never returns, and a shim has to".to_owned());
    }
    let shims = Contract::check(interface, job.recipe).shims;
    let shims = shims.map_err(|problems| misfit(job, &problems))?;
    let text = drop_in::generate(&shims, job.name, &source.name, settings);
    sources.push(File { path: tables, text });
    *interface = shims.interface;
    Ok(sources)
}

/// What the original's build script told rustc, as lines for cargo.
pub(super) fn script_lines(script: &BuildScript) -> Vec<String> {
    let cfgs = script.cfgs.iter().map(|cfg| format!("cargo::rustc-cfg={cfg}"));
    // A value with a slash is taken for a path on the build machine, and is left out.
    let variables = script.env.iter().filter(|(_, value)| !value.contains('/'));
    cfgs.chain(variables.map(|(name, value)| format!("cargo::rustc-env={name}={value}"))).collect()
}
