//! What a shim tells its caller when no guest has answered.

use std::io::Write;

use super::limits::Limit;
use super::replay::recording;
use super::stalls::MAX_STALLS;
use crate::Error;
use crate::drop_in::caller::{Blank, Frame, Value, static_message};
use crate::drop_in::instances::{self, Failure, Library};
use crate::drop_in::objects::{Handle, Life};
use crate::drop_in::table::{Function, Shape, Slot, Translated, Usage};
use crate::rust::fault_of;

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
            self.panic(error, "Its caller keeps ignoring the error.");
            self.answer(awaited, 0);
        }
    }

    /// Fails in the function's own way, or panics if it has none.
    pub fn fail(&self, error: &Error) {
        if !self.fail_quietly(error) {
            self.panic(error, "It has no result that its caller would take for an error.");
        }
    }

    /// Gives the function's own failure, and says whether it has one.
    pub fn fail_quietly(&self, error: &Error) -> bool {
        let function = self.frame.function();
        let answers = |slot: &Slot| {
            matches!(slot.shape, Shape::Output { .. } | Shape::Cell { write: true, .. })
        };
        let would_mislead = match function.result() {
            Shape::Number(_) | Shape::Struct(..) => true,
            Shape::Translated(it) => matches!(it, Translated::Measured { .. }),
            Shape::Void => function.params().iter().any(answers),
            _ => false,
        };
        let lacks_memory = matches!(Limit::of(error), Some(Limit::Memory | Limit::Instances));
        let code = function.no_memory.filter(|_| lacks_memory).or_else(|| fault_code(function));
        // This caller cannot be told that its arrays have not been filled.
        if would_mislead && !code.is_some_and(|code| means_failure(function, code)) {
            self.frame.zero_outputs(&self.frame.capture_unresolved().unwrap_or_default());
        }
        let result = code.or(function.codes.first().copied()).unwrap_or(0);
        Blank { result, message: static_message(error), token: 0 }.write(&self.frame);
        !would_mislead || code.is_some()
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

    /// Tells the program's hook, or else the user if the cause is a limit.
    pub fn report(&self, error: &Error) {
        let failure = self.failure(error);
        if !instances::report(&failure) {
            Limit::of(error).inspect(|limit| limit.explain_once(self.library, &failure));
        }
    }

    /// Returns if the thread is unwinding already, where another panic would abort the process.
    fn panic(&self, error: &Error, why: &str) {
        // The panic hook cannot print a payload that is not text.
        let _ = writeln!(std::io::stderr(), "wasmify: {:#}\n{why}", self.failure(error));
        if !std::thread::panicking() {
            std::panic::panic_any(fault_of(error));
        }
    }

    fn failure<'a>(&self, error: &'a Error) -> Failure<'a> {
        Failure { krate: self.library.name, function: self.frame.function().name, error }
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
