//! What a shim tells its caller when no guest has answered.

use super::{Call, Table};
use crate::Error;
use crate::drop_in::caller::{Block, empty_array, static_message};
use crate::drop_in::family::callbacks;
use crate::drop_in::family::state::Held;
use crate::drop_in::family::structs::flat;
use crate::drop_in::family::table::{Gives, Owner, Pass};
use crate::drop_in::policy::Reporter;

impl<T: Table> Call<'_, T> {
    #[inline(always)]
    pub(super) fn succeed(self) {
        self.give(self.routine().success.unwrap_or(0), None);
    }

    /// Gives this result, with blank output.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn give(self, result: i128, error: Option<&Error>) {
        each!(at, pass in self.routine(), T => {
            let (region, is_result) = (self.arg(at).region, at == self.routine().last());
            match pass {
                _ if region.is_null() => {}
                Pass::Number(number) => region.set_number(number, result),
                Pass::Struct(it) if it.write && !it.read && it.layout.owned.is_none() => {
                    flat::blank(it.layout, region, error.is_some());
                }
                Pass::Gives(_) if is_result && error.is_none() => region.set_pointer(result as usize),
                Pass::Gives(gives) | Pass::Out { gives, reads: None } => region.set_pointer(match (gives, error) {
                    // A caller that expects a panic does not look for null.
                    (Gives::Text { owner: Owner::Caller(_), .. } | Gives::Array(_, Owner::Caller(_)), Some(_)) if self.routine().panics => {
                        Block::terminated(b"").map_or(0, Block::leak)
                    }
                    (Gives::Text { owner: Owner::Caller(_), .. }, _) => 0,
                    (Gives::Text { optional, .. }, Some(error)) if !optional || self.routine().panics => static_message(error),
                    (Gives::Array(it, owner), _) if !it.optional && !matches!(owner, Owner::Caller(_)) => empty_array(),
                    (Gives::Place(of), _) => self.arg(*of).region.address(),
                    _ => 0,
                }),
                _ => {}
            }
        });
    }
}

impl Call<'_> {
    /// Fails in the function's own way, or panics if it has none.
    #[cold]
    #[inline(never)]
    pub(super) fn fail(self, error: &Error) {
        let (routine, reporter) = (self.routine(), self.reporter());
        reporter.report(error);
        let code = routine.no_memory.filter(|_| Reporter::is_shortage(error)).or(routine.fault);
        self.give(code.or(routine.codes.first().copied()).unwrap_or(0), Some(error));
        if !routine.panics {
            return;
        }
        // This caller cannot be told that its arrays have not been filled.
        for (slot, arg) in routine.slots.iter().zip(self.args) {
            matches!(slot.pass, Pass::Output { written: None, .. })
                .then(|| arg.get().region.zero());
        }
        // In a callback, a panic might abort the process. The call that has made the callback fails.
        let is_nested = self.anchor().and_then(Held::if_nested).is_some();
        let makes = matches!(routine.slots[routine.last()].pass, Pass::Gives(Gives::New(..)));
        if makes || !callbacks::fail_running(is_nested || routine.pure) {
            reporter.panic(error, "It has no result that its caller would take for an error.");
        }
        self.lend_zeros();
    }

    /// Reports an error that the caller must not notice, and then a success.
    #[cold]
    pub(super) fn overlook(self, error: &Error) {
        self.reporter().report(error);
        self.succeed();
    }

    pub(super) fn reporter(self) -> Reporter<'static> {
        Reporter { library: self.families.library, function: self.routine().name }
    }

    /// Gives the caller as many zeros as it has been told that the result has.
    fn lend_zeros(self) -> Option<()> {
        let Pass::Gives(Gives::Measured { measure, .. }) =
            self.routine().slots[self.routine().last()].pass
        else {
            return None;
        };
        let (family, token) = (Held::at(self.anchor()?).ok()?, self.arg(0).bits as usize);
        let len = family.known_length(token, (*measure, self.first_number().unwrap_or(0)))?;
        let address = family
            .state()
            .members
            .any(token)
            .ok()?
            .lasting
            .keep(family.budget.zeros(len + 1).ok()?);
        self.result().region.set_pointer(address);
        Some(())
    }
}
