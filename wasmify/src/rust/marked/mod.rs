//! Sandboxes single items of a crate, and leaves the rest of it on the host.
//!
//! A *mark* is a `#[sandbox]`, a `sandboxed!` or an entry of `wasmify.toml`. A *site* is the item
//! or the block that has a mark, and a *member* is one function at a site. The [`Plan`] holds them
//! all.
//!
//! - `sites` finds the marks, and `members` the functions and types that they cover.
//! - `sides` works out what the host and each sandbox reach, and refuses state that they would
//!   share.
//! - `host` writes the host's edits, and `slice` the guest's source.
//! - `absence` refuses code that needs what a sandbox lacks.

mod absence;
mod host;
pub mod members;
pub mod sides;
pub mod sites;
pub mod slice;

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;
use syn::Item;

use self::members::{Call, Member, Types};
use self::sites::{Kind, Site};
use super::crossing::{Class, Crossing, Problem};
use super::model::reach::{Hidden, Reach, Unit};
use super::model::{Crate, Def, Scope, names};
use super::stubs::library::Library;
use super::stubs::{Side, anonymous, wire};

/// What is to happen to the marked items of one crate.
pub struct Plan {
    pub krate: &'static Crate,
    /// The sites, each with the problems that keep it from being sandboxed.
    pub sites: Vec<Site>,
    pub library: Library,
    types: Types,
    members: Vec<Member>,
}

impl Plan {
    pub fn new(krate: &'static Crate, mut sites: Vec<Site>) -> Plan {
        for index in 0..sites.len() {
            let (inner, is_unit) = (sites[index].unit, matches!(sites[index].kind, Kind::Unit));
            if is_unit && sites.iter().any(|outer| outer.unit != inner && outer.covers(inner.0)) {
                let message = "this is inside an item that is sandboxed already; remove one of the attributes";
                let at = sites[index].range.start;
                sites[index].problems.push(Problem { at, message: message.to_owned() });
                sites[index].kind = Kind::Broken;
            }
        }
        let (types, mut members) = (Types::new(krate, &sites), Vec::new());
        for (index, site) in sites.iter_mut().enumerate() {
            match members::of_site(index, site, &types) {
                Ok(found) => members.extend(found),
                Err(problem) => site.problems.push(problem),
            }
        }
        let mut plan = Plan { krate, sites, library: Library::of(krate), types, members };
        let bodies = plan.off_the_host();
        let host = sides::host_reach(krate, &bodies, true);
        for index in 0..plan.members.len() {
            let member = &plan.members[index];
            if member.required || host.units.contains(&member.unit) {
                match plan.call(index) {
                    Ok(call) => plan.members[index].call = Some(call),
                    Err(problem) => plan.refuse(index, problem),
                }
            }
        }
        plan.check_sides(&host);
        plan
    }

    fn call(&mut self, index: usize) -> Result<Call, Problem> {
        let (member, krate) = (&self.members[index], self.krate);
        let signature = &member.function.signature;
        let refuse = |message: String| Problem::at(&signature.ident, message);
        if signature.constness.is_some() {
            return Err(refuse(
                "a `const fn` can run in the compiler, where there is no sandbox; remove `const`"
                    .into(),
            ));
        }
        let crossing = member.function.crossing(&|def| self.types.class(def))?;
        self.wire(&crossing, member.function.scope, Side::Host).map_err(refuse)?;
        let mut options = &self.sites[member.site].options;
        if options.transient && crossing.survey.is_resident() {
            return Err(refuse("a transient sandbox keeps nothing between calls, so no value can live there; remove `transient`, or pass plain data".into()));
        }
        for def in crossing.survey.handles() {
            let home = &self.sites[self.types.handles[&def]].options;
            if options.name.is_none() && home.name.is_some() {
                options = home;
            } else if options.name != home.name {
                return Err(refuse(format!(
                    "`{}` lives in another sandbox than this function; give both the same `name`",
                    def.name()
                )));
            }
        }
        let default = || {
            if options.transient { format!("{} (transient)", krate.name()) } else { krate.name() }
        };
        let name = options.name.clone().unwrap_or_else(default);
        let sandbox = self.library.sandbox(name, options).map_err(refuse)?;
        let export = self.library.reserve(sandbox, &crossing);
        Ok(Call { crossing, sandbox, export })
    }

    /// A problem of generated code is reported at the item that it is for.
    fn refuse(&mut self, member: usize, mut problem: Problem) {
        let member = &self.members[member];
        problem.at = member.blame(problem.at);
        let problems = &mut self.sites[member.site].problems;
        if !problems.iter().any(|it| it.at == problem.at && it.message == problem.message) {
            problems.push(problem);
        }
    }

    /// The first problem, with its place.
    pub fn problem(&self) -> Option<String> {
        self.sites.iter().find_map(Site::problem)
    }

