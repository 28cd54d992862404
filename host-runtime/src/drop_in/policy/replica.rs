//! Gives each handle among a call's arguments an address in the call's instance.
//!
//! A handle of another instance gets a *replica*: an object made by replaying its journal. That is
//! how a dictionary is shared. Each context that uses it has its own replica, so contexts run in
//! parallel and see nothing of each other.

use std::sync::{Arc, Weak};

use wasmify_mpk::__private::without_fork;

use super::replay::{Perform, ReplayDelta, replay};
use crate::drop_in::caller::{Opaque, Value};
use crate::drop_in::instances::{Instance, ended};
use crate::drop_in::objects::{Handle, Life, Object, RecordedCall, Target};
use crate::drop_in::table::{Function, Kept, Shape, Usage};
use crate::poison::lock;
use crate::{Context, Error, Result};

/// How many replicas that nothing keeps stay in an instance, for their next use.
const SPARE_REPLICAS: usize = 8;

pub(crate) struct Replica {
    source: Weak<Handle>,
    /// The version of the source's journal.
    version: u64,
    pub object: Object,
    delta: ReplayDelta,
}

/// Sets the guest's address of each handle in `values`. Returns the replicas that the library
/// keeps, and those that the call may change, which are to be freed after it.
#[inline]
pub(crate) fn resolve(
    cx: &mut Context,
    target: &Target,
    function: &Function,
    values: &mut [Value],
    perform: Perform,
) -> Result<(Vec<Kept>, Vec<Arc<Replica>>)> {
    let (mut keep, mut temporary) = (Vec::<Kept>::new(), Vec::new());
    for (slot, value) in function.params().iter().zip(values) {
        let (Shape::Handle { usage, kept, .. }, Value::Handle(argument)) = (&slot.shape, value)
        else {
            continue;
        };
        let Some(other) = Handle::of(argument) else {
            argument.guest = target.object().map_or(0, Object::address);
            continue;
        };
        // Other threads use this handle too, and so does the child of a fork.
        let placement = without_fork(|| other.placement());
        if let Some(here) = placement.filter(|it| std::ptr::eq(&*it.instance, target.instance)) {
            argument.guest = here.object.address();
            continue;
        }
        let is_shared = *kept || *usage == Usage::Read;
        let replica = replicate(cx, target.instance, &other, is_shared, perform)?;
        argument.guest = replica.object.address();
        replica.delta.apply_to(&mut argument.fields);
        if *kept {
            keep.push(Box::new(replica));
        } else if !is_shared {
            temporary.push(replica);
        }
    }
    Ok((keep, temporary))
}

pub(super) fn replicate(
    cx: &mut Context,
    instance: &Instance,
    source: &Arc<Handle>,
    is_shared: bool,
    perform: Perform,
) -> Result<Arc<Replica>> {
    let (version, calls) = without_fork(|| history(source))?;
    let is_current =
        |it: &Replica| it.version == version && it.source.as_ptr() == Arc::as_ptr(source);
    let known =
        lock(&instance.cached).iter().find(|it| it.downcast_ref().is_some_and(is_current)).cloned();
    if let Some(Ok(known)) = known.filter(|_| is_shared).map(Arc::downcast) {
        return Ok(known);
    }
    evict(cx, instance)?;
    let (object, delta) = replay(cx, instance, source, &calls, perform)?;
    let replica = Arc::new(Replica { source: Arc::downgrade(source), version, object, delta });
    if is_shared {
        lock(&instance.cached).push(replica.clone());
    }
    Ok(replica)
}

/// The version of a handle's journal, and the calls that make another object just like its own.
fn history(handle: &Handle) -> Result<(u64, Vec<Arc<RecordedCall>>)> {
    let (name, state) = (handle.kind.name, handle.state());
    if !state.journal.has_gaps && !handle.is_used() {
        return Ok((state.journal.version, state.journal.calls.clone()));
    }
    Err(match state.life() {
        Life::Dead => ended(),
        _ => Error::invalid(format_args!("a {name} that is in use cannot join another handle")),
    })
}

/// Frees the replicas that nothing keeps, if their source is gone or they are among the oldest.
fn evict(cx: &mut Context, instance: &Instance) -> Result<()> {
    let mut cached = lock(&instance.cached);
    let mut excess = cached.len().saturating_sub(SPARE_REPLICAS);
    let is_due = |it: &mut Opaque| {
        let is_spare = |replica: &Replica| excess > 0 || replica.source.strong_count() == 0;
        let due = Arc::strong_count(it) == 1 && it.downcast_ref().is_some_and(is_spare);
        excess = excess.saturating_sub(due.into());
        due
    };
    let due: Vec<_> = cached.extract_if(.., is_due).collect();
    drop(cached);
    due.iter().filter_map(|it| it.downcast_ref::<Replica>()).try_for_each(|it| it.object.free(cx))
}
