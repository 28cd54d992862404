//! The items that some code may come to run or to name.
//!
//! Without types, a method call reaches every method of that name on a type that is reached. The
//! result is therefore too large at times, and the compiler reports where it is too small.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use syn::{ImplItem, Item, TraitItem};

use super::mentions::{self, Kind, Mention};
use super::names::{Meaning, Resolver};
use super::{Crate, Def, Scope};

/// An item, or one member of an `impl` block.
pub type Unit = (Def, Option<usize>);

/// Parts of items that are left out.
#[derive(Clone, Default)]
pub struct Hidden(BTreeMap<Def, Vec<Range<usize>>>);

impl Hidden {
    pub fn add(&mut self, def: Def, range: Range<usize>) {
        self.0.entry(def).or_default().push(range);
    }

    pub fn has(&self, def: Def, at: usize) -> bool {
        self.0.get(&def).is_some_and(|ranges| ranges.iter().any(|range| range.contains(&at)))
    }
}

#[derive(Default)]
pub struct Reach<'a> {
    /// The crates whose items are followed.
    crates: Vec<&'static Crate>,
    hidden: Option<&'a Hidden>,
    /// Whether unknown code may call any public method.
    pub whole_api: bool,
    pub units: BTreeSet<Unit>,
    pub resolver: Resolver,
    /// The other crates that are named.
    pub externs: BTreeSet<String>,
    /// Every word that may be a method's or a macro's.
    pub words: BTreeSet<String>,
    /// The paths into the standard library, without the crate's name.
    pub standard: BTreeSet<Vec<String>>,
    unresolved: BTreeSet<String>,
    pending: Vec<Unit>,
    seen: BTreeSet<(Scope, Vec<String>)>,
    /// What the type and the trait of each `impl` block mean.
    headers: BTreeMap<Def, [Vec<Meaning>; 2]>,
}

