//! Turns the linker's output into the module that a generated crate ships.
//!
//! [`Parsed::finish`] runs the *passes*, each of which changes the module in one way. In order:
//!
//! - `sections` parses and validates the module.
//! - `mismatches` adapts calls whose declaration differs harmlessly from the definition.
//! - `products` multiplies 128-bit numbers in place, where the compiler calls a function for it.
//! - `layout` exports the stack pointer and the table, and `imports` replaces unknown imports.
//! - `names` demangles the functions' names.
//! - `lowering` turns 64-bit addresses into 32-bit ones.
//! - `casts` adapts calls through pointers of the wrong type.
//! - `constructors` runs the constructors and stores their result.
//! - `start` has instances copy that result, for a patched crate.
//!
//! Before that, `unusable` finds the exports that cannot work, and `world` fits a module to a
//! handwritten WIT world. `absent` lists what C expects of an operating system in vain, and `needs`
//! warns of its callers. `calls`, `operands` and `registers` are analyses that the passes share.

mod absent;
mod calls;
mod casts;
mod constructors;
mod imports;
mod layout;
mod lowering;
mod mismatches;
mod names;
mod needs;
mod operands;
mod products;
mod registers;
mod sections;
mod start;
#[cfg(test)]
mod tests;
mod unusable;
pub mod world;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use walrus::{Module, RawCustomSection, passes::gc};
use wasmify_runtime::__private::tool::{self, ORIGIN};

use crate::backend::Backend;

pub use unusable::{DISAGREES, unusable};

pub struct Finished {
    pub wasm: Vec<u8>,
    /// The module and the name of each import, sorted. The runtime knows them all.
    pub imports: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

/// The linker's output. Parsing it takes a good part of a build, so that is done once.
pub struct Parsed<'a> {
    wasm: &'a [u8],
    module: Module,
}

impl<'a> Parsed<'a> {
    pub fn new(wasm: &'a [u8]) -> Result<Parsed<'a>> {
        let mut module = sections::parse(wasm)?;
        mismatches::mend(&mut module);
        Ok(Parsed { wasm, module })
    }

    /// Keeps the exports in `keep` and the runtime's, and everything that they need.
    pub fn finish(self, keep: &BTreeSet<String>, backend: Backend) -> Result<Finished> {
        finish_with(self.module, keep, backend, |_| {})
    }

    /// The same for a patched crate, whose program may do anything that it could do natively.
    pub fn finish_drop_in(self, keep: &BTreeSet<String>, backend: Backend) -> Result<Finished> {
        finish_with(self.module, keep, backend, start::copy_data)
    }
}

fn finish_with(
    mut module: Module,
    keep: &BTreeSet<String>,
    backend: Backend,
    last: fn(&mut Module),
) -> Result<Finished> {
    if let Some(name) = keep.iter().find(|name| !module.exports.iter().any(|it| it.name == **name))
    {
        bail!("the linked module does not export `{name}`");
    }
    products::inline(&mut module);
    let stack = layout::export_stack_pointer(&mut module)?;
    layout::export_table(&mut module)?;
    retain_exports(&mut module, |name| keep.contains(name));
    let mut warnings = imports::close(&mut module)?;
    warnings.extend(needs::warnings(&module));
    warnings.extend(mismatches::warnings(&module));
    let foreign = casts::foreign_functions(&module);
    names::tidy(&mut module);
    lowering::lower(&mut module)?;
    let casts = casts::adapt(&mut module, &foreign)?;
    constructors::run(&mut module, stack)?;
    gc::run(&mut module);
    if let Some(casts) = casts.filter(|_| backend == Backend::Native) {
        casts.leave_to_native(&mut module);
    }
    layout::export_mutable_globals(&mut module);
    last(&mut module);
    let imports = module.imports.iter().map(|it| (it.module.clone(), it.name.clone()));
    let imports = imports.collect::<BTreeSet<_>>().into_iter().collect();
    let mark = ORIGIN.to_le_bytes().into();
    module.customs.add(RawCustomSection { name: wasmify_sfi::LOWERED.to_owned(), data: mark });
    let wasm = module.emit_wasm();
    sections::validate(&wasm).context("rewriting spoilt the module")?;
    Ok(Finished { wasm, imports, warnings })
}

/// Drops the exports that neither the caller nor the runtime wants, and what only they use.
fn retain_exports(module: &mut Module, keep: impl Fn(&str) -> bool) {
    let unwanted =
        module.exports.iter().filter(|it| !keep(&it.name) && !tool::is_runtime_export(&it.name));
    for export in unwanted.map(walrus::Export::id).collect::<Vec<_>>() {
        module.exports.delete(export);
    }
    gc::run(module);
}
