//! Tells the program, or its user, that a call has failed.

use std::io::Write;

use super::limits::Limit;
use crate::Error;
use crate::drop_in::instances::{self, Failure, Library};
use crate::rust::fault_of;

#[derive(Clone, Copy)]
pub(crate) struct Reporter<'a> {
    pub library: &'a Library,
    pub function: &'static str,
}

impl Reporter<'_> {
    /// Whether the cause is a lack of memory or of instances.
    pub fn is_shortage(error: &Error) -> bool {
        matches!(Limit::of(error), Some(Limit::Memory | Limit::Instances))
    }

    /// Tells the program's hook, or else the user if the cause is a limit.
    pub fn report(self, error: &Error) {
        let failure = self.failure(error);
        if !instances::report(&failure) {
            Limit::of(error).inspect(|limit| limit.explain_once(self.library, &failure));
        }
    }

    /// Returns if the thread is unwinding already, where another panic would abort the process.
    pub fn panic(self, error: &Error, why: &str) {
        // The panic hook cannot print a payload that is not text.
        let _ = writeln!(std::io::stderr(), "wasmify: {:#}\n{why}", self.failure(error));
        if !std::thread::panicking() {
            std::panic::panic_any(fault_of(error));
        }
    }

    fn failure(self, error: &Error) -> Failure<'_> {
        Failure { krate: self.library.name, function: self.function, error }
    }
}
