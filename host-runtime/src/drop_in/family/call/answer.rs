//! Checks everything in a guest's answer that a caller would trust, and delivers it.
//!
//! Each part is delivered as soon as it has been checked, and no guest runs before the last is. If
//! a later part fails, the caller gets the blanks of a failed call on top.

#![allow(unsafe_code)]

use super::perform::Work;
use super::{Call, Table, rows};
use crate::drop_in::family::callbacks::Embodied;
use crate::drop_in::family::state::{Budget, Family, Mirror};
use crate::drop_in::family::structs::{Lifter, flat, owned};
use crate::drop_in::family::table::{
    Arg, Facts, Formula, Gives, Holds, Pass, Refresh, Routine, Scope, Struct, Token, Use,
};
use crate::drop_in::table::{Function, Number, bits_of};
use crate::{Context, Error, Ptr, Result};

impl<T: Table> Call<'_, T> {
    /// Says whether the library reports an error.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn answer(self, cx: &mut Context, work: &mut Work) -> Result<bool> {
        let (routine, result) = (self.routine(), &self.routine().slots[self.routine().last()].pass);
        if let Pass::Number(number) = result {
            check_code(routine, number, number.decode(self.result().bits))?;
        }
        let scope = Scope { cx: Some(cx), ..self.scope() };
        match work.rest.as_mut().filter(|_| T::UNROLLED == 0).and_then(|it| it.before.as_mut()) {
            Some((at, before)) => before.with_region(|region| {
                let now = self.args[*at].replace(Arg { region, ..self.arg(*at) });
                let outcome = scope.ensure(routine.ensures);
                self.args[*at].set(now);
                outcome
            })?,
            None => scope.ensure(routine.ensures)?,
        }
        let failed = matches!(result, Pass::Gives(Gives::New(..))) && self.result().bits == 0
            || scope.for_check(routine.failed)?.is_some_and(|it| it != 0);
        if routine.registers.is_some() {
            self.rolled().settle(work, failed);
        }
        // These may ask the guest for more. The routines that have them give nothing else.
        let asked = self.ask_guest(cx, work, failed)?;

        let scope = Scope { cx: Some(cx), ..self.scope() };
        let lifter = Lifter {
            failed,
            owner: (work.current.subject, 0),
            ..Lifter::new(self.families, work.family, cx, scope)
        };
        each!(at, pass in routine, T => {
            let arg = self.arg(at);
            match pass {
                Pass::Number(number) if at == routine.last() => arg.region.set_number(number, number.decode(arg.bits)),
                Pass::Member(it) if arg.guest != 0 && (it.size > 0 || !it.refreshes.is_empty()) => {
                    self.rolled().lift_member(lifter, work, (at, it), asked)?;
                }
                Pass::Rows(it) if it.is_output && !failed => rows::deliver(cx, work, scope.for_check(it.written)?)?,
                _ if arg.region.is_null() => {}
                Pass::Output { size, written, .. } if !failed => {
                    let room = arg.region.len();
                    let len = scope.for_check(*written)?.map_or(room as i128, |it| it.saturating_mul(*size as i128));
                    let len = usize::try_from(len).ok().filter(|len| *len <= room).ok_or_else(|| overrun(len, room))?;
                    arg.region.write(cx.view_at(arg.guest, len)?);
                }
                Pass::Struct(it) if it.write && it.layout.pointers.is_empty() => {
                    let bytes = cx.view_at(arg.guest, it.layout.size)?;
                    match flat::check(it.layout, bytes, scope) {
                        Ok(()) => flat::deliver(it.layout, bytes, arg.region, work.family.stamp),
                        Err(_) if failed => flat::blank(it.layout, arg.region, true),
                        Err(error) => return Err(error),
                    }
                }
                Pass::Struct(it) if it.write => self.rolled().lift_struct(lifter, at, it)?,
                Pass::Out { reads: Some(_), .. } if failed => {}
                Pass::Out { gives, .. } => {
                    let guest = cx.get(Ptr::<u64>::from_bits(arg.guest))?;
                    arg.region.set_pointer(self.translate(lifter, work, (at, gives), guest, asked)?);
                }
                Pass::Gives(gives) => arg.region.set_pointer(self.translate(lifter, work, (at, gives), arg.bits, asked)?),
                _ => {}
            }
        });
        Ok(failed)
    }

    /// The length of a measured result, whether an annex is new, or where the array is that the
    /// call has changed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn ask_guest(self, cx: &mut Context, work: &Work, failed: bool) -> Result<u64> {
        let family = work.family;
        each!(at, pass in self.routine(), T => match pass {
            Pass::Gives(Gives::Measured { measure, .. }) => {
                let subject = (work.current.subject, self.arg(0).guest);
                return Ok(family.measure(cx, subject, *measure, self.first_number())? as u64);
            }
            // The library zeroes new memory, so a mark in its own copy tells that from memory in use.
            Pass::Gives(Gives::Annex(_)) if self.result().bits != 0 => {
                return Ok((std::mem::replace(&mut cx.view_at_mut(self.result().bits, 1)?[0], 1) == 0).into());
            }
            Pass::Member(Use { refreshes: [Refresh::Loan(lender, _)], .. }) if !failed && self.arg(at).guest != 0 => {
                if let Some(member) = self.described_at(at) {
                    learn_length(cx, family, lender, (&member.facts, self.arg(at).guest))?;
                }
                return family.call(cx, lender.export, &[self.arg(at).guest]);
            }
            _ => {}
        });
        Ok(0)
    }
}

