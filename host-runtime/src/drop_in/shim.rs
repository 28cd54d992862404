//! Runs a call from end to end: finds it an instance, and gives the caller either the checked
//! answer or the function's own way of failing.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::Arc;

use super::caller::{Frame, Region, Value};
use super::instances::{CallbackPolicy, Library, ended};
use super::marshal::{Checked, GuestCall};
use super::objects::{self, Handle, LastInput, Placement, Target};
use super::policy::{Fallback, pieces, prefix, replay, replica, stalls};
use super::table::{Action, Function, Kind, Operand, Usage};
use crate::entry::as_one_call;
use crate::{Context, Error, Result};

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
    // SAFETY: the table has the size of each argument, which `__shim!` asserts, and the caller
    // vouches for the rest. Every way through `run` writes a valid result.
    unsafe {
        let args: [_; N] = std::array::from_fn(|at| Region::new(args[at], function.slots[at].at));
        let output = Region::new(result.as_mut_ptr().cast(), size_of::<R>());
        Shim { library, function, frame: Frame::new(function, &args, output) }.run();
        result.assume_init()
    }
}

struct Shim<'a> {
    library: &'static Library,
    function: &'static Function,
    frame: Frame<'a>,
}

impl Shim<'_> {
    fn run(&self) {
        if let Err(error) = self.act() {
            self.fallback().report(&error);
            self.fallback().fail(&error);
        }
    }

    fn act(&self) -> Result<()> {
        let values = || objects::capture(&self.frame);
        let result = match self.function.action {
            Action::Call => return self.call(values()?),
            Action::Make(kind) => return self.make(kind, values()?),
            Action::Free => return self.free(),
            Action::Release => {
                self.frame.release();
                return Ok(());
            }
            Action::Answer(formula) => {
                formula.value(&values()?, &[]).map_err(|_| Error::invalid("an overflow"))?
            }
            Action::Append(append) => {
                self.frame.append(append, values()?[append.input].input().unwrap_or_default())?;
                append.result
            }
        };
        self.fallback().answer(result, 0);
        Ok(())
    }

    fn call(&self, mut values: Vec<Value>) -> Result<()> {
        let Some((pointer, usage)) = self.frame.subject().filter(|it| !it.0.region.is_null())
        else {
            return self.call_without_handle(values);
        };
        // A zeroed struct gets its handle from the first call that changes it.
        let handle = Handle::find(pointer)?.unwrap_or_else(|| {
            let handle = Handle::new(pointer.kind);
            if usage == Usage::Change {
                pointer.set_token(handle.token());
            }
            handle
        });
        let placement = handle.placement().map_or_else(|| self.place(&handle, &mut values), Ok);
        let Ok(placement) = placement.inspect_err(|error| self.fallback().miss(&handle, error))
        else {
            return Ok(());
        };
        let mut answer = self.enter(&handle, &placement, pointer.region.address(), values)?;
        let is_lasting_setting = self.function.setting.is_some_and(|it| !it.once);
        if is_lasting_setting && !answer.failed() {
            replay::record(&handle, &self.frame);
        }
        handle.adopt(&mut answer, usage == Usage::Change && !is_lasting_setting)?;
        answer.deliver(self.frame.result(), 0)
    }

    /// Gives an instance to a handle that has none, if replay can make its object.
    fn place(&self, handle: &Handle, values: &mut [Value]) -> Result<Placement> {
        if !replay::can_place(handle, self.function, values) {
            return Err(ended());
        }
        let placed = replay::place(handle, self.library, None, perform);
        let (placement, delta) = placed.inspect_err(|error| self.fallback().report(error))?;
        delta.apply(self.function, values);
        Ok(placement)
    }

    fn call_without_handle(&self, values: Vec<Value>) -> Result<()> {
        let input = LastInput::recall(self.function, &values);
        let observed = input.as_ref().map_or(&[][..], |it| &it.observed);
        let answer = self.library.with_instance(self.function, |instance| {
            let target = Target { instance, subject: None, pointer: 0, observed };
            instance.enter(|cx| perform(cx, &target, self.function, values))
        })?;
        input.inspect(|it| it.remember(&answer.observed));
        answer.deliver(self.frame.result(), 0)
    }

    /// Callers unwrap their constructors. So one that gets no instance, or has a fault in it,
    /// succeeds, and is made again by the handle's first operation.
    fn make(&self, kind: &'static Kind, values: Vec<Value>) -> Result<()> {
        let (handle, structure) = (Handle::new(kind), self.frame.subject().map(|it| it.0));
        if let Some(structure) = structure {
            if structure.region.is_null() {
                return Err(Error::invalid("the struct is null"));
            }
            let old = if kind.zeroed { Handle::find(structure)? } else { None };
            old.into_iter().for_each(Handle::release);
            structure.set_token(0);
        }
        let parent = values.iter().find_map(|value| match value {
            Value::Handle(argument) => Some(Handle::of(argument)?.placement()?.instance),
            _ => None,
        });
        let pointer =
            structure.map_or(Arc::as_ptr(&handle).expose_provenance(), |it| it.region.address());
        let outcome =
            replay::place(&handle, self.library, parent, perform).and_then(|(placement, _)| {
                let mut answer = self.enter(&handle, &placement, pointer, values)?;
                handle.adopt(&mut answer, false)?;
                Ok((!answer.failed() && placement.object.address() != 0, answer))
            });
        let token = match outcome {
            Ok((is_made, answer)) => {
                if is_made {
                    replay::record(&handle, &self.frame);
                }
                let token = if is_made { handle.token() } else { 0 };
                answer.deliver(self.frame.result(), token)?;
                token
            }
            Err(error) => {
                let Some(constructor) = replay::recording(&self.frame) else { return Err(error) };
                self.fallback().report(&error);
                replay::defer(&handle, constructor);
                let token = handle.token();
                self.fallback().succeed(token);
                token
            }
        };
        if token != 0 {
            self.frame.copy_subject();
        }
        structure.inspect(|it| it.set_token(token));
        Ok(())
    }

    /// Freeing a valid handle always works, whatever the guest does.
    fn free(&self) -> Result<()> {
        let Some((pointer, _)) = self.frame.subject() else { return Ok(()) };
        let Some(handle) = Handle::find(pointer)? else {
            self.fallback().succeed(0);
            return Ok(());
        };
        let freed = handle.placement().map(|placement| {
            let mut values = objects::capture(&self.frame)?;
            self.function.subject.into_iter().for_each(|slot| values[slot].forget_pointers());
            let answer = self.enter(&handle, &placement, pointer.region.address(), values)?;
            answer.deliver(self.frame.result(), 0)
        });
        if !matches!(freed, Some(Ok(()))) {
            freed.and_then(Result::err).inspect(|error| self.fallback().report(error));
            self.fallback().succeed(0);
        }
        pointer.set_token(0);
        handle.release();
        Ok(())
    }

    /// Makes the call in its subject's instance. `pointer` is the caller's for the subject.
    fn enter(
        &self,
        handle: &Handle,
        placement: &Placement,
        pointer: usize,
        values: Vec<Value>,
    ) -> Result<Checked> {
        let (Placement { object, instance }, observed) = (placement, &handle.observed());
        let target = Target { instance, subject: Some((handle, object)), pointer, observed };
        instance.enter(|cx| perform(cx, &target, self.function, values))
    }

    fn fallback(&self) -> Fallback<'_> {
        Fallback { library: self.library, frame: self.frame }
    }
}

