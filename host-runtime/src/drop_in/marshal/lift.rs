//! Reads the numbers and pointers of the guest's answer into a call's values.

use crate::drop_in::caller::Value;
use crate::drop_in::table::{Function, Shape, Usage, bits_of};
use crate::{Context, Error, Result};

/// What a guest has answered. All that can be done with it is to check it.
pub struct Unchecked {
    pub(super) function: &'static Function,
    pub(super) values: Vec<Value>,
}

impl Unchecked {
    /// `values` have been lowered. `returned` is the result, or its address if it is a struct.
    #[inline]
    pub(super) fn lift(
        cx: &Context,
        function: &'static Function,
        mut values: Vec<Value>,
        returned: u64,
    ) -> Result<Self> {
        for (slot, value) in function.params().iter().zip(&mut values) {
            pointee(cx, &slot.shape, value)?;
        }
        let result = &mut values[function.params().len()];
        match function.result() {
            shape @ Shape::Struct(_, size) => {
                load(cx, shape, cx.view_at(returned, *size)?, result)?
            }
            shape => scalar(shape, returned, result),
        }
        Ok(Self { function, values })
    }
}

/// Takes a number or an address from its bits.
#[inline]
fn scalar(shape: &Shape, bits: u64, value: &mut Value) {
    match (shape, value) {
        (Shape::Number(number) | Shape::Total(number), value) => {
            *value = Value::Number(number.decode(bits));
        }
        (
            Shape::NewHandle | Shape::Buffer { .. } | Shape::Boxed(..) | Shape::Text { .. },
            value,
        ) => {
            *value = Value::GuestAddress(bits);
        }
        (_, Value::Transfer(array)) => array.moved_to = bits,
        // The library has put rows of its own in the place of the caller's.
        (_, value) if matches!(&*value, Value::Rows(it) if it.guest != bits) => {
            *value = Value::Null
        }
        _ => {}
    }
}

/// Reads what the function may have written through a pointer.
fn pointee(cx: &Context, shape: &Shape, value: &mut Value) -> Result<()> {
    match (shape, value) {
        (Shape::Cell { write: true, .. }, Value::Pointee(it)) => {
            load(cx, &it.to.shape, cx.view_at(it.guest, it.to.size)?, &mut it.value)
        }
        (Shape::Handle { kind, fields, usage, .. }, Value::Handle(it)) if *usage != Usage::Read => {
            let Some((size, _)) = kind.object else { return Ok(()) };
            load(cx, &Shape::Struct(fields, size), cx.view_at(it.guest, size)?, &mut it.fields)
        }
        _ => Ok(()),
    }
}

/// Reads the value at the start of `bytes`.
pub(super) fn load(cx: &Context, shape: &Shape, bytes: &[u8], value: &mut Value) -> Result<()> {
    match shape {
        Shape::Struct(fields, _) => {
            let mut fields = fields.iter().zip(value.items_mut(fields.len()));
            fields.try_for_each(|(field, value)| load(cx, &field.shape, &bytes[field.at..], value))
        }
        Shape::Array(of, len) => {
            let mut items = value.items_mut(*len).iter_mut().zip(bytes.chunks(of.size));
            items.try_for_each(|(item, bytes)| load(cx, &of.shape, bytes, item))
        }
        Shape::Ignored | Shape::Null | Shape::Cleared | Shape::Idle(_) => Ok(()),
        _ => {
            let bits = bits_of(&bytes[..shape.width()]);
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
