//! Reads the guest's answer into a call's values, and checks all that a caller would trust.
//!
//! Numbers come first, since they say whether the call has failed and how long its arrays are.

use super::cursor::{self, Span};
use super::home::Unread;
use super::host::{self, Block};
use super::table::{Cursor, Owner, Shape, Slot, Usage, bits_of};
use super::text;
use super::value::Value;
use crate::entry::call_builtin;
use crate::module::{Builtin, own_export};
use crate::{Context, Error, Ptr, Result};

/// What a call has done with its cursors.
#[derive(Default)]
pub(super) struct Progress {
    pub consumed: usize,
    pub produced: usize,
    /// Input that was offered and not taken, and input that has not been offered.
    pub unread: Option<Unread>,
    pub withheld: usize,
    /// Whether the call had no room for output.
    pub blocked: bool,
}

pub(super) struct Lifting<'a> {
    pub cx: &'a mut Context,
    pub failed: bool,
    /// The slot of the function's result.
    pub result: &'static Slot,
    pub told: &'a [(&'static str, i128)],
    /// See [`Lowering::refreshed`](super::lower::Lowering::refreshed).
    pub refreshed: usize,
    pub progress: Progress,
    /// The guest's pointer for a new handle.
    pub made: Option<u64>,
    /// Copies that the subject is to own, each with whether the next call replaces it.
    pub lent: Vec<(Block, bool)>,
}

/// The size of a number or a pointer.
#[inline]
pub(super) fn width(shape: &Shape) -> usize {
    match shape {
        Shape::Number(it) | Shape::Total(it) | Shape::Idle(it) => it.size,
        _ => 8,
    }
}

/// Takes a number or an address from its bits.
#[inline]
pub(super) fn scalar(shape: &Shape, bits: u64, value: &mut Value) {
    match (shape, value) {
        (Shape::Number(number) | Shape::Total(number), value) => {
            *value = Value::Number(number.decode(bits));
        }
        (Shape::NewHandle | Shape::Buffer { .. } | Shape::Text { .. }, value) => {
            *value = Value::Number(bits.into());
        }
        (_, Value::Span(span)) => span.moved_to = bits,
        _ => {}
    }
}

/// Reads what the function may have written through a pointer.
pub(super) fn pointee(cx: &Context, shape: &Shape, value: &mut Value) -> Result<()> {
    match (shape, value) {
        (Shape::Cell { write: true, .. }, Value::Cell(cell)) => {
            load(cx, &cell.to.shape, cell.guest, &mut cell.value)
        }
        (Shape::Handle { fields, usage, .. }, Value::Handle(it)) if *usage != Usage::Read => {
            load(cx, &Shape::Struct(fields, 0), it.guest, &mut it.fields)
        }
        _ => Ok(()),
    }
}

/// `at` is a block that the host has allocated, so no offset in it overflows.
pub(super) fn load(cx: &Context, shape: &Shape, at: u64, value: &mut Value) -> Result<()> {
    match shape {
        Shape::Struct(fields, _) => {
            let mut fields = fields.iter().zip(value.items_mut(fields.len()));
            fields
                .try_for_each(|(field, value)| load(cx, &field.shape, at + field.at as u64, value))
        }
        Shape::Array(of, len) => {
            let mut items = value.items_mut(*len).iter_mut().zip(0..);
            items.try_for_each(|(item, index)| {
                load(cx, &of.shape, at + index * of.size as u64, item)
            })
        }
        Shape::Ignored | Shape::Null | Shape::Cleared | Shape::Idle(_) => Ok(()),
        _ => {
            let bits = bits_of(cx.view_at(at, width(shape))?);
            let before = value.number();
            scalar(shape, bits, value);
            if matches!(shape, Shape::Number(it) if it.fixed)
                && before.is_some_and(|before| Some(before) != value.number())
            {
                return Err(Error::invalid("it changed a field that is its caller's to set"));
            }
            pointee(cx, shape, value)
        }
    }
}

