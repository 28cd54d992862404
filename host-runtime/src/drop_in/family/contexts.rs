//! The caller's pointers that a family keeps.
//!
//! A guest may call any callback or destructor at any time. So a context that has ended takes no
//! calls, no two callbacks of one context run at once, and a destructor waits until none runs.

use std::collections::{BTreeMap, BTreeSet};

use super::objects::Objects;
use crate::drop_in::caller::{Block, Destructor};
use crate::drop_in::table::{Kept, Lasts};
use crate::{Error, Result};

/// Contexts without a size all have the same few addresses below this one.
const FIRST_ALLOCATION: usize = 4096;

/// The name of a context's label, and the bytes of its number or its string.
pub(super) type Tag = (&'static str, Vec<u8>);

pub(super) struct Registered {
    pub address: usize,
    pub tag: Tag,
    pub lasts: Lasts,
    /// The tokens of the member that it was given to, and of that one's root.
    pub member: usize,
    pub root: usize,
    pub destructor: Option<Destructor>,
    /// Its callbacks, and the arguments that the library keeps with it.
    pub kept: Vec<Kept>,
    /// The call that has passed it is over, and so it is known whether its destructor is to run.
    pub is_settled: bool,
    /// The caller's own memory for the library's objects, by the guest's address for each.
    pub annexes: BTreeMap<u64, Block>,
    pub objects: Objects,
}

#[derive(Default)]
pub(super) struct Contexts {
    last: u64,
    live: BTreeMap<u64, Registered>,
    /// These wait for their destructors.
    ended: Vec<(u64, Registered)>,
    /// The callbacks that are running, with the innermost last.
    running: Vec<Running>,
    /// An object may keep a context that one of its callbacks has looked up, so the destructor of
    /// that waits for the object's end.
    pins: BTreeSet<Pin>,
}

struct Running {
    number: u64,
    address: usize,
    root: usize,
    /// The twin of the object that it was given.
    object: Option<u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pin {
    pinned: u64,
    root: usize,
    /// The object's context, and its twin.
    holder: (u64, u64),
}

impl Contexts {
    /// Gives its number, which is never 0.
    pub fn add(&mut self, context: Registered) -> u64 {
        self.last += 1;
        self.live.insert(self.last, context);
        self.last
    }

    /// The context with this number, if a call on a member of this root may use it.
    pub fn usable(&self, number: u64, root: usize) -> Result<&Registered> {
        let found = self.live.get(&number).filter(|it| it.root == root);
        found.ok_or_else(|| Error::invalid("it used a context that has ended, or is another's"))
    }

    /// The context with this number, even if it has ended.
    pub fn any(&mut self, number: u64) -> Option<&mut Registered> {
        let ended = self.ended.iter_mut().filter(|it| it.0 == number).map(|it| &mut it.1);
        self.live.get_mut(&number).or(ended.last())
    }

    /// The other context that the one with this number takes the place of.
    pub fn replaced_by(&self, number: u64) -> Option<(u64, usize)> {
        let new = self.live.get(&number).filter(|it| it.lasts == Lasts::Replacement)?;
        let is_like = |it: &Registered| it.member == new.member && it.tag == new.tag;
        let old = self.live.range(..number).find(|(_, it)| is_like(it));
        old.map(|(number, it)| (*number, it.address))
    }

    /// Notes that a callback starts, and gives the address of its context.
    pub fn start(&mut self, number: u64, root: usize) -> Result<usize> {
        let address = self.usable(number, root)?.address;
        let is_same = |it: &Running| it.number == number || is_same_allocation(it.address, address);
        if self.running.iter().any(is_same) {
            return Err(Error::invalid("a callback was called while its context was in use"));
        }
        self.running.push(Running { number, address, root, object: None });
        Ok(address)
    }

    /// Notes the object that the innermost callback is given.
    pub fn note_object(&mut self, twin: u64) {
        self.running.last_mut().into_iter().for_each(|it| it.object = Some(twin));
    }

    /// Notes that the caller has looked up a context.
    pub fn pin(&mut self, pinned: u64) {
        let pins = self
            .running
            .iter()
            .filter_map(|it| Some(Pin { pinned, root: it.root, holder: (it.number, it.object?) }));
        self.pins.extend(pins);
    }

    /// Notes the end of an object.
    pub fn unpin(&mut self, holder: (u64, u64)) {
        self.pins.retain(|it| it.holder != holder);
    }

    pub fn finish(&mut self) {
        self.running.pop();
    }

    /// The guest has called the destructor of a context. It has no say in any other's end.
    pub fn destroy(&mut self, number: u64) {
        if self.live.get(&number).is_some_and(|it| it.lasts == Lasts::Member) {
            self.end(number);
        }
    }

    /// Ends a context, and those for the same memory that rely on its destructor.
    pub fn end(&mut self, number: u64) {
        let Some(context) = self.live.remove(&number) else { return };
        if context.destructor.is_some() {
            let shares = |_: &u64, it: &mut Registered| {
                it.destructor.is_none() && is_same_allocation(it.address, context.address)
            };
            self.ended.extend(self.live.extract_if(.., shares));
        }
        self.ended.push((number, context));
    }

    /// Ends the contexts that last no longer than the member with this token.
    pub fn end_with(&mut self, token: usize) {
        let depends = |_: &u64, it: &mut Registered| {
            it.root == token || it.member == token && it.lasts == Lasts::Replacement
        };
        self.ended.extend(self.live.extract_if(.., depends));
        self.pins.retain(|it| it.root != token);
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        !self.ended.is_empty()
    }

    /// The contexts of this root whose destructors may run now. Another root's may be bound to the
    /// thread that uses that one.
    pub fn take_ended(&mut self, root: usize) -> Vec<Registered> {
        if self.running.iter().any(|it| it.root == root) {
            return Vec::new();
        }
        let is_pinned = |pinned| {
            let mut later = self.pins.range(Pin { pinned, root: 0, holder: (0, 0) }..);
            later.next().is_some_and(|it| it.pinned == pinned)
        };
        let ready = self
            .ended
            .extract_if(.., |it| it.1.is_settled && it.1.root == root && !is_pinned(it.0));
        ready.map(|it| it.1).collect()
    }
}

fn is_same_allocation(one: usize, other: usize) -> bool {
    one == other && one >= FIRST_ALLOCATION
}
