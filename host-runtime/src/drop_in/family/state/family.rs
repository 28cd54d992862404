//! A family, and the way into its instance.

use std::any::Any;
use std::cell::{Cell, RefCell, RefMut};
use std::convert::Infallible;
use std::sync::{Arc, Weak};

use super::contexts::Contexts;
use super::members::{Holder, Members, Origin};
use super::{Budget, Held, Key, Stamp};
use crate::drop_in::caller::Region;
use crate::drop_in::family::table::{Kind, Layout, Routine};
use crate::drop_in::instances::{CallbackPolicy, Instance};
use crate::drop_in::marshal::end_instance;
use crate::drop_in::table::Kept;
use crate::imports::Interruptions;
use crate::module::own_export;
use crate::{Buffer, Context, Error, Result};

/// The size of the block in which small arguments lie.
const PAD: usize = 16 << 10;
/// How many of the library's static strings a family remembers the copies of.
const KNOWN_TEXTS: usize = 512;

pub struct Family {
    pub stamp: Stamp,
    pub instance: Arc<Instance>,
    pub budget: Budget,
    /// How many members the caller has yet to free, and how many described ones have it as a home.
    /// The family ends with the last of those.
    pub pins: Cell<usize>,
    pub current: Cell<Current>,
    /// The start and the end of what the running calls have left of the block for small arguments.
    pub pad: Cell<(u64, u64)>,
    /// The input that the guest may fetch parts of, and where its room for that is.
    pub on_demand: Cell<(Region, u64)>,
    /// The payload of a callback's panic, while the guest's frames are being left.
    pub panic: Cell<Option<Box<dyn Any + Send>>>,
    pub(super) interruptions: Interruptions,
    state: RefCell<State>,
}

/// The innermost call that is running.
#[derive(Clone, Copy, Default)]
pub struct Current {
    pub routine: Option<&'static Routine>,
    /// The tokens of its subject and of that one's root, and the caller's pointer for the subject.
    pub subject: usize,
    pub root: usize,
    pub pointer: usize,
}

pub struct State {
    pub members: Members,
    pub contexts: Contexts,
    pub replicas: Vec<Replica>,
    /// The guest's pointers to the host's own functions, by their names.
    pub functions: Vec<(&'static str, u64)>,
    /// Structs that own their arrays, and that serve one call after another.
    pub twins: Vec<(&'static Layout, u64)>,
    /// The guest's and the host's addresses of static strings, each at a hash of the former.
    texts: Vec<(u64, usize)>,
    pub kept: Vec<Kept>,
    /// The homes of the copies that are detached from this family.
    pub beside: Option<Arc<dyn Any + Send + Sync>>,
}

/// The guest's object for a described member.
pub struct Replica {
    /// The number of the journal, which is in use for as long as `journal` can be upgraded.
    pub id: u64,
    pub journal: Weak<dyn Any + Send + Sync>,
    pub kind: &'static Kind,
    pub address: u64,
}

impl Family {
    pub fn start(instance: Arc<Instance>) -> Result<Held> {
        let interruptions = Interruptions::default();
        instance.forbid_reuse();
        instance.reentry.replace(CallbackPolicy::ALL);
        let pad: Buffer = instance.enter(|cx| {
            cx.state_mut().extensions.insert(interruptions.clone());
            cx.alloc_unset(PAD)
        })?;
        let pad = pad.into_ptr().bits();
        Held::new(|stamp, serial| {
            let members = Members::new(stamp, serial);
            let (contexts, replicas, functions, twins, texts, kept, beside) = Default::default();
            let state =
                State { members, contexts, replicas, functions, twins, texts, kept, beside }.into();
            let (budget, pins, current, on_demand, panic) = Default::default();
            let pad = Cell::new((pad, pad + PAD as u64));
            Self {
                stamp,
                instance,
                budget,
                pins,
                current,
                pad,
                on_demand,
                panic,
                interruptions,
                state,
            }
        })
    }

    /// The guard must be dropped before the guest or the caller's code runs.
    #[inline(always)]
    pub fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    /// Runs `calls` in the instance, after the calls that other threads have queued.
    #[inline(always)]
    pub fn enter<T>(&self, calls: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        self.in_instance(
            #[inline(always)]
            |cx| {
                while let Some((export, address)) = self.interruptions.take() {
                    cx.machine_mut().call(own_export(export), &[address])?;
                }
                calls(cx)
            },
        )
    }

    /// Makes a call that no routine describes, and in which no callback may run.
    pub fn call(&self, cx: &mut Context, export: u32, args: &[u64]) -> Result<u64> {
        let outer = self.current.take();
        let result = cx.machine_mut().call(own_export(export), args);
        self.current.set(outer);
        result
    }

    /// Ends the instance with a fault, because its guest has said what cannot be.
    pub fn end(&self, why: &str) -> Error {
        let Err(error) =
            self.in_instance(|cx| Err::<Infallible, _>(end_instance(cx, Error::invalid(why))));
        error
    }

    /// Adds a member that the caller must free, and gives its token.
    pub fn adopt(&self, kind: &'static Kind, address: u64, root: Option<usize>) -> Result<usize> {
        let origin = Origin { root, lender: 0, holder: Holder::Caller };
        let token = self.state().members.add(kind, address, origin)?;
        self.pins.update(|it| it + 1);
        if kind.is_interrupted {
            super::places::set_interrupted(token, Some((address, self.interruptions.clone())));
        }
        Ok(token)
    }

    /// Removes a member that the caller has freed, and ends what has lasted as long as it.
    pub fn forget(&self, token: usize) {
        let state = &mut *self.state();
        let owned = state.members.owned;
        state.members.remove(token);
        state.contexts.end_with(token);
        self.pins.update(|it| it - (owned - state.members.owned));
    }

    /// The length that `export` gives for a member, and for `number` if it takes one.
    #[inline]
    pub fn measure(
        &self,
        cx: &mut Context,
        (token, address): (usize, u64),
        export: u32,
        number: Option<i64>,
    ) -> Result<usize> {
        let key = (export, number.unwrap_or(0));
        if let Some(known) = self.known_length(token, key) {
            return Ok(known);
        }
        let args = &[address, key.1 as u64][..1 + usize::from(number.is_some())];
        let len = self.call(cx, export, args)? as i32;
        let len =
            usize::try_from(len).map_err(|_| cx.state_mut().corrupt("a length is negative"))?;
        self.state().members.any(token)?.passing.set_length(key, len);
        Ok(len)
    }

    #[inline(always)]
    pub fn known_length(&self, token: usize, key: Key) -> Option<usize> {
        self.state().members.any(token).ok()?.passing.length(key)
    }

    /// The host's copy of a string that the guest has at `at` for ever.
    #[inline(always)]
    pub fn static_text(&self, cx: &Context, at: u64) -> Result<usize> {
        let known = self.state().texts.get(at as usize % KNOWN_TEXTS).copied();
        known.filter(|it| it.0 == at).map_or_else(|| self.learn_text(cx, at), |it| Ok(it.1))
    }

    #[inline(never)]
    fn learn_text(&self, cx: &Context, at: u64) -> Result<usize> {
        let text = cx.view_str(crate::Ptr::from_bits(at))?;
        let (copy, texts) =
            (super::forever(text.as_bytes(), &self.budget)?, &mut self.state().texts);
        texts.resize(KNOWN_TEXTS, (0, 0));
        texts[at as usize % KNOWN_TEXTS] = (at, copy);
        Ok(copy)
    }
}
