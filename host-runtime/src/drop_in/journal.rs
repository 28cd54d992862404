//! The calls that have made a handle what it is, kept so that they can be made again: in an
//! instance that was not to be had at first, after a fault, and in the instance of another handle
//! that is given this one.
//!
//! The last is how a dictionary is shared. Each context that uses it gets a replica, so contexts
//! run in parallel and see nothing of each other.

use std::sync::{Arc, Weak};

use super::cursor::Span;
use super::handle::{Handle, Placed};
use super::home::Home;
use super::host::Place;
use super::perform::{Site, perform};
use super::table::{Function, Kind, Shape, Slot, Usage};
use super::value::{Cell, Kept, Reference, Value};
use crate::module::own_export;
use crate::poison::lock;
use crate::{Context, Error, Result};

/// How many replicas that nothing keeps stay in an instance, for their next use.
const SPARE_REPLICAS: usize = 8;

pub(super) struct Entry {
    pub function: &'static Function,
    values: Vec<Value>,
}

/// What replaying did to the fields of a struct: the caller's last values, and the guest's now.
#[derive(Default)]
pub(super) struct Drift(Value, Value);

pub(super) struct Replica {
    source: Weak<Handle>,
    version: u64,
    kind: &'static Kind,
    placed: Placed,
    drift: Drift,
}

/// The other handles of a call.
#[derive(Default)]
pub(super) struct Links {
    pub kept: Vec<Kept>,
    /// Replicas that the call may change, which are of no use after it.
    pub passing: Vec<Arc<Replica>>,
}

impl Entry {
    /// `None` for a call that gives the caller output, or takes its callbacks.
    pub fn new(function: &'static Function, values: &[Value]) -> Option<Arc<Self>> {
        Some(Arc::new(Self { function, values: detach_all(function.slots, values)? }))
    }

    pub fn key(&self) -> Vec<i128> {
        key(self.function, &self.values)
    }
}

/// What tells a setting from the others of its function.
pub(super) fn key(function: &Function, values: &[Value]) -> Vec<i128> {
    let per = function.setting.map_or(&[][..], |setting| setting.per);
    per.iter().filter_map(|slot| values[*slot].number()).collect()
}

fn detach_all(slots: &[Slot], values: &[Value]) -> Option<Vec<Value>> {
    slots.iter().zip(values).map(|(slot, value)| detach(&slot.shape, value)).collect()
}

/// A copy that holds no place of the caller's.
fn detach(shape: &Shape, value: &Value) -> Option<Value> {
    let each =
        |shape, items: &[Value]| items.iter().map(|it| detach(shape, it)).collect::<Option<_>>();
    Some(match (shape, value) {
        (_, Value::Absent) => Value::Absent,
        (_, Value::Number(number)) => Value::Number(*number),
        (_, Value::Pointer(address)) => Value::Pointer(*address),
        (_, Value::Saved(bytes)) => Value::Saved(bytes.clone()),
        (_, Value::Input(..)) => Value::Saved(value.input()?.into()),
        (Shape::Cursor(_), _) => Value::Span(Box::new(Span::EMPTY)),
        (Shape::Struct(fields, _), Value::Items(items)) => Value::Items(detach_all(fields, items)?),
        (Shape::Array(of, _), Value::Items(items)) => Value::Items(each(&of.shape, items)?),
        (Shape::Cell { write: true, to, .. }, _) if !matches!(to.shape, Shape::NewHandle) => {
            return None;
        }
        (_, Value::Cell(cell)) => {
            let value = match shape {
                Shape::Elements { of, .. } => Value::Items(each(&of.shape, cell.value.items())?),
                _ => detach(&cell.to.shape, &cell.value)?,
            };
            Value::Cell(Box::new(Cell { to: cell.to, host: Place::NULL, guest: 0, value }))
        }
        (Shape::Handle { fields, .. }, Value::Handle(it)) => {
            // The callbacks in a handle's struct come anew with each call.
            let field = |(slot, value): (&Slot, _)| detach(&slot.shape, value).unwrap_or_default();
            let fields = match &it.fields {
                Value::Items(items) => Value::Items(fields.iter().zip(items).map(field).collect()),
                _ => Value::Absent,
            };
            let other = it.other.clone();
            Value::Handle(Box::new(Reference { other, host: Place::NULL, guest: 0, fields }))
        }
        _ => return None,
    })
}

