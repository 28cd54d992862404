//! A function that reads only a header or one frame is often given all the rest of a file. Copying
//! that for each frame would take quadratic time. So the function gets a prefix of its input, which
//! grows until its answer no longer depends on the rest.

use crate::drop_in::caller::Value;
use crate::drop_in::marshal::{Checked, GuestCall};
use crate::drop_in::table::Prefix;
use crate::{Context, Result};

const FIRST: usize = 512;
const GROWTH: usize = 4;

pub(crate) fn run(
    cx: &mut Context,
    call: &mut GuestCall,
    prefix: &Prefix,
    mut values: Vec<Value>,
) -> Result<Checked> {
    let Value::Input(whole) = values[prefix.input] else { return call.run(cx, values, None) };
    let mut len = FIRST.min(whole.len());
    loop {
        values[prefix.input] = Value::Input(whole.first(len));
        values[prefix.len].set(len);
        let answer = call.run(cx, values, None)?;
        if len == whole.len() || prefix.enough.holds(answer.values()) {
            return Ok(answer);
        }
        (values, len) = (answer.into_values(), len.saturating_mul(GROWTH).min(whole.len()));
    }
}
