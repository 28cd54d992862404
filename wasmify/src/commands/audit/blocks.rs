//! The project's own `unsafe` blocks.

use std::collections::BTreeSet;

use syn::Item;

use super::{Finding, SYSTEM, SYSTEM_WORDS, Status, Suggestion};
use crate::cargo::metadata;
use crate::config::{Options, Table};
use crate::console;
use crate::files::paths::relative;
use crate::rust::entries;
use crate::rust::marked::Plan;
use crate::rust::marked::sites::{self, Site};
use crate::rust::model::reach::Unit;
use crate::rust::model::{Crate, Model};

const BY_HAND: &str = "or put the block alone in `wasmify_runtime::sandboxed!`";

pub fn findings(model: &'static Model) -> Vec<Finding> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for package in model.project.own_packages() {
        let crates = entries::crates_of(model, package).unwrap_or_else(|error| {
            console::warn(format_args!(
                "the `unsafe` of {} is not listed: {error:#}",
                package.name
            ));
            Vec::new()
        });
        for krate in crates {
            let plan = Plan::new(krate, sites::find(krate));
            let is_sandboxed = plan.sandboxed();
            for (unit, at) in blocks(krate) {
                let folder = relative(metadata::root(package), &model.project.root);
                let name = folder.join(unit.0.location(at)).display().to_string();
                if !seen.insert((name.clone(), at)) {
                    continue;
                }
                let key = entries::key(unit);
                let holds = key
                    .as_ref()
                    .map_or("outside a function".to_owned(), |key| format!("in `{key}`"));
                let entry = match key {
                    _ if is_sandboxed(unit, at) => {
                        Err((Status::Sandboxed, "it runs only in a sandbox".to_owned()))
                    }
                    None => Err((Status::Exposed, "move it into a function".to_owned())),
                    Some(_) if let Some(why) = obstacle(&plan, unit) => Err((Status::Exposed, why)),
                    Some(key) => Ok(Suggestion { table: Table::Functions, key }),
                };
                found.push(Finding::new(name, holds, entry));
            }
        }
    }
    found
}

/// Each `unsafe {` outside the tests, with the function or the item that it is in.
fn blocks(krate: &'static Crate) -> Vec<(Unit, usize)> {
    let mut found = Vec::new();
    for def in krate.defs().filter(|def| def.active.normal) {
        let text = &krate.files[def.file()].text;
        for member in def.members().chain([None]) {
            let keywords = def.mentions(member).iter().filter(|it| it.path[0] == "unsafe");
            let blocks =
                keywords.filter(|it| text[it.at + "unsafe".len()..].trim_start().starts_with('{'));
            found.extend(blocks.map(|it| ((def, member), it.at)));
        }
    }
    found
}

/// Why the function would not compile, or not do the same, in a sandbox.
fn obstacle(plan: &Plan, (def, member): Unit) -> Option<String> {
    if def.name() == "main" || !def.0.cfg.active(sites::attrs_of((def, member))).normal {
        return Some(format!("move it into a function of its own, {BY_HAND}"));
    }
    let site = Site { mark: Some(0..0), ..Site::stated(def, member, Options::default()) };
    let tried = Plan::new(plan.krate, [vec![site], plan.sites.clone()].concat());
    if let Some(problem) = tried.sites[0].problems.first() {
        return Some(format!("{}, {BY_HAND}", problem.message));
    }
    let (standard, words, defs) = tried.needs(0);
    let module = standard.iter().filter_map(|path| {
        path.first()
            .filter(|it| SYSTEM.contains(&&***it) && path.get(1).is_none_or(|it| it != "raw"))
    });
    let foreign = defs.iter().filter(|it| matches!(it.item, Item::ForeignMod(_)));
    let foreign = foreign.filter_map(|it| it.0.nodes[it.1].names.first());
    let mut needs =
        module.chain(words.iter().filter(|it| SYSTEM_WORDS.contains(&&***it))).chain(foreign);
    needs.next().map(|name| format!("its function uses `{name}`, which may need more than a sandbox has; mark the function yourself if it does not, {BY_HAND}"))
}
