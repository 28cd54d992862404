//! Gives the caller a pointer of the host's for each of the guest's in an answer.

use std::collections::btree_map::Entry;

use super::perform::{Made, Work};
use super::{Call, Table};
use crate::drop_in::caller::Block;
use crate::drop_in::family::described::Described;
use crate::drop_in::family::state::{Holder, Key, Mirror, Registered, forever};
use crate::drop_in::family::structs::Lifter;
use crate::drop_in::family::table::{Array, Gives, Kind, Label, Lasts, Life, Owner, Pass};
use crate::poison::lock;
use crate::{Error, Ptr, Result};

impl<T: Table> Call<'_, T> {
    /// `asked` is what the guest has been asked besides, for a measured array or an annex.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn translate(
        self,
        lifter: Lifter<'_>,
        work: &mut Work,
        (slot, gives): (usize, &Gives),
        guest: u64,
        asked: u64,
    ) -> Result<usize> {
        let (cx, family, number) = (lifter.cx, work.family, self.first_number());
        let key = (self.routine().export, number.unwrap_or(0));
        match *gives {
            Gives::Nothing => Ok(0),
            Gives::Context => self.rolled().own_context(work),
            Gives::Measured { .. } if (guest, asked) == (0, 0) => Ok(0),
            Gives::Measured { measure, free: None } => {
                let (bytes, mut state) = (cx.view_at(guest, asked as usize)?, family.state());
                state.members.any(work.current.subject)?.passing.lend(
                    (cx, &family.budget),
                    (measure, key.1),
                    bytes,
                    false,
                )
            }
            Gives::Measured { free, .. } => {
                hand_over(work, cx.view_at(guest, asked as usize)?, guest, free)
            }
            Gives::Array(array, _) if lifter.failed || guest == 0 && array.optional => Ok(0),
            Gives::Array(array, owner) => {
                self.rolled().array(lifter, work, (array, owner), key, guest)
            }
            Gives::Text { optional: false, .. } if guest == 0 => {
                Err(Error::invalid("a string is null"))
            }
            Gives::Borrowed(_) if guest == 0 && slot < self.routine().last() && !lifter.failed => {
                Err(Error::invalid("a handle is null"))
            }
            Gives::New(..)
                if guest == 0
                    && slot < self.routine().last()
                    && self.needs_member(gives)
                    && !lifter.failed =>
            {
                Err(Error::invalid("a handle is null"))
            }
            _ if guest == 0 => Ok(0),
            Gives::New(kind, variant) => {
                self.rolled().adopt(lifter, work, (slot, kind, variant), guest)
            }
            Gives::Borrowed(kind) => lifter.borrow(kind, guest),
            Gives::Constant(ty) => self.families.lift_constant(ty, guest),
            Gives::Text { owner: Owner::Caller(free), .. } => {
                hand_over(work, cx.view_c_str(Ptr::from_bits(guest))?.to_bytes(), guest, free)
            }
            Gives::Text { owner: Owner::Subject(lasts), .. } => {
                let (text, mut state) =
                    (cx.view_c_str(Ptr::from_bits(guest))?.to_bytes(), family.state());
                let member = state.members.any(work.current.subject)?;
                let loans =
                    if lasts == Lasts::Expiry { &mut member.passing } else { &mut member.lasting };
                loans.lend(
                    (cx, &family.budget),
                    (key.0, number.unwrap_or(slot as i64)),
                    text,
                    lasts == Lasts::Replacement,
                )
            }
            Gives::Text { .. } => family.static_text(cx, guest),
            Gives::Place(of) => lifter.within(
                of,
                guest,
                matches!(self.routine().slots[of].pass, Pass::Input(it) if it.is_string),
            ),
            Gives::Stored(ref label) => self.rolled().stored(work, label, guest),
            Gives::Annex(len) => annex(
                lifter,
                work,
                guest,
                usize::try_from(self.arg(len).bits as i64).unwrap_or(0),
                asked != 0,
            ),
        }
    }

    /// Whether a caller follows the pointer for a new member without looking for null.
    #[inline(always)]
    fn needs_member(self, gives: &Gives) -> bool {
        matches!(gives, Gives::New(kind, _) if !kind.variants.is_empty())
    }
}

