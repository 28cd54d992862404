//! Finds the exports that may run in any replica of a sandbox without mutable statics.
//!
//! A handle stays in the instance that has made it. Handles that can meet in one call are therefore
//! *bound* to the sandbox's first instance, and so are those that such handles are made from.

use std::collections::BTreeSet;

use crate::rust::crossing::{Crossing, Variant};
use crate::rust::model::Def;

#[derive(Clone)]
pub struct Export {
    sandbox: usize,
    /// The types of the handles that it takes, and of those that it gives.
    takes: BTreeSet<Def>,
    gives: BTreeSet<Def>,
    /// Whether it may have values of two instances, or takes one that its stub cannot see.
    combines: bool,
}

impl Export {
    pub fn of(sandbox: usize, crossing: &Crossing, variant: &Variant) -> Export {
        let resident = || variant.params.iter().filter(|it| it.survey.is_resident());
        let combines = crossing.survey.has_shared
            || crossing.survey.has_handles_in_methods
            || resident().count() > 1
            || resident().any(|it| !it.is_handle);
        let takes = resident().flat_map(|it| it.survey.handles()).collect();
        let gives = if combines { &crossing.survey } else { &variant.result_survey };
        Export { sandbox, takes, gives: gives.handles().collect(), combines }
    }
}

/// For each export, whether it is this sandbox's and may run in any replica.
pub fn parallel(exports: &[Export], sandbox: usize) -> Vec<bool> {
    let combined = exports.iter().filter(|it| it.combines).flat_map(|it| &it.gives);
    let mut bound: BTreeSet<_> = combined.copied().collect();
    while let Some(maker) =
        exports.iter().find(|it| !it.gives.is_disjoint(&bound) && !it.takes.is_subset(&bound))
    {
        bound.extend(&maker.takes);
    }
    let is_free =
        |it: &Export| it.sandbox == sandbox && !it.combines && it.gives.is_disjoint(&bound);
    exports.iter().map(is_free).collect()
}
