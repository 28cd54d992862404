//! Saves new contexts from replaying a dictionary that many of them use.
//!
//! A *template* is a snapshot of an instance that holds nothing but a replica of one handle. When a
//! context that has done no work yet is given that handle, it moves to an instance that starts from
//! the template.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use wasmify_mpk::__private::without_fork;

use super::replay::{self, Perform};
use super::replica;
use crate::drop_in::caller::{Opaque, Value};
use crate::drop_in::instances::{Instance, Library, Source, is_in_callback};
use crate::drop_in::objects::{Handle, Placement};
use crate::drop_in::table::{Function, Shape, Usage};
use crate::poison::lock;

/// A template costs about as much as this many replicas, and so is made only after them.
const USES_BEFORE: u32 = 16;
/// Each template is a pool, with a descriptor and some slots.
const MAX_TEMPLATES: usize = 64;

static TEMPLATES: AtomicUsize = AtomicUsize::new(0);

struct Template {
    source: Arc<Source>,
    /// The version of the handle's journal.
    version: u64,
    /// The replicas that its instances start with.
    cached: Vec<Opaque>,
    _count: Count,
}

struct Count;

/// Moves the call's subject to an instance that already has the other handle among `values`, if
/// nothing would tell the two instances apart.
pub(crate) fn relocate(
    library: &'static Library,
    subject: &Handle,
    function: &Function,
    values: &[Value],
    perform: Perform,
) -> Option<Placement> {
    let other = function.params().iter().zip(values).find_map(|pair| match pair {
        (slot, Value::Handle(argument)) => match slot.shape {
            Shape::Handle { usage, kept, .. } if kept || usage == Usage::Read => {
                Handle::of(argument)
            }
            _ => None,
        },
        _ => None,
    })?;
    let is_exclusive = matches!(function.subject(), Some((.., Usage::Change))) && !is_in_callback();
    if !is_exclusive || subject.kind.object.is_some() || !subject.is_as_journalled() {
        return None;
    }
    let template = template_of(library, &other, perform)?;
    let instance = library.instance_from(&template.source).ok()?;
    lock(&instance.cached).clone_from(&template.cached);
    let placed = replay::place(subject, library, Some(instance), true, perform);
    placed.ok().map(|(placement, _)| placement)
}

fn template_of(
    library: &'static Library,
    handle: &Arc<Handle>,
    perform: Perform,
) -> Option<Arc<Template>> {
    // Other threads use this handle too, and so does the child of a fork.
    let (version, known, is_due) = without_fork(|| {
        let mut state = handle.state();
        let version = state.journal.version;
        let is_current = |it: &Template| it.version == version && library.is_current(&it.source);
        state.template.take_if(|it| !it.downcast_ref().is_some_and(is_current));
        state.joined = if state.template.is_some() { 0 } else { (state.joined + 1) % USES_BEFORE };
        (version, state.template.clone(), state.joined == 0)
    });
    if !handle.is_as_journalled() || !is_due {
        return None;
    }
    if let Some(known) = known {
        return known.downcast().ok();
    }
    let (others, _count) = (TEMPLATES.fetch_add(1, Relaxed), Count);
    if others >= MAX_TEMPLATES {
        return None;
    }
    let instance = Instance::detached();
    let source = library.prepared(&mut |cx| {
        replica::replicate(cx, &instance, handle, true, perform)?;
        drop(instance.take_scratch());
        Ok(())
    });
    let cached = lock(&instance.cached).clone();
    let template = Arc::new(Template { source: source.ok()?, version, cached, _count });
    without_fork(|| handle.state().template = Some(template.clone()));
    Some(template)
}

impl Drop for Count {
    fn drop(&mut self) {
        TEMPLATES.fetch_sub(1, Relaxed);
    }
}
