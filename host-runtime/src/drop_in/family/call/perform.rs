//! Makes one call in a family that has been chosen and locked.

use std::sync::atomic::Ordering::Relaxed;

use super::{Call, MAX_UNROLLED, Table};
use crate::drop_in::caller::{Block, Region};
use crate::drop_in::family::state::{Body, Current, Family};
use crate::drop_in::family::table::{Arg, Callback, Gives, Kind, Layout, Life, Pass, Role, Token};
use crate::drop_in::marshal::{Scratch, end_instance};
use crate::drop_in::table::Kept;
use crate::entry::call_builtin;
use crate::instance::MAX_PARAMS;
use crate::module::{Builtin, own_export};
use crate::{Context, Error, Result};

/// What remains to be known of a call whose answer has been delivered.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// Whether the library reports an error.
    pub failed: bool,
    /// The token of the subject's root, or 0.
    pub root: usize,
    pub made: Option<Made>,
}

/// A new member. One that is shared has no token. `at` is where the caller gets its pointer.
#[derive(Clone, Copy)]
pub(super) struct Made {
    pub kind: &'static Kind,
    pub address: u64,
    pub token: usize,
    pub at: Region,
}

/// The state of one call.
pub(super) struct Work<'a> {
    pub family: &'a Family,
    pub current: Current,
    /// The number of its context, or 0 once that has been settled or if it has none.
    pub context: u64,
    /// The address of the context that it has replaced.
    pub replaced: Option<usize>,
    pub made: Option<Made>,
    pub rest: Option<Box<Rest>>,
}

/// What few calls need.
#[derive(Default)]
pub(super) struct Rest {
    pub scratch: Option<Scratch>,
    /// The arguments that the library keeps with the context, and with a member.
    pub with_context: Vec<Kept>,
    pub with_member: Vec<Kept>,
    /// The caller's and the guest's pointer for each callback. A library may compare two of them.
    pub callbacks: Vec<(usize, &'static Callback, u64)>,
    /// The values of the fields that the call must not change.
    pub fixed: Vec<u64>,
    /// The slot of the caller's struct, and what that had before callbacks changed it.
    pub before: Option<(usize, Block)>,
    /// Each row of output, and where the guest has it.
    pub rows: Vec<(Region, u64)>,
    /// What the guest frees once the answer has been delivered: an export or else C's `free`, a
    /// pointer, and further arguments.
    pub frees: Vec<(Option<u32>, u64, &'static [i64])>,
}

impl Work<'_> {
    pub fn rest(&mut self) -> &mut Rest {
        self.rest.get_or_insert_default()
    }
}

impl<T: Table> Call<'_, T> {
    /// `copies` has the guest's addresses for the slots whose members are in other families.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn perform(self, family: &Family, copies: &[(usize, u64)]) -> Result<Outcome> {
        let current = self.resolve(family, copies)?;
        let context = if self.routine().registers.is_some() {
            self.rolled().register(family, current)
        } else {
            0
        };
        let mut work = Work { family, current, context, replaced: None, made: None, rest: None };
        let (outer, pad) = (family.current.replace(current), family.pad.get());
        let on_demand = self.has_on_demand().then(|| family.on_demand.get());
        let failed = family.enter(
            #[cfg_attr(not(debug_assertions), inline(always))]
            |cx| {
                let failed = self.exchange(cx, &mut work, outer);
                match work.rest.take() {
                    Some(rest) => tidy(
                        cx,
                        (family, work.made.map_or(current.subject, |it| it.token)),
                        *rest,
                        failed,
                    ),
                    None => failed,
                }
            },
        );
        family.current.set(outer);
        family.pad.set(pad);
        on_demand.inspect(|it| family.on_demand.set(*it));
        if self.routine().registers.is_some() {
            self.rolled().settle(&mut work, true);
        }
        if let (Err(_), Some(made)) = (&failed, work.made) {
            family.forget(made.token);
        }
        Ok(Outcome { failed: failed?, root: current.root, made: work.made })
    }

    /// Gives each member among the arguments the guest's address for it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resolve(self, family: &Family, copies: &[(usize, u64)]) -> Result<Current> {
        let (routine, subject) = (self.routine(), self.replayed().unwrap_or(0));
        let mut current = Current { routine: Some(routine), subject, root: subject, pointer: 0 };
        each!(at, pass in routine, T => {
            let (arg, described) = (self.arg(at), self.described_at(at));
            let (kind, token) = match pass {
                _ if self.replayed().is_some() => (None, 0),
                Pass::Member(it) if let Some((layout, _)) = it.init => (Some(it.kind), self.rolled().init(family, at, it.kind, layout)?),
                Pass::Member(it) if it.kind.life == Life::Shared => {
                    if let Some(member) = described {
                        let known = family.replica(member.id());
                        self.set_guest(at, known.map_or_else(|| self.families.replica(family, &member.journal()), Ok)?);
                    }
                    (None, 0)
                }
                Pass::Member(it) if let Some(copy) = copies.iter().find(|it| it.0 == at) => {
                    self.set_guest(at, copy.1);
                    (Some(it.kind), 0)
                }
                Pass::Member(it) => (Some(it.kind), described.map_or(arg.bits as usize, |it| it.token.load(Relaxed))),
                Pass::Out { reads, .. } => (*reads, arg.bits as usize),
                _ => (None, 0),
            };
            let is_subject = routine.subject == Some(at);
            if let Some(kind) = kind && token != 0 {
                let mut state = family.state();
                let member = state.members.get(token, kind)?;
                self.set_guest(at, member.address);
                if is_subject {
                    (current.subject, current.root) = (token, member.root);
                }
            }
            if is_subject {
                current.pointer = arg.region.address();
            }
        });
        Ok(current)
    }

    /// Copies the arguments in, calls the guest and delivers its answer. Says whether that is an error.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn exchange(self, cx: &mut Context, work: &mut Work, outer: Current) -> Result<bool> {
        let (routine, family, subject) = (self.routine(), work.family, work.current.subject);
        self.lower(cx, work, outer)?;
        let result = &routine.slots[routine.last()].pass;
        // What is freed cannot be measured afterwards.
        if let (Role::Free(_), Pass::Gives(Gives::Measured { measure, .. })) =
            (routine.role, result)
        {
            family.measure(cx, (subject, self.arg(0).guest), *measure, self.first_number())?;
        }
        // An argument may have pointed into what ends here.
        if routine.expires {
            let mut state = family.state();
            state.members.expire(subject);
            state.contexts.expire(subject);
        }
        let (mut few, mut many) = ([0; MAX_UNROLLED], [0; MAX_PARAMS]);
        let bits: &mut [u64] = if const { T::UNROLLED == 0 } { &mut many } else { &mut few };
        // A struct is returned through a pointer that comes before the parameters.
        let first = usize::from(matches!(result, Pass::Struct(_)));
        each!(at, _pass in routine, T => match at == routine.last() {
            false => bits[first + at] = self.arg(at).guest,
            true if first == 1 => bits[0] = self.arg(at).guest,
            true => {}
        });
        let mut count = first + routine.last();
        if let Some(declared) = routine.declared {
            (bits[first + declared], count) =
                (self.rolled().lower_rest(cx, work, declared)?, first + declared + 1);
        }
        let returned = cx.machine_mut().call(own_export(routine.export), &bits[..count])?;
        self.args[routine.last()].set(Arg { bits: returned, ..self.result() });
        self.answer(cx, work).map_err(|error| end_instance(cx, error))
    }

    /// Whether the call may offer the guest an input to fetch from.
    #[inline(always)]
    fn has_on_demand(self) -> bool {
        each!(_at, pass in self.routine(), T => if matches!(pass, Pass::Input(it) if it.on_demand) {
            return true;
        });
        self.routine().registers.is_some()
    }
}

