//! The project's own `unsafe` blocks.

use std::collections::BTreeSet;

use anyhow::Result;
use syn::{ImplItem, Item};

use super::{Finding, SYSTEM, SYSTEM_WORDS, Status, Suggestion};
use crate::cargo::metadata;
use crate::config::{Options, Table};
use crate::files::paths::relative;
use crate::rust::entries;
use crate::rust::marked::Plan;
use crate::rust::marked::sites::{self, Site};
use crate::rust::model::reach::Unit;
use crate::rust::model::{Crate, Model};

const BY_HAND: &str = "or put the block alone in `wasmify_runtime::sandboxed!`";

pub fn findings(model: &'static Model) -> Result<Vec<Finding>> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    let packages = model.project.own_packages();
    for package in &packages {
        for krate in entries::crates_of(model, package)? {
            let plan = Plan::new(krate, sites::find(krate));
            let is_sandboxed = plan.sandboxed();
            for (unit, at) in blocks(krate) {
                let folder = relative(metadata::root(package), &model.project.root);
                let name = folder.join(unit.0.location(at)).display().to_string();
                if !seen.insert((name.clone(), at)) {
                    continue;
                }
                let path = unit.0.scope().path();
                let is_ambiguous = packages.len() > 1
                    || krate.externs.contains_key(path.first().map_or("", String::as_str));
                let prefix = is_ambiguous.then(|| package.name.to_string());
                let key = key(unit)
                    .map(|path| prefix.into_iter().chain(path).collect::<Vec<_>>().join("::"));
                let holds = key
                    .as_ref()
                    .map_or("outside a function".to_owned(), |key| format!("in `{key}`"));
                let entry = match key {
                    _ if is_sandboxed(unit.0, at) => {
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
    Ok(found)
}

/// Each `unsafe {`, with the function or the item that it is in.
fn blocks(krate: &'static Crate) -> Vec<(Unit, usize)> {
    let mut found = Vec::new();
    for def in krate.defs().filter(|def| def.active.ever()) {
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

/// The path of a function, as `wasmify.toml` has it.
fn key((def, member): Unit) -> Option<Vec<String>> {
    let (owner, name) = match (def.item, member) {
        (Item::Fn(_), _) => (def, None),
        (Item::Impl(block), Some(index)) => {
            let ImplItem::Fn(method) = &block.items[index] else { return None };
            (def.self_type()?, Some(method.sig.ident.to_string()))
        }
        _ => return None,
    };
    Some(owner.scope().path().into_iter().chain([owner.name().to_owned()]).chain(name).collect())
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
