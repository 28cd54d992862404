//! A family, and the way into its instance.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};

use super::contexts::Contexts;
use super::loans::{Key, cost};
use super::members::Members;
use super::tokens::Tokens;
use crate::drop_in::instances::{CallbackPolicy, Instance, Library};
use crate::drop_in::marshal::end_instance;
use crate::drop_in::table::{Kept, Kind};
use crate::imports::Interruptions;
use crate::module::own_export;
use crate::poison::lock;
use crate::{Context, Error, Result};

/// The copies for the caller may cost this much, and twice as much as the guest's memory on top.
const FREE_BYTES: usize = 64 << 20;

pub(super) struct Family {
    pub instance: Arc<Instance>,
    pub interruptions: Interruptions,
    state: Mutex<FamilyState>,
}

pub(super) struct FamilyState {
    pub members: Members,
    pub contexts: Contexts,
    /// The root of the running call's subject.
    pub root: usize,
    /// The function that the guest gets for every destructor, once it has needed one.
    pub destroyer: Option<(u64, Kept)>,
    /// The family keeps itself alive while the caller has a member to free.
    pub this: Option<Arc<Family>>,
}

/// The member that a call is made on.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub token: usize,
    pub kind: &'static Kind,
}

impl Family {
    /// `kind` is that of its first member.
    pub fn new(library: &'static Library, kind: &'static Kind) -> Result<Arc<Self>> {
        let (instance, interruptions) = (library.instance_for(kind)?, Interruptions::default());
        instance.forbid_reuse();
        instance.reentry.replace(CallbackPolicy::ALL);
        instance.enter(|cx| {
            cx.state_mut().extensions.insert(interruptions.clone());
            Ok(())
        })?;
        let (members, contexts) = (Members::new(Tokens::new()?), Contexts::default());
        let state = FamilyState { members, contexts, root: 0, destroyer: None, this: None };
        let family = Arc::new(Self { instance, interruptions, state: Mutex::new(state) });
        family.state().members.tokens.lead_to(&family);
        Ok(family)
    }

    /// The guard must be dropped before the guest or the caller's code runs.
    #[inline]
    pub fn state(&self) -> MutexGuard<'_, FamilyState> {
        lock(&self.state)
    }

    /// Runs `calls` in the instance, with the guest's address of the subject, and afterwards the
    /// destructors that have become due. With `expires`, the subject's passing loans end.
    #[inline]
    pub fn enter<T>(
        &self,
        subject: Option<Subject>,
        expires: bool,
        calls: impl FnOnce(&mut Context, u64) -> Result<T>,
    ) -> Result<T> {
        let mut due = None;
        let result = self.instance.enter(|cx| {
            let mut state = self.state();
            let member = subject.map(|it| state.members.get(it.token, it.kind)).transpose()?;
            let (address, root) = member.map_or((0, 0), |it| (it.address, it.root));
            // An argument may point into one of these copies.
            let _expired = subject.filter(|_| expires).map(|it| state.members.expire(it.token));
            let outer = std::mem::replace(&mut state.root, root);
            drop(state);
            let result = self.interrupt(cx).and_then(|()| calls(cx, address));
            let mut state = self.state();
            state.root = outer;
            due = state.contexts.has_ended().then_some(root);
            result
        });
        due.inspect(|root| self.run_destructors(*root));
        result
    }

    #[inline]
    fn interrupt(&self, cx: &mut Context) -> Result<()> {
        while let Some((export, address)) = self.interruptions.take() {
            cx.machine_mut().call(own_export(export), &[address])?;
        }
        Ok(())
    }

    /// Ends the instance with a fault, because its guest has said what cannot be.
    pub fn end(&self, why: &str) -> Error {
        let Err(error) =
            self.instance.enter(|cx| Err::<Infallible, _>(end_instance(cx, Error::invalid(why))));
        error
    }

    #[inline(never)]
    pub fn run_destructors(&self, root: usize) {
        let mut state = self.state();
        let ended = state.contexts.take_ended(root);
        state.members.bytes -=
            ended.iter().flat_map(|it| it.annexes.values()).map(cost).sum::<usize>();
        drop(state);
        ended.into_iter().filter_map(|it| it.destructor).for_each(|it| it.run());
    }

    /// The length that `export` gives for the subject at `address`, and for `number` if it takes one.
    pub fn measure(
        &self,
        cx: &mut Context,
        (subject, address): (Subject, u64),
        export: u32,
        number: Option<i64>,
    ) -> Result<usize> {
        let key = (export, number.unwrap_or(0));
        if let Some(known) = self.known_length(subject, key) {
            return Ok(known);
        }
        let args = &[address, key.1 as u64][..1 + usize::from(number.is_some())];
        let len = cx.machine_mut().call(own_export(export), args)? as i32;
        let len =
            usize::try_from(len).map_err(|_| cx.state_mut().corrupt("a length is negative"))?;
        // A callback may have asked in the meantime, and the first answer holds.
        let mut state = self.state();
        let loans = &mut state.members.get(subject.token, subject.kind)?.passing;
        Ok(loans.length(key).unwrap_or_else(|| loans.lengths.push_mut((key, len)).1))
    }

    #[inline]
    pub fn known_length(&self, subject: Subject, key: Key) -> Option<usize> {
        self.state().members.get(subject.token, subject.kind).ok()?.passing.length(key)
    }
}

impl FamilyState {
    /// Fails unless the host may make another copy of `len` bytes for this guest.
    pub fn check_room(&self, cx: &Context, len: usize) -> Result<()> {
        match self.members.bytes + len <= FREE_BYTES + 2 * cx.machine().memory().0.len() {
            true => Ok(()),
            false => Err(Error::limit("a family holds too many copies for its caller")),
        }
    }
}
