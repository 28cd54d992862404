//! Makes a handle's object by repeating the calls in its journal.
//!
//! Any handle that could not get an instance at first has its calls *deferred* until it gets one.
//! Only a kind that is `replayed` keeps its journal after that, to be made again after a fault or
//! in the instance of another handle.

use std::mem::take;
use std::sync::Arc;

use crate::drop_in::caller::{Argument, Frame, Stream, Value};
use crate::drop_in::instances::{Instance, Library};
use crate::drop_in::marshal::Checked;
use crate::drop_in::objects::{self, Handle, Life, Object, Placement, RecordedCall, Target};
use crate::drop_in::table::Function;
use crate::{Context, Error, Result};

/// Makes one call in an instance that has been entered.
pub(crate) type Perform =
    fn(&mut Context, &Target, &'static Function, Vec<Value>) -> Result<Checked>;

/// What the replayed calls did to the fields of the caller's struct, which the caller has not seen.
#[derive(Default)]
pub(crate) struct ReplayDelta {
    before: Value,
    after: Value,
}

/// This call for a journal. It must be taken before anything is delivered to the caller.
pub(crate) fn recording(frame: &Frame) -> Option<Arc<RecordedCall>> {
    RecordedCall::new(frame.function(), &objects::capture(frame).ok()?)
}

/// Records a constructor or a setting that has succeeded, if the handle opts into replay.
pub(crate) fn record(handle: &Handle, frame: &Frame) {
    if handle.kind.replayed {
        let call = recording(frame);
        handle.state().journal.record(call);
    }
}

/// The same for a flat setting, which callers often repeat.
pub(crate) fn record_flat(
    handle: &Handle,
    frame: &Frame,
    args: &[Argument],
    stream: Option<Stream>,
) {
    let is_repeat = |last: &Arc<RecordedCall>| last.is_call(frame.function(), args, stream);
    if !handle.state().journal.calls.last().is_some_and(is_repeat) {
        record(handle, frame);
    }
}

/// Defers a constructor that has not got through.
pub(crate) fn defer(handle: &Handle, constructor: Arc<RecordedCall>) {
    let mut state = handle.state();
    let _old = handle.replace_life(&mut state, Life::Deferred, true);
    state.journal.has_gaps = false;
    state.journal.record(Some(constructor));
    drop(state);
}

/// Whether a handle without an instance may get one for this call.
pub(crate) fn can_place(handle: &Handle, function: &Function, values: &[Value]) -> bool {
    let (restarts, state) = (function.restarts.is_some_and(|it| it.holds(values)), handle.state());
    matches!(state.life(), Life::Deferred) || restarts && !state.journal.has_gaps
}

/// Makes the handle's object in `instance`, or else in a fresh one. `is_exclusive` says that no
/// other call is using the handle.
pub(crate) fn place(
    handle: &Handle,
    library: &'static Library,
    instance: Option<Arc<Instance>>,
    is_exclusive: bool,
    perform: Perform,
) -> Result<(Placement, ReplayDelta)> {
    let instance = instance.map_or_else(|| library.instance_for(handle.kind), Ok)?;
    let calls = handle.state().journal.calls.clone();
    let (object, delta) = instance.enter(|cx| replay(cx, &instance, handle, &calls, perform))?;
    let placement = Placement { object: Arc::new(object), instance };
    let (replayed, mut state) = (handle.kind.replayed, handle.state());
    let _old = handle.replace_life(&mut state, Life::Placed(placement.clone()), is_exclusive);
    state.misses = 0;
    state.journal.calls.retain(|it| replayed && !it.function.setting.is_some_and(|it| it.once));
    state.journal.has_gaps |= !replayed;
    drop(state);
    Ok((placement, delta))
}

pub(super) fn replay(
    cx: &mut Context,
    instance: &Instance,
    handle: &Handle,
    calls: &[Arc<RecordedCall>],
    perform: Perform,
) -> Result<(Object, ReplayDelta)> {
    let (object, mut delta) = (Object::new(cx, handle.kind)?, ReplayDelta::default());
    let target = Target { instance, subject: Some((handle, &object)), pointer: 0, observed: &[] };
    for call in calls {
        let (function, mut values) = (call.function, call.values());
        delta.apply(function, &mut values);
        let answer = perform(cx, &target, function, values)?;
        if answer.failed() {
            let name = function.name;
            return Err(Error::invalid(format_args!("`{name}`, which was put off, has failed")));
        }
        let fields = |mut values: Vec<Value>| subject_fields(function, &mut values).map(take);
        if let (Some(before), Some(after)) = (fields(call.values()), fields(answer.into_values())) {
            delta = ReplayDelta { before, after };
        }
    }
    Ok((object, delta))
}

impl ReplayDelta {
    /// Gives each field of the subject that the caller has left alone the guest's value.
    pub fn apply(&self, function: &Function, values: &mut [Value]) {
        subject_fields(function, values).into_iter().for_each(|fields| self.apply_to(fields));
    }

    pub(super) fn apply_to(&self, fields: &mut Value) {
        rebase(fields, &self.before, &self.after);
    }
}

fn subject_fields<'a>(function: &Function, values: &'a mut [Value]) -> Option<&'a mut Value> {
    let Value::Handle(subject) = &mut values[function.subject?] else { return None };
    Some(&mut subject.fields)
}

fn rebase(value: &mut Value, before: &Value, after: &Value) {
    match (value, after) {
        (Value::Number(now), Value::Number(after)) if *now == before.number().unwrap_or(0) => {
            *now = *after;
        }
        (Value::Items(items), Value::Items(after)) => {
            for (index, (item, after)) in items.iter_mut().zip(after).enumerate() {
                rebase(item, before.items().get(index).unwrap_or(&Value::Absent), after);
            }
        }
        _ => {}
    }
}
