//! One call of a function that takes or gives a member of a family.

use super::callbacks::Registration;
use super::contexts::Registered;
use super::members::Holder;
use super::shared::{Family, Subject};
use super::tokens::family_of;
use super::translate::{Translator, UNLISTED, measure_of, tag};
use crate::drop_in::caller::{Block, Frame, HandlePointer, Value};
use crate::drop_in::instances::Library;
use crate::drop_in::marshal::{Checked, FlatCall, GuestCall, end_instance};
use crate::drop_in::policy::Fallback;
use crate::drop_in::table::{Action, FamilyRules, Kept, Kind, Lasts, Operand, Shape, Translated};
use crate::{Context, Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct FamilyCall<'a> {
    pub library: &'static Library,
    pub frame: Frame<'a>,
    pub rules: &'static FamilyRules,
}

impl FamilyCall<'_> {
    /// The short way for a flat function. `None` means that this call needs the usual way.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn flat<const N: usize>(self) -> Option<Result<()>> {
        let (function, subject) = (self.frame.function(), self.subject()?);
        let call = FlatCall::<N, false>::new(function, self.frame.capture_flat()?, None)?;
        let outcome = family_of(subject.token).and_then(|family| {
            family.enter(
                Some(subject),
                self.rules.expires,
                #[cfg_attr(not(debug_assertions), inline(always))]
                |cx, address| call.run(cx, address, self.frame.result()).transpose(),
            )
        });
        Some(outcome.transpose()?.map(drop))
    }

    /// Gives the caller the answer, or else the function's way of failing. `outcome` is that of the
    /// short way, if the call has gone there.
    pub fn run(self, outcome: Option<Result<()>>) {
        let Err(error) = outcome.unwrap_or_else(|| self.act()) else { return };
        let fallback = self.fallback();
        fallback.report(&error);
        let family = self.subject().and_then(|it| Some((it, family_of(it.token).ok()?)));
        match family.filter(|(_, family)| family.instance.is_reentered()) {
            // A panic might abort the process here. The call that made the callback fails anyway.
            Some((subject, family)) => {
                fallback.fail_quietly(&error);
                self.lend_zeros(&family, subject);
            }
            None => fallback.fail(&error),
        }
    }

    fn act(self) -> Result<()> {
        let (function, subject) = (self.frame.function(), self.subject());
        match (subject, function.action) {
            (None, Action::Free) => self.fallback().succeed(0),
            (Some(subject), Action::Free) => return self.free(subject),
            (Some(subject), _) if self.rules.measures => return self.measure(subject),
            (Some(subject), _) if self.rules.interrupts => return self.interrupt(subject),
            _ => {
                let inputs = 0..function.params().len();
                let mut inputs = inputs
                    .filter(|at| self.rules.registers.as_ref().is_none_or(|it| it.context != *at));
                let destructor = inputs.find_map(|at| self.frame.destructor_of(at));
                let answer = self.perform();
                destructor.into_iter().for_each(|it| it.run());
                return answer?.deliver(self.frame.result(), 0);
            }
        }
        Ok(())
    }

    /// Freeing a member works even after a fault.
    fn free(self, subject: Subject) -> Result<()> {
        let family = family_of(subject.token)?;
        if family.state().members.get(subject.token, subject.kind)?.holder != Holder::Caller {
            return Err(Error::invalid("the handle is only borrowed"));
        }
        let refuses = |it: &Checked| self.rules.frees_if.is_some_and(|is| !is.holds(it.values()));
        let mut answer = self.perform();
        // Callers drop their last member whatever the answer, and its files would stay locked.
        if answer.as_ref().is_ok_and(refuses) && family.state().members.owned == 1 {
            answer = Err(family.end("it refused to free its last handle"));
        }
        if !answer.as_ref().is_ok_and(refuses) {
            let mut state = family.state();
            let root = state.members.get(subject.token, subject.kind)?.root;
            state.members.remove(vec![subject.token]);
            state.contexts.end_with(subject.token);
            if state.members.owned == 0 {
                state.this = None;
            }
            drop(state);
            family.run_destructors(root);
        }
        match answer {
            Ok(answer) => answer.deliver(self.frame.result(), 0),
            // Its caller has been told the length of the result, and would read that much.
            Err(error) if measure_of(self.frame.function().result()).is_some() => Err(error),
            Err(error) => {
                self.fallback().report(&error);
                self.fallback().succeed(0);
                Ok(())
            }
        }
    }

    fn measure(self, subject: Subject) -> Result<()> {
        let (family, number) = (family_of(subject.token)?, self.frame.first_number());
        let export = self.frame.function().export;
        let ask = |cx: &mut Context, at| family.measure(cx, (subject, at), export, number);
        let known = family.known_length(subject, (export, number.unwrap_or(0)));
        let len = known.map_or_else(|| family.enter(Some(subject), false, ask), Ok);
        let len = if self.rules.grows { self.grown(&family, subject, len)? } else { len? };
        self.fallback().answer(len as i128, 0);
        Ok(())
    }

    /// A length that is no less than the last one, even after a fault.
    fn grown(self, family: &Family, subject: Subject, len: Result<usize>) -> Result<usize> {
        let last = family.state().members.get(subject.token, subject.kind)?.longest;
        let len =
            len.and_then(
                |len| if len < last { Err(family.end("a length has shrunk")) } else { Ok(len) },
            );
        let len = len.inspect_err(|error| self.fallback().report(error)).unwrap_or(last);
        family.state().members.get(subject.token, subject.kind)?.longest = len;
        Ok(len)
    }

    fn interrupt(self, subject: Subject) -> Result<()> {
        let family = family_of(subject.token)?;
        let address = family.state().members.get(subject.token, subject.kind)?.address;
        family.interruptions.add(self.frame.function().export, address);
        match family.instance.is_reentered() {
            true => family.enter(Some(subject), false, |_, _| Ok(())),
            false => Ok(()),
        }
    }

    fn perform(self) -> Result<Checked> {
        let (subject, values) = (self.subject(), self.frame.capture_unresolved()?);
        let family = match (subject, &self.rules.opens) {
            (Some(subject), _) => family_of(subject.token)?,
            (None, Some(opens)) => {
                super::opening::family(self.library, self.first_kind()?, opens, &values)?
            }
            (None, None) => Family::new(self.library, self.first_kind()?)?,
        };
        let context = self.register(&family, &values)?;
        let mut is_settled = false;
        let answer = family.enter(subject, self.rules.expires, |cx, address| {
            let subject = subject.map(|it| (it, address));
            let number = self.frame.first_number();
            let mut translator = Translator {
                family: &family,
                frame: self.frame,
                subject,
                number,
                replaced: None,
                peers: Default::default(),
            };
            let (answer, kept) = self.call(cx, &translator, values, context);
            let has_failed = answer.as_ref().map_or(true, Checked::failed);
            (translator.replaced, is_settled) =
                (self.settle(&family, context, has_failed, kept), true);
            let mut answer = answer?;
            translator.answer(cx, &mut answer).map_err(|error| end_instance(cx, error))?;
            Ok(answer)
        });
        if !is_settled {
            self.settle(&family, context, true, Vec::new());
        }
        answer
    }

    /// Gives the answer, and the arguments that the library keeps.
    fn call(
        self,
        cx: &mut Context,
        call: &Translator,
        mut values: Vec<Value>,
        context: u64,
    ) -> (Result<Checked>, Vec<Kept>) {
        let (function, family) = (self.frame.function(), call.family);
        if let Err(error) = self.prepare(cx, call, &mut values) {
            return (Err(error), Vec::new());
        }
        let (callbacks, scratch) = (
            &Registration { family, number: context, installed: Default::default() },
            family.instance.take_scratch(),
        );
        let mut guest = GuestCall { function, callbacks, observed: &[], scratch, kept: Vec::new() };
        let answer = guest.run(cx, values, None);
        family.instance.keep_scratch(guest.scratch);
        (answer, guest.kept)
    }

    /// Gives each member and each destructor among the arguments the guest's value for it.
    fn prepare(self, cx: &mut Context, call: &Translator, values: &mut [Value]) -> Result<()> {
        let (function, family) = (self.frame.function(), call.family);
        let lasts = self.rules.registers.as_ref().map(|it| it.lasts);
        let name = function.params().iter().find_map(|slot| match slot.shape {
            Shape::Translated(Translated::Peer(peer)) => {
                values[peer.name?].input().map(<[u8]>::to_vec)
            }
            _ => None,
        });
        for (at, (slot, value)) in function.params().iter().zip(values).enumerate() {
            match (slot.shape, &mut *value) {
                (Shape::Handle { kind, .. }, Value::Handle(it)) => {
                    let token = HandlePointer { kind, region: it.region }.token();
                    it.guest = family.state().members.get(token, kind)?.address;
                }
                (Shape::Translated(Translated::Peer(peer)), _) => {
                    let token = self.frame.address(at);
                    let own = family.state().members.get(token, peer.kind).map(|it| it.address);
                    *value = Value::GuestAddress(own.or_else(|_| {
                        let (index, line) = family.line_to(cx, peer, token, name.clone())?;
                        call.peers.set(call.peers.take().into_iter().chain([line]).collect());
                        Ok::<_, Error>(index)
                    })?);
                }
                (Shape::Translated(Translated::Destructor { instead, .. }), _) => {
                    *value = Value::GuestAddress(match instead {
                        Some(instead) => *instead as u64,
                        None if lasts == Some(Lasts::Member) => family.destroyer(cx)?,
                        None => 0,
                    });
                }
                _ => {}
            }
        }
        // What is freed cannot be measured afterwards.
        if let (Action::Free, Some(measure), Some(subject)) =
            (function.action, measure_of(function.result()), call.subject)
        {
            family.measure(cx, subject, measure, call.number)?;
        }
        Ok(())
    }

    /// The number of the call's context, or 0 if it has none.
    fn register(self, family: &Family, values: &[Value]) -> Result<u64> {
        let Some(registers) = &self.rules.registers else { return Ok(0) };
        let subject = self.subject().ok_or_else(|| Error::invalid("the handle is null"))?;
        let mut state = family.state();
        let root = state.members.get(subject.token, subject.kind)?.root;
        Ok(state.contexts.add(Registered {
            address: self.frame.address(registers.context),
            tag: tag(registers.label, values),
            lasts: registers.lasts,
            member: subject.token,
            root,
            destructor: self.frame.destructor_of(registers.context),
            kept: Vec::new(),
            is_settled: false,
            annexes: Default::default(),
            objects: Default::default(),
        }))
    }

    /// Decides whether the call's context stays, and gives the address of the one that it replaces.
    fn settle(self, family: &Family, number: u64, failed: bool, kept: Vec<Kept>) -> Option<usize> {
        let registers = self.rules.registers.as_ref()?;
        let contexts = &mut family.state().contexts;
        let old = contexts.replaced_by(number).filter(|_| !failed);
        old.inspect(|(old, _)| contexts.end(*old));
        let context = contexts.any(number)?;
        context.destructor.take_if(|_| failed && !registers.destroyed_on_failure);
        // The guest gets no number for null, and so could never end it.
        let is_empty = context.address == 0 && kept.is_empty();
        (context.kept, context.is_settled) = (kept, true);
        if failed || is_empty || registers.lasts == Lasts::Call {
            contexts.end(number);
        }
        Some(old.map_or(0, |(_, address)| address))
    }

    /// After a failure, gives the caller as many zeros as it has been told that the result has.
    fn lend_zeros(self, family: &Family, subject: Subject) -> Option<()> {
        let measure = measure_of(self.frame.function().result())?;
        let len =
            family.known_length(subject, (measure, self.frame.first_number().unwrap_or(0)))?;
        let zeros =
            |loans: &mut super::loans::Loans| Ok(loans.keep(UNLISTED, Block::zeroed(len + 1)?));
        let address = family.state().members.with_loans(subject.token, false, zeros);
        self.frame.result().set_pointer(address.ok()?);
        Some(())
    }

    /// `None` if the function has none, or the caller has passed null.
    #[inline(always)]
    fn subject(self) -> Option<Subject> {
        let (pointer, _) = self.frame.subject()?;
        Some(Subject { token: pointer.token(), kind: pointer.kind }).filter(|it| it.token != 0)
    }

    /// The kind of the first member that the function takes or makes.
    fn first_kind(self) -> Result<&'static Kind> {
        let mut kinds = self.frame.function().slots.iter().filter_map(|slot| match slot.shape {
            Shape::Handle { kind, .. } => Some(kind),
            ref other => match other.translated()? {
                Translated::Owned(kind) => Some(*kind),
                _ => None,
            },
        });
        kinds.next().ok_or_else(|| Error::invalid("the function has no handle"))
    }

    fn fallback(&self) -> Fallback<'_> {
        Fallback { library: self.library, frame: self.frame }
    }
}
