//! A function that reads only a header or one frame is often given all the rest of a file. Copying
//! that for each frame would take quadratic time. So the function gets a prefix of its input, which
//! grows until its answer no longer depends on the rest.

use std::cell::Cell;

use crate::drop_in::caller::Value;
use crate::drop_in::marshal::{Checked, GuestCall};
use crate::drop_in::table::Prefix;
use crate::{Context, Result};

const FIRST: usize = 512;
const GROWTH: usize = 4;
/// An input up to this size is simply passed whole to a flat function.
pub(crate) const SHORT: usize = 8 << 10;

thread_local! {
    /// Where the input of the thread's last call with output has started and ended.
    static LAST: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

pub(crate) fn run(
    cx: &mut Context,
    call: &mut GuestCall,
    prefix: &Prefix,
    mut values: Vec<Value>,
) -> Result<Checked> {
    let (whole, is_cursor) = match &values[prefix.input] {
        Value::Input(whole) => (*whole, false),
        Value::Transfer(array) => (array.region, true),
        _ => return call.run(cx, values, None),
    };
    let mut len = FIRST;
    // A function with output does real work in each attempt. So it gets a prefix only when its caller
    // is going through one buffer, and the first is twice what the last call has taken.
    let is_output =
        |(at, value): (usize, &Value)| at != prefix.input && matches!(value, Value::Transfer(_));
    if values.iter().enumerate().any(is_output) {
        let (start, end) = (whole.address(), whole.address() + whole.len());
        let (last_start, last_end) = LAST.replace((start, end));
        let is_next = end == last_end && start > last_start;
        len = if is_next { FIRST + 2 * (start - last_start) } else { whole.len() };
    }
    loop {
        len = len.min(whole.len());
        if !is_cursor {
            values[prefix.input] = Value::Input(whole.first(len));
            values[prefix.len].set(len);
        }
        let answer = call.run(cx, values, is_cursor.then_some(len))?;
        if len == whole.len() || prefix.enough.holds(answer.values()) || answer.moved.consumed > 0 {
            return Ok(answer);
        }
        (values, len) = (answer.into_values(), len.saturating_mul(GROWTH));
    }
}