impl Lifting<'_> {
    /// Checks a function's slots or a struct's, and copies out what they point to.
    pub fn scope(&mut self, slots: &'static [Slot], values: &mut [Value]) -> Result<()> {
        for (index, slot) in slots.iter().enumerate() {
            match (&slot.shape, &values[index]) {
                (Shape::Number(number), _) if number.valid.is_empty() => {}
                (Shape::Ignored | Shape::Total(_) | Shape::Input { .. }, _) => {}
                (shape, _) => {
                    let mut value = std::mem::take(&mut values[index]);
                    self.check(shape, &mut value, slots, values)?;
                    values[index] = value;
                }
            }
        }
        Ok(())
    }

    /// The caller's arrays in a struct are read again by the next call, at the length it gives then.
    fn fields(&mut self, fields: &'static [Slot], values: &mut [Value]) -> Result<()> {
        for (field, value) in fields.iter().zip(&*values) {
            if let (Shape::Input { size, len, .. }, Some(input)) = (&field.shape, value.input())
                && len.bytes(*size, values, &[])? > input.len()
            {
                return Err(Error::invalid("it made an array of its caller's longer"));
            }
        }
        self.scope(fields, values)
    }

    fn check(
        &mut self,
        shape: &'static Shape,
        value: &mut Value,
        slots: &[Slot],
        scope: &mut [Value],
    ) -> Result<()> {
        match (shape, &mut *value) {
            (Shape::Number(number), Value::Number(found)) if !number.allows(*found) => {
                if !self.failed {
                    return Err(Error::invalid(format_args!("{found} is no value of its type")));
                }
                *found = number.fault.unwrap_or(number.blank());
            }
            (Shape::Struct(fields, _), Value::Items(values)) => self.fields(fields, values)?,
            (Shape::Array(of, _), Value::Items(items)) => {
                items.iter_mut().try_for_each(|item| self.check(&of.shape, item, slots, scope))?;
            }
            (Shape::Cell { write: true, to, .. }, Value::Cell(cell)) => {
                self.check(&to.shape, &mut cell.value, slots, scope)?;
            }
            (Shape::Handle { fields, usage, .. }, Value::Handle(it)) if *usage != Usage::Read => {
                self.fields(fields, it.fields.items_mut(fields.len()))?;
            }
            (Shape::Cursor(cursor), Value::Span(span)) => {
                if cursor.active {
                    self.cursor(cursor, span, scope)?;
                }
                cursor::settle(cursor, span, slots, scope);
            }
            (Shape::Cursor(cursor), _) => cursor::settle(cursor, &Span::EMPTY, slots, scope),
            (Shape::Output { size, written, .. }, Value::Span(span)) if !self.failed => {
                // A count that the caller has not asked for means that all of it is written.
                let written = written.filter(|count| count.value(scope, &[]).is_some());
                let len = written.map_or(Ok(span.offered), |it| it.bytes(*size, scope, &[]))?;
                if len > span.offered {
                    let room = span.offered;
                    return Err(Error::invalid(format_args!("it wrote {len} bytes into {room}")));
                }
                span.host.set_bytes(self.cx.view_at(span.guest, len)?);
            }
            (Shape::NewHandle, Value::Number(at)) => {
                self.made = Some(*at as u64).filter(|at| *at != 0 && !self.failed);
            }
            // Some callers go by the length, and do not ask whether the call has failed.
            (Shape::Buffer { len, .. }, Value::Number(_)) if self.failed => {
                *value = Value::Absent;
                len.slots(&mut |slot| {
                    if scope[slot].number().is_some() && !std::ptr::eq(&slots[slot], self.result) {
                        scope[slot].set(0);
                    }
                });
            }
            (Shape::Buffer { size, len, owner }, Value::Number(at)) => {
                let at = *at as u64;
                *value = self.buffer(at, len.bytes(*size, scope, self.told)?, owner)?;
            }
            (Shape::Text { optional, owner }, Value::Number(at)) => {
                let at = *at as u64;
                *value = if at == 0 && *optional { Value::Absent } else { self.text(at, owner)? };
            }
            _ => {}
        }
        Ok(())
    }

    fn cursor(&mut self, cursor: &Cursor, span: &mut Span, scope: &[Value]) -> Result<()> {
        let Some(used) = cursor::used(cursor, span, scope) else {
            return Err(Error::invalid("it moved a cursor backwards, or out of its buffer"));
        };
        let (next, guest) = (span.next(), self.cx.view_at(span.guest, used)?);
        span.done += used;
        let progress = &mut self.progress;
        if cursor.output {
            next.set_bytes(guest);
            (progress.produced, progress.blocked) = (used, span.offered == 0);
            return Ok(());
        }
        let fresh = self.refreshed.min(used);
        if guest[fresh..] != next.bytes(used)[fresh..] {
            return Err(Error::invalid("the input changed while its stream was being finished"));
        }
        let (guest, len) = (span.guest + used as u64, span.offered - used);
        progress.consumed = used;
        progress.withheld = span.len - span.done - len;
        progress.unread =
            (len > 0).then_some(Unread { host: span.next(), guest, len, last_used: used });
        Ok(())
    }

    fn buffer(&mut self, at: u64, len: usize, owner: &Owner) -> Result<Value> {
        if at == 0 && len == 0 {
            return Ok(Value::Absent);
        }
        let block = Block::new(self.cx.view_at(at, len)?)?;
        self.own(block, at, owner)
    }

    fn text(&mut self, at: u64, owner: &Owner) -> Result<Value> {
        let text = self.cx.view_c_str(Ptr::from_bits(at))?;
        match owner {
            Owner::Forever => Ok(Value::Pointer(text::forever(text)?)),
            _ => self.own(Block::new(text.to_bytes_with_nul())?, at, owner),
        }
    }

    fn own(&mut self, block: Block, at: u64, owner: &Owner) -> Result<Value> {
        match *owner {
            Owner::Caller { free: None } => {
                call_builtin(self.cx, Builtin::Release, &[at])?;
            }
            Owner::Caller { free: Some(free) } => {
                self.cx.machine_mut().call(own_export(free), &[at])?;
            }
            Owner::Handle { replaced } => {
                let address =
                    if block.bytes().is_empty() { host::empty() } else { block.address() };
                self.lent.push((block, replaced));
                return Ok(Value::Pointer(address));
            }
            Owner::Forever => {}
        }
        Ok(Value::Block(block))
    }
}
