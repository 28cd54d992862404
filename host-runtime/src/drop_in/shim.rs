//! What every function of a patched crate does: it finds the call an instance, and gives the caller
//! either the checked results or the function's own way of failing.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::hash::{DefaultHasher, Hasher};
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::cursor::MAX_ROOM;
use super::expression::Told;
use super::handle::{Handle, Resident};
use super::host::Place;
use super::journal::Entry;
use super::library::Library;
use super::perform::{Done, Site, perform};
use super::table::{Action, Append, Function, Kind, Number, Usage};
use super::value::Value;
use super::{capture, deliver, home};
use crate::{Error, Result};

/// How many facts about an input are remembered.
const MAX_TOLD: usize = 4;

type Facts = [(&'static str, i128); MAX_TOLD];

thread_local! {
    /// The digest of the last input that a call without a handle has told about, and what it told.
    static TOLD: Cell<(u64, Facts)> = const { Cell::new((0, [("", 0); MAX_TOLD])) };
}

/// Calls a function with the arguments at these addresses.
///
/// # Safety
///
/// The table must describe the arguments and `R`, and the arguments must be what the C function
/// requires of its callers.
#[inline]
pub unsafe fn call<R, const N: usize>(
    library: &'static Library,
    function: &'static Function,
    args: [*const u8; N],
) -> R {
    let mut result = MaybeUninit::<R>::zeroed();
    // SAFETY: the caller vouches for the places. Every way through `run` writes a valid result.
    unsafe {
        let (args, result_at) =
            (args.map(|arg| Place::new(arg)), Place::new(result.as_mut_ptr().cast()));
        Shim { library, function, args: &args, result: result_at }.run();
        result.assume_init()
    }
}

pub(super) struct Shim<'a> {
    pub library: &'static Library,
    pub function: &'static Function,
    pub args: &'a [Place],
    pub result: Place,
}

impl Shim<'_> {
    fn run(&self) {
        let outcome = match self.function.action {
            Action::Call => self.call(),
            Action::Make(kind) => self.make(kind),
            Action::Free => self.free(),
            Action::Answer(answer) => self.values().and_then(|values| {
                let answer =
                    answer.value(&values, &[]).ok_or_else(|| Error::invalid("an overflow"));
                answer.map(|answer| self.blank(answer, 0))
            }),
            Action::Release => return self.args[0].follow().release(),
            Action::Append(append) => self.append(append),
        };
        if let Err(error) = outcome {
            self.report(&error);
            self.fail(&error);
        }
    }

    fn call(&self) -> Result<()> {
        let mut values = self.values()?;
        let Some((kind, pointer, usage)) = self.subject().filter(|it| !it.1.is_null()) else {
            return self.without_handle(&mut values);
        };
        let handle = match capture::handle(kind, pointer)? {
            Some(handle) => handle,
            None => {
                let handle = Handle::new(kind);
                if usage == Usage::Change {
                    set_token(kind, pointer, handle.token());
                }
                handle
            }
        };
        let restarts = self.function.restarts.is_some_and(|it| it.holds(&values));
        let resident = match handle.resident() {
            Some(resident) => resident,
            None if !handle.can_settle(restarts) => {
                self.miss(&handle, &home::ended());
                return Ok(());
            }
            None => match handle.settle(self.library, None) {
                Ok((resident, drift)) => {
                    drift.apply(self.function, &mut values);
                    resident
                }
                Err(error) => {
                    self.report(&error);
                    self.miss(&handle, &error);
                    return Ok(());
                }
            },
        };
        let mut done = self.perform(&handle, &resident, pointer.address(), &mut values)?;
        let setting = self.function.setting;
        if kind.replayed && !done.failed && setting.is_some_and(|it| !it.once) {
            handle.record(self.entry());
        }
        let changed = usage == Usage::Change && setting.is_none_or(|it| it.once);
        handle.note(self.function, &mut done, changed)?;
        deliver::results(self.function, &mut values, self.result, 0);
        Ok(())
    }

    fn without_handle(&self, values: &mut [Value]) -> Result<()> {
        let digest = (!self.function.tells.is_empty()).then(|| {
            let mut hasher = DefaultHasher::new();
            values.iter().filter_map(Value::input).for_each(|input| hasher.write(input));
            hasher.finish()
        });
        let (last, remembered) = TOLD.get();
        let told: &[_] = if digest == Some(last) { &remembered } else { &[] };
        let done = self.library.visit(self.function, |home| {
            let site = Site { home, handle: None, placed: None, subject: 0, told };
            home.enter(|cx| perform(cx, &site, self.function, values))
        })?;
        if let Some(digest) = digest {
            let mut all = done.tells.iter().chain(told).copied();
            TOLD.set((digest, std::array::from_fn(|_| all.next().unwrap_or_default())));
        }
        // Only a null handle gets here with copies that a handle should own.
        if !done.lent.is_empty() {
            return Err(Error::invalid("the handle is null"));
        }
        deliver::results(self.function, values, self.result, 0);
        Ok(())
    }

    /// Callers unwrap their constructors. So one that gets no instance, or has a fault in it,
    /// succeeds, and is made again by the handle's first operation.
    fn make(&self, kind: &'static Kind) -> Result<()> {
        let (mut values, handle) = (self.values()?, Handle::new(kind));
        let object = self.subject().map(|(_, pointer, _)| pointer);
        if object.is_some_and(Place::is_null) {
            return Err(Error::invalid("the struct is null"));
        }
        if let Some(pointer) = object {
            let old = if kind.zeroed { capture::handle(kind, pointer)? } else { None };
            old.into_iter().for_each(Handle::release);
            set_token(kind, pointer, 0);
        }
        let parent = values.iter().find_map(|value| match value {
            Value::Handle(reference) => reference.other.as_ref()?.resident(),
            _ => None,
        });
        let subject = object.map_or(Arc::as_ptr(&handle).expose_provenance(), Place::address);
        let outcome =
            handle.settle(self.library, parent.map(|it| it.home)).and_then(|(resident, _)| {
                let mut done = self.perform(&handle, &resident, subject, &mut values)?;
                handle.note(self.function, &mut done, false)?;
                Ok(!done.failed && resident.placed.address() != 0)
            });
        let token = match outcome {
            Ok(made) => {
                if made && kind.replayed {
                    handle.record(self.entry());
                }
                let token = if made { handle.token() } else { 0 };
                deliver::results(self.function, &mut values, self.result, token);
                token
            }
            Err(error) => {
                let Some(entry) = self.entry() else { return Err(error) };
                self.report(&error);
                handle.unsettle();
                handle.record(Some(entry));
                let token = handle.token();
                self.blank(self.success(), token);
                token
            }
        };
        object.into_iter().for_each(|pointer| set_token(kind, pointer, token));
        Ok(())
    }

    /// Freeing always works.
    fn free(&self) -> Result<()> {
        let Some((kind, pointer, _)) = self.subject() else { return Ok(()) };
        let Some(handle) = capture::handle(kind, pointer)? else {
            self.blank(self.success(), 0);
            return Ok(());
        };
        let freed = handle.resident().map(|resident| {
            let mut values = self.values()?;
            let site = site(&handle, &resident, pointer.address());
            self.function.subject.into_iter().for_each(|slot| values[slot].forget_pointers());
            resident.home.enter(|cx| perform(cx, &site, self.function, &mut values))?;
            deliver::results(self.function, &mut values, self.result, 0);
            Ok(())
        });
        if !matches!(freed, Some(Ok(()))) {
            freed.and_then(Result::err).inspect(|error| self.report(error));
            self.blank(self.success(), 0);
        }
        set_token(kind, pointer, 0);
        handle.release();
        Ok(())
    }

    fn append(&self, append: &Append) -> Result<()> {
        const SIZE: Number = Number::new(size_of::<usize>(), false);
        let values = self.values()?;
        let input = values[append.input].input().unwrap_or_default();
        let follow =
            |at: Place, offset: &usize| if at.is_null() { at } else { at.at(*offset).follow() };
        let to = append.through.iter().fold(self.args[append.param].follow(), follow);
        if !to.is_null() && !input.is_empty() {
            let len = to.at(append.len).number(&SIZE) as usize;
            let size = len.saturating_add(input.len());
            // A guest may call this for ever, through a callback.
            let block = (size <= MAX_ROOM).then(|| to.at(append.ptr).follow().resize(size));
            let block = block.flatten().ok_or_else(|| Error::limit("the output is too large"))?;
            block.at(len).set_bytes(input);
            to.at(append.ptr).set_pointer(block.address());
            for offset in [append.len].into_iter().chain(append.capacity) {
                to.at(offset).set_number(&SIZE, size as i128);
            }
        }
        self.blank(append.result, 0);
        Ok(())
    }

    fn perform(
        &self,
        handle: &Handle,
        resident: &Resident,
        subject: usize,
        values: &mut [Value],
    ) -> Result<Done> {
        let told: Told = if self.function.pieces.is_some() { Vec::new() } else { handle.told() };
        let site = Site { told: &told, ..site(handle, resident, subject) };
        resident.home.enter(|cx| perform(cx, &site, self.function, values))
    }

    pub fn values(&self) -> Result<Vec<Value>> {
        capture::arguments(self.function, self.args)
    }

    /// This call for a journal. It must come before anything is written to the caller.
    pub fn entry(&self) -> Option<Arc<Entry>> {
        Entry::new(self.function, &self.values().ok()?)
    }

    pub fn subject(&self) -> Option<(&'static Kind, Place, Usage)> {
        self.function.subject().map(|(slot, kind, usage)| (kind, self.args[slot].follow(), usage))
    }
}

fn site<'a>(handle: &'a Handle, resident: &'a Resident, subject: usize) -> Site<'a> {
    Site {
        home: &resident.home,
        handle: Some(handle),
        placed: Some(&resident.placed),
        subject,
        told: &[],
    }
}

/// Stores a handle in the caller's struct, if it is of that kind.
fn set_token(kind: &Kind, object: Place, token: usize) {
    if let Some((_, state)) = kind.object {
        object.at(state).set_pointer(token);
    }
}
