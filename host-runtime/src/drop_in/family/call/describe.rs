//! Keeps the journals and the facts of described members.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::perform::{Made, Outcome};
use super::{Call, Table};
use crate::drop_in::caller::Region;
use crate::drop_in::family::described::{Described, Homes, Journal, Recorded, memo};
use crate::drop_in::family::state::{Family, Replica};
use crate::drop_in::family::table::{Arg, Facts, Gives, Kind, Life, Owner, Pass, Routine};
use crate::drop_in::table::Number;
use crate::poison::lock;
use crate::{Error, Result};

impl<T: Table> Call<'_, T> {
    /// Answers the call if its outcome is known from an earlier one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn is_known(self) -> bool {
        if let (Some(fact), Some(subject)) = (self.routine().stable, self.described())
            && let Some(bits) = subject.facts.get(fact)
        {
            self.result().region.set_number(&self.whole_result(), bits.into());
            return true;
        }
        // What a call has left in a shared member's array is in the copy, and perhaps in no replica.
        if let (Pass::Gives(Gives::Array(_, Owner::Subject(_))), Some(subject)) =
            (&self.routine().slots[self.routine().last()].pass, self.described())
            && self.moving().is_none()
            && let Some(address) = lock(&subject.loans)
                .address((self.routine().export, self.first_number().unwrap_or(0)))
        {
            self.result().region.set_pointer(address);
            return true;
        }
        let Some((journal, result)) = self.memo_key().and_then(memo::recall) else {
            return false;
        };
        match (self.routine().setting, self.described()) {
            (Some(_), Some(subject)) => {
                subject.set_journal(journal);
                self.give((result as i64).into(), None);
            }
            _ => {
                let made = Described::new(journal, self.homes().cloned());
                self.result().region.set_pointer(made.into_pointer());
            }
        }
        true
    }

    /// Learns the facts that the routine's formulas need.
    #[inline(always)]
    pub(super) fn ask(self) -> Result<()> {
        for routine in self.routine().asks {
            if routine
                .stable
                .zip(self.described())
                .is_some_and(|(fact, it)| it.facts.get(fact).is_none())
            {
                self.rolled().ask_for(routine)?;
            }
        }
        Ok(())
    }

    /// Notes what a call whose answer has been delivered means for a described member.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn describe(self, family: &Family, outcome: Outcome) -> Result<()> {
        match (outcome.made, self.described()) {
            (Some(made), _) if made.kind.life != Life::Fixed => {
                self.rolled().adopt_described(family, made)
            }
            _ if outcome.failed => Ok(()),
            (_, Some(subject)) if self.routine().setting.is_some() => {
                self.rolled().record(subject, Some(family))
            }
            (_, None) if self.routine().setting.is_some() && self.routine().subject.is_none() => {
                self.rolled().recorded().map(|it| self.families.configure(it))
            }
            (_, Some(subject)) => {
                if let Some(fact) = self.routine().stable {
                    subject.facts.agree(fact, self.result().region.number(&self.whole_result()))?;
                }
                self.tell(&subject.facts)
            }
            (_, None) => Ok(()),
        }
    }

    #[inline(always)]
    fn tell(self, facts: &Facts) -> Result<()> {
        for (fact, formula) in self.routine().tells {
            match self.scope().for_check(Some(*formula))? {
                Some(value) if self.moving().is_some() => facts.set(*fact, value),
                value => value.map_or(Ok(()), |value| facts.agree(*fact, value))?,
            }
        }
        Ok(())
    }

    /// `None` unless the call makes or configures a shared member, from numbers and such members.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn memo_key(self) -> Option<memo::Key> {
        let (routine, is_shared) = (self.routine(), |kind: &Kind| kind.life == Life::Shared);
        let mut key = [std::ptr::from_ref(routine).addr() as u64, 0, 0, 0];
        let is_for_shared = match routine.slots[routine.last()].pass {
            Pass::Gives(Gives::New(kind, _)) => is_shared(kind) && routine.pure,
            _ => routine.setting.is_some() && routine.subject.is_some(),
        };
        if !is_for_shared || routine.last() >= key.len() || !routine.tells.is_empty() {
            return None;
        }
        each!(at, pass in routine, T => match pass {
            _ if at == routine.last() => {}
            Pass::Number(_) => key[at + 1] = self.arg(at).bits,
            Pass::Member(it) if is_shared(it.kind) => key[at + 1] = self.described_at(at)?.id(),
            Pass::Ignored | Pass::Null => {}
            _ => return None,
        });
        Some(key)
    }

    #[inline(always)]
    fn whole_result(self) -> Number {
        Number::new(self.routine().slots[self.routine().last()].size, true)
    }
}

