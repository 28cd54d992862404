//! The functions of a dependency, and which of them do its work.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use syn::{Item, TraitItem, Visibility};

use crate::config::Options;
use crate::rust::crossing::{Function, accessors};
use crate::rust::model::mentions::{Kind, Mention};
use crate::rust::model::names::{self, Meaning, Resolver};
use crate::rust::model::reach::Unit;
use crate::rust::model::{Crate, Def, range_of};

const LOOPS: [&str; 3] = ["for", "while", "loop"];

/// A function of the dependency, which may go into the sandbox.
pub struct Candidate {
    pub unit: Unit,
    pub function: Function,
    pub range: Range<usize>,
    pub body: Range<usize>,
    /// The crate's own type that it is a method of.
    pub owner: Option<Def>,
    /// Whether other crates can call it.
    pub exposed: bool,
    /// Whether it is a trait's default method, which the guest cannot export since it has no single
    /// `Self` type.
    pub provided: bool,
    pub has_unsafe: bool,
    /// Whether it loops, or uses `unsafe` or another crate, itself or through what only the crate can call.
    pub works: bool,
}

impl Candidate {
    fn mentions(&self) -> impl Iterator<Item = &'static Mention> {
        self.unit.0.mentions(self.unit.1).iter().filter(|it| self.body.contains(&it.at))
    }

    pub fn is_in_trait_impl(&self) -> bool {
        self.function.owner.as_ref().is_some_and(|it| it.trait_.is_some())
    }
}

/// All functions of a crate. `public` has the items that other crates can name.
pub fn of(krate: &'static Crate, public: &BTreeSet<Def>, options: &Options) -> Vec<Candidate> {
    let (mut found, types) = (Vec::new(), options.parsed_types());
    for def in krate.defs().filter(|def| def.active.normal) {
        let mut add =
            |member, attrs, signature: &syn::Signature, range, body: &syn::Block, exposed| {
                let mut function = Function::new(signature, def.as_impl(), def.scope());
                function.types =
                    if signature.generics.params.is_empty() { Vec::new() } else { types.clone() };
                function.may_stay = !options.transient;
                let owner = def.self_type();
                function.is_accessor = owner.is_some_and(|it| accessors::only_reads(body, it));
                let (provided, exposed) =
                    (matches!(def.item, Item::Trait(_)), exposed && owner.is_none_or(Def::is_pub));
                let has_unsafe = signature.unsafety.is_some();
                let candidate = Candidate {
                    unit: (def, member),
                    function,
                    range,
                    body: range_of(body),
                    owner,
                    exposed,
                    provided,
                    has_unsafe,
                    works: false,
                };
                found.extend(krate.cfg.active(attrs).normal.then_some(candidate));
            };
        match def.item {
            Item::Fn(it) => {
                add(None, &it.attrs, &it.sig, def.range.clone(), &it.block, public.contains(&def))
            }
            Item::Impl(block) => {
                let of = block
                    .trait_
                    .as_ref()
                    .map(|it| names::local_at(def.scope(), &it.1).is_none_or(Def::is_pub));
                for (index, it) in def.methods() {
                    let exposed = of.unwrap_or(matches!(it.vis, Visibility::Public(_)));
                    add(Some(index), &it.attrs, &it.sig, range_of(it), &it.block, exposed);
                }
            }
            Item::Trait(it) => {
                for item in &it.items {
                    let TraitItem::Fn(it @ syn::TraitItemFn { default: Some(body), .. }) = item
                    else {
                        continue;
                    };
                    add(None, &it.attrs, &it.sig, range_of(it), body, false);
                }
            }
            _ => {}
        }
    }
    mark_working(&mut found);
    found
}

fn mark_working(candidates: &mut [Candidate]) {
    let mut foreign = BTreeMap::new();
    for candidate in candidates.iter_mut() {
        let scope = candidate.function.scope;
        let mut is_foreign = |it: &Mention| {
            let resolve = || {
                Resolver::default()
                    .path(scope, &it.path[..1], false)
                    .iter()
                    .any(|it| matches!(it, Meaning::Foreign(..)))
            };
            it.kind != Kind::Member
                && *foreign.entry((scope, it.path[0].clone())).or_insert_with(resolve)
        };
        let has_unsafe =
            candidate.has_unsafe || candidate.mentions().any(|it| it.path[0] == "unsafe");
        let works = has_unsafe
            || candidate.mentions().any(|it| LOOPS.contains(&&*it.path[0]) || is_foreign(it));
        (candidate.has_unsafe, candidate.works) = (has_unsafe, works);
    }
    loop {
        let inner = candidates.iter().filter(|it| it.works && !it.exposed);
        let names: BTreeSet<_> = inner.map(|it| it.function.signature.ident.to_string()).collect();
        let calls = |it: &Mention| {
            it.called && it.path.last().is_some_and(|name| names.contains(name) && name != "new")
        };
        let callers = candidates.iter_mut().filter(|it| !it.works && it.mentions().any(calls));
        if callers.map(|it| it.works = true).count() == 0 {
            return;
        }
    }
}

/// The items that other crates can name, and the imports through which they can.
pub fn public(krate: &'static Crate) -> (BTreeSet<Def>, Vec<Meaning>) {
    let (mut found, mut foreign, mut pending) = (BTreeSet::new(), Vec::new(), vec![krate.root()]);
    while let Some(scope) = pending.pop() {
        let is_shown = |def: &Def| {
            def.active.normal
                && (def.is_pub() || matches!(def.item, Item::Macro(it) if it.ident.is_none()))
        };
        let mut meanings: Vec<_> = scope.defs().filter(is_shown).map(Meaning::Item).collect();
        for import in scope.imports.iter().filter(|it| is_shown(&Def::new(krate, it.node))) {
            meanings.extend(Resolver::default().import(scope, import));
        }
        for meaning in meanings {
            match meaning {
                Meaning::Item(def)
                    if !def.active.normal
                        || matches!(def.item, Item::Macro(it) if it.ident.is_none() && !it.mac.tokens.to_string().contains("pub ")) =>
                    {}
                Meaning::Item(def) if found.insert(def) => pending.extend(def.inner()),
                Meaning::Item(_) => {}
                other => foreign.push(other),
            }
        }
    }
    let is_exported = |def: &Def| def.active.normal && def.has_attribute("macro_export");
    found.extend(krate.defs().filter(is_exported));
    (found, foreign)
}
