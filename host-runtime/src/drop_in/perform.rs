//! One call of a C function in an instance that has been chosen.

use std::sync::Arc;

use super::door::Welcome;
use super::handle::{Handle, Placed};
use super::home::{Home, Scratch};
use super::host::Block;
use super::journal;
use super::lift::{self, Lifting, Progress};
use super::lower::Lowering;
use super::table::{Function, Shape};
use super::value::{Kept, Value};
use crate::entry::as_one_call;
use crate::instance::MAX_PARAMS;
use crate::module::own_export;
use crate::poison::lock;
use crate::{Context, Error, ErrorKind, Result};

/// The least input that is offered in one piece.
const MIN_PIECE: usize = 4 << 10;
const MAX_PIECE: usize = 16 << 20;
/// Unread input of less than this is simply copied again.
const WORTH_KEEPING: usize = 128 << 10;
/// Callers go on for as long as the library asks for more, so it must not ask in vain for ever.
pub(super) const MAX_STALLS: u32 = 1000;

pub(super) struct Site<'a> {
    pub home: &'a Arc<Home>,
    /// The subject, where it is in this instance, and the caller's pointer to it.
    pub handle: Option<&'a Handle>,
    pub placed: Option<&'a Placed>,
    pub subject: usize,
    pub told: &'a [(&'static str, i128)],
}

#[derive(Default)]
pub(super) struct Done {
    pub failed: bool,
    pub tells: Vec<(&'static str, i128)>,
    pub lent: Vec<(Block, bool)>,
}

/// Leaves the checked results in `values`.
pub(super) fn perform(
    cx: &mut Context,
    site: &Site,
    function: &'static Function,
    values: &mut [Value],
) -> Result<Done> {
    let links = journal::link(cx, site, function, values)?;
    let scratch = std::mem::take(&mut *lock(&site.home.scratch));
    let mut call = Call { site, function, scratch, kept: links.kept };
    let outer = site.home.door.set(Welcome::of(function));
    let done = match cx.state().limits.deadline {
        None => call.run(cx, values),
        Some(_) => as_one_call(cx.machine_mut(), |it| call.run(Context::new_mut(it), values)),
    };
    site.home.door.set(outer);
    *lock(&site.home.scratch) = call.scratch;
    let done = done?;
    if let (Some(placed), false) = (site.placed, done.failed) {
        placed.keep(function, values, call.kept);
    }
    links.passing.iter().try_for_each(|replica| replica.free(cx))?;
    Ok(done)
}

struct Call<'a> {
    site: &'a Site<'a>,
    function: &'static Function,
    scratch: Scratch,
    kept: Vec<Kept>,
}