impl Call<'_> {
    #[inline(never)]
    fn lift_struct(self, lifter: Lifter<'_>, at: usize, table: &Struct) -> Result<()> {
        let (layout, arg) = (table.layout, self.arg(at));
        let lift = |lifter: Lifter<'_>, mirror: &mut Mirror| {
            lifter.structure(mirror, (layout, arg.guest), arg.region, None)
        };
        if let Some(owner) = &layout.owned {
            // SAFETY: C requires a valid struct, even of a call that only writes it.
            let mut mirror = unsafe { owned::take(owner, arg.region) }.unwrap_or_default();
            // These copies are the caller's, and may outlive the family in any number.
            let budget = mirror.budget.get_or_insert_with(Budget::default).clone();
            let outcome = lift(Lifter { budget: &budget, is_owned: true, ..lifter }, &mut mirror);
            owned::keep(layout, owner, arg.region, mirror);
            lifter.family.state().twins.extend((!table.read).then_some((layout, arg.guest)));
            return outcome;
        }
        if !table.read {
            arg.region.zero();
        }
        if !layout.pointers.iter().any(|it| matches!(it.1, Holds::Array(_) | Holds::Text)) {
            return lift(lifter, &mut Mirror::default());
        }
        let key = (self.routine().export, self.first_number().unwrap_or(0) << 8 | at as i64);
        self.with_mirror(lifter, self.described(), key, |mirror| lift(lifter, mirror))
    }

    #[inline(never)]
    fn lift_member(
        self,
        lifter: Lifter<'_>,
        work: &mut Work,
        (at, table): (usize, &Use),
        asked: u64,
    ) -> Result<()> {
        let (arg, cx) = (self.arg(at), lifter.cx);
        if let Token::Field(_) = table.kind.token {
            for (index, (offset, len)) in table.fixed.iter().enumerate() {
                if bits_of(cx.view_at(arg.guest + *offset as u64, *len)?)
                    != work.rest().fixed[index]
                {
                    return Err(Error::invalid("it changed a field that its caller relies on"));
                }
            }
            let member =
                Embodied { families: self.families, family: work.family, current: work.current };
            return member.receive(lifter, table.refreshes);
        }
        for refresh in table.refreshes {
            let outcome = match *refresh {
                Refresh::Itself => lifter.refresh(arg.bits as usize),
                Refresh::Member(offset) => lifter.refresh_linked(arg.bits as usize, offset),
                Refresh::Loan(lender, each) if !lifter.failed => {
                    self.refresh_loan(lifter, at, lender, each, asked)
                }
                Refresh::Loan(..) | Refresh::Array(_) => Ok(()),
            };
            // A call that fails may leave its structs half made. The caller keeps the last whole ones.
            outcome.or_else(|error| if lifter.failed { Ok(()) } else { Err(error) })?;
        }
        Ok(())
    }

    /// Copies again what `lender` has lent from the described member in a slot, if it has.
    fn refresh_loan(
        self,
        lifter: Lifter<'_>,
        at: usize,
        lender: &Routine,
        each: Option<(Number, Formula)>,
        guest: u64,
    ) -> Result<()> {
        let (Some(member), Pass::Gives(Gives::Array(array, _))) =
            (self.described_at(at), &lender.slots[lender.last()].pass)
        else {
            return Ok(());
        };
        let lifter =
            Lifter { scope: Scope { facts: Some(&member.facts), ..lifter.scope }, ..lifter };
        self.with_mirror(lifter, Some(member), (lender.export, 0), |mirror| {
            lifter.array(mirror, array, guest, each)
        })
        .map(drop)
    }
}

/// Fails unless the function can have this result.
#[inline(always)]
fn check_code(routine: &Routine, number: &Number, code: i128) -> Result<()> {
    // Unlike `contains`, this becomes a few comparisons.
    let is_known = routine.codes.is_empty() || routine.codes.iter().copied().any(|it| it == code);
    if is_known && number.allows(code) { Ok(()) } else { Err(Function::unknown_code(code)) }
}

#[cold]
fn overrun(len: i128, room: usize) -> Error {
    Error::invalid(format_args!("it wrote {len} bytes into {room}"))
}

/// Asks for the facts that the length of a lender's array depends on, unless they are known.
fn learn_length(
    cx: &mut Context,
    family: &Family,
    lender: &Routine,
    (facts, member): (&Facts, u64),
) -> Result<()> {
    for routine in lender.asks {
        if let Some(fact) = routine.stable.filter(|it| facts.get(*it).is_none()) {
            let bits = family.call(cx, routine.export, &[member])?;
            facts.agree(fact, Number::new(routine.slots[1].size, true).decode(bits))?;
        }
    }
    Ok(())
}
