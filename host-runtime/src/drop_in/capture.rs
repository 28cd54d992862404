//! Reads a call's arguments from the caller: only what the table marks as input.

use std::sync::Arc;

use super::cursor::Span;
use super::handle::Handle;
use super::host::Place;
use super::table::{Function, Kind, Shape, Slot, Type, Usage};
use super::value::{Cell, Reference, Value};
use crate::{Error, Result};

/// An array whose last element is marked is taken to have lost its mark after this many.
const MAX_ELEMENTS: usize = 1 << 20;

/// The values of the parameters, and a vacant one for the result.
pub(super) fn arguments(function: &Function, args: &[Place]) -> Result<Vec<Value>> {
    let mut values = scope(function.params(), function.subject, |index, _| args[index])?;
    values.push(Value::Absent);
    if function.requires.is_some_and(|condition| !condition.holds(&values)) {
        return Err(Error::invalid("these arguments ask for what a sandbox cannot do"));
    }
    Ok(values)
}

/// The handle that a parameter holds. `None` for null, and for a struct that holds none.
pub(super) fn handle(kind: &'static Kind, pointer: Place) -> Result<Option<Arc<Handle>>> {
    let token = match kind.object {
        Some((_, state)) if !pointer.is_null() => pointer.at(state).follow(),
        _ => pointer,
    };
    let handle = Handle::of(token);
    let fits = match &handle {
        Some(handle) => handle.kind.name == kind.name,
        None => pointer.is_null() || kind.zeroed,
    };
    if fits { Ok(handle) } else { Err(Error::invalid(format_args!("this is no {}", kind.name))) }
}

fn scope(
    slots: &'static [Slot],
    subject: Option<usize>,
    place: impl Fn(usize, &Slot) -> Place,
) -> Result<Vec<Value>> {
    let mut values = Vec::with_capacity(slots.len() + 1);
    for (index, slot) in slots.iter().enumerate() {
        values.push(independent(&slot.shape, place(index, slot), subject == Some(index))?);
    }
    // The length of an array of bytes may be the sum of another array.
    let has_sum = |slot: &Slot| match slot.shape {
        Shape::Input { len, .. } | Shape::Output { len, .. } => len.has_sum(),
        _ => false,
    };
    for last in [false, true] {
        for (index, slot) in slots.iter().enumerate() {
            if has_sum(slot) == last && matches!(values[index], Value::Absent) {
                values[index] = dependent(slots, &slot.shape, place(index, slot), &values)?;
            }
        }
    }
    Ok(values)
}

/// What can be read without knowing its neighbours.
#[inline]
fn independent(shape: &'static Shape, at: Place, is_subject: bool) -> Result<Value> {
    Ok(match shape {
        Shape::Number(number) | Shape::Total(number) => Value::Number(at.number(number)),
        Shape::Array(of, len) => Value::Items(elements(of, at, *len)?),
        Shape::Struct(fields, _) => fields_at(fields, at)?,
        Shape::Null if !at.follow().is_null() => {
            return Err(Error::invalid("a pointer that the sandbox cannot follow is not null"));
        }
        Shape::Cell { to, read, .. } => cell(to, at.follow(), *read)?,
        Shape::String { .. } => match at.follow() {
            Place::NULL => Value::Absent,
            text => Value::Input(text, text.string_size()),
        },
        Shape::Context { .. } => Value::Pointer(at.follow().address()),
        Shape::Handle { kind, fields, usage, .. } if !at.follow().is_null() => {
            let host = at.follow();
            let other = match is_subject {
                true => None,
                false => Some(handle(kind, host)?.unwrap_or_else(|| Handle::new(kind))),
            };
            let read = kind.object.is_some() && *usage != Usage::Init;
            let fields = if read { fields_at(fields, host)? } else { Value::Absent };
            Value::Handle(Box::new(Reference { other, host, guest: 0, fields }))
        }
        _ => Value::Absent,
    })
}

#[inline]
fn dependent(slots: &[Slot], shape: &'static Shape, at: Place, scope: &[Value]) -> Result<Value> {
    Ok(match shape {
        Shape::Cursor(cursor) => Value::Span(Box::new(Span::of_cursor(cursor, at, slots, scope)?)),
        Shape::Input { size, len, .. } => match at.follow() {
            Place::NULL => Value::Absent,
            input => Value::Input(input, len.bytes(*size, scope, &[])?),
        },
        Shape::Output { size, len, .. } => {
            Value::Span(Box::new(Span::new(at.follow(), len.bytes(*size, scope, &[])?)?))
        }
        Shape::Elements { of, len, ends } if !at.follow().is_null() => {
            let host = at.follow();
            let items = match ends {
                true => terminated(of, host, |last| len.holds(last.items()))?,
                false => elements(of, host, len.bytes(1, scope, &[])?)?,
            };
            Value::Cell(Box::new(Cell { to: of, host, guest: 0, value: Value::Items(items) }))
        }
        // Without a tag that calls for it, the pointer may not even be initialised.
        Shape::Tagged(cases) => match cases.iter().find(|(tag, _)| tag.holds(scope)) {
            Some((_, to)) => cell(to, at.follow(), true)?,
            None => Value::Absent,
        },
        Shape::Callback(callback) if !at.follow().is_null() => {
            let context = callback.context.map(|slot| match scope[slot] {
                Value::Pointer(address) => address,
                _ => 0,
            });
            Value::Callback(at.follow().address(), context)
        }
        _ => Value::Absent,
    })
}

fn fields_at(fields: &'static [Slot], at: Place) -> Result<Value> {
    scope(fields, None, |_, field| at.at(field.at)).map(Value::Items)
}

fn cell(to: &'static Type, host: Place, read: bool) -> Result<Value> {
    if host.is_null() {
        return Ok(Value::Absent);
    }
    let value = if read { independent(&to.shape, host, false)? } else { Value::Absent };
    Ok(Value::Cell(Box::new(Cell { to, host, guest: 0, value })))
}

fn elements(of: &'static Type, at: Place, len: usize) -> Result<Vec<Value>> {
    (0..len).map(|index| independent(&of.shape, at.at(index * of.size), false)).collect()
}

fn terminated(
    of: &'static Type,
    at: Place,
    is_last: impl Fn(&Value) -> bool,
) -> Result<Vec<Value>> {
    let mut items = Vec::new();
    while !items.last().is_some_and(&is_last) {
        if items.len() == MAX_ELEMENTS {
            return Err(Error::invalid("an array lacks its last element"));
        }
        items.push(independent(&of.shape, at.at(items.len() * of.size), false)?);
    }
    Ok(items)
}
