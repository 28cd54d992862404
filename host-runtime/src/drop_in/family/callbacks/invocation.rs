//! One call of a callback that has a context.

use super::forward::Forward;
use super::record::RecordCopy;
use super::services::{ON_DEMAND_HEADER, offer};
use crate::drop_in::caller::Region;
use crate::drop_in::family::library::Families;
use crate::drop_in::family::state::{
    Family, Held, Holder, Message, Objects, Origin, OutPointer, Stamp, give_text,
};
use crate::drop_in::family::table::{Callback, Freed, Given, Kind, ObjectType, Returns};
use crate::drop_in::marshal::allocate;
use crate::drop_in::table::Kept;
use crate::{Context, Error, Ptr, Result};

/// A function of the caller's, which may be called while the context with this `number` lasts.
#[derive(Clone, Copy)]
pub struct Registration {
    pub families: &'static Families,
    pub stamp: Stamp,
    pub number: u64,
    /// The caller's pointer for that context.
    pub context: usize,
    pub table: &'static Callback,
    pub function: usize,
}

struct Invocation<'a> {
    family: &'a Family,
    root: usize,
    /// The number of the callback's context, and its address.
    context: u64,
    address: usize,
    /// The tokens of the members among the arguments, and the one whose annex ends with the call.
    borrowed: Vec<usize>,
    last: Option<(usize, &'static Kind)>,
    /// The object among the arguments: its twin, the host's address, and when it is freed.
    object: Option<(u64, usize, Freed)>,
    /// What the guest is to be given afterwards, and where.
    new_object: Option<(u64, OutPointer, &'static ObjectType)>,
    texts: Vec<(u64, OutPointer, u32)>,
    records: Vec<RecordCopy>,
}

impl Registration {
    /// Gives the guest's pointer for it.
    pub fn install(self, cx: &mut Context) -> Result<(u64, Kept)> {
        (self.table.install)(
            cx,
            Box::new(move |cx, bits| self.run(cx, &*Held::of(self.stamp)?, bits)),
        )
    }

    fn run(self, cx: &mut Context, family: &Family, bits: &[u64]) -> Result<u64> {
        let (Self { families, number: context, context: address, table, function, .. }, current) =
            (self, family.current.get());
        if !current.routine.is_some_and(|it| it.is_among(table.during)) {
            return Err(Error::invalid("a callback was called by a function that may not call it"));
        }
        let (root, (borrowed, last, object, new_object, texts, records)) =
            (current.root, Default::default());
        family.state().contexts.start(context, root)?;
        // The bytes that it has returned before are not valid from here on.
        if let Returns::Input { .. } = table.result {
            family.on_demand.take();
        }
        let mut call = Invocation {
            family,
            root,
            context,
            address,
            borrowed,
            last,
            object,
            new_object,
            texts,
            records,
        };
        let forward = Forward { families, family, table, function, context: address };
        let result = forward.call(cx, bits, |cx, given, at| call.pointer(cx, given, at)).and_then(
            |(result, bytes)| {
                call.answer(cx, result == 0)?;
                match table.result {
                    Returns::Input { on_demand, .. } if !bytes.is_null() => {
                        call.give(cx, bytes, on_demand)
                    }
                    _ => Ok(result),
                }
            },
        );
        call.finish();
        result
    }
}

impl Invocation<'_> {
    /// The guest's address for the bytes that the callback has returned.
    fn give(&self, cx: &mut Context, bytes: Region, on_demand: bool) -> Result<u64> {
        let len = ON_DEMAND_HEADER + bytes.len();
        let old = self.family.state().contexts.any(self.context).and_then(|it| it.returned.take());
        let room = old.filter(|it| it.len() >= len).map_or_else(|| allocate(cx, len), Ok)?;
        let at = room.ptr().bits();
        self.family
            .state()
            .contexts
            .any(self.context)
            .into_iter()
            .zip([room])
            .for_each(|(it, room)| it.returned = Some(room));
        if on_demand {
            return offer(cx, self.family, bytes, at);
        }
        cx.view_at_mut(at, bytes.len())?.copy_from_slice(bytes.bytes(bytes.len()));
        Ok(at)
    }

    /// The caller's value for a pointer of the guest's.
    fn pointer(&mut self, cx: &Context, given: &Given, at: u64) -> Result<usize> {
        match *given {
            Given::Member { kind, is_last } => {
                let token = self.lend(kind, at)?;
                self.last = self.last.or(is_last.then_some((token, kind)));
                Ok(token)
            }
            Given::Members { kind, .. } => self.lend(kind, at),
            Given::Record(table) => {
                let copy = RecordCopy::new(cx, table, at, self.lend(table.kind, at)?)?;
                Ok(self.records.push_mut(copy).address())
            }
            Given::Object { table, freed } => {
                let address =
                    self.with_objects(|it| it.find(at, table, freed != Freed::Never))??;
                self.family.state().contexts.note_object(at);
                Ok(self.object.insert((at, address, freed)).1)
            }
            Given::NewObject(table) => {
                Ok(self.new_object.insert((at, OutPointer::new()?, table)).1.address())
            }
            Given::NewText { allocate } => {
                Ok(self.texts.push_mut((at, OutPointer::new()?, allocate)).1.address())
            }
            _ => Ok(0),
        }
    }

    fn lend(&mut self, kind: &'static Kind, at: u64) -> Result<usize> {
        let members = &mut self.family.state().members;
        if at == 0 {
            return Err(Error::invalid("a handle is null"));
        } else if members.get(self.root, kind).is_ok_and(|it| it.address == at) {
            return Ok(self.root);
        }
        let holder = Holder::Callback { context: self.context, address: self.address, annex: None };
        Ok(*self.borrowed.push_mut(members.add(
            kind,
            at,
            Origin { root: Some(self.root), lender: 0, holder },
        )?))
    }

    /// Gives the guest what the callback has left. The context still counts as in use, so the guest's
    /// allocator cannot call back.
    fn answer(&mut self, cx: &mut Context, has_succeeded: bool) -> Result<()> {
        let mut messages: Vec<Message> = Vec::new();
        if let Some((twin, _, freed)) = self.object {
            if freed == Freed::Always || freed == Freed::OnSuccess && has_succeeded {
                self.with_objects(|it| it.remove(twin))?;
                self.family.state().contexts.unpin((self.context, twin));
            } else {
                messages.extend(self.with_objects(|it| it.take_message(twin))?);
            }
        }
        let texts = self.texts.drain(..);
        messages
            .extend(texts.filter_map(|(at, out, allocate)| Some((at, allocate, out.into_text()?))));
        for (at, allocate, text) in messages {
            let text = give_text(cx, allocate, &text)?;
            cx.set(Ptr::<u64>::from_bits(at), text)?;
        }
        if let Some((at, out, table)) = self.new_object.take().filter(|_| has_succeeded)
            && let Some(object) = out.into_object(table, self.object.map_or(0, |it| it.1))
        {
            let twin = cx.alloc::<u8>(table.size)?;
            cx.set(Ptr::<u64>::from_bits(at), twin.ptr().bits())?;
            self.with_objects(|it| it.add(twin, object, self.object.map(|it| it.0)))??;
        }
        self.records.drain(..).try_for_each(|it| it.write_back(cx))
    }

    fn finish(self) {
        let state = &mut *self.family.state();
        let last = self.last.and_then(|(token, kind)| state.members.get(token, kind).ok());
        // The caller has freed what its annex points to, so no callback may get that again.
        if let Some(Holder::Callback { annex: Some(at), .. }) = last.map(|it| it.holder) {
            state.contexts.any(self.context).and_then(|it| it.annexes.remove(&at));
        }
        self.borrowed.into_iter().for_each(|it| state.members.remove(it));
        state.contexts.finish();
    }

    fn with_objects<T>(&self, work: impl FnOnce(&mut Objects) -> T) -> Result<T> {
        let mut state = self.family.state();
        let context = state.contexts.any(self.context);
        Ok(work(&mut context.ok_or_else(|| Error::invalid("a context has ended"))?.objects))
    }
}
