//! One call of a callback of the caller's by a family's guest.

use super::loans::cost;
use super::members::Holder;
use super::objects::{Message, Objects, give_text};
use super::record::RecordCopy;
use super::shared::Family;
use crate::drop_in::caller::{CallerFunction, OutPointer};
use crate::drop_in::marshal::forward;
use crate::drop_in::table::{Freed, Given, Kind, ObjectType};
use crate::{Context, Error, Ptr, Result};

pub(super) struct Invocation<'a> {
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

impl<'a> Invocation<'a> {
    pub fn run(
        cx: &mut Context,
        family: &'a Family,
        context: u64,
        function: CallerFunction,
        bits: &[u64],
    ) -> Result<u64> {
        let mut state = family.state();
        let (root, (borrowed, last, object, new_object, texts, records)) =
            (state.root, Default::default());
        let address = state.contexts.start(context, root)?;
        drop(state);
        let mut call = Self {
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
        let (pointer, reentry) = (
            |cx: &Context, given: &Given, at| call.pointer(cx, given, at),
            &family.instance.reentry,
        );
        let result = forward(cx, function, bits, pointer, |cx, it| reentry.call_back(cx, true, it));
        let result = result.and_then(|result| call.answer(cx, result == 0).map(|()| result));
        call.finish();
        result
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
            _ => Ok(self.address),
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
        Ok(*self.borrowed.push_mut(members.add(kind, at, Some(self.root), holder)?))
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
            let annex = state.contexts.any(self.context).and_then(|it| it.annexes.remove(&at));
            state.members.bytes -= annex.as_ref().map_or(0, cost);
        }
        state.members.remove(self.borrowed);
        state.contexts.finish();
    }

    fn with_objects<T>(&self, work: impl FnOnce(&mut Objects) -> T) -> Result<T> {
        let mut state = self.family.state();
        let context = state.contexts.any(self.context);
        Ok(work(&mut context.ok_or_else(|| Error::invalid("a context has ended"))?.objects))
    }
}
