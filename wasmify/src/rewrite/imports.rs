//! Leaves a module with no import that the runtime lacks.

use anyhow::{Result, bail};
use walrus::ir::{MemArg, StoreKind};
use walrus::{FunctionId, Import, ImportKind, Module, TagKind, ValType};
use wasmify_runtime::__private::tool;

use super::calls::Calls;
use super::{absent, names, needs};

/// How the name starts of a function that stands in for one of `absent`'s.
pub const FAILING: &str = "failing:";
const ERRNO_ADDRESS: &str = "wasmify:guest/libc#errno-address";

pub fn unknown(module: &Module) -> impl Iterator<Item = &Import> {
    module.imports.iter().filter(|it| tool::describe_import(&it.module, &it.name).is_none())
}

pub fn unknown_functions(module: &Module) -> impl Iterator<Item = (FunctionId, &str)> {
    unknown(module).filter_map(|import| match import.kind {
        ImportKind::Function(function) => Some((function, &*import.name)),
        _ => None,
    })
}

/// Gives each absent function of the operating system a body that fails as its callers expect, and
/// puts a trap in the place of each other unknown function. Returns a warning for each trap.
pub fn close(module: &mut Module) -> Result<Vec<String>> {
    let calls = Calls::of(module);
    let mut warnings = Vec::new();
    for import in unknown(module).cloned().collect::<Vec<_>>() {
        let name = names::readable(&import.name);
        match import.kind {
            ImportKind::Function(function) if let Some(outcome) = absent::outcome(&name) => {
                fail_with(module, function, outcome)?;
                module.funcs.get_mut(function).name = Some(format!("{FAILING}{name}"));
            }
            ImportKind::Function(function) => {
                let callers =
                    names::list(calls.callers(function).map(|caller| names::of(module, caller)));
                let who =
                    if callers.is_empty() { "a call through a pointer".into() } else { callers };
                warnings.push(format!(
                    "{who} will fault on reaching `{name}`, {}",
                    needs::explain(&import.name)
                ));
                module.replace_imported_func(function, |(body, _)| {
                    body.unreachable();
                })?;
                module.funcs.get_mut(function).name = Some(format!("undefined:{name}"));
            }
            // No exception leaves the module, so the tag can be one of its own.
            ImportKind::Tag(tag) => {
                module.tags.get_mut(tag).kind = TagKind::Local;
                module.imports.delete(import.id());
            }
            _ => bail!(
                "the module imports the memory, table or global `{}.{name}`, which a sandbox does \
                 not share; look for a compiler or linker flag such as -fPIC, -shared or --import-memory",
                import.module
            ),
        }
    }
    warnings.sort();
    Ok(warnings)
}

/// The body takes the signature that the callers have declared.
fn fail_with(
    module: &mut Module,
    function: FunctionId,
    (value, errno): (i32, Option<absent::Errno>),
) -> Result<()> {
    let (memory, address) = (module.get_memory_id()?, module.exports.get_func(ERRNO_ADDRESS)?);
    let results = module.types.results(module.funcs.get(function).ty()).to_vec();
    module.replace_imported_func(function, |(body, _)| {
        if let Some(errno) = errno {
            let (kind, place) = (StoreKind::I32 { atomic: false }, MemArg { align: 4, offset: 0 });
            body.call(address).i32_const(errno as i32).store(memory, kind, place);
        }
        match results[..] {
            [] => body,
            [ValType::I32] => body.i32_const(value),
            [ValType::I64] => body.i64_const(value.into()),
            _ => body.unreachable(),
        };
    })?;
    Ok(())
}