impl Call<'_> {
    #[inline(never)]
    fn adopt(
        self,
        lifter: Lifter<'_>,
        work: &mut Work,
        (slot, kind, variant): (usize, &'static Kind, Option<usize>),
        address: u64,
    ) -> Result<usize> {
        let (family, current) = (work.family, work.current);
        // Only a root is made by a call that fails, so that its caller can ask what went wrong.
        if lifter.failed && (current.subject != 0 || kind.life != Life::Fixed) {
            return Ok(0);
        }
        let root = Some(current.root).filter(|it| *it != 0 && kind.life == Life::Fixed);
        let token =
            if kind.life == Life::Shared { 0 } else { family.adopt(kind, address, root)? };
        work.made = Some(Made { kind, address, token, at: self.arg(slot).region });
        // A copy is read as its original is.
        let original = family
            .state()
            .members
            .get(current.subject, kind)
            .ok()
            .and_then(|it| Some(it.body.as_ref()?.layout));
        lifter.embody(token, kind, variant.map(|it| kind.variants[it].1).or(original))
    }

    #[inline(never)]
    fn array(
        self,
        lifter: Lifter<'_>,
        work: &mut Work,
        (array, owner): (&Array, Owner),
        key: Key,
        guest: u64,
    ) -> Result<usize> {
        let bytes = || lifter.view(array, array.each, guest, lifter.scope);
        match (owner, self.described().and_then(|it| it.homes.as_ref())) {
            (Owner::Forever, _) => forever(bytes()?, lifter.budget),
            (Owner::Caller(free), _) => hand_over(work, bytes()?, guest, free),
            (Owner::Description, Some(homes)) => {
                match (lock(&homes.answers).entry(key), bytes()?) {
                    (Entry::Occupied(known), bytes) if known.get().bytes() == bytes => {
                        Ok(known.get().address())
                    }
                    (Entry::Occupied(_), _) => Err(Error::invalid("it contradicted itself")),
                    (Entry::Vacant(place), bytes) => {
                        let copy = place.insert(lifter.budget.copy(lifter.cx, bytes.len())?);
                        copy.with_region(|to| to.write(bytes));
                        Ok(copy.address())
                    }
                }
            }
            _ => self.with_mirror(lifter, self.described(), key, |mirror| {
                lifter.array(mirror, array, guest, None)
            }),
        }
    }

    /// Lends `work` the mirror that the subject keeps under a key.
    pub(super) fn with_mirror<T>(
        self,
        lifter: Lifter<'_>,
        described: Option<&Described>,
        key: Key,
        work: impl FnOnce(&mut Mirror) -> Result<T>,
    ) -> Result<T> {
        let (family, token) = (lifter.family, lifter.owner.0);
        let taken = match described {
            Some(member) => lock(&member.loans).take(key),
            None => family.state().members.any(token)?.lasting.take(key),
        };
        let mut mirror = taken.unwrap_or_default();
        let result = work(&mut mirror);
        match described {
            Some(member) => lock(&member.loans).put(key, mirror),
            None => family.state().members.any(token)?.lasting.put(key, mirror),
        }
        result
    }

    fn own_context(self, work: &Work) -> Result<usize> {
        match (work.replaced, work.family.state().members.any(work.current.subject)?.holder) {
            (Some(address), _) | (_, Holder::Callback { address, .. }) => Ok(address),
            _ => Err(Error::invalid("the handle is not the argument of a callback")),
        }
    }

    fn stored(self, work: &Work, label: &Label, number: u64) -> Result<usize> {
        let contexts = &mut work.family.state().contexts;
        let Registered { address, ref tag, .. } = *contexts.usable(number, work.current.root)?;
        if *tag != self.tag(label) {
            return Err(Error::invalid("it gave a context of another type"));
        }
        contexts.pin(number);
        Ok(address)
    }
}

/// A copy for the caller to free. The guest's is freed when the answer has been delivered.
fn hand_over(work: &mut Work, bytes: &[u8], guest: u64, free: Option<u32>) -> Result<usize> {
    work.rest().frees.push((free, guest, &[]));
    Block::terminated(bytes).map(Block::leak)
}

fn annex(lifter: Lifter<'_>, work: &Work, at: u64, len: usize, is_new: bool) -> Result<usize> {
    let state = &mut *work.family.state();
    let member = state.members.any(work.current.subject)?;
    let Holder::Callback { context, annex, .. } = &mut member.holder else {
        return Err(Error::invalid("the handle is not the argument of a callback"));
    };
    let context = state.contexts.any(*context).filter(|_| *annex.get_or_insert(at) == at);
    let annexes = &mut context.ok_or_else(|| Error::invalid("its memory has moved"))?.annexes;
    // The callback may still point to the old one.
    if is_new && let Some(old) = annexes.remove(&at) {
        member.lasting.keep(old);
    }
    match annexes.get(&at) {
        Some(known) if known.len() >= len => Ok(known.address()),
        Some(_) => Err(Error::invalid("its memory is smaller than the caller expects")),
        None if len == 0 => Ok(0),
        None => Ok(annexes.entry(at).or_insert(lifter.budget.copy(lifter.cx, len)?).address()),
    }
}
