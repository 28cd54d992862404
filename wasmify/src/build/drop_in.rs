//! From a linked guest to the sources of a crate that stands in for the original.

use anyhow::Result;
use cargo_metadata::Package;
use wasmify_wit::drop_in::{self, Settings};
use wasmify_wit::interface::Interface;
use wasmify_wit::{Contract, File, wit};

use super::pipeline::{Bound, describe_import, misfit};
use super::{Job, module};
use crate::console::progress;
use crate::patch::sources::{self, Sources};
use crate::record;
use crate::workspace::compile::Linked;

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
    Ok(Bound {
        linked,
        module: module.wasm,
        sources,
        imports,
        functions: functions.collect(),
        warnings,
    })
}
