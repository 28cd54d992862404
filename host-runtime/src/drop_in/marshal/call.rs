//! One call of a C function in an instance that has been chosen.

use super::lower::Lowering;
use super::stack::GuestStack;
use super::{Callbacks, Checked, Scratch, Unchecked};
use crate::drop_in::caller::Value;
use crate::drop_in::table::{Function, Kept, Observed, Shape};
use crate::instance::MAX_PARAMS;
use crate::module::own_export;
use crate::{Context, Error, ErrorKind, Result};

/// Unread input of less than this is simply copied again.
const WORTH_KEEPING: usize = 128 << 10;

pub(crate) struct GuestCall<'a> {
    pub function: &'static Function,
    pub callbacks: &'a dyn Callbacks,
    pub observed: &'a Observed,
    pub scratch: Scratch,
    /// Collects the arguments that the library uses after the call.
    pub kept: Vec<Kept>,
}

impl GuestCall<'_> {
    /// Calls the guest, checks its answer, and copies its output arrays to the caller. With a
    /// `window`, a cursor offers at most that much input.
    pub fn run(
        &mut self,
        cx: &mut Context,
        values: Vec<Value>,
        window: Option<usize>,
    ) -> Result<Checked> {
        let mut stack = GuestStack::new(cx);
        let answer = self.run_above(cx, &mut stack, values, window);
        stack.inspect(|it| it.release(cx));
        answer
    }

    #[inline(always)]
    fn run_above(
        &mut self,
        cx: &mut Context,
        stack: &mut Option<GuestStack>,
        mut values: Vec<Value>,
        window: Option<usize>,
    ) -> Result<Checked> {
        let (function, params) = (self.function, self.function.params());
        let unread = self.scratch.unread.take().filter(|it| it.0.is(function) && window.is_none());
        self.scratch.start_call();
        let mut lowering = Lowering {
            cx,
            call: self,
            stack,
            window: window.unwrap_or(usize::MAX),
            unread: unread.map(|(_, unread)| unread),
            refreshed: 0,
            temporary: Vec::new(),
        };
        // A struct is returned through a pointer that comes before the parameters.
        let (mut args, mut count) = ([0; MAX_PARAMS], 0);
        if let Shape::Struct(_, size) = function.result() {
            (args[0], count) = (lowering.zeroed(*size)?, 1);
        }
        lowering.transfers(params, &mut values)?;
        for (slot, value) in params.iter().zip(&mut values) {
            args[count] = lowering.argument(&slot.shape, value)?;
            count += 1;
        }
        let returns_struct = count > params.len();
        let Lowering { refreshed, temporary, .. } = lowering;

        stack.inspect(|it| it.protect(cx));
        let bits = cx.machine_mut().call(own_export(function.export), &args[..count])?;
        drop(temporary);
        let returned = if returns_struct { args[0] } else { bits };
        let mut unread = None;
        let answer = Unchecked::lift(cx, function, values, returned)
            .and_then(|answer| answer.check(cx, self.observed, refreshed, &mut unread));
        let mut answer = answer.map_err(|error| end_instance(cx, error))?;
        answer.deliver_arrays(cx).map_err(|error| end_instance(cx, error))?;
        if window.is_none() && !answer.failed() {
            self.scratch.unread =
                unread.filter(|it| it.len >= WORTH_KEEPING).map(|it| (function, it));
        }
        Ok(answer)
    }
}

/// Turns `error` into a fault, because the guest has run and the caller will not learn what it did.
pub(crate) fn end_instance(cx: &mut Context, error: Error) -> Error {
    match error.kind() {
        ErrorKind::Fault => error,
        _ => cx.state_mut().corrupt(format_args!("the library cannot be believed: {error}")),
    }
}
