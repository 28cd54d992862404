//! Writes a call's values into an instance. Only numbers and the bytes of inputs go in: no
//! padding, no old contents of an output, and no address of the host's.

use std::sync::atomic::Ordering;

use super::cursor::{self, MAX_ROOM, Span};
use super::home::{Scratch, Unread, allocate};
use super::perform::Site;
use super::table::{Cursor, Shape, Slot};
use super::value::{Kept, Value};
use super::{callback, lift};
use crate::{Context, Result};

/// Of the input that the guest has from the last call, at least this much is copied again.
const REFRESHED: usize = 64 << 10;

pub(super) struct Lowering<'a> {
    pub cx: &'a mut Context,
    pub site: &'a Site<'a>,
    pub scratch: &'a mut Scratch,
    /// The most input that a cursor offers, given the room for output.
    pub window: usize,
    /// What the last call has left of its input.
    pub unread: Option<Unread>,
    /// How much of the cursor's input has been copied for this call.
    pub refreshed: usize,
    /// What the subject keeps, and what lasts for the call.
    pub kept: Vec<Kept>,
    pub passing: Vec<Kept>,
}

impl Lowering<'_> {
    /// The bits of a parameter.
    pub fn argument(&mut self, shape: &'static Shape, value: &mut Value) -> Result<u64> {
        match shape {
            Shape::Struct(_, size) => {
                let at = self.zeroed(*size)?;
                self.store(shape, value, at).map(|()| at)
            }
            _ => Ok(self.bits(shape, value)?.unwrap_or(0)),
        }
    }

    /// Finds room for the arrays among `slots` that are used in part, and sets their lengths.
    pub fn spans(&mut self, slots: &'static [Slot], values: &mut [Value]) -> Result<()> {
        for (index, slot) in slots.iter().enumerate() {
            let Value::Span(span) = &mut values[index] else { continue };
            match slot.shape {
                Shape::Cursor(cursor) if cursor.active => {
                    self.cursor(cursor, span)?;
                    let offered = span.offered;
                    cursor::offer(cursor, offered, values);
                }
                Shape::Output { size, capacity, kept, .. } => {
                    let most = if capacity.is_some() { MAX_ROOM / size * size } else { span.len };
                    let offered = span.len.min(most);
                    self.room(span, offered, kept)?;
                    capacity.into_iter().for_each(|slot| values[slot].set(offered / size));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn zeroed(&mut self, len: usize) -> Result<u64> {
        let at = self.scratch.block(self.cx, len)?;
        self.cx.view_at_mut(at, len)?.fill(0);
        Ok(at)
    }

    fn cursor(&mut self, cursor: &Cursor, span: &mut Span) -> Result<()> {
        let (next, left) = (span.next(), span.len - span.done);
        if cursor.output {
            return self.room(span, left.min(MAX_ROOM), false);
        }
        self.room(span, left.min(self.window), false)?;
        self.refreshed = span.offered;
        // A library that is finishing a stream must be given all the rest of its input each time,
        // and takes a little. `Lifting` compares whatever it takes beyond what is copied now.
        if let Some(unread) = self.unread.filter(|it| (it.host, it.len) == (next, span.offered)) {
            span.guest = unread.guest;
            self.refreshed = span.offered.min(REFRESHED + 2 * unread.last_used);
        }
        let len = self.refreshed;
        self.cx.view_at_mut(span.guest, len)?.copy_from_slice(next.bytes(len));
        Ok(())
    }

    fn room(&mut self, span: &mut Span, len: usize, kept: bool) -> Result<()> {
        span.offered = len;
        span.guest = if span.host.is_null() { 0 } else { self.block(len, kept)? };
        Ok(())
    }

    /// `None` leaves the guest's own value in a field.
    #[inline]
    fn bits(&mut self, shape: &'static Shape, value: &mut Value) -> Result<Option<u64>> {
        let bits = match (shape, value) {
            (Shape::Number(_), Value::Number(value)) => *value as u64,
            (Shape::Idle(_) | Shape::Callback(_), Value::Absent) => 0,
            (Shape::Total(_) | Shape::Text { .. } | Shape::Buffer { .. }, _) => return Ok(None),
            (_, Value::Span(span)) => span.guest,
            (Shape::Handle { fields, .. }, Value::Handle(reference)) => {
                self.fields(fields, &mut reference.fields, reference.guest)?;
                reference.guest
            }
            (Shape::Elements { of, .. }, Value::Cell(cell)) => {
                let len = cell.value.items().len();
                cell.guest = self.zeroed(len.saturating_mul(of.size))?;
                for (item, index) in cell.value.items_mut(len).iter_mut().zip(0..) {
                    self.store(&of.shape, item, cell.guest + index * of.size as u64)?;
                }
                cell.guest
            }
            (_, Value::Cell(cell)) => {
                cell.guest = self.zeroed(cell.to.size)?;
                self.store(&cell.to.shape, &mut cell.value, cell.guest)?;
                cell.guest
            }
            (Shape::Input { kept, .. } | Shape::String { kept }, value) => match value.input() {
                Some(bytes) => self.input(bytes, *kept)?,
                None => return Ok(None),
            },
            (Shape::Callback(table), Value::Callback(function, context)) => {
                let (index, guard) = callback::add(self.cx, self.site, table, *function, *context)?;
                if table.kept { &mut self.kept } else { &mut self.passing }.push(guard);
                index
            }
            (Shape::Context { kept }, Value::Pointer(address)) => {
                if let (true, Some(handle)) = (kept, self.site.handle) {
                    handle.context.store(*address, Ordering::Relaxed);
                }
                (*address != 0).into()
            }
            _ => return Ok(None),
        };
        Ok(Some(bits))
    }

    fn block(&mut self, len: usize, kept: bool) -> Result<u64> {
        if !kept {
            return self.scratch.block(self.cx, len);
        }
        let buffer = allocate(self.cx, len)?;
        let at = buffer.ptr().bits();
        self.kept.push(Box::new(buffer));
        Ok(at)
    }

    fn input(&mut self, bytes: &[u8], kept: bool) -> Result<u64> {
        let at = self.block(bytes.len(), kept)?;
        self.cx.view_at_mut(at, bytes.len())?.copy_from_slice(bytes);
        Ok(at)
    }

    #[inline]
    fn store(&mut self, shape: &'static Shape, value: &mut Value, at: u64) -> Result<()> {
        match (shape, &mut *value) {
            (Shape::Struct(fields, _), _) => self.fields(fields, value, at),
            (Shape::Array(of, _), Value::Items(items)) => {
                let mut items = items.iter_mut().zip(0..);
                items.try_for_each(|(item, index)| {
                    self.store(&of.shape, item, at + index * of.size as u64)
                })
            }
            _ => {
                let Some(bits) = self.bits(shape, value)? else { return Ok(()) };
                match self.cx.view_at_mut(at, lift::width(shape))? {
                    word @ [_, _, _, _, _, _, _, _] => word.copy_from_slice(&bits.to_le_bytes()),
                    word @ [_, _, _, _] => word.copy_from_slice(&(bits as u32).to_le_bytes()),
                    other => other.copy_from_slice(&bits.to_le_bytes()[..other.len()]),
                }
                Ok(())
            }
        }
    }

    fn fields(&mut self, fields: &'static [Slot], value: &mut Value, at: u64) -> Result<()> {
        let Value::Items(values) = value else { return Ok(()) };
        self.spans(fields, values)?;
        let mut fields = fields.iter().zip(values);
        fields.try_for_each(|(field, value)| self.store(&field.shape, value, at + field.at as u64))
    }
}