/// Makes a call in an instance that has been entered, under the policies that it opts into.
fn perform(
    cx: &mut Context,
    target: &Target,
    function: &'static Function,
    mut values: Vec<Value>,
) -> Result<Checked> {
    let (instance, object, observed) = (target.instance, target.object(), target.observed);
    let (kept, temporary) = replica::resolve(cx, target, function, &mut values, perform)?;
    let scratch = instance.take_scratch();
    let mut call = GuestCall { function, callbacks: target, observed, scratch, kept };
    let pieces = function.pieces.as_ref().filter(|it| it.when.holds(&values));
    let run = |cx: &mut Context| match (pieces, &function.prefix) {
        (Some(pieces), _) => pieces::run(cx, &mut call, pieces, object, values),
        (_, Some(prefix)) => prefix::run(cx, &mut call, prefix, values),
        _ => call.run(cx, values, None),
    };
    let outer = instance.reentry.replace(CallbackPolicy::of(function));
    let answer = match cx.state().limits.deadline {
        None => run(cx),
        Some(_) => as_one_call(cx.machine_mut(), |machine| run(Context::new_mut(machine))),
    };
    instance.reentry.replace(outer);
    instance.keep_scratch(call.scratch);
    let answer = answer?;
    if let Some(object) = object {
        stalls::count(cx, object, pieces, &answer)?;
        if !answer.failed() {
            object.adopt(&answer, call.kept);
        }
    }
    temporary.iter().try_for_each(|replica| replica.object.free(cx))?;
    Ok(answer)
}
