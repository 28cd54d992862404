//! What the host and each sandbox reach, and what they must not have in common.

use std::collections::{BTreeMap, BTreeSet};

use quote::ToTokens;
use syn::Item;

use super::Plan;
use super::members::Member;
use super::sites::Kind;
use crate::cargo::metadata;
use crate::rust::crossing::{Pass, Problem};
use crate::rust::model::mentions::has_word;
use crate::rust::model::names::{Meaning, Resolver};
use crate::rust::model::reach::{Hidden, Reach};
use crate::rust::model::{Crate, Def, range_of};

const INTERIOR: [&str; 9] =
    ["Cell", "RefCell", "UnsafeCell", "Mutex", "RwLock", "OnceLock", "OnceCell", "Once", "DashMap"];

/// What can run on the host, if the `bodies` do not.
pub fn host_reach<'a>(krate: &'static Crate, bodies: &'a Hidden, with_tests: bool) -> Reach<'a> {
    let mut reach = Reach::new(&[krate], Some(bodies));
    reach.whole_api = metadata::library(krate.package) == Some(krate.target);
    for def in krate.defs().filter(|def| def.active.normal || with_tests && def.active.test) {
        let is_root = match def.item {
            Item::Fn(item) if def.name() == "main" || !krate.cfg.active(&item.attrs).normal => true,
            Item::Macro(call) => call.ident.is_none() && def.names.is_empty(),
            Item::Use(_) if def.is_pub() && reach.whole_api => {
                for import in def.scope().imports.iter().filter(|it| it.node == def.1) {
                    reach.add_meanings(Resolver::default().import(def.scope(), import));
                }
                false
            }
            _ => def.is_pub() && reach.whole_api,
        };
        if is_root {
            reach.add((def, None));
        }
    }
    reach.close()
}

/// Whether the item is a static that can change.
pub fn is_mutable_static(def: Def) -> bool {
    fn is_interior(def: Def, within: std::ops::Range<usize>, seen: &mut BTreeSet<Def>) -> bool {
        def.mentions(None).iter().filter(|it| within.contains(&it.at)).any(|mention| {
            let name = mention.path.last().map_or("", String::as_str);
            let found = Resolver::default().path(def.scope(), &mention.path, false).into_iter();
            let mut types = found.filter_map(Meaning::item);
            INTERIOR.contains(&name)
                || name.starts_with("Atomic")
                || types.any(|it| {
                    it.generics().is_some()
                        && seen.insert(it)
                        && is_interior(it, it.range.clone(), seen)
                })
        })
    }

    match def.item {
        Item::Static(item) => {
            matches!(item.mutability, syn::StaticMutability::Mut(_))
                || is_interior(def, range_of(&item.ty), &mut BTreeSet::new())
        }
        Item::Macro(call) if call.ident.is_none() && !def.names.is_empty() => {
            has_word(call.mac.tokens.to_token_stream(), &["static"])
                && is_interior(def, def.range.clone(), &mut BTreeSet::new())
        }
        _ => false,
    }
}

impl Plan {
    /// Refuses state that would exist twice, and finds the calls between sandboxes.
    pub(super) fn check_sides(&mut self, host: &Reach) {
        let statics =
            |reach: &Reach| reach.defs().filter(|def| is_mutable_static(*def)).collect::<Vec<_>>();
        let mut owners: BTreeMap<Def, String> =
            statics(host).into_iter().map(|def| (def, "the host".to_owned())).collect();
        for sandbox in 0..self.library.sandboxes.len() {
            let home = |member: &Member| member.call.as_ref().map(|call| call.sandbox);
            let others = self.bodies(|member| home(member).is_some_and(|it| it != sandbox));
            let reach = self.reach(Some(&others), |member| home(member) == Some(sandbox));
            let name = format!("the sandbox `{}`", self.library.sandboxes[sandbox].name);
            for def in statics(&reach) {
                let Some(other) = owners.insert(def, name.clone()) else { continue };
                let uses = |index: &usize| {
                    let member = &self.members[*index];
                    home(member) == Some(sandbox)
                        && self.reach(Some(&others), |it| std::ptr::eq(it, member)).has(def)
                };
                let Some(index) = (0..self.members.len()).find(uses) else { continue };
                let message = format!(
                    "the mutable static `{}` ({}) is used by this function and by {other}, and each would have a copy of \
                     its own; use it only from functions of one sandbox, or pass its value as an argument",
                    def.name(),
                    def.location(def.range.end)
                );
                let ident = &self.members[index].function.signature.ident;
                self.refuse(index, Problem::at(ident, message));
            }
            for index in 0..self.members.len() {
                let member = &self.members[index];
                let is_callee = matches!(self.sites[member.site].kind, Kind::Unit)
                    && reach.units.contains(&member.unit);
                let Some(call) =
                    member.call.as_ref().filter(|it| it.sandbox != sandbox && is_callee)
                else {
                    continue;
                };
                let plain = !call.crossing.survey.is_resident()
                    && call.crossing.variants.iter().all(|variant| {
                        variant.instance.is_empty()
                            && !variant.result_borrows
                            && !variant.outcome.is_iterator()
                            && variant.objects().next().is_none()
                            && variant.params.iter().all(|it| {
                                it.pass != Pass::Fields
                                    && !(it.is_written_back() && it.survey.borrows)
                            })
                    });
                if plain {
                    self.library.sandboxes[sandbox].callees.insert((call.export, call.sandbox));
                    continue;
                }
                let message = format!(
                    "{name} calls this, and between sandboxes only owned data crosses: no handle, closure, stream, iterator, \
                     type parameter or borrowed result; give both the same `name`"
                );
                self.refuse(index, Problem::at(&member.function.signature.ident.clone(), message));
            }
        }
    }
}
