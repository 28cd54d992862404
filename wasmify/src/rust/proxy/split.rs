//! Decides what of a dependency goes into the sandbox, and what stays on the host.
//!
//! The first decision is from the source as written. The compiler then tries the host's half with
//! `unsafe` forbidden and without the crate's private dependencies, and whatever it refuses takes
//! its next [`Placement`]. So a wrong guess costs a round, and never puts `unsafe` on the host.

use std::collections::{BTreeMap, BTreeSet};

use quote::ToTokens;
use syn::Item;

use super::functions::{self, Candidate};
use crate::config::Options;
use crate::rust::crossing::survey::Survey;
use crate::rust::crossing::{Class, Crossing, Function, foreign, objects, survey};
use crate::rust::marked::members::is_guest_only;
use crate::rust::marked::sides::is_mutable_static;
use crate::rust::model::mentions::has_word;
use crate::rust::model::names::Meaning;
use crate::rust::model::{Crate, Def};
use crate::rust::stubs::handle;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    /// The host has a stub.
    Forward,
    /// The host has the original, which is safe code.
    Keep,
    /// The host has its signature, and a call fails to compile.
    Refuse,
    Drop,
}

/// The impl of a derive on a handle.
pub struct Derived {
    pub def: Def,
    /// Its position among the type's derives.
    pub position: usize,
    pub block: syn::ItemImpl,
    pub call: Option<(Function, Crossing)>,
}

pub struct Split {
    pub krate: &'static Crate,
    pub public: BTreeSet<Def>,
    /// What it re-exports from other crates.
    pub reexports: Vec<Meaning>,
    pub candidates: Vec<Candidate>,
    /// What the compiler has refused, with its message.
    pub failed: BTreeMap<(usize, Placement), String>,
    /// Items and imports that the host cannot have, by their file and their anchor.
    pub removed: BTreeMap<(usize, usize), String>,
    /// The types whose copying code does not compile, with the compiler's message.
    pub uncopyable: BTreeMap<Def, String>,
    /// The types whose definition does not compile on the host, which therefore become handles.
    pub forced: BTreeSet<Def>,

    pub values: BTreeSet<Def>,
    pub handles: BTreeSet<Def>,
    /// The placement of each candidate, and below it how each one crosses.
    pub placements: Vec<Placement>,
    pub crossings: Vec<Option<Result<Crossing, String>>>,
    pub derived: Vec<Derived>,
    /// The generic types that may be handles.
    with_unsafe: BTreeSet<Def>,
    /// The copied types that hold themselves.
    trees: BTreeSet<Def>,
}

impl Split {
    pub fn new(krate: &'static Crate, options: &Options) -> Split {
        let (public, reexports) = functions::public(krate);
        let candidates = functions::of(krate, &public, options);
        let with_unsafe =
            candidates.iter().filter(|it| it.has_unsafe).filter_map(|it| it.owner).collect();
        let (failed, removed, uncopyable, forced, values, handles, placements, crossings, derived) =
            Default::default();
        let mut split = Split {
            krate,
            public,
            reexports,
            candidates,
            failed,
            removed,
            uncopyable,
            forced,
            values,
            handles,
            placements,
            crossings,
            derived,
            with_unsafe,
            trees: BTreeSet::new(),
        };
        split.class_types();
        split
    }

    pub fn is_removed(&self, def: Def) -> bool {
        self.removed.contains_key(&(def.file(), def.range.start))
    }

