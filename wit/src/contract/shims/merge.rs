//! Combines the entries that together describe one shim.

use crate::contract::checker::Checked;
use crate::interface::Interface;
use crate::recipe::{Function, Recipe};

/// How long a chain of `like` may be.
const MAX_LIKE: usize = 8;

/// The recipe as shims read it: with its `drop-in` table merged in, and each `like` followed.
pub fn merged(recipe: &Recipe) -> Checked<Recipe> {
    let mut merged = recipe.clone();
    let own = recipe.drop_in.clone();
    // Methods treat the members of a family as handles, and shims must not.
    if !own.family.is_empty() {
        merged.handles.clear();
        merged.functions.clear();
    }
    merged.statuses.extend(own.statuses);
    merged.handles.extend(own.handles);
    merged.structs.extend(own.structs);
    merged.functions.retain(|_, entry| entry.calls.is_none());
    for (name, entry) in own.functions {
        let base = merged.functions.remove(&name).unwrap_or_default();
        merged.functions.insert(name, over(entry, base));
    }
    let written = merged.functions.clone();
    for (name, entry) in &mut merged.functions {
        let mut next = entry.like.clone();
        for depth in 0.. {
            let Some(other) = next else { break };
            if depth == MAX_LIKE {
                return Err(format!("functions.{name}: `like` goes in a circle"));
            }
            let frees = merged.handles.values().any(|handle| handle.free == other);
            let Some(mut base) = written.get(&other).cloned().or(frees.then(Function::default))
            else {
                return Err(format!(
                    "functions.{name}: `like` names `{other}`, which has no entry"
                ));
            };
            next = base.like.take();
            *entry = Function { like: Some(other), ..over(entry.clone(), base) };
        }
    }
    Ok(merged)
}

/// The interface with the parameters' names that the recipe states under `params`.
pub fn renamed(interface: &Interface, recipe: &Recipe) -> Interface {
    let mut interface = interface.clone();
    for function in &mut interface.functions {
        let names = recipe.drop_in.functions.get(&function.name).and_then(|it| it.params.as_ref());
        let (Some(names), Ok(signature)) = (names, &mut function.signature) else { continue };
        signature.params.iter_mut().zip(names).for_each(|(it, name)| it.name = name.clone());
    }
    interface
}

/// The keys of `entry`, and those of `base` that it does not set.
pub fn over(entry: Function, mut base: Function) -> Function {
    base.args.extend(entry.args);
    base.tells.extend(entry.tells);
    Function {
        status: entry.status.or(base.status),
        returns: entry.returns.or(base.returns),
        like: entry.like.or(base.like),
        unsupported: entry.unsupported.or(base.unsupported),
        panics: entry.panics.or(base.panics),
        params: entry.params,
        fault: entry.fault.or(base.fault),
        codes: entry.codes.or(base.codes),
        requires: entry.requires.or(base.requires),
        ensures: entry.ensures.or(base.ensures),
        setting: entry.setting.or(base.setting),
        once: entry.once.or(base.once),
        restarts: entry.restarts.or(base.restarts),
        pieces: entry.pieces.or(base.pieces),
        reads_ahead: entry.reads_ahead.or(base.reads_ahead),
        enough: entry.enough.or(base.enough),
        copies: entry.copies.or(base.copies),
        retried: entry.retried.or(base.retried),
        uncounted: entry.uncounted.or(base.uncounted),
        awaited: entry.awaited.or(base.awaited),
        calls_back: entry.calls_back.or(base.calls_back),
        pure: entry.pure.or(base.pure),
        appends: entry.appends.or(base.appends),
        releases: entry.releases.or(base.releases),
        allocates: entry.allocates.or(base.allocates),
        rest: entry.rest.or(base.rest),
        expires: entry.expires.or(base.expires),
        grows: entry.grows.or(base.grows),
        interrupts: entry.interrupts.or(base.interrupts),
        frees_if: entry.frees_if.or(base.frees_if),
        opens: entry.opens.or(base.opens),
        retains: entry.retains.or(base.retains),
        detaches: entry.detaches.or(base.detaches),
        hot: entry.hot.or(base.hot),
        stable: entry.stable.or(base.stable),
        cases: entry.cases.or(base.cases),
        declare: entry.declare,
        optional: entry.optional,
        ..base
    }
}