impl Call<'_> {
    /// Makes a struct of the caller's a member, with a zeroed twin in the guest.
    fn init(
        self,
        family: &Family,
        at: usize,
        kind: &'static Kind,
        layout: &'static Layout,
    ) -> Result<usize> {
        let (Token::Field(offset), region) = (kind.token, self.arg(at).region) else {
            return Ok(0);
        };
        if region.is_null() {
            return Err(Error::invalid("the struct is null"));
        }
        let twin = family.enter(|cx| cx.alloc::<u8>(layout.size))?;
        let token = family.adopt(kind, twin.ptr().bits(), None)?;
        let body = Body { layout, block: None, mirror: Default::default(), links: Vec::new() };
        let mut state = family.state();
        state.members.any(token)?.body = Some(Box::new(body));
        state.kept.push(Box::new(twin));
        region.after(offset).set_pointer(token);
        Ok(token)
    }
}

/// Gives back what a call has needed. `keeper` is the token of the member that keeps its arguments.
#[inline(never)]
fn tidy(
    cx: &mut Context,
    (family, keeper): (&Family, usize),
    rest: Rest,
    failed: Result<bool>,
) -> Result<bool> {
    rest.scratch.into_iter().for_each(|it| family.instance.keep_scratch(it));
    let failed = failed?;
    if !failed && !rest.with_member.is_empty() {
        family.state().members.any(keeper)?.kept = rest.with_member;
    }
    for (free, pointer, with) in rest.frees {
        let args: Vec<_> = [pointer].into_iter().chain(with.iter().map(|it| *it as u64)).collect();
        match free {
            Some(export) => family.call(cx, export, &args)?,
            None => call_builtin(cx, Builtin::Release, &args)?,
        };
    }
    Ok(failed)
}