    pub fn class(&self, def: Def) -> Option<Result<Class, String>> {
        // The guest is built for the default of a parameter that has one.
        let is_generic = || {
            let has_any = |it: &syn::Generics| {
                it.const_params().count()
                    + it.type_params().filter(|it| it.default.is_none()).count()
                    > 0
            };
            def.generics().is_some_and(has_any)
        };
        Some(match def.item {
            _ if self.is_removed(def) && def.0.is(self.krate) => {
                Err("cannot be on the host".to_owned())
            }
            _ if self.values.contains(&def) => Ok(Class::Value),
            _ if (!def.0.is(self.krate) || !def.is_type())
                && let Some(why) = self.uncopyable.get(&def) =>
            {
                Err(format!("cannot be made from its parts: {why}"))
            }
            _ if !def.0.is(self.krate) || !def.is_type() => return None,
            _ if is_generic()
                && objects::kept_by(def).is_none()
                && !self.with_unsafe.contains(&def)
                && !self.forced.contains(&def) =>
            {
                Err("is generic and has only safe code, so it stays on the host".to_owned())
            }
            _ => Ok(Class::Handle),
        })
    }

    /// Finds the types that are copied: those that any code can construct, and those of a bounded
    /// size. A guest could forge their private fields, which is harmless because the host's half
    /// has no `unsafe` code to rely on them.
    pub fn class_types(&mut self) {
        let may_be_copied = |def: &Def| {
            def.active.normal
                && matches!(def.item, Item::Struct(_) | Item::Enum(_))
                && !self.uncopyable.contains_key(def)
                && !self.forced.contains(def)
                && !foreign::has_drop(*def)
                && objects::kept_by(*def).is_none()
        };
        self.values = self.krate.defs().filter(may_be_copied).collect();
        for by_shape in [true, false] {
            loop {
                let fits = |def: &Def| {
                    let is_open = foreign::has_public_fields(*def);
                    let any_size = is_open
                        || self.krate.cfg.derives(def.attrs()).iter().any(|it| it == "Copy");
                    // An open type can hold what does not cross, once that has become a handle.
                    by_shape && is_open
                        || survey::of_fields(&|def| self.class(def), *def).is_ok_and(|it| {
                            any_size || !it.unbounded || self.is_in_open_tree(*def, &it)
                        })
                };
                let unfit: Vec<_> = self.values.iter().copied().filter(|def| !fits(def)).collect();
                if unfit.is_empty() {
                    break;
                }
                self.values.retain(|def| !unfit.contains(def));
            }
        }
        let is_tree = |def: &Def| {
            survey::of_fields(&|def| self.class(def), *def)
                .is_ok_and(|it| it.is_recursive && !it.is_resident())
        };
        self.trees = self.values.iter().copied().filter(is_tree).collect();
        self.crossings = self.candidates.iter().map(|_| None).collect();
    }

    /// Whether a type is a part of a tree that any code can construct, as a format's map is of its
    /// `Value`. It is data like the rest of that tree, if its code is safe.
    fn is_in_open_tree(&self, def: Def, fields: &Survey) -> bool {
        let is_generic = def.generics().is_some_and(|it| it.type_params().next().is_some());
        let is_root = |root: &Def| {
            let holds = |it: &Survey, def: Def| it.types.iter().any(|it| it.0 == def);
            foreign::has_public_fields(*root)
                && (is_generic || holds(fields, *root))
                && survey::of_fields(&|def| self.class(def), *root)
                    .is_ok_and(|it| it.is_recursive && holds(&it, def))
        };
        !self.with_unsafe.contains(&def) && self.values.iter().any(is_root)
    }

    /// Gives each candidate its placement, and finds the handles that those need.
    pub fn decide(&mut self) {
        self.handles = self.forced.iter().copied().filter(|def| !self.is_removed(*def)).collect();
        loop {
            self.placements =
                (0..self.candidates.len()).map(|index| self.placement(index)).collect();
            let needed = self.forwarded().flat_map(|(_, _, crossing)| crossing.survey.handles());
            let handles: BTreeSet<_> = needed.chain(self.handles.iter().copied()).collect();
            if handles == self.handles {
                break;
            }
            self.handles = handles;
        }
        let blocks = self
            .handles
            .iter()
            .flat_map(|def| handle::derived(*def).0.into_iter().enumerate().map(|it| (*def, it)));
        let derived = blocks.filter_map(|(def, (position, block))| {
            let function =
                handle::signature(&block).map(|it| Function::new(it, Some(&block), def.scope()));
            let call = function
                .map(|it| it.crossing(&|def| self.class(def)).map(|crossing| (it, crossing)))
                .transpose()
                .ok()?;
            let derived = Derived { def, position, block, call };
            (!self.removed.contains_key(&(def.file(), derived.anchor()))).then_some(derived)
        });
        self.derived = derived.collect();
    }

