//! Writes a call's values into an instance. Only numbers and the bytes of inputs go in: no
//! padding, no old contents of an output, and no address of the host's.

use super::scratch::{Unread, allocate};
use super::stack::GuestStack;
use super::{GuestCall, cursor};
use crate::drop_in::caller::{MAX_ROOM, Transfer, Value};
use crate::drop_in::table::{Cursor, Kept, Operand, Shape, Slot};
use crate::{Context, Result};

/// Of the input that the guest has from the last call, at least this much is copied again.
const REFRESHED: usize = 64 << 10;

pub(super) struct Lowering<'a, 'b> {
    pub cx: &'a mut Context,
    pub call: &'a mut GuestCall<'b>,
    pub stack: &'a mut Option<GuestStack>,
    /// The most input that a cursor offers.
    pub window: usize,
    /// What the last call has left of its input.
    pub unread: Option<Unread>,
    /// How much of the cursor's input has been copied for this call.
    pub refreshed: usize,
    /// The callbacks that last only for this call.
    pub temporary: Vec<Kept>,
}

impl Lowering<'_, '_> {
    /// The bits of a parameter.
    pub fn argument(&mut self, shape: &Shape, value: &mut Value) -> Result<u64> {
        match shape {
            Shape::Struct(_, size) => {
                let at = self.zeroed(*size)?;
                self.store(shape, value, at).map(|()| at)
            }
            _ => Ok(self.bits(shape, value)?.unwrap_or(0)),
        }
    }

    /// Finds room for the arrays among `slots` that are used in part, and sets their lengths.
    pub fn transfers(&mut self, slots: &[Slot], values: &mut [Value]) -> Result<()> {
        for (index, slot) in slots.iter().enumerate() {
            let Value::Transfer(array) = &mut values[index] else { continue };
            match slot.shape {
                Shape::Cursor(cursor) if cursor.active => {
                    self.cursor(cursor, array)?;
                    cursor::offer(cursor, array.offered, values);
                }
                Shape::Output { size, capacity, kept, .. } => {
                    let most = if capacity.is_some() { MAX_ROOM / size * size } else { usize::MAX };
                    let offered = array.region.len().min(most);
                    self.room(array, offered, kept)?;
                    capacity.into_iter().for_each(|slot| values[slot].set(offered / size));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn zeroed(&mut self, len: usize) -> Result<u64> {
        let at = self.block(len, false)?;
        self.cx.view_at_mut(at, len)?.fill(0);
        Ok(at)
    }

    fn cursor(&mut self, cursor: &Cursor, array: &mut Transfer) -> Result<()> {
        let rest = array.region.after(array.done);
        if cursor.output {
            return self.room(array, rest.len().min(MAX_ROOM), false);
        }
        self.room(array, rest.len().min(self.window), false)?;
        self.refreshed = array.offered;
        // A library that is finishing a stream must be given all the rest of its input each time,
        // and takes a little. So the guest keeps its copy, and only the start is copied again.
        // `check` compares whatever the guest takes beyond that with the caller's bytes.
        let is_same = |it: &Unread| (it.address, it.len) == (rest.address(), array.offered);
        if let Some(unread) = self.unread.filter(is_same) {
            array.guest = unread.guest;
            self.refreshed = array.offered.min(REFRESHED + 2 * unread.last_used);
        }
        let len = self.refreshed;
        self.cx.view_at_mut(array.guest, len)?.copy_from_slice(rest.bytes(len));
        Ok(())
    }

    fn room(&mut self, array: &mut Transfer, len: usize, kept: bool) -> Result<()> {
        array.offered = len;
        array.guest = if array.region.is_null() { 0 } else { self.block(len, kept)? };
        Ok(())
    }

    /// The bits of a number or a pointer. `None` leaves the guest's own value in a field.
    #[inline]
    fn bits(&mut self, shape: &Shape, value: &mut Value) -> Result<Option<u64>> {
        let bits = match (shape, value) {
            (Shape::Number(_) | Shape::Total(_), Value::Number(value)) => *value as u64,
            (Shape::Idle(_) | Shape::Callback(_), Value::Absent) => 0,
            (Shape::Text { .. } | Shape::Buffer { .. }, _) => return Ok(None),
            (_, Value::Transfer(array)) => array.guest,
            (Shape::Handle { fields, .. }, Value::Handle(handle)) => {
                self.fields(fields, &mut handle.fields, handle.guest)?;
                handle.guest
            }
            (Shape::Elements { of, .. }, Value::Pointee(it)) => {
                let len = it.value.items().len();
                it.guest = self.zeroed(len.saturating_mul(of.size))?;
                self.store(&Shape::Array(of, len), &mut it.value, it.guest)?;
                it.guest
            }
            (_, Value::Pointee(it)) => {
                it.guest = self.zeroed(it.to.size)?;
                self.store(&it.to.shape, &mut it.value, it.guest)?;
                it.guest
            }
            (_, Value::Rows(it)) => {
                let kept = matches!(shape, Shape::Rows(rows) if rows.kept);
                let start = self.bits(&Shape::String { kept }, &mut it.all)?;
                it.guest = start.unwrap_or(0) + it.before as u64;
                it.guest
            }
            (Shape::Input { kept, .. } | Shape::String { kept }, value) => {
                let Some(bytes) = value.input() else { return Ok(None) };
                let at = self.block(bytes.len(), *kept)?;
                self.cx.view_at_mut(at, bytes.len())?.copy_from_slice(bytes);
                at
            }
            (Shape::Callback(table), Value::Callback(function)) => {
                self.stack.inspect(|it| it.protect(self.cx));
                let (index, guard) = self.call.callbacks.add(self.cx, *function)?;
                if table.kept { &mut self.call.kept } else { &mut self.temporary }.push(guard);
                index
            }
            (Shape::Context { kept }, Value::HostAddress(address)) => {
                self.call.callbacks.context(*address, *kept)
            }
            _ => return Ok(None),
        };
        Ok(Some(bits))
    }

    #[inline]
    fn block(&mut self, len: usize, kept: bool) -> Result<u64> {
        let stack = self.stack.as_mut().filter(|_| !kept && len < GuestStack::ROOM);
        if let Some(at) = stack.and_then(|it| it.take(GuestStack::padded(len))) {
            self.call.scratch.skip();
            return Ok(at);
        }
        self.stack.inspect(|it| it.protect(self.cx));
        if !kept {
            return self.call.scratch.block(self.cx, len);
        }
        let buffer = allocate(self.cx, len)?;
        let at = buffer.ptr().bits();
        self.call.kept.push(Box::new(buffer));
        Ok(at)
    }

    #[inline]
    fn store(&mut self, shape: &Shape, value: &mut Value, at: u64) -> Result<()> {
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
                match self.cx.view_at_mut(at, shape.width())? {
                    word @ [_, _, _, _, _, _, _, _] => word.copy_from_slice(&bits.to_le_bytes()),
                    word @ [_, _, _, _] => word.copy_from_slice(&(bits as u32).to_le_bytes()),
                    other => other.copy_from_slice(&bits.to_le_bytes()[..other.len()]),
                }
                Ok(())
            }
        }
    }

    fn fields(&mut self, fields: &[Slot], value: &mut Value, at: u64) -> Result<()> {
        let Value::Items(values) = value else { return Ok(()) };
        self.transfers(fields, values)?;
        let mut fields = fields.iter().zip(values);
        fields.try_for_each(|(field, value)| self.store(&field.shape, value, at + field.at as u64))
    }
}
