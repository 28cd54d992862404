//! Stores a handle's constructor and settings, in a form that outlives their calls.

use std::sync::Arc;

use crate::drop_in::caller::{
    Argument, HandleArgument, Pointee, Region, RowsArgument, Stream, Value,
};
use crate::drop_in::table::{Function, Operand, Shape, Slot, Word};

#[derive(Default)]
pub(crate) struct Journal {
    pub calls: Vec<Arc<RecordedCall>>,
    /// Goes up with every change, so that a copy of the object can be known to be out of date.
    pub version: u64,
    /// Some constructor or setting is not among the calls.
    pub has_gaps: bool,
}

pub(crate) struct RecordedCall {
    pub function: &'static Function,
    values: Vec<Value>,
}

/// Two calls have the same key if the later one replaces the earlier.
#[derive(PartialEq)]
pub(super) struct SettingKey(usize, Vec<i128>);

impl Journal {
    /// Adds a constructor or a setting. `None` stands for one that cannot be recorded.
    pub fn record(&mut self, call: Option<Arc<RecordedCall>>) {
        self.version += 1;
        let Some(call) = call else { return self.has_gaps = true };
        self.calls.retain(|old| !old.function.is(call.function) || old.key() != call.key());
        self.calls.push(call);
    }
}

impl RecordedCall {
    /// Whether this is a flat call of `function` that has only these numbers and this subject.
    pub fn is_call(&self, function: &Function, args: &[Argument], stream: Option<Stream>) -> bool {
        let has_field = |(index, field): (usize, &Value)| {
            stream.is_some_and(|it| it.number(index).is_none_or(|it| Some(it) == field.number()))
        };
        let is_same = |(value, arg): (&Value, &Argument)| match (value, arg.word) {
            (Value::Handle(_), _) => value.items().iter().enumerate().all(has_field),
            (Value::Number(then), Word::Number(now)) => *then == now,
            _ => false,
        };
        self.function.is(function) && self.values.iter().zip(args).all(is_same)
    }

    /// `None` for a call that gives the caller output, or takes its callbacks.
    pub fn new(function: &'static Function, values: &[Value]) -> Option<Arc<Self>> {
        Some(Arc::new(Self { function, values: detach_all(function.slots, values)? }))
    }

    /// A fresh copy of the arguments.
    pub fn values(&self) -> Vec<Value> {
        detach_all(self.function.slots, &self.values).unwrap_or_default()
    }

    fn key(&self) -> SettingKey {
        SettingKey::of(self.function, &self.values)
    }
}

impl SettingKey {
    pub fn of(function: &'static Function, values: &[Value]) -> Self {
        let per = function.setting.map_or(&[][..], |setting| setting.per);
        let numbers = per.iter().filter_map(|slot| values[*slot].number());
        Self(std::ptr::from_ref(function).addr(), numbers.collect())
    }
}

fn detach_all(slots: &[Slot], values: &[Value]) -> Option<Vec<Value>> {
    slots.iter().zip(values).map(|(slot, value)| detach(&slot.shape, value)).collect()
}

/// A copy that holds no region of the caller's.
fn detach(shape: &Shape, value: &Value) -> Option<Value> {
    let (region, guest) = (Region::default(), 0);
    Some(match (shape, value) {
        (_, Value::Absent) => Value::Absent,
        (_, Value::Null) => Value::Null,
        (_, Value::Number(number)) => Value::Number(*number),
        (_, Value::HostAddress(address)) => Value::HostAddress(*address),
        (_, Value::Saved(bytes)) => Value::Saved(bytes.clone()),
        (_, Value::Input(_)) => Value::Saved(value.input()?.into()),
        (_, Value::Rows(it)) => Value::Rows(Box::new(RowsArgument {
            all: detach(shape, &it.all)?,
            before: it.before,
            guest,
        })),
        (Shape::Cursor(_), _) => Value::Transfer(Box::default()),
        (Shape::Struct(fields, _), Value::Items(items)) => Value::Items(detach_all(fields, items)?),
        (Shape::Array(of, _) | Shape::Elements { of, .. }, Value::Items(items)) => {
            Value::Items(items.iter().map(|it| detach(&of.shape, it)).collect::<Option<_>>()?)
        }
        (Shape::Cell { write: true, to, .. }, _) if !matches!(to.shape, Shape::NewHandle) => {
            return None;
        }
        (_, Value::Pointee(it)) => {
            let inner = if matches!(shape, Shape::Elements { .. }) { shape } else { &it.to.shape };
            let value = detach(inner, &it.value)?;
            Value::Pointee(Box::new(Pointee { to: it.to, region, guest, value }))
        }
        (Shape::Handle { fields, .. }, Value::Handle(it)) => {
            // The callbacks in a handle's struct come anew with each call.
            let field = |(slot, value): (&Slot, _)| detach(&slot.shape, value).unwrap_or_default();
            let fields = match &it.fields {
                Value::Items(items) => Value::Items(fields.iter().zip(items).map(field).collect()),
                _ => Value::Absent,
            };
            let other = it.other.clone();
            Value::Handle(Box::new(HandleArgument { other, region, fields, guest }))
        }
        _ => return None,
    })
}
