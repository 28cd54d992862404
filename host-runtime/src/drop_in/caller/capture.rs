//! Reads a call's arguments from the caller: only what the table marks as input.
//!
//! Each private function here takes a shape and the region that holds a value of that shape. The
//! pairs start at a [`Frame`], whose maker vouches for them, and follow the table from there.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::{CallerFunction, Frame, HandleArgument, HandlePointer, Opaque, Pointee, Region};
use super::{RowsArgument, Transfer, Value, total_of};
use crate::drop_in::table::{Counts, Cursor, Expr, Shape, Slot, Type, Usage};
use crate::{Error, Result};

/// An array whose last element is marked is taken to have lost its mark after this many.
const MAX_ELEMENTS: usize = 1 << 20;

impl Frame<'_> {
    /// The values of the parameters, and an absent one for the result. `resolve` finds each handle
    /// other than the subject.
    #[inline]
    pub fn capture(&self, resolve: impl Fn(HandlePointer) -> Result<Opaque>) -> Result<Vec<Value>> {
        let function = self.function;
        let mut values = Vec::with_capacity(function.slots.len());
        for (index, slot) in function.params().iter().enumerate() {
            let Shape::Handle { kind, fields, usage, .. } = slot.shape else {
                push(&mut values, &slot.shape, self.args[index])?;
                continue;
            };
            let region = self.pointee(index);
            if region.is_null() {
                values.push(Value::Null);
                continue;
            }
            let is_other = function.subject != Some(index);
            let other = is_other.then(|| resolve(HandlePointer { kind, region })).transpose()?;
            let is_read = kind.object.is_some() && usage != Usage::Init;
            let fields = if is_read { structure(fields, region)? } else { Value::Absent };
            let handle = HandleArgument { other, region, fields, guest: 0 };
            values.push(Value::Handle(Box::new(handle)));
        }
        complete(function.params(), &mut values, |index| self.args[index])?;
        values.push(Value::Absent);
        if function.requires.is_some_and(|condition| !condition.holds(&values)) {
            return Err(Error::invalid("these arguments ask for what a sandbox cannot do"));
        }
        Ok(values)
    }

    /// The same without looking for the handles.
    pub fn capture_unresolved(&self) -> Result<Vec<Value>> {
        self.capture(|_| Ok(Arc::new(())))
    }
}

fn structure(fields: &'static [Slot], at: Region) -> Result<Value> {
    let mut values = Vec::with_capacity(fields.len());
    for field in fields {
        push(&mut values, &field.shape, at.after(field.at))?;
    }
    complete(fields, &mut values, |index| at.after(fields[index].at))?;
    Ok(Value::Items(values))
}

/// Most slots are numbers, and those are much faster to add without a `Result` in between.
#[inline(always)]
fn push(values: &mut Vec<Value>, shape: &'static Shape, at: Region) -> Result<()> {
    match shape {
        Shape::Number(number) | Shape::Total(number) => {
            values.push(Value::Number(at.number(number)))
        }
        _ => values.push(independent(shape, at)?),
    }
    Ok(())
}

/// Reads the slots of a scope that depend on others, once those others are in `values`.
fn complete(
    slots: &'static [Slot],
    values: &mut [Value],
    at: impl Fn(usize) -> Region,
) -> Result<()> {
    // The length of an array of bytes may be the sum of another array, so such arrays come last.
    let has_sum = |slot: &Slot| match &slot.shape {
        Shape::Input { len, .. } | Shape::Output { len, .. } => len.has_sum(),
        _ => false,
    };
    let mut any_sum = false;
    for (index, slot) in slots.iter().enumerate() {
        if has_sum(slot) {
            any_sum = true;
        } else if matches!(values[index], Value::Absent) && !matches!(slot.shape, Shape::Ignored) {
            values[index] = dependent(slots, &slot.shape, at(index), values)?;
        }
    }
    if any_sum {
        for (index, slot) in slots.iter().enumerate().filter(|(_, slot)| has_sum(slot)) {
            values[index] = dependent(slots, &slot.shape, at(index), values)?;
        }
    }
    Ok(())
}

/// Reads what can be read without the rest of its scope.
#[inline]
fn independent(shape: &'static Shape, at: Region) -> Result<Value> {
    Ok(match shape {
        Shape::Number(number) | Shape::Total(number) => Value::Number(at.number(number)),
        Shape::Array(of, len) => elements(of, at, *len)?,
        Shape::Struct(fields, _) => structure(fields, at)?,
        Shape::Null if !at.pointer().is_null() => {
            return Err(Error::invalid("a pointer that the sandbox cannot follow is not null"));
        }
        Shape::Cell { to, read, .. } => pointee(to, at, *read)?,
        Shape::String { .. } if !at.pointer().is_null() => {
            // SAFETY: the table has a pointer to a string here.
            Value::Input(unsafe { at.follow_string() })
        }
        Shape::Context { .. } => Value::HostAddress(at.pointer().expose_provenance()),
        _ => Value::Absent,
    })
}

