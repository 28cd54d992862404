//! What a shim tells its caller when no guest has answered.

use super::Reporter;
use super::replay::recording;
use super::stalls::MAX_STALLS;
use crate::Error;
use crate::drop_in::caller::{Blank, Frame, Value, static_message};
use crate::drop_in::instances::Library;
use crate::drop_in::objects::{Handle, Life};
use crate::drop_in::table::{Function, Shape, Slot, Usage};

/// Answers one call in the library's place.
pub(crate) struct Fallback<'a> {
    pub library: &'a Library,
    pub frame: Frame<'a>,
}

impl Fallback<'_> {
    /// Answers a call on a handle that has no instance. A setting is deferred if the handle has yet
    /// to start, or if its caller is going to take the answer for a success.
    pub fn miss(&self, handle: &Handle, error: &Error) {
        let function = self.frame.function();
        let is_noticed = fault_code(function).is_some_and(|code| means_failure(function, code));
        let is_deferred = matches!(handle.state().life(), Life::Deferred);
        let can_wait = function.setting.is_some() && (is_deferred || !is_noticed);
        if let Some(call) = can_wait.then(|| recording(&self.frame)).flatten() {
            handle.state().journal.record(Some(call));
            return self.succeed(0);
        }
        // A handle must not go on after a change that its caller wrongly believes was made.
        let changes = matches!(function.subject(), Some((.., Usage::Change)));
        if changes && !is_noticed && function.restarts.is_none() {
            let _old = handle.replace_life(&mut handle.state(), Life::Dead, false);
        }
        self.fail(error);
        let Some(awaited) = function.awaited else { return };
        let mut state = handle.state();
        state.misses = state.misses.saturating_add(1);
        if state.misses > MAX_STALLS {
            drop(state);
            self.reporter().panic(error, "Its caller keeps ignoring the error.");
            self.answer(awaited, 0);
        }
    }

    /// Fails in the function's own way, or panics if it has none.
    pub fn fail(&self, error: &Error) {
        let function = self.frame.function();
        let answers = |slot: &Slot| {
            matches!(slot.shape, Shape::Output { .. } | Shape::Cell { write: true, .. })
        };
        let would_mislead = match function.result() {
            Shape::Number(_) | Shape::Struct(..) => true,
            Shape::Void => function.params().iter().any(answers),
            _ => false,
        };
        let code = function
            .no_memory
            .filter(|_| Reporter::is_shortage(error))
            .or_else(|| fault_code(function));
        // This caller cannot be told that its arrays have not been filled.
        if would_mislead && !code.is_some_and(|code| means_failure(function, code)) {
            self.frame.zero_outputs(&self.frame.capture_unresolved().unwrap_or_default());
        }
        let result = code.or(function.codes.first().copied()).unwrap_or(0);
        Blank { result, message: static_message(error), token: 0 }.write(&self.frame);
        if would_mislead && code.is_none() {
            self.reporter()
                .panic(error, "It has no result that its caller would take for an error.");
        }
    }

    /// Reports a success with blank output. `token` is that of a new handle.
    pub fn succeed(&self, token: usize) {
        let function = self.frame.function();
        let success = codes(function).find(|code| !means_failure(function, *code));
        self.answer(success.unwrap_or(0), token);
    }

    /// Gives this result, with blank output.
    pub fn answer(&self, result: i128, token: usize) {
        Blank { result, message: 0, token }.write(&self.frame);
    }

    pub fn report(&self, error: &Error) {
        self.reporter().report(error);
    }

    fn reporter(&self) -> Reporter<'_> {
        Reporter { library: self.library, function: self.frame.function().name }
    }
}

/// The result that stands for a fault.
fn fault_code(function: &Function) -> Option<i128> {
    let failure = || codes(function).find(|code| means_failure(function, *code));
    function.fault.or_else(failure).filter(|_| !function.panics)
}

/// Results that the function can have.
fn codes(function: &Function) -> impl Iterator<Item = i128> {
    let valid = match function.result() {
        Shape::Number(number) => number.valid,
        _ => &[],
    };
    let known = [function.codes, valid].into_iter().find(|it| !it.is_empty());
    known.unwrap_or(&[0, -1, 1]).iter().copied()
}

fn means_failure(function: &Function, code: i128) -> bool {
    let code = match function.result() {
        Shape::Number(number) => number.decode(code as u64),
        _ => code,
    };
    let mut values: Vec<_> = function.params().iter().map(|_| Value::Absent).collect();
    values.push(Value::Number(code));
    function.failed.is_some_and(|failed| failed.holds(&values))
}
