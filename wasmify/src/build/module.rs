//! From the linker's output to the module that ships.

use std::collections::BTreeSet;

use anyhow::Result;
use wasmify_runtime::__private::tool;
use wasmify_wit::guest::{self, Item};
use wasmify_wit::interface::Interface;

use super::Job;
use crate::console::progress;
use crate::output::record;
use crate::rewrite::{self, Finished, Parsed};

/// The reason given for a function that the library declares and does not define.
pub const UNDEFINED: &str = "undefined";

/// With more wrong declarations than this, one warning about their common cause replaces the single
/// ones.
const SINGLE_MISTAKES: usize = 5;

/// Unbinds what cannot be called in the linked module. Returns a warning for each function that is
/// defined all the same.
pub fn unbind_unusable(
    parsed: &Parsed,
    interface: &mut Interface,
    name: &str,
) -> Result<Vec<String>> {
    let exports = guest::exports(interface, name);
    let symbol = |item: &Item| match *item {
        Item::Function(index) => &*interface.functions[index].symbol,
        Item::Static(index) => &*interface.statics[index].symbol,
    };
    let symbols: Vec<_> = exports.iter().map(|e| (&*e.name, symbol(&e.item))).collect();
    let unusable = rewrite::unusable(parsed, &symbols)?;

    let mut warnings = Vec::new();
    let mut lost_statics = BTreeSet::new();
    for export in &exports {
        let Some(reason) = unusable.get(&export.name) else { continue };
        match export.item {
            Item::Function(index) => {
                let function = &mut interface.functions[index];
                function.signature = Err(reason.clone());
                if reason != UNDEFINED {
                    warnings.push(format!("`{}` is not bound: {reason}", function.name));
                }
            }
            Item::Static(index) => {
                lost_statics.insert(interface.statics[index].name.clone());
            }
        }
    }
    interface.statics.retain(|item| !lost_statics.contains(&item.name));
    warnings.dedup();
    let disagrees = |warning: &String| warning.contains(rewrite::DISAGREES);
    let mistakes = warnings.iter().filter(|warning| disagrees(warning)).count();
    if mistakes > SINGLE_MISTAKES {
        warnings.retain(|warning| !disagrees(warning));
        warnings.push(format!(
            "{mistakes} declarations disagree with their C definitions and are not bound. They were \
             probably written for another system or version, so the types of the others may be wrong too. Turn \
             on a feature that runs bindgen, or run `wasmify build` on a folder with the C source"
        ));
    }
    Ok(warnings)
}

/// Keeps what is bound, and optimises it.
pub fn finish(parsed: Parsed, interface: &Interface, job: &Job) -> Result<Finished> {
    progress("Optimising the module");
    let keep = guest::exports(interface, job.name).into_iter().map(|export| export.name).collect();
    if job.shims.is_some() {
        parsed.finish_drop_in(&keep, job.backend)
    } else {
        parsed.finish(&keep, job.backend)
    }
}

pub fn describe_import((module, name): (String, String)) -> record::Import {
    let description = tool::describe_import(&module, &name).unwrap_or("unknown").to_owned();
    record::Import { module, name, description }
}
