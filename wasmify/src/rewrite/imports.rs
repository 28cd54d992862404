//! Leaves a module with no import that the runtime lacks.

use anyhow::{Result, bail};
use walrus::{FunctionId, Import, ImportKind, Module, TagKind};
use wasmify_runtime::__private::tool;

use super::calls::Calls;
use super::{names, needs};

pub fn unknown(module: &Module) -> impl Iterator<Item = &Import> {
    module.imports.iter().filter(|it| tool::describe_import(&it.module, &it.name).is_none())
}

pub fn unknown_functions(module: &Module) -> impl Iterator<Item = (FunctionId, &str)> {
    unknown(module).filter_map(|import| match import.kind {
        ImportKind::Function(function) => Some((function, &*import.name)),
        _ => None,
    })
}

/// Puts a trap in the place of each unknown function, and returns a warning for each.
pub fn close(module: &mut Module) -> Result<Vec<String>> {
    let calls = Calls::of(module);
    let mut warnings = Vec::new();
    for import in unknown(module).cloned().collect::<Vec<_>>() {
        let name = names::readable(&import.name);
        match import.kind {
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
