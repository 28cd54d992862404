//! Writes the outcome of a call that no guest has answered: no progress, and blank output.

use super::{Frame, Region, Value, empty_array};
use crate::drop_in::table::{Counts, Owner, Shape, Slot, Usage};

/// The values in such an outcome. All of them are the host's own.
pub struct Blank {
    pub result: i128,
    /// A static string that says what went wrong, or 0 if the call is to count as a success.
    pub message: usize,
    /// The token of a new handle.
    pub token: usize,
}

impl Frame<'_> {
    /// Fills with zeros the arrays that the function always writes whole. `values` are the call's.
    pub fn zero_outputs(&self, values: &[Value]) {
        for (slot, value) in self.function.slots.iter().zip(values) {
            if let (Shape::Output { written: None, .. }, Value::Transfer(it)) = (&slot.shape, value)
            {
                it.region.zero();
            }
        }
    }
}

impl Blank {
    pub fn write(&self, frame: &Frame) {
        let params = frame.function.params();
        let through = |slot| Some(frame.pointee(slot)).filter(|at| !at.is_null()).into_iter();
        for (index, slot) in params.iter().enumerate() {
            match slot.shape {
                Shape::Cursor(cursor) if matches!(cursor.counts, Counts::Used) => {
                    if let Shape::Cell { to, .. } = params[cursor.len].shape {
                        through(cursor.len).for_each(|at| self.fill(&to.shape, at));
                    }
                }
                Shape::Cell { to, read: false, .. } => {
                    through(index).for_each(|at| self.fill(&to.shape, at));
                }
                Shape::Handle { fields, usage: Usage::Init, .. } => {
                    through(index).for_each(|at| self.fill_fields(fields, at));
                }
                Shape::Handle { fields, usage: Usage::Change, .. } if self.message != 0 => {
                    through(index).for_each(|at| self.mark_error(fields, at));
                }
                _ => {}
            }
        }
        match frame.function.result() {
            Shape::Number(number) => frame.result.set_number(number, self.result),
            shape => self.fill(shape, frame.result),
        }
    }

    /// Initialises an output, which the caller may have left uninitialised.
    fn fill(&self, shape: &Shape, at: Region) {
        match shape {
            Shape::Number(number) | Shape::Total(number) => {
                let fault = number.fault.filter(|_| self.message != 0);
                at.set_number(number, fault.unwrap_or(number.blank()));
            }
            Shape::Struct(fields, _) => self.fill_fields(fields, at),
            Shape::Array(of, len) => {
                (0..*len).for_each(|index| self.fill(&of.shape, at.after(index * of.size)));
            }
            Shape::NewHandle => at.set_pointer(self.token),
            Shape::Text { owner: Owner::Caller { .. }, .. } => at.set_pointer(0),
            Shape::Text { .. } => at.set_pointer(self.message),
            Shape::Cleared | Shape::Buffer { .. } | Shape::Boxed(..) => at.set_pointer(0),
            _ => {}
        }
    }

    fn fill_fields(&self, fields: &[Slot], at: Region) {
        for field in fields {
            match field.shape {
                Shape::Buffer { .. } => at.after(field.at).set_pointer(empty_array()),
                _ => self.fill(&field.shape, at.after(field.at)),
            }
        }
    }

    /// Sets the fields of a struct that report an error.
    fn mark_error(&self, fields: &[Slot], at: Region) {
        let reports = |field: &&Slot| match field.shape {
            Shape::Number(number) => number.fault.is_some(),
            shape => matches!(shape, Shape::Text { owner: Owner::Forever, .. }),
        };
        fields.iter().filter(reports).for_each(|it| self.fill(&it.shape, at.after(it.at)));
    }
}