    pub fn forwarded(&self) -> impl Iterator<Item = (usize, &Candidate, &Crossing)> {
        let all = self.candidates.iter().zip(&self.crossings).enumerate();
        all.filter_map(|(index, pair)| match (self.placements[index], pair) {
            (Placement::Forward, (candidate, Some(Ok(crossing)))) => {
                Some((index, candidate, crossing))
            }
            _ => None,
        })
    }

    fn placement(&mut self, index: usize) -> Placement {
        let candidate = &self.candidates[index];
        let of_handle = candidate.owner.is_some_and(|def| self.handles.contains(&def));
        if self.is_left_out(candidate.unit.0) {
            return Placement::Drop;
        }
        // A type that the guest was not built for would fail, so safe generic code stays.
        let is_plain = candidate.function.owner.is_none()
            && candidate.function.instances().is_ok_and(|it| it[0].is_empty());
        let is_const = candidate.function.signature.constness.is_some() && !of_handle;
        // Each call of a tree's method would copy the whole tree.
        let walks = candidate.owner.is_some_and(|def| self.trees.contains(&def))
            && candidate.function.signature.receiver().is_some();
        let goes_first =
            candidate.exposed && !is_const && !walks && (candidate.works || of_handle || is_plain);
        let [first, second] = if goes_first {
            [Placement::Forward, Placement::Keep]
        } else {
            [Placement::Keep, Placement::Forward]
        };
        let fits = |it: &Placement| {
            !self.failed.contains_key(&(index, *it)) && self.is_possible(index, *it)
        };
        [first, second, Placement::Refuse].into_iter().find(fits).unwrap_or(Placement::Drop)
    }

    fn is_possible(&mut self, index: usize, placement: Placement) -> bool {
        let candidate = &self.candidates[index];
        match placement {
            Placement::Keep => !candidate.has_unsafe,
            Placement::Refuse => candidate.exposed && !candidate.is_in_trait_impl(),
            Placement::Forward if candidate.provided => false,
            Placement::Forward => {
                if self.crossings[index].is_none() {
                    let crossing = candidate.function.crossing(&|def| self.class(def));
                    self.crossings[index] = Some(crossing.map_err(|problem| problem.message));
                }
                let known = |crossing: &Crossing| {
                    crossing.survey.handles().all(|def| self.handles.contains(&def))
                };
                matches!(&self.crossings[index], Some(Ok(crossing)) if candidate.exposed || known(crossing))
            }
            Placement::Drop => true,
        }
    }

    /// Whether an item has no place on the host, whatever names it.
    pub fn is_left_out(&self, def: Def) -> bool {
        !def.active.normal
            || self.is_removed(def)
            || match def.item {
                Item::Impl(block) => {
                    let ty = def.self_type();
                    block.unsafety.is_some()
                        || ty.is_some_and(|ty| {
                            self.is_removed(ty)
                                || self.handles.contains(&ty) && is_guest_only(block)
                        })
                }
                Item::Macro(call) if def.has_attribute("macro_export") => {
                    has_word(call.mac.tokens.to_token_stream(), &["unsafe"])
                }
                Item::ForeignMod(_) => true,
                // A mutable static must exist only once, and the guest has it.
                _ => is_mutable_static(def),
            }
    }
}

impl Derived {
    pub fn anchor(&self) -> usize {
        self.def.range.start + 1 + self.position
    }
}