impl<'a> Reach<'a> {
    pub fn new(crates: &[&'static Crate], hidden: Option<&'a Hidden>) -> Self {
        Reach { crates: crates.to_vec(), hidden, ..Reach::default() }
    }

    pub fn has(&self, def: Def) -> bool {
        self.units.contains(&(def, None))
    }

    pub fn defs(&self) -> impl Iterator<Item = Def> {
        self.units.iter().filter(|unit| unit.1.is_none()).map(|unit| unit.0)
    }

    pub fn add(&mut self, unit: Unit) {
        for unit in [(unit.0, None), unit] {
            if self.crates.iter().any(|krate| krate.is(unit.0.0)) && self.units.insert(unit) {
                self.pending.push(unit);
            }
        }
    }

    /// Adds what one stretch of an item names, and not the item.
    pub fn add_part(&mut self, (def, member): Unit, range: &Range<usize>) {
        let mentions = def.mentions(member).iter().filter(|it| range.contains(&it.at));
        mentions.for_each(|mention| self.mention(def.scope(), mention));
    }

    pub fn add_meanings(&mut self, meanings: Vec<Meaning>) {
        for meaning in meanings {
            match meaning {
                Meaning::Item(def) => self.add((def, None)),
                Meaning::Standard(path) => _ = self.standard.insert(path),
                Meaning::Foreign(ref name, (_, package), _) => {
                    self.externs.insert(name.clone());
                    if self.crates.iter().any(|krate| krate.package.id == package.id) {
                        let inner = self.resolver.follow(vec![meaning]);
                        self.add_meanings(inner);
                    }
                }
                Meaning::Root(_) | Meaning::Runtime => {}
            }
        }
    }

    fn mention(&mut self, scope: Scope, mention: &Mention) {
        let Mention { path, kind, .. } = mention;
        let is_plain = path.len() == 1 && *kind == Kind::Path;
        self.words.extend(path.last().filter(|_| !is_plain).cloned());
        if *kind == Kind::Member || !self.seen.insert((scope, path.clone())) {
            return;
        }
        let found = self.resolver.path(scope, path, *kind == Kind::AbsolutePath);
        if found.is_empty() {
            self.unresolved.extend(path.iter().cloned());
        }
        self.add_meanings(found);
    }

    /// Follows everything that has been added.
    pub fn close(mut self) -> Self {
        loop {
            while let Some((def, member)) = self.pending.pop() {
                let hidden = self.hidden;
                let is_shown = |it: &&Mention| hidden.is_none_or(|hidden| !hidden.has(def, it.at));
                let mentions = def.mentions(member).iter().filter(is_shown);
                mentions.for_each(|mention| self.mention(def.scope(), mention));
            }
            for def in self.crates.clone().into_iter().flat_map(Crate::defs) {
                self.unnamed(def);
            }
            if self.pending.is_empty() {
                return self;
            }
        }
    }

    /// Adds an item that code uses without a path to it.
    fn unnamed(&mut self, def: Def) {
        let wanted = match def.item {
            _ if !def.active.ever() => false,
            Item::Impl(block) => return self.block(def, block),
            _ if self.has(def) => false,
            Item::Macro(call) if call.ident.is_some() => self.words.contains(def.name()),
            Item::Macro(call) => self.generates(def, call),
            Item::Trait(item) => {
                let called = |it: &TraitItem| matches!(it, TraitItem::Fn(it) if self.words.contains(&it.sig.ident.to_string()));
                item.items.iter().any(called) && self.is_implemented(def)
            }
            // C code in the guest may call an exported function.
            Item::Fn(item) => {
                item.sig.abi.is_some()
                    && mentions::has_word(quote::quote!(#item), &["no_mangle", "export_name"])
                    && self.defs().any(|it| matches!(it.item, Item::ForeignMod(_)))
            }
            _ => false,
        };
        if wanted {
            self.add((def, None));
        }
    }

    /// Whether a macro's call may make a missing name, or implement something for a reached type.
    fn generates(&self, def: Def, call: &syn::ItemMacro) -> bool {
        let mut names = def.mentions(None).iter().skip(1).filter(|it| it.kind == Kind::Path);
        let first = call.mac.tokens.clone().into_iter().next().map(|it| it.to_string());
        let is_type = |name: &String| self.defs().any(|it| it.is_type() && it.name() == name);
        let is_missing = |name: &String| self.unresolved.contains(name);
        let is_new_type = |name: &String| name.starts_with(char::is_uppercase) && is_missing(name);
        let is_local =
            |it: Def| call.mac.path.is_ident(it.name()) && matches!(it.item, Item::Macro(_));
        let makes_impl =
            |it: Def| is_local(it) && it.mentions(None).iter().any(|it| it.path[0] == "impl");
        call.mac.path.is_ident("include")
            && self.defs().any(|it| it == def.scope().declaration().unwrap_or(def))
            || def.names.is_empty()
                && (self.whole_api
                    || first.is_some_and(|it| {
                        is_new_type(&it) || is_missing(&it) && def.0.defs().any(is_local)
                    })
                    || def.0.defs().any(makes_impl) && names.any(|it| it.path.iter().any(is_type)))
    }

    /// Whether a trait is implemented for a type that is reached or is not this crate's.
    fn is_implemented(&self, of: Def) -> bool {
        self.headers.values().any(|[ty, names]| {
            names.iter().any(|it| matches!(it, Meaning::Item(it) if *it == of)) && self.covers(ty)
        })
    }

    fn covers(&self, meanings: &[Meaning]) -> bool {
        meanings.iter().all(|meaning| match meaning {
            Meaning::Item(def) => {
                self.has(*def) || !def.active.ever() || matches!(def.item, Item::Type(_))
            }
            Meaning::Foreign(name, ..) => self.externs.contains(name),
            _ => true,
        })
    }

    fn block(&mut self, def: Def, block: &syn::ItemImpl) {
        if !self.has(def) {
            self.headers.entry(def).or_insert_with(|| header(def, block));
            if !self.headers[&def].iter().all(|meanings| self.covers(meanings)) {
                return;
            }
        }
        let mut whole = block.trait_.is_some();
        whole |= block.items.iter().any(|it| matches!(it, ImplItem::Macro(_)));
        for (index, item) in block.items.iter().enumerate() {
            let (name, visibility) = match item {
                ImplItem::Fn(it) => (it.sig.ident.to_string(), &it.vis),
                ImplItem::Const(it) => (it.ident.to_string(), &it.vis),
                _ => (String::new(), &syn::Visibility::Inherited),
            };
            let exported = self.whole_api && matches!(visibility, syn::Visibility::Public(_));
            if whole || exported || self.words.contains(&name) {
                self.add((def, Some(index)));
            }
        }
        if whole {
            self.add((def, None));
        }
    }
}

/// What the type of an `impl` block names, and what its trait does.
fn header(def: Def, block: &syn::ItemImpl) -> [Vec<Meaning>; 2] {
    let meanings = |range: Range<usize>| -> Vec<_> {
        let paths = def.mentions(None).iter().filter(|it| range.contains(&it.at));
        let resolve = |it: &Mention| {
            Resolver::default().path(def.scope(), &it.path, it.kind == Kind::AbsolutePath)
        };
        paths.flat_map(resolve).collect()
    };
    let mut ty = meanings(super::range_of(&block.self_ty));
    ty.extend(def.self_type().map(Meaning::Item));
    [ty, meanings(block.trait_.as_ref().map_or(0..0, |it| super::range_of(&it.1)))]
}
