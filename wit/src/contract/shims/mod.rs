//! Decides which functions of a patched crate get a shim, and describes each shim.
//!
//! Nothing here guesses. Each pointer needs a fact from the recipe, and each length that bounds the
//! caller's memory must be one that the host can compute without asking the guest.
//!
//! A *slot* is a parameter, a result or a field, and its *shape* says how it crosses into and out of
//! the guest. The *subject* of a call is the handle that decides in which instance it runs.
//!
//! - `model.rs` has the result, which `emit/shims/` prints.
//! - `merge.rs` combines the entries for a function, and `function.rs` checks the function.
//! - `facts.rs` checks the keys about a call as a whole, and `operand.rs` an expression.
//! - `family/` does all of this for a recipe that has a family.
//! - `handle.rs`, `pointer.rs`, `callback.rs` and `value.rs` each give the shapes of one kind of
//!   slot, and `site.rs` tells them where that slot is.

mod callback;
mod facts;
pub mod family;
mod function;
mod handle;
mod merge;
mod model;
mod operand;
mod pointer;
mod site;
mod value;

pub(super) use self::merge::renamed;
pub use self::model::*;
use crate::interface::Interface;
use crate::recipe::{Recipe, Variable};

pub(super) fn check(interface: &Interface, recipe: &Recipe) -> Result<ShimContract, Vec<String>> {
    let merged = merge::merged(recipe).map_err(|problem| vec![problem])?;
    let mut interface = interface.clone();
    interface.statics.retain(|it| family::variable(recipe, &it.name) == Some(Variable::Copy));
    let own = || recipe.drop_in.functions.iter().filter(|(_, entry)| !entry.optional);
    let problem = |name: &str, why: &str| format!("drop-in.functions.{name}: {why}");
    let mut problems = Vec::new();
    // When a `free` has no shim, the functions that need it lose theirs in the next round.
    loop {
        let mut checker =
            ShimChecker { interface: &interface, recipe: &merged, contract: Tables::default() };
        let shims = interface.functions.iter().map(|function| {
            checker.shim(function, function.signature.as_ref().map_err(String::clone)?)
        });
        let shims: Vec<_> = shims.collect();
        if shims.iter().flatten().count() == interface.bound().count() {
            let unknown =
                own().filter_map(|(name, _)| Some(problem(name, &checker.declared(name).err()?)));
            problems.splice(..0, unknown);
            if !problems.is_empty() {
                return Err(problems);
            }
            let handles = checker.handles().map_err(|problem| vec![problem])?;
            let variables = checker.finish_family().map_err(|problem| vec![problem])?;
            let tables = checker.contract;
            return Ok(ShimContract { interface, shims, handles, tables, variables });
        }
        for (function, shim) in interface.functions.iter_mut().zip(shims) {
            let (Ok(_), Err(why)) = (&function.signature, shim) else { continue };
            if own().any(|(name, it)| *name == function.name && it.unsupported.is_none()) {
                problems.push(problem(&function.name, &why));
            }
            function.signature = Err(why);
        }
    }
}