/// Makes a handle in this instance, by the calls of its journal.
pub(super) fn replay(
    cx: &mut Context,
    home: &Arc<Home>,
    handle: &Handle,
    entries: &[Arc<Entry>],
) -> Result<(Placed, Drift)> {
    let placed = Placed::new(cx, handle.kind)?;
    let site = Site { home, handle: Some(handle), placed: Some(&placed), subject: 0, told: &[] };
    let mut drift = Drift::default();
    for Entry { function, values } in entries.iter().map(|entry| &**entry) {
        let copy = || detach_all(function.slots, values).unwrap_or_default();
        let (mut before, mut after) = (copy(), copy());
        drift.apply(function, &mut after);
        if perform(cx, &site, function, &mut after)?.failed {
            let name = function.name;
            return Err(Error::invalid(format_args!("`{name}`, which was put off, has failed")));
        }
        if let Some(slot) = function.subject
            && let (Value::Handle(before), Value::Handle(after)) =
                (&mut before[slot], &mut after[slot])
        {
            drift = Drift(std::mem::take(&mut before.fields), std::mem::take(&mut after.fields));
        }
    }
    Ok((placed, drift))
}

impl Drift {
    /// The caller has not seen what the replayed calls wrote to its struct. Where it has left a
    /// field alone, the guest's value stands.
    pub fn apply(&self, function: &Function, values: &mut [Value]) {
        if let Some(Value::Handle(subject)) = function.subject.map(|slot| &mut values[slot]) {
            rebase(&mut subject.fields, &self.0, &self.1);
        }
    }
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

/// Gives each handle among the arguments its address in this instance.
pub(super) fn link(
    cx: &mut Context,
    site: &Site,
    function: &Function,
    values: &mut [Value],
) -> Result<Links> {
    let mut links = Links::default();
    for (slot, value) in function.params().iter().zip(values) {
        let (Shape::Handle { usage, kept, .. }, Value::Handle(reference)) = (&slot.shape, value)
        else {
            continue;
        };
        let Some(other) = &reference.other else {
            reference.guest = site.placed.map_or(0, Placed::address);
            continue;
        };
        if let Some(address) = other.address_in(site.home) {
            reference.guest = address;
            continue;
        }
        let is_shared = *kept || *usage == Usage::Read;
        let replica = replicate(cx, site.home, other, is_shared)?;
        reference.guest = replica.placed.address();
        rebase(&mut reference.fields, &replica.drift.0, &replica.drift.1);
        if *kept {
            links.kept.push(Box::new(replica));
        } else if !is_shared {
            links.passing.push(replica);
        }
    }
    Ok(links)
}

fn replicate(
    cx: &mut Context,
    home: &Arc<Home>,
    source: &Arc<Handle>,
    is_shared: bool,
) -> Result<Arc<Replica>> {
    let (version, entries) = source.history()?;
    let is_current =
        |it: &&Arc<Replica>| it.version == version && it.source.as_ptr() == Arc::as_ptr(source);
    if let Some(known) = lock(&home.replicas).iter().find(is_current).filter(|_| is_shared) {
        return Ok(known.clone());
    }
    evict(cx, home)?;
    let (placed, drift) = replay(cx, home, source, &entries)?;
    let (kind, source) = (source.kind, Arc::downgrade(source));
    let replica = Arc::new(Replica { source, version, kind, placed, drift });
    if is_shared {
        lock(&home.replicas).push(replica.clone());
    }
    Ok(replica)
}

/// Frees the replicas that nothing keeps, if their source is gone or they are among the oldest.
fn evict(cx: &mut Context, home: &Home) -> Result<()> {
    let mut replicas = lock(&home.replicas);
    let mut excess = replicas.len().saturating_sub(SPARE_REPLICAS);
    let is_due = |it: &mut Arc<Replica>| {
        let due = Arc::strong_count(it) == 1 && (excess > 0 || it.source.strong_count() == 0);
        excess = excess.saturating_sub(due.into());
        due
    };
    let due: Vec<_> = replicas.extract_if(.., is_due).collect();
    drop(replicas);
    due.iter().try_for_each(|replica| replica.free(cx))
}

impl Replica {
    pub fn free(&self, cx: &mut Context) -> Result<()> {
        let with = self.kind.free_with.iter().map(|value| *value as u64);
        let args: Vec<_> = [self.placed.address()].into_iter().chain(with).collect();
        cx.machine_mut().call(own_export(self.kind.free), &args).map(drop)
    }
}
