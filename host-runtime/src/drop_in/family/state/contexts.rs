//! The caller's pointers that a family keeps.
//!
//! A guest may call any callback or destructor at any time. So a context that has ended takes no
//! calls, no two callbacks of one context run at once, and a destructor waits until none runs.

use std::collections::{BTreeMap, BTreeSet};

use super::{Copy, Destructor, Objects};
use crate::drop_in::family::table::Lasts;
use crate::drop_in::table::Kept;
use crate::{Buffer, Error, Result};

/// Contexts without a size all have the same few addresses below this one.
const FIRST_ALLOCATION: usize = 4096;

/// The name of a context's label, and the bytes of its number or its string.
pub type Tag = (&'static str, Vec<u8>);

pub struct Registered {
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
    pub annexes: BTreeMap<u64, Copy>,
    pub objects: Objects,
    /// The guest's room for the bytes that a callback has returned.
    pub returned: Option<Buffer>,
}

#[derive(Default)]
pub struct Contexts {
    last: u64,
    /// At most so many last until they are expired.
    expiring: usize,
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
        self.expiring += usize::from(context.lasts == Lasts::Expiry);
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

    /// Notes that a callback starts.
    pub fn start(&mut self, number: u64, root: usize) -> Result<()> {
        let address = self.usable(number, root)?.address;
        let is_same = |it: &Running| it.number == number || is_same_allocation(it.address, address);
        if self.running.iter().any(is_same) {
            return Err(Error::invalid("a callback was called while its context was in use"));
        }
        self.running.push(Running { number, address, root, object: None });
        Ok(())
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
        if self.live.get(&number).is_some_and(|it| it.lasts == Lasts::Member || it.notifies()) {
            self.end(number);
        }
    }

    /// Ends a context that another takes the place of. Nobody waits for its notification any more.
    pub fn cancel(&mut self, number: u64) {
        self.live.get_mut(&number).into_iter().for_each(Registered::cancel);
        self.end(number);
    }

    /// After a fault, no guest can end the wait for a notification.
    pub fn notify_all(&mut self) {
        self.ended.extend(self.live.extract_if(.., |_, it| it.notifies()));
    }

    /// Ends the contexts that last until a call on this member expires them.
    #[inline]
    pub fn expire(&mut self, token: usize) {
        if self.expiring > 0 {
            let is_it = |_: &u64, it: &mut Registered| {
                it.member == token && it.lasts == Lasts::Expiry && it.is_settled
            };
            self.ended.extend(self.live.extract_if(.., is_it));
            self.expiring = self.live.values().filter(|it| it.lasts == Lasts::Expiry).count();
        }
    }

    /// Ends a context, and those for the same memory that rely on its destructor.
    pub fn end(&mut self, number: u64) {
        let Some(context) = self.live.remove(&number) else { return };
        if context.destructor.is_some() && !context.notifies() {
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
            it.root == token || it.member == token && it.lasts != Lasts::Member
        };
        let first = self.ended.len();
        self.ended.extend(self.live.extract_if(.., depends));
        self.ended[first..].iter_mut().for_each(|it| it.1.cancel());
        self.pins.retain(|it| it.root != token);
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        !self.ended.is_empty()
    }

    /// The contexts of this root whose destructors may run now. Another root's may be bound to the
    /// thread that uses that one.
    pub fn take_ended(&mut self, root: usize) -> Vec<Registered> {
        let is_idle = !self.running.iter().any(|it| it.root == root);
        let is_pinned = |pinned| {
            let mut later = self.pins.range(Pin { pinned, root: 0, holder: (0, 0) }..);
            later.next().is_some_and(|it| it.pinned == pinned)
        };
        let ready = self.ended.extract_if(.., |(number, it)| {
            it.is_settled && (it.notifies() || is_idle && it.root == root && !is_pinned(*number))
        });
        ready.map(|it| it.1).collect()
    }
}

impl Registered {
    fn notifies(&self) -> bool {
        self.destructor.as_ref().is_some_and(|it| it.is_notification)
    }

    fn cancel(&mut self) {
        self.destructor.take_if(|it| it.is_notification);
    }
}

fn is_same_allocation(one: usize, other: usize) -> bool {
    one == other && one >= FIRST_ALLOCATION
}