    fn calls(&self) -> impl Iterator<Item = (&Member, &Call)> {
        self.members.iter().filter_map(|member| Some((member, member.call.as_ref()?)))
    }

    fn bodies(&self, pick: impl Fn(&Member) -> bool) -> Hidden {
        let mut hidden = Hidden::default();
        for member in self.members.iter().filter(|it| pick(it)) {
            hidden.add(member.unit.0, member.body.clone());
        }
        hidden
    }

    fn off_the_host(&self) -> Hidden {
        let mut hidden = self.bodies(|_| true);
        let blocks = self.types.handles.keys().flat_map(|def| names::impls_of(*def)).map(|it| it.0);
        let covered = blocks.filter(|block| self.sites.iter().any(|site| site.covers(*block)));
        covered
            .filter(|it| it.as_impl().is_some_and(members::is_guest_only))
            .for_each(|it| hidden.add(it, it.range.clone()));
        hidden
    }

    /// This crate, and the library of its package if that is another.
    fn crates(&self) -> Vec<&'static Crate> {
        let library = self.krate.model.library(self.krate.package).ok();
        [self.krate].into_iter().chain(library.filter(|it| !it.is(self.krate))).collect()
    }

    /// What some of the functions reach.
    fn reach<'a>(&self, hidden: Option<&'a Hidden>, pick: impl Fn(&Member) -> bool) -> Reach<'a> {
        let mut reach = Reach::new(&self.crates(), hidden);
        for member in self.members.iter().filter(|member| pick(member)) {
            let site = &self.sites[member.site];
            match site.kind {
                Kind::Unit => reach.add(member.unit),
                _ => slice::parts_of(site).iter().for_each(|part| reach.add_part(site.unit, part)),
            }
            let types = member.call.iter().flat_map(|call| &call.crossing.survey.types);
            types.for_each(|(def, ..)| reach.add((*def, None)));
        }
        reach.close()
    }

    /// Whether the code at an offset of an item, or of one of its members, runs only in a sandbox.
    /// The crate's tests do not count.
    pub fn sandboxed(&self) -> impl Fn(Unit, usize) -> bool {
        let mut hidden = self.off_the_host();
        // The host has a handle in place of such a type's fields.
        self.types.handles.keys().for_each(|def| hidden.add(*def, def.range.clone()));
        let mut inside = self.reach(None, |_| true).units;
        if !inside.is_empty() {
            let mut host = sides::host_reach(self.krate, &hidden, false);
            // Other code may run without a caller in sight: on another target, or as a constructor.
            let is_code = |def: &Def| match def.item {
                Item::Macro(call) => call.ident.is_none(),
                item => {
                    matches!(item, Item::Const(_) | Item::Fn(_) | Item::Impl(_) | Item::Static(_))
                }
            };
            for def in
                self.krate.defs().filter(is_code).filter(|it| it.active.normal || !it.active.test)
            {
                let whole = def.as_impl().is_none().then_some(None);
                let units = def.members().chain(whole).map(|member| (def, member));
                units.filter(|it| !inside.contains(it)).for_each(|it| host.add(it));
            }
            let host = host.close().units;
            inside.retain(|unit| !host.contains(unit));
        }
        move |unit, at| hidden.has(unit.0, at) || inside.contains(&unit)
    }

    /// The paths into the standard library, and the words, of what one site reaches.
    pub fn needs(&self, site: usize) -> (BTreeSet<Vec<String>>, BTreeSet<String>, Vec<Def>) {
        let reach = self.reach(None, |member| member.site == site);
        let defs = reach.defs().collect();
        (reach.standard, reach.words.into_iter().chain(reach.externs).collect(), defs)
    }

    /// Declares `__Wire`, and implements its traits for the types of a call.
    fn wire(&self, crossing: &Crossing, scope: Scope, side: Side) -> Result<TokenStream, String> {
        let copied = crossing.survey.types.iter().filter(|it| it.2 != Class::Handle);
        let impls = copied.map(|(def, name, class)| {
            let krate = &def.0.package;
            let root = match self.krate.extern_name(krate) {
                _ if def.0.is(self.krate) => "crate".to_owned(),
                Some(name) => format!("::{name}"),
                None => return Err(format!("the call takes `{name}` of the crate `{}` across; add that to this package's dependencies", krate.name)),
            };
            let path = names::path_to(*def, name, scope).and_then(|path| format!("{root}::{}", path.join("::")).parse().ok());
            let path = path.ok_or_else(|| format!("the call takes `{name}` across, which cannot be named from here; make it visible"))?;
            Ok(wire::generate(*def, *class, &path, side, &crossing.survey))
        });
        let impls = anonymous(impls.collect::<Result<_, _>>()?);
        Ok(quote!(#[allow(dead_code)] struct __Wire; #impls))
    }
}
