//! Ends a guest whose C++ exception nobody catches, as `std::terminate` does natively.
//!
//! Wasm unwinds without first looking for a handler, so a throw cannot know that it has none.
//! Each export therefore catches what would leave the module, and passes it to [`HANDLER`].

use std::fs;

use anyhow::{Context, Result, bail};
use walrus::ir::{TryTable, TryTableCatch};
use walrus::{ExportItem, FunctionBuilder, FunctionId, Module, ModuleConfig, TagId, ValType};

/// The handler and the exception tag that `guest/cxx/` defines. The linker exports them only so
/// that this module can find them.
pub const HANDLER: &str = "wasmify_uncaught";
pub const TAG: &str = "__cpp_exception";

/// Leaves out the `internal` exports, through which `rewrite` finds a definition itself.
pub fn guard_exports(path: &std::path::Path, internal: &[&str]) -> Result<()> {
    let mut module =
        ModuleConfig::new().generate_producers_section(false).parse(&fs::read(path)?)?;
    let (ExportItem::Function(handler), ExportItem::Tag(tag)) =
        (unexport(&mut module, HANDLER)?, unexport(&mut module, TAG)?)
    else {
        bail!("the library defines its own `{HANDLER}` or `{TAG}`");
    };
    let exports = module.exports.iter().filter(|export| !internal.contains(&&*export.name));
    for (export, item) in exports.map(|it| (it.id(), it.item)).collect::<Vec<_>>() {
        if let ExportItem::Function(function) = item {
            let guard = guard(&mut module, function, tag, handler);
            module.exports.get_mut(export).item = ExportItem::Function(guard);
        }
    }
    Ok(fs::write(path, module.emit_wasm())?)
}

fn unexport(module: &mut Module, name: &str) -> Result<ExportItem> {
    let export = module.exports.iter().find(|export| export.name == name);
    let (id, item) = export.map(|e| (e.id(), e.item)).with_context(|| format!("no `{name}`"))?;
    module.exports.delete(id);
    Ok(item)
}

fn guard(module: &mut Module, function: FunctionId, tag: TagId, handler: FunctionId) -> FunctionId {
    let (params, results) = module.types.params_results(module.funcs.get(function).ty());
    let (params, results) = (params.to_vec(), results.to_vec());
    let args: Vec<_> = params.iter().map(|&param| module.locals.add(param)).collect();
    let mut builder = FunctionBuilder::new(&mut module.types, &params, &results);
    builder.name("wasmify_catch_uncaught".to_owned());
    let mut body = builder.func_body();
    body.block(ValType::I64, |caught| {
        let catches = vec![TryTableCatch::Catch { tag, label: caught.id() }];
        let mut attempt = caught.dangling_instr_seq(None);
        for &arg in &args {
            attempt.local_get(arg);
        }
        let seq = attempt.call(function).return_().id();
        caught.instr(TryTable { seq, catches }).unreachable();
    });
    body.call(handler).unreachable();
    builder.finish(args, &mut module.funcs)
}
