//! Writes a checked answer to the caller, and only where the table marks output.

use std::mem::take;
use std::slice::from_mut;

use super::Checked;
use crate::drop_in::caller::{Region, Value, empty_array};
use crate::drop_in::table::{Counts, Shape, Usage};
use crate::{Context, Error, Result};

impl Checked {
    /// Copies the output arrays, which must happen before the guest is called again.
    #[inline]
    pub(super) fn deliver_arrays(&mut self, cx: &Context) -> Result<()> {
        arrays(cx, &mut self.values)
    }

    /// Writes the numbers and pointers. `token` is that of a new handle.
    pub fn deliver(mut self, result: Region, token: usize) -> Result<()> {
        // These copies would be freed while the caller points to them.
        if !self.lent.is_empty() {
            return Err(Error::invalid("the handle is null"));
        }
        let (params, failed) = (self.function.params(), self.failed());
        for (slot, value) in params.iter().zip(&mut self.values) {
            if !(failed && slot.shape.is_left_by_failure()) {
                pointee(&slot.shape, value, token);
            }
        }
        store(self.function.result(), &mut self.values[params.len()], result, token);
        Ok(())
    }
}

fn arrays(cx: &Context, values: &mut [Value]) -> Result<()> {
    for value in values {
        match value {
            Value::Pointee(it) => arrays(cx, from_mut(&mut it.value))?,
            Value::Handle(it) => arrays(cx, from_mut(&mut it.fields))?,
            Value::Items(items) => arrays(cx, items)?,
            Value::Transfer(array) if !array.pending.is_empty() => {
                let part = take(&mut array.pending);
                array.region.after(part.start).write(cx.view_at(array.guest, part.len())?);
            }
            _ => {}
        }
    }
    Ok(())
}

#[inline]
fn pointee(shape: &Shape, value: &mut Value, token: usize) {
    match (shape, value) {
        (Shape::Cell { write: true, .. }, Value::Pointee(it)) => {
            store(&it.to.shape, &mut it.value, it.region, token);
        }
        (Shape::Handle { fields, usage, .. }, Value::Handle(it)) if *usage != Usage::Read => {
            store(&Shape::Struct(fields, 0), &mut it.fields, it.region, token);
        }
        _ => {}
    }
}

pub(super) fn store(shape: &Shape, value: &mut Value, at: Region, token: usize) {
    match (shape, &mut *value) {
        (Shape::Number(number) | Shape::Total(number), Value::Number(value)) => {
            at.set_number(number, *value);
        }
        (Shape::Struct(fields, _), Value::Items(values)) => {
            for (field, value) in fields.iter().zip(values) {
                let at = at.after(field.at);
                match (&field.shape, &*value) {
                    (Shape::Buffer { .. }, Value::Absent) => at.set_pointer(empty_array()),
                    (shape, _) => store(shape, value, at, token),
                }
            }
        }
        (Shape::Array(of, _), Value::Items(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                store(&of.shape, item, at.after(index * of.size), token);
            }
        }
        (Shape::Cursor(cursor), Value::Transfer(array)) => {
            if cursor.active && matches!(cursor.counts, Counts::Down) {
                at.set_pointer(array.region.after(array.done).address());
            }
        }
        (Shape::Rows(_), Value::Null) => at.set_pointer(0),
        (Shape::NewHandle, _) => at.set_pointer(token),
        (Shape::Cleared | Shape::Buffer { .. } | Shape::Boxed(..) | Shape::Text { .. }, _) => {
            at.set_pointer(match take(value) {
                Value::Block(block) => block.leak(),
                Value::HostAddress(address) => address,
                _ => 0,
            });
        }
        _ => pointee(shape, value, token),
    }
}
