//! Keeps the context that a call is given, together with its callbacks.

use std::mem::take;

use super::Call;
use super::perform::Work;
use crate::drop_in::family::state::{Current, Family, Registered, Tag};
use crate::drop_in::family::table::{Label, Lasts, Pass};

impl Call<'_> {
    /// Gives the context's number.
    pub(super) fn register(self, family: &Family, current: Current) -> u64 {
        let Some(registers) = self.routine().registers else { return 0 };
        let (kept, annexes, objects, returned) = Default::default();
        family.state().contexts.add(Registered {
            address: self.context_address(),
            tag: self.tag(&registers.label),
            lasts: registers.lasts,
            member: current.subject,
            root: current.root,
            destructor: registers.context.and_then(|at| self.destructor_of(at)),
            is_settled: false,
            kept,
            annexes,
            objects,
            returned,
        })
    }

    /// Decides whether the context stays, and notes the one that it replaces. It does that once.
    pub(super) fn settle(self, work: &mut Work, failed: bool) {
        let (Some(registers), number @ 1..) = (self.routine().registers, take(&mut work.context))
        else {
            return;
        };
        let kept = take(&mut work.rest().with_context);
        let contexts = &mut work.family.state().contexts;
        let old = contexts.replaced_by(number).filter(|_| !failed);
        old.inspect(|(old, _)| contexts.cancel(*old));
        work.replaced = Some(old.map_or(0, |(_, address)| address));
        let Some(context) = contexts.any(number) else { return };
        context.destructor.take_if(|_| failed && !registers.destroyed_on_failure);
        // The guest gets no number for null, and so could never end it.
        let is_empty = context.address == 0
            && kept.is_empty()
            && context.destructor.as_ref().is_none_or(|it| !it.is_notification);
        (context.kept, context.is_settled) = (kept, true);
        if failed || is_empty || registers.lasts == Lasts::Call {
            contexts.end(number);
        }
    }

    /// The caller's pointer for a context that is a parameter, or else 0.
    pub(super) fn context_address(self) -> usize {
        self.routine()
            .registers
            .and_then(|it| it.context)
            .map_or(0, |at| self.arg(at).bits as usize)
    }

    pub(super) fn tag(self, Label(name, slot): &Label) -> Tag {
        let bytes = slot.map(|slot| match (&self.routine().slots[slot].pass, self.arg(slot)) {
            (Pass::Number(_), arg) => arg.bits.to_le_bytes().to_vec(),
            (_, arg) => arg.region.bytes(arg.region.len()).to_vec(),
        });
        (name, bytes.unwrap_or_default())
    }
}
