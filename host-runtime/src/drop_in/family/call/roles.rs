//! What a shim does for each role of a routine.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use super::perform::Outcome;
use super::{Call, Table};
use crate::drop_in::family::state::{self, Held, Holder, Stamp};
use crate::drop_in::family::structs::owned;
use crate::drop_in::family::table::{Formula, Gives, Life, Pass, Role, Token};
use crate::{Error, Result};

impl<T: Table> Call<'_, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn act(self) -> Result<()> {
        if !self.is_permitted() {
            return Err(Error::invalid("these arguments ask for what a sandbox cannot do"));
        }
        let subject = self.routine().subject.filter(
            #[inline(always)]
            |at| self.arg(*at).bits != 0,
        );
        match (self.routine().role, subject) {
            (Role::Answer(formula), _) => {
                let value = formula(&self.scope())
                    .map_err(|_| Error::invalid("its result has no value"))?;
                self.give(value, None);
            }
            (Role::Recall(export), _) => self.rolled().recall(export),
            (Role::Release, _) => self.rolled().release(),
            (Role::Free(_) | Role::Retain, None) => self.succeed(),
            (Role::Free(_), Some(at)) if self.described().is_some() => {
                if let Some(token) =
                    self.described().map(|it| it.token.load(Relaxed)).filter(|it| *it != 0)
                {
                    self.rolled().evict(token);
                }
                self.succeed();
                self.free_described(at);
            }
            (Role::Free(frees), Some(at)) => return self.rolled().free(at, frees),
            (Role::Retain, Some(at)) => return self.rolled().retain(at),
            (Role::Detach, Some(at)) if self.rolled().detach(at)? => {}
            (Role::Measure { grows }, Some(at)) => return self.measure(at, grows),
            (Role::Interrupt, Some(at)) => return self.rolled().interrupt(at),
            _ => return self.call(),
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn call(self) -> Result<()> {
        if self.is_known() {
            return Ok(());
        }
        let outcome = match self.ask() {
            Ok(()) => self.call_guest(),
            Err(error) => Err(error),
        };
        // The guest has had a copy of each input.
        each!(at, pass in self.routine(), T => if let Pass::Input(input) = pass {
            if let Some(destructor) = self.destructor_of(at) {
                destructor.run();
            }
            if input.taken.is_some_and(#[inline(always)] |it| self.scope().holds(it)) {
                self.rolled().free_taken(at);
            }
        });
        match outcome {
            Err(error) if self.routine().setting.is_some() && self.described().is_some() => {
                self.rolled().defer(&error)
            }
            // What the call should have ended, the guest may still have.
            Err(error)
                if self.routine().expires
                    && let Some(member) = self.moving() =>
            {
                self.rolled().evict(member.token.swap(0, Relaxed));
                Err(error)
            }
            outcome => outcome,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn call_guest(self) -> Result<()> {
        self.measure_arrays()?;
        let mut images = Vec::new();
        let family = self.place(&mut images)?;
        let outcome = match images.is_empty() {
            true => self.perform(&family, &[]),
            false => self.rolled().perform_with_copies(&family, &images),
        };
        let (outcome, root) = match outcome {
            Ok(outcome) => (self.describe(&family, outcome), outcome.root),
            Err(error) => (Err(error), self.rolled().root(&family)),
        };
        leave(family, root, outcome.is_err());
        outcome
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn measure(self, at: usize, grows: bool) -> Result<()> {
        let (token, number) = (self.arg(at).bits as usize, self.first_number());
        let (family, export) = (Held::at(Stamp::of(token as u64))?, self.routine().export);
        let len = match family.known_length(token, (export, number.unwrap_or(0))) {
            Some(known) => Ok(known),
            None => {
                let address = family.state().members.any(token)?.address;
                family.enter(|cx| family.measure(cx, (token, address), export, number))
            }
        };
        let len = if grows { self.rolled().grown(&family, token, len)? } else { len? };
        self.give(len as i128, None);
        Ok(())
    }
}

impl Call<'_> {
    /// Freeing a member works even after a fault.
    #[inline(never)]
    fn free(self, at: usize, frees: Option<Formula>) -> Result<()> {
        let (family, token) = self.owned_subject(at)?;
        let root = self.root(&family);
        let mut outcome = self.measure_arrays().and_then(|()| self.perform(&family, &[]));
        let refuses =
            |it: &Result<Outcome>| it.is_ok() && frees.is_some_and(|it| !self.scope().holds(it));
        // Callers drop their last member whatever the answer, and its files would stay locked.
        if refuses(&outcome) && family.state().members.owned == 1 {
            outcome = Err(family.end("it refused to free its last handle"));
        }
        if !refuses(&outcome) {
            let retained = family.state().members.any(token)?.retained.checked_sub(1);
            match retained {
                Some(fewer) => family.state().members.any(token)?.retained = fewer,
                None => family.forget(token),
            }
            if let Pass::Member(it) = self.routine().slots[at].pass
                && let Token::Field(offset) = it.kind.token
            {
                self.arg(at).region.after(offset).set_pointer(0);
            }
        }
        leave(family, root, outcome.is_err());
        match (outcome, &self.routine().slots[self.routine().last()].pass) {
            (Ok(_), _) => {}
            // Its caller has been told the length of the result, and would read that much.
            (Err(error), Pass::Gives(Gives::Measured { .. })) => return Err(error),
            (Err(error), _) => self.overlook(&error),
        }
        Ok(())
    }

    /// The caller frees the member once more, whatever it is told here.
    #[inline(never)]
    fn retain(self, at: usize) -> Result<()> {
        let (family, token) = self.owned_subject(at)?;
        family.state().members.any(token)?.retained += 1;
        self.perform(&family, &[]).err().inspect(|error| self.overlook(error));
        Ok(())
    }

    fn owned_subject(self, at: usize) -> Result<(Held, usize)> {
        let token = self.arg(at).bits;
        let family = Held::at(Stamp::of(token))?;
        if family.state().members.any(token as usize)?.holder != Holder::Caller {
            return Err(Error::invalid("the handle is only borrowed"));
        }
        Ok((family, token as usize))
    }

    /// A length that is no less than the last one, even after a fault.
    fn grown(self, family: &Held, token: usize, len: Result<usize>) -> Result<usize> {
        let last = family.state().members.any(token)?.longest;
        let shrunk = || family.end("a length has shrunk");
        let len = len.and_then(|len| Some(len).filter(|it| *it >= last).ok_or_else(shrunk));
        let len = len.inspect_err(|error| self.reporter().report(error)).unwrap_or(last);
        family.state().members.any(token)?.longest = len;
        Ok(len)
    }

    fn interrupt(self, at: usize) -> Result<()> {
        state::interrupt(self.arg(at).bits as usize, self.routine().export)?;
        match Held::if_nested(Stamp::of(self.arg(at).bits)) {
            Some(family) => family.enter(|_| Ok(())),
            None => Ok(()),
        }
    }

    /// The result stays zeros if there has been no such setting.
    fn recall(self, export: u32) {
        let Some(journal) = self.described().map(|it| it.journal()) else { return };
        let setting = journal.calls.iter().find(|it| it.routine.export == export);
        setting.inspect(|it| it.recall(1, self.result().region));
    }

    #[inline]
    fn release(self) {
        let region = self.arg(0).region;
        if let (Pass::Struct(it), false) = (&self.routine().slots[0].pass, region.is_null())
            && let Some(owned) = &it.layout.owned
        {
            // SAFETY: C requires a valid struct, and it is cleared next.
            drop(unsafe { owned::take(owned, region) });
            region.zero();
        }
    }

    /// The token of the subject's root, or 0.
    #[inline(never)]
    fn root(self, family: &Held) -> usize {
        let token = self.routine().subject.map_or(0, |at| match self.routine().slots[at].pass {
            Pass::Member(it) if it.kind.life != Life::Fixed => {
                self.described().map_or(0, |it| it.token.load(Relaxed))
            }
            _ => self.arg(at).bits as usize,
        });
        family.state().members.any(token).map_or(0, |it| it.root)
    }
}

/// Unlocks a family, and then runs what has become due: the destructors of this root's contexts, and
/// the rest of a callback's panic.
#[inline(always)]
pub(super) fn leave(family: Held, root: usize, has_failed: bool) {
    #[inline(never)]
    fn slowly(family: Held, root: usize) {
        if !family.instance.is_alive() {
            family.state().contexts.notify_all();
        }
        let (ended, panic) = (family.state().contexts.take_ended(root), family.panic.take());
        drop(family);
        ended.into_iter().filter_map(|it| it.destructor).for_each(|it| it.run());
        if let Some(payload) = panic {
            std::panic::resume_unwind(payload);
        }
    }
    if has_failed || family.state().contexts.has_ended() {
        slowly(family, root);
    }
}