impl Call<'_> {
    #[inline(never)]
    fn ask_for(self, routine: &'static Routine) -> Result<()> {
        let mut result = 0u64;
        Region::with_word(&mut result, |region| {
            let subject = Arg { guest: 0, ..self.arg(self.routine().subject.unwrap_or(0)) };
            let args = [
                Cell::new(subject),
                Cell::new(Arg { region: region.first(routine.slots[1].size), ..Arg::NONE }),
            ];
            Call { table: routine, args: &args, ..self }.call()
        })
    }

    /// Callers ignore the result of a setting. So one that cannot be made now succeeds, and is made
    /// when its member is next replayed.
    #[cold]
    pub(super) fn defer(self, error: &Error) -> Result<()> {
        if let Some(subject) = self.described() {
            self.record(subject, None)?;
            self.evict(subject.token.swap(0, Relaxed));
        }
        self.overlook(error);
        Ok(())
    }

    #[inline(never)]
    fn adopt_described(self, family: &Family, made: Made) -> Result<()> {
        let Made { kind, address, token, at } = made;
        let journal = Journal::new(kind, vec![Arc::new(self.recorded()?)]);
        let is_first = || {
            (kind.life == Life::Shared && !self.routine().pure)
                .then(|| Arc::new(Homes::with(family)))
        };
        let member = Described::new(journal.clone(), self.homes().cloned().or_else(is_first));
        member.token.store(token, Relaxed);
        if let Some(original) = self.described().filter(|it| std::ptr::eq(it.journal().kind, kind))
        {
            member.facts.copy_from(&original.facts);
        }
        self.tell(&member.facts)?;
        if kind.life == Life::Shared {
            family.add_replica(Replica::of(&journal, address))?;
        }
        self.memo_key().inspect(|key| memo::remember(*key, journal, 0));
        at.set_pointer(member.into_pointer());
        Ok(())
    }

    /// Adds a setting to a journal. `family` has the replica that it has been made on.
    #[inline(never)]
    fn record(self, subject: &Described, family: Option<&Family>) -> Result<()> {
        let (old, journal) = (subject.id(), subject.journal().with(self.recorded()?));
        if let Some(family) = family {
            let replicas = &mut family.state().replicas;
            replicas
                .iter_mut()
                .filter(|it| it.id == old)
                .for_each(|it| *it = Replica::of(&journal, it.address));
            self.memo_key()
                .inspect(|key| memo::remember(*key, journal.clone(), self.result().bits));
        }
        subject.set_journal(journal);
        Ok(())
    }

    fn recorded(self) -> Result<Recorded> {
        let is_own = |at| self.routine().setting.is_some() && self.routine().subject == Some(at);
        let other = |at| self.described_at(at).filter(|_| !is_own(at)).map(Described::journal);
        Recorded::new(self.routine(), self.args, other)
    }
}

impl Replica {
    pub(super) fn of(journal: &Arc<Journal>, address: u64) -> Self {
        Self { id: journal.id, journal: Arc::downgrade(journal) as _, kind: journal.kind, address }
    }
}
