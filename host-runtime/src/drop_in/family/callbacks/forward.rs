//! Calls a function of the caller's for a guest. It gets copies of the guest's arrays, and the
//! caller's own pointers whatever the guest passes in their place.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::drop_in::caller::{Block, Region};
use crate::drop_in::family::library::Families;
use crate::drop_in::family::state::{Family, Mirror};
use crate::drop_in::family::structs::Lifter;
use crate::drop_in::family::table::{Arg, Callback, Given, Life, Pass, Returns, Scope};
use crate::drop_in::marshal::Copies;
use crate::drop_in::table::bits_of;
use crate::instance::MAX_PARAMS;
use crate::{Context, Error, Result};

#[derive(Clone, Copy)]
struct Running {
    /// Whether a shim has failed in it, and has not been able to say so.
    has_failed: bool,
    /// Whether its call is on a described member, which a failure does not take from the caller.
    can_start_again: bool,
}

thread_local! {
    /// The innermost callback.
    static RUNNING: Cell<Option<Running>> = const { Cell::new(None) };
}

/// Makes the call fail that has made the running callback, unless that would lose the data of a family
/// which the failure has nothing to do with. Says whether it has.
pub fn fail_running(is_related: bool) -> bool {
    let running = RUNNING.get().filter(|it| is_related || it.can_start_again);
    running.inspect(|it| RUNNING.set(Some(Running { has_failed: true, ..*it }))).is_some()
}

pub(super) struct Forward<'a> {
    pub families: &'a Families,
    pub family: &'a Family,
    pub table: &'static Callback,
    /// The caller's function, and its pointer for the context.
    pub function: usize,
    pub context: usize,
}

impl Forward<'_> {
    /// Gives the result, or the bytes that it points to. `pointer` gives the caller's value for a
    /// member or an object.
    pub fn call(
        &self,
        cx: &mut Context,
        bits: &[u64],
        mut pointer: impl FnMut(&Context, &Given, u64) -> Result<usize>,
    ) -> Result<(u64, Region)> {
        let (table, mut copies, mut structs) = (self.table, Copies::default(), Vec::new());
        let args: Vec<_> =
            bits.iter().map(|bits| Cell::new(Arg { bits: *bits, ..Arg::NONE })).collect();
        let (scope, mut words) = (Scope::new(&args), [0; MAX_PARAMS]);
        for (slot, (given, &at)) in table.params.iter().zip(bits).enumerate() {
            words[slot] = match *given {
                Given::Number(number) => {
                    let value = Some(number.decode(at)).filter(|it| number.allows(*it));
                    value.ok_or_else(|| Error::invalid("a value is not of its type"))? as usize
                }
                Given::Word(size) => bits_of(cx.view_at(at, size)?) as usize,
                Given::Context => self.context,
                Given::Subject => self.family.current.get().pointer,
                Given::Input { size, len, is_utf8 } => {
                    let input = cx.view_at(at, scope.bytes(len, size)?)?;
                    if is_utf8 {
                        str::from_utf8(input).map_err(crate::access::not_utf8)?;
                    }
                    copies.input(input)
                }
                Given::Place(of) => {
                    (words[of] as usize).wrapping_add(at.wrapping_sub(bits[of]) as usize)
                }
                Given::Output { size, len } => copies.output(cx, at, scope.bytes(len, size)?)?,
                Given::Struct(layout) => {
                    let lifter = Lifter {
                        context: self.context,
                        ..Lifter::new(self.families, self.family, cx, scope)
                    };
                    let (block, mirror) =
                        structs.push_mut((Block::zeroed(layout.size)?, Mirror::default()));
                    block.with_region(|to| {
                        lifter.structure(mirror, (layout, at.max(1)), to, None)
                    })?;
                    block.address()
                }
                Given::String { optional: true } if at == 0 => 0,
                Given::String { .. } => copies.string(cx, at)?,
                Given::Strings { len, optional } => {
                    copies.array(cx, at, scope.bytes(len, 8)?, |copies, at| {
                        if optional && at == 0 { Ok(0) } else { copies.string(cx, at) }
                    })?
                }
                Given::Members { len, .. } => {
                    copies.array(cx, at, scope.bytes(len, 8)?, |_, at| pointer(cx, given, at))?
                }
                Given::Member { .. }
                | Given::Record(_)
                | Given::Object { .. }
                | Given::NewObject(_)
                | Given::NewText { .. } => pointer(cx, given, at)?,
            } as u64;
        }
        let result = self.invoke(cx, &words[..bits.len()])?;
        copies.write_back(cx)?;
        Ok(match table.result {
            Returns::Nothing => (0, Region::NULL),
            Returns::Number(number) => (number.decode(result) as u64, Region::NULL),
            Returns::Input { len, .. } => {
                let len = bits_of(copies.output_at(words[len] as usize)) as usize;
                // SAFETY: the callback has returned null, or as many bytes as it has stored.
                (0, unsafe { Region::new(std::ptr::with_exposed_provenance(result as usize), len) })
            }
        })
    }

    /// A panic leaves the guest's frames as it would leave C's, and goes on from the shim.
    fn invoke(&self, cx: &mut Context, words: &[u64]) -> Result<u64> {
        // SAFETY: the caller passed a function of this signature and keeps it valid, with its context,
        // for as long as the recipe says. `call` has checked each number against its type, and made
        // each other pointer lead to a copy of the stated length.
        let call = AssertUnwindSafe(|| unsafe { (self.table.invoke)(self.function, words) });
        let subject =
            self.family.current.get().routine.and_then(|it| Some(&it.slots[it.subject?].pass));
        let can_start_again =
            matches!(subject, Some(Pass::Member(it)) if it.kind.life != Life::Fixed);
        let outer = RUNNING.replace(Some(Running { has_failed: false, can_start_again }));
        let outcome = self.family.instance.reentry.call_back(cx, true, || catch_unwind(call));
        match (outcome, RUNNING.replace(outer).map(|it| it.has_failed)) {
            (Ok(Err(payload)), _) => {
                self.family.panic.set(Some(payload));
                Err(Error::unwind("a callback has unwound"))
            }
            (Ok(Ok(_)), Some(true)) => Err(Error::invalid("a call has failed in a callback")),
            (Ok(Ok(result)), _) => Ok(result),
            (Err(error), _) => Err(error),
        }
    }
}
