//! Writes a call's outcome to the caller, and only where the table marks output.

use super::host::{self, Place};
use super::table::{Counts, Function, Owner, Shape, Slot, Usage};
use super::value::Value;

/// Writes values that `lift` has checked. `made` is the caller's pointer for a new handle.
pub(super) fn results(function: &Function, values: &mut [Value], result: Place, made: usize) {
    let Some((returned, arguments)) = values.split_last_mut() else { return };
    for (slot, value) in function.params().iter().zip(arguments) {
        pointee(&slot.shape, value, made);
    }
    store(function.result(), returned, result, made);
}

#[inline]
fn pointee(shape: &Shape, value: &mut Value, made: usize) {
    match (shape, value) {
        (Shape::Cell { write: true, to, .. }, Value::Cell(cell)) => {
            store(&to.shape, &mut cell.value, cell.host, made);
        }
        (Shape::Handle { fields, usage, .. }, Value::Handle(it)) if *usage != Usage::Read => {
            store(&Shape::Struct(fields, 0), &mut it.fields, it.host, made);
        }
        _ => {}
    }
}

fn store(shape: &Shape, value: &mut Value, at: Place, made: usize) {
    match (shape, &mut *value) {
        (Shape::Number(number) | Shape::Total(number), Value::Number(value)) => {
            at.set_number(number, *value);
        }
        (Shape::Struct(fields, _), Value::Items(values)) => {
            for (field, value) in fields.iter().zip(values) {
                match (&field.shape, &*value) {
                    (Shape::Buffer { .. }, Value::Absent) => {
                        at.at(field.at).set_pointer(host::empty())
                    }
                    (shape, _) => store(shape, value, at.at(field.at), made),
                }
            }
        }
        (Shape::Array(of, _), Value::Items(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                store(&of.shape, item, at.at(index * of.size), made);
            }
        }
        (Shape::Cursor(cursor), Value::Span(span)) => {
            if cursor.active && matches!(cursor.counts, Counts::Down) {
                at.set_pointer(span.next().address());
            }
        }
        (Shape::NewHandle, _) => at.set_pointer(made),
        (Shape::Cleared | Shape::Buffer { .. } | Shape::Text { .. }, _) => {
            at.set_pointer(match std::mem::take(value) {
                Value::Block(block) => block.leak(),
                Value::Pointer(address) => address,
                _ => 0,
            });
        }
        _ => pointee(shape, value, made),
    }
}

/// For a caller that cannot be told that its arrays have not been filled.
pub(super) fn zero_outputs(function: &Function, values: &[Value]) {
    for (slot, value) in function.slots.iter().zip(values) {
        if let (Shape::Output { written: None, .. }, Value::Span(span)) = (&slot.shape, value) {
            span.host.set_bytes(&vec![0; span.len]);
        }
    }
}

/// The outcome of a call that no guest has answered: no progress, and blank output.
pub(super) struct Blank {
    pub result: i128,
    /// A string that says what went wrong, or 0 if the call is to count as a success.
    pub message: usize,
    pub made: usize,
}

impl Blank {
    pub fn write(&self, function: &Function, args: &[Place], result: Place) {
        for (slot, at) in function.params().iter().zip(args) {
            match slot.shape {
                Shape::Cursor(cursor) if matches!(cursor.counts, Counts::Used) => {
                    if let Shape::Cell { to, .. } = function.slots[cursor.len].shape {
                        self.through(args[cursor.len], |at| self.fill(&to.shape, at));
                    }
                }
                Shape::Cell { to, read: false, .. } => {
                    self.through(*at, |at| self.fill(&to.shape, at))
                }
                Shape::Handle { fields, usage: Usage::Init, .. } => {
                    self.through(*at, |at| self.fill(&Shape::Struct(fields, 0), at));
                }
                Shape::Handle { fields, usage: Usage::Change, .. } if self.message != 0 => {
                    self.through(*at, |at| self.mark(fields, at));
                }
                _ => {}
            }
        }
        match function.result() {
            Shape::Number(number) => result.set_number(number, self.result),
            shape => self.fill(shape, result),
        }
    }

    fn through(&self, pointer: Place, write: impl FnMut(Place)) {
        Some(pointer.follow()).filter(|at| !at.is_null()).into_iter().for_each(write);
    }

    /// Initialises something that the caller may not have.
    fn fill(&self, shape: &Shape, at: Place) {
        match shape {
            Shape::Number(number) | Shape::Total(number) => {
                let fault = number.fault.filter(|_| self.message != 0);
                at.set_number(number, fault.unwrap_or(number.blank()));
            }
            Shape::Struct(fields, _) => {
                for field in *fields {
                    match field.shape {
                        Shape::Buffer { .. } => at.at(field.at).set_pointer(host::empty()),
                        _ => self.fill(&field.shape, at.at(field.at)),
                    }
                }
            }
            Shape::Array(of, len) => {
                (0..*len).for_each(|n| self.fill(&of.shape, at.at(n * of.size)))
            }
            Shape::NewHandle => at.set_pointer(self.made),
            Shape::Text { owner: Owner::Caller { .. }, .. } => at.set_pointer(0),
            Shape::Text { .. } => at.set_pointer(self.message),
            Shape::Cleared | Shape::Buffer { .. } => at.set_pointer(0),
            _ => {}
        }
    }

    /// Sets the fields of a struct that report an error.
    fn mark(&self, fields: &[Slot], at: Place) {
        let reports = |field: &&Slot| match field.shape {
            Shape::Number(number) => number.fault.is_some(),
            shape => matches!(shape, Shape::Text { owner: Owner::Forever, .. }),
        };
        fields.iter().filter(reports).for_each(|field| self.fill(&field.shape, at.at(field.at)));
    }
}