impl Call<'_> {
    /// A step with far more input than room takes little of it, so the input is offered in pieces
    /// that grow for as long as the library takes each whole.
    fn run(&mut self, cx: &mut Context, values: &mut [Value]) -> Result<Done> {
        let pieces = self.function.pieces.filter(|pieces| pieces.when.holds(values));
        let Some(pieces) = pieces else {
            let (done, progress) = self.round(cx, values, usize::MAX)?;
            let unread = progress.unread.filter(|it| it.len >= WORTH_KEEPING && !done.failed);
            self.scratch.unread = unread.map(|unread| (self.function, unread));
            self.count_stall(cx, values, &progress, false)?;
            return Ok(done);
        };
        self.scratch.unread = None;
        let first = self.scratch.appetite.map_or_else(|| room(values), |taken| taken + taken / 2);
        let mut window = first.clamp(MIN_PIECE, MAX_PIECE);
        let (mut done, mut progress) = self.round(cx, values, window)?;
        let (mut consumed, produced) = (progress.consumed, progress.produced);
        while progress.withheld > 0 && progress.unread.is_none() && pieces.wants_more.holds(values)
        {
            let result = values.len() - 1;
            let earlier = values[result].number();
            window = (4 * window).min(MAX_PIECE);
            let next = self.round(cx, values, window).map_err(|error| condemn(cx, error))?;
            progress = next.1;
            consumed += progress.consumed;
            match earlier {
                // To have had nothing more to do is no news of the call as a whole.
                Some(earlier) if progress.blocked && progress.consumed == 0 => {
                    values[result] = Value::Number(earlier);
                }
                _ => done = next.0,
            }
        }
        self.scratch.appetite = progress.unread.map(|_| consumed);
        let asks = progress.unread.is_some() && pieces.wants_more.holds(values);
        self.count_stall(cx, values, &Progress { consumed, produced, ..progress }, asks)?;
        Ok(done)
    }

    /// `asks` is whether the library has asked for more input than it has taken.
    fn count_stall(
        &mut self,
        cx: &mut Context,
        values: &[Value],
        progress: &Progress,
        asks: bool,
    ) -> Result<()> {
        if progress.consumed + progress.produced > 0 {
            self.scratch.stalls = 0;
        } else if !progress.blocked
            && (asks || self.function.retried.is_some_and(|it| it.holds(values)))
        {
            self.scratch.stalls += 1;
            if self.scratch.stalls > MAX_STALLS {
                return Err(condemn(
                    cx,
                    Error::invalid("it is called again and again, and does nothing"),
                ));
            }
        }
        Ok(())
    }

    fn round(
        &mut self,
        cx: &mut Context,
        values: &mut [Value],
        window: usize,
    ) -> Result<(Done, Progress)> {
        let Self { site, function, .. } = *self;
        let unread = self.scratch.unread.take().filter(|(last, _)| last.is(function));
        self.scratch.next = 0;
        let mut lowering = Lowering {
            cx,
            site,
            scratch: &mut self.scratch,
            window,
            unread: unread.map(|(_, unread)| unread),
            refreshed: 0,
            kept: std::mem::take(&mut self.kept),
            passing: Vec::new(),
        };
        let (mut args, mut count) = ([0; MAX_PARAMS], 0);
        if let Shape::Struct(_, size) = function.result() {
            (args[0], count) = (lowering.zeroed(*size)?, 1);
        }
        lowering.spans(function.params(), values)?;
        for (slot, value) in function.params().iter().zip(&mut *values) {
            args[count] = lowering.argument(&slot.shape, value)?;
            count += 1;
        }
        let Lowering { refreshed, kept, passing, .. } = lowering;
        self.kept = kept;

        let bits = cx.machine_mut().call(own_export(function.export), &args[..count])?;
        drop(passing);
        let returned = if count > function.params().len() { args[0] } else { bits };
        self.answer(cx, values, returned, refreshed).map_err(|error| condemn(cx, error))
    }

    /// `returned` is the result, or its address if it is a struct.
    fn answer(
        &self,
        cx: &mut Context,
        values: &mut [Value],
        returned: u64,
        refreshed: usize,
    ) -> Result<(Done, Progress)> {
        let Self { site, function, .. } = *self;
        let last = values.len() - 1;
        for (slot, value) in function.params().iter().zip(&mut *values) {
            lift::pointee(cx, &slot.shape, value)?;
        }
        match function.result() {
            shape @ Shape::Struct(..) => lift::load(cx, shape, returned, &mut values[last])?,
            shape => lift::scalar(shape, returned, &mut values[last]),
        }
        let code = values[last].number().unwrap_or(0);
        let is_valid = !matches!(function.result(), Shape::Number(it) if !it.allows(code));
        if !is_valid || !function.codes.is_empty() && !function.codes.contains(&code) {
            return Err(Error::invalid(format_args!("it returned the unknown code {code}")));
        }
        if function.ensures.is_some_and(|it| it.value(values, &[]) == Some(0)) {
            return Err(Error::invalid("it gave a result that its recipe rules out"));
        }
        let is_null =
            matches!(function.result(), Shape::NewHandle | Shape::Buffer { .. }) && code == 0;
        let failed = is_null || function.failed.is_some_and(|failed| failed.holds(values));

        let tells = if failed { Vec::new() } else { self.tells(values)? };
        let (told, progress, result) = (site.told, Progress::default(), &function.slots[last]);
        let mut lifting =
            Lifting { cx, failed, result, told, refreshed, progress, made: None, lent: vec![] };
        lifting.scope(function.slots, values)?;
        if let (Some(placed), Some(address)) = (site.placed, lifting.made) {
            placed.set_address(address);
        }
        Ok((Done { failed, tells, lent: lifting.lent }, lifting.progress))
    }

    /// What a call that has not failed tells, if that agrees with what has been told before.
    fn tells(&self, values: &[Value]) -> Result<Vec<(&'static str, i128)>> {
        let tells = self.function.tells.iter();
        let tells: Vec<_> =
            tells.filter_map(|(name, it)| Some((*name, it.value(values, &[])?))).collect();
        for (name, now) in &tells {
            if let Some((_, then)) = self.site.told.iter().find(|it| it.0 == *name && it.1 != *now)
            {
                return Err(Error::invalid(format_args!(
                    "its {name} was {then}, and is now {now}"
                )));
            }
        }
        Ok(tells)
    }
}

/// The room that a call has for output.
fn room(values: &[Value]) -> usize {
    // The input is the larger of the two wherever the answer matters.
    let spans = values.iter().flat_map(|value| value.items().iter().chain([value]));
    let lengths = spans.filter_map(|value| match value {
        Value::Span(span) => Some(span.len),
        _ => None,
    });
    lengths.min().unwrap_or(0)
}

/// Ends the instance: the guest has run, and the caller will not learn what it did.
fn condemn(cx: &mut Context, error: Error) -> Error {
    match error.kind() {
        ErrorKind::Fault => error,
        _ => cx.state_mut().corrupt(format_args!("the library cannot be believed: {error}")),
    }
}