#[inline]
fn dependent(slots: &[Slot], shape: &'static Shape, at: Region, scope: &[Value]) -> Result<Value> {
    Ok(match shape {
        Shape::Cursor(it) => Value::Transfer(Box::new(cursor(it, at, slots, scope)?)),
        Shape::Input { size, len, .. } if !at.pointer().is_null() => {
            Value::Input(array(at, len.bytes(*size, scope, &[])?)?)
        }
        Shape::Rows(rows) if !at.pointer().is_null() => {
            let (before, after) = rows.extent(scope)?;
            // SAFETY: the C function requires rows of this extent around the pointer.
            let region = unsafe { Region::new(at.pointer().wrapping_sub(before), before + after) };
            Value::Rows(Box::new(RowsArgument { all: Value::Input(region), before, guest: 0 }))
        }
        Shape::Output { size, len, .. } => {
            let region = array(at, len.bytes(*size, scope, &[])?)?;
            Value::Transfer(Box::new(Transfer { region, ..Transfer::default() }))
        }
        Shape::Elements { of, len, ends } if !at.pointer().is_null() => {
            let value = if *ends {
                terminated(of, at, len)?
            } else {
                let region = array(at, len.bytes(of.size, scope, &[])?)?;
                elements(of, region, region.len() / of.size)?
            };
            // Elements are only input, so nothing is written back to a region.
            Value::Pointee(Box::new(Pointee { to: of, region: Region::default(), guest: 0, value }))
        }
        // Without a tag that calls for it, the pointer may not even be initialised.
        Shape::Tagged(cases) => match cases.iter().find(|(tag, _)| tag.holds(scope)) {
            Some((_, to)) => pointee(to, at, true)?,
            None => Value::Absent,
        },
        Shape::Callback(table) if !at.pointer().is_null() => {
            let context = table.context.map(|slot| match scope[slot] {
                Value::HostAddress(address) => address,
                _ => 0,
            });
            let address = at.pointer().expose_provenance();
            Value::Callback(CallerFunction { table, address, context })
        }
        _ => Value::Absent,
    })
}

fn cursor(cursor: &Cursor, at: Region, slots: &[Slot], scope: &[Value]) -> Result<Transfer> {
    let unused = Transfer { total: total_of(cursor, slots, scope), ..Transfer::default() };
    // The pointer of a cursor that is not in use may be stale.
    if !cursor.active {
        return Ok(unused);
    }
    let position = match cursor.counts {
        Counts::Position(slot) => scope[slot].count(),
        _ => Some(0),
    };
    match (scope[cursor.len].count(), position) {
        (Some(len), Some(position)) if position <= len => {
            Ok(Transfer { region: array(at, len)?.after(position), position, ..unused })
        }
        _ => Err(Error::invalid("a cursor lies outside its buffer")),
    }
}

/// The array behind the pointer at `at`. `len` is what the table computes from the caller's numbers.
fn array(at: Region, len: usize) -> Result<Region> {
    if at.pointer().is_null() && len > 0 {
        return Err(Error::invalid("an array with a length is null"));
    }
    // SAFETY: the C function requires an array of this many bytes here.
    Ok(unsafe { at.follow(len) })
}

fn pointee(to: &'static Type, at: Region, read: bool) -> Result<Value> {
    // SAFETY: the table has a pointer to this type here.
    let region = unsafe { at.follow(to.size) };
    if region.is_null() {
        return Ok(Value::Null);
    }
    let value = if read { independent(&to.shape, region)? } else { Value::Absent };
    Ok(Value::Pointee(Box::new(Pointee { to, region, guest: 0, value })))
}

fn elements(of: &'static Type, at: Region, len: usize) -> Result<Value> {
    let items = (0..len).map(|index| independent(&of.shape, at.after(index * of.size)));
    items.collect::<Result<_>>().map(Value::Items)
}

/// The elements behind the pointer at `at`, up to the first for which `is_last` holds.
fn terminated(of: &'static Type, at: Region, is_last: &Expr) -> Result<Value> {
    let mut items = Vec::new();
    for offset in (0..MAX_ELEMENTS).map(|index| index * of.size) {
        // SAFETY: no earlier element was the last, so the array has one more.
        let element = unsafe { at.follow(offset + of.size) }.after(offset);
        let item = items.push_mut(independent(&of.shape, element)?);
        if is_last.for_check(item.items(), &[])?.is_some_and(|it| it != 0) {
            return Ok(Value::Items(items));
        }
    }
    Err(Error::invalid("an array lacks its last element"))
}
