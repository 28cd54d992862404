//! What the sandboxes of Rust items have done.

use std::sync::Mutex;
use std::sync::atomic::Ordering;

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
    let totals = started.iter().map(|domain| Counters {
        name: domain.settings.name,
        calls: domain.calls.load(Ordering::Relaxed),
        faults: domain.faults.load(Ordering::Relaxed),
        instances: domain.instances.load(Ordering::Relaxed),
    });
    totals.collect()
}

pub(super) fn list(domain: &'static Domain) {
    lock(&STARTED).push(domain);
}
