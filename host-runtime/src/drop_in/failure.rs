//! What a shim tells its caller when no guest has answered.

use std::io::Write;

use super::deliver::{self, Blank};
use super::handle::Handle;
use super::perform::MAX_STALLS;
use super::settings::{self, Failure};
use super::shim::Shim;
use super::table::{Function, Shape, Slot, Usage};
use super::text;
use super::value::Value;
use crate::Error;
use crate::rust::fault_of;

impl Shim<'_> {
    /// Answers a call on a handle that has no instance. A setting is put off if the handle has yet
    /// to start, or if its caller is going to take the answer for a success.
    pub fn miss(&self, handle: &Handle, error: &Error) {
        let is_told = self.fault().is_some_and(|code| self.means_failure(code));
        let is_setting = self.function.setting.is_some();
        let can_wait = is_setting && (handle.is_unborn() || !is_told);
        match can_wait.then(|| self.entry()).flatten() {
            Some(entry) => {
                handle.record(Some(entry));
                self.blank(self.success(), 0);
            }
            None => {
                let changes = self.subject().is_some_and(|(.., usage)| usage == Usage::Change);
                if changes && !is_told && self.function.restarts.is_none() {
                    handle.end();
                }
                self.fail(error);
                if let Some(awaited) = self.function.awaited
                    && handle.count_miss() > MAX_STALLS
                {
                    self.panic(error, "Its caller keeps ignoring the error.");
                    self.blank(awaited, 0);
                }
            }
        }
    }

    pub fn fail(&self, error: &Error) {
        let function = self.function;
        let answers = |slot: &Slot| {
            matches!(slot.shape, Shape::Output { .. } | Shape::Cell { write: true, .. })
        };
        let would_mislead = match function.result() {
            Shape::Number(_) | Shape::Struct(..) => true,
            Shape::Void => function.params().iter().any(answers),
            _ => false,
        };
        let result = self.fault().unwrap_or(0);
        let is_mute = would_mislead && self.fault().is_none();
        if is_mute || would_mislead && !self.means_failure(result) {
            deliver::zero_outputs(function, &self.values().unwrap_or_default());
        }
        Blank { result, message: text::of_error(error), made: 0 }.write(
            self.function,
            self.args,
            self.result,
        );
        if is_mute {
            self.panic(error, "It has no error code to return, and its recipe has no `fault`.");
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

    pub fn blank(&self, result: i128, made: usize) {
        Blank { result, message: 0, made }.write(self.function, self.args, self.result);
    }

    fn fault(&self) -> Option<i128> {
        self.function.fault.or_else(|| self.codes().find(|code| self.means_failure(*code)))
    }

    pub fn success(&self) -> i128 {
        self.codes().find(|code| !self.means_failure(*code)).unwrap_or(0)
    }

    /// Results that the function can have.
    fn codes(&self) -> impl Iterator<Item = i128> {
        let Function { codes, .. } = self.function;
        let valid = match self.function.result() {
            Shape::Number(number) => number.valid,
            _ => &[],
        };
        [*codes, valid].into_iter().find(|it| !it.is_empty()).unwrap_or(&[0, -1, 1]).iter().copied()
    }

    fn means_failure(&self, code: i128) -> bool {
        let code = match self.function.result() {
            Shape::Number(number) => number.decode(code as u64),
            _ => code,
        };
        let mut values: Vec<_> = self.function.params().iter().map(|_| Value::Absent).collect();
        values.push(Value::Number(code));
        self.function.failed.is_some_and(|failed| failed.holds(&values))
    }

    fn failure<'a>(&self, error: &'a Error) -> Failure<'a> {
        Failure { krate: self.library.name, function: self.function.name, error }
    }

    pub fn report(&self, error: &Error) {
        settings::report(&self.failure(error));
    }
}
