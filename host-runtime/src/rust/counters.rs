//! What the sandboxes of Rust items have done.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Domain;
use crate::poison::lock;

static STARTED: Mutex<Vec<&'static Domain>> = Mutex::new(Vec::new());

/// The totals of one sandbox, from [`counters`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counters {
    /// The sandbox's `name`, or else that of its crate.
    pub name: &'static str,
    /// The calls into it.
    pub calls: u64,
    /// The calls that ended an instance, or with a panic.
    pub faults: u64,
    /// The instances that it has had.
    pub instances: u64,
}

/// The totals of every sandbox of Rust items that this process has called, those of proxies too.
pub fn counters() -> Vec<Counters> {
    let started = lock(&STARTED);
    let totals = started.iter().map(|domain| {
        let total = |counter: fn(&Domain) -> &AtomicU64| {
            let all = domain.replicas.get().into_iter().flatten().chain([*domain]);
            all.map(|it| counter(it).load(Ordering::Relaxed)).sum()
        };
        Counters {
            name: domain.settings.name,
            calls: total(|it| &it.calls),
            faults: total(|it| &it.faults),
            instances: total(|it| &it.instances),
        }
    });
    totals.collect()
}

pub(super) fn list(domain: &'static Domain) {
    lock(&STARTED).push(domain);
}
