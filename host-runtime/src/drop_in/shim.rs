//! Runs a call from end to end: finds it an instance, and gives the caller either the checked
//! answer or the function's own way of failing.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::Arc;

use super::caller::{Frame, Region, Stream, Value};
use super::instances::{CallbackPolicy, Library, ended, is_in_callback};
use super::marshal::{Checked, FlatCall, GuestCall, Outcome};
use super::objects::{self, Handle, LastInput, Placement, Target};
use super::policy::{Fallback, pieces, prefix, replay, replica, stalls, template};
use super::table::{Action, Function, Kind, Operand, Setting, Shape, Usage, Word, way};
use crate::entry::as_one_call;
use crate::{Context, Error, Result};

/// Calls a function with the arguments at these addresses. `WAY` is [`Function::way`].
///
/// # Safety
///
/// The table must describe the arguments and `R`, and the arguments must be what the C function
/// requires of its callers.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn call<R, const N: usize, const WAY: u8>(
    library: &'static Library,
    function: &'static Function,
    args: [*const u8; N],
) -> R {
    let mut result = MaybeUninit::<R>::zeroed();
    // SAFETY: the caller vouches for the table and the arguments. Every way through a shim writes a
    // valid result.
    unsafe {
        let output = Region::new(result.as_mut_ptr().cast(), size_of::<R>());
        let mut outcome = None;
        if const { WAY != way::USUAL } {
            let args = regions(function, args);
            let shim = Shim { library, function, frame: Frame::new(function, &args, output) };
            outcome = if const { WAY == way::FLAT } {
                shim.flat::<N, false>()
            } else {
                shim.flat::<N, true>()
            };
        }
        if !matches!(outcome, Some(Ok(()))) {
            let args = regions(function, args);
            Shim { library, function, frame: Frame::new(function, &args, output) }.run(outcome);
        }
        result.assume_init()
    }
}

/// # Safety
///
/// As for [`call`].
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn regions<const N: usize>(function: &Function, args: [*const u8; N]) -> [Region; N] {
    // SAFETY: the table has the size of each argument, which `__shim!` asserts.
    std::array::from_fn(
        #[cfg_attr(not(debug_assertions), inline(always))]
        |at| unsafe { Region::new(args[at], function.slots[at].at) },
    )
}

struct Shim<'a> {
    library: &'static Library,
    function: &'static Function,
    frame: Frame<'a>,
}

impl Shim<'_> {
    /// The short way for a flat function. `None` means that this call needs the usual way, and that
    /// nothing has been done.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn flat<const N: usize, const IS_STREAM: bool>(&self) -> Option<Result<()>> {
        let (function, result) = (self.function, self.frame.result());
        let args = self.frame.capture_flat::<N>()?;
        if let (Action::Answer(formula), Shape::Number(number)) =
            (&function.action, function.result())
        {
            let value = formula.of_words(&args.map(|it| it.word), Word::Unknown).ok()?;
            result.set_number(number, value);
            return Some(Ok(()));
        }
        let stream = if IS_STREAM { Some(self.frame.capture_stream()?) } else { None };
        let is_whole =
            function.prefix.as_ref().is_none_or(|it| args[it.input].region.len() <= prefix::SHORT)
                && stream.is_none_or(|Stream { arrays: [input, room], .. }| {
                    pieces::is_one(input.len(), room.len())
                });
        let call = FlatCall::<N, IS_STREAM>::new(function, args, stream).filter(|_| is_whole)?;
        let subject = self.frame.subject();
        let peeked = match (function.action, subject) {
            (Action::Call, None) => {
                let outcome = self.library.with_spare(
                    function,
                    #[cfg_attr(not(debug_assertions), inline(always))]
                    |cx| call.run(cx, 0, result),
                );
                return Some(outcome??.map(drop));
            }
            (Action::Call | Action::Free, Some((pointer, _))) => Ok(Handle::peek(pointer)?),
            (Action::Make(kind), _) => Err(self.begin(kind).ok()?),
            _ => return None,
        };
        let placed;
        let (handle, Placement { object, instance }) = match &peeked {
            Ok(peeked) => *peeked,
            Err(new) => {
                placed = replay::place(new, self.library, None, true, perform);
                match &placed {
                    Ok((placement, _)) => (&**new, placement),
                    Err(_) => return placed.err().map(|error| self.made(new, Err(error))),
                }
            }
        };
        if !stalls::allows_flat(object, function) || instance.has_unread() {
            return None;
        }
        let outcome = instance.enter(
            #[cfg_attr(not(debug_assertions), inline(always))]
            |cx| {
                let outer = instance.reentry.replace(CallbackPolicy::of(function));
                let outcome = call.run(cx, object.address(), result);
                instance.reentry.replace(outer);
                outcome.transpose()
            },
        );
        let outcome = outcome.transpose()?;
        Some(match (&peeked, function.action) {
            (Err(new), _) => self.made(
                new,
                outcome.map(|Outcome { failed, made, .. }| {
                    object.note_made(function, made);
                    (!failed, None)
                }),
            ),
            (_, Action::Free) => self.freed(Some(outcome.map(drop))),
            _ => outcome.map(
                #[cfg_attr(not(debug_assertions), inline(always))]
                |Outcome { failed, has_moved, .. }| {
                    stalls::count_flat(object, function, has_moved);
                    match (function.setting, subject) {
                        (Some(Setting { once: false, .. }), _) if !failed => {
                            replay::record_flat(handle, &self.frame, &args, stream)
                        }
                        (Some(Setting { once: false, .. }), _) => {}
                        (_, Some((_, Usage::Change))) => handle.mark_used(),
                        _ => {}
                    }
                },
            ),
        })
    }

    /// `outcome` is that of the short way, if the call has gone there.
    #[inline(never)]
    fn run(&self, outcome: Option<Result<()>>) {
        if let Err(error) = outcome.unwrap_or_else(|| self.act()) {
            self.fallback().report(&error);
            self.fallback().fail(&error);
        }
    }

    fn act(&self) -> Result<()> {
        let values = || objects::capture(&self.frame);
        if let (Some((pointer, Usage::Read | Usage::Change)), Shape::Number(result)) =
            (self.frame.subject(), self.function.result())
            && let Some(code) = pointer
                .kind
                .invalid
                .filter(|_| self.function.failed.is_some() && pointer.token() == 0)
        {
            self.frame.result().set_number(result, code);
            return Ok(());
        }
        let result = match self.function.action {
            Action::Call => return self.call(values()?),
            Action::Make(kind) => return self.make(kind, values()?),
            Action::Free => return self.free(),
            Action::Allocate => {
                self.frame.allocate();
                return Ok(());
            }
            Action::Release => {
                self.frame.release();
                return Ok(());
            }
            Action::ReleaseEach(slot, offset) => {
                self.frame.release_each(slot, offset, &values()?[slot]);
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
        // A zeroed struct gets its handle from the first call that changes it. Any other struct that
        // has none gets one for this call, so that the library can refuse it in its own way.
        let handle = Handle::find(pointer)?.unwrap_or_else(|| {
            let handle = Handle::new(pointer.kind);
            if usage == Usage::Change && pointer.kind.zeroed {
                pointer.set_token(handle.token());
            }
            handle
        });
        let moved = template::relocate(self.library, &handle, self.function, &values, perform);
        let placement = moved.or_else(|| handle.placement());
        let placement = placement.map_or_else(|| self.place(&handle, usage, &mut values), Ok);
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
    fn place(&self, handle: &Handle, usage: Usage, values: &mut [Value]) -> Result<Placement> {
        if !replay::can_place(handle, self.function, values) {
            return Err(ended());
        }
        let is_exclusive = usage == Usage::Change && !is_in_callback();
        let placed = replay::place(handle, self.library, None, is_exclusive, perform);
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

    fn make(&self, kind: &'static Kind, values: Vec<Value>) -> Result<()> {
        let handle = self.begin(kind)?;
        let parent = values.iter().find_map(|value| match value {
            Value::Handle(argument) => Some(Handle::of(argument)?.placement()?.instance),
            _ => None,
        });
        let structure = self.frame.subject().map(|it| it.0.region.address());
        let pointer = structure.unwrap_or(Arc::as_ptr(&handle).expose_provenance());
        let placed = replay::place(&handle, self.library, parent, true, perform);
        let outcome = placed.and_then(|(placement, _)| {
            let mut answer = self.enter(&handle, &placement, pointer, values)?;
            handle.adopt(&mut answer, false)?;
            Ok((!answer.failed() && placement.object.address() != 0, Some(answer)))
        });
        self.made(&handle, outcome)
    }

    /// The handle for a constructor. A struct of the caller's loses the one that it had.
    fn begin(&self, kind: &'static Kind) -> Result<Arc<Handle>> {
        if let Some((structure, _)) = self.frame.subject() {
            if structure.region.is_null() {
                return Err(Error::invalid("the struct is null"));
            }
            let old = if kind.zeroed { Handle::find(structure)? } else { None };
            old.into_iter().for_each(Handle::release);
            structure.set_token(0);
        }
        Ok(Handle::new(kind))
    }

    /// Ends a constructor. `outcome` says whether the library has made its object, and has the
    /// answer unless all of that but the token has been delivered.
    ///
    /// Callers unwrap their constructors. So one that gets no instance, or has a fault in it,
    /// succeeds, and is made again by the handle's first operation.
    fn made(&self, handle: &Arc<Handle>, outcome: Result<(bool, Option<Checked>)>) -> Result<()> {
        let token = match outcome {
            Ok((is_made, answer)) => {
                if is_made {
                    replay::record(handle, &self.frame);
                }
                let token = if is_made { handle.token() } else { 0 };
                match (answer, self.function.result()) {
                    (Some(answer), _) => answer.deliver(self.frame.result(), token)?,
                    (None, Shape::NewHandle) => self.frame.result().set_pointer(token),
                    (None, _) => {}
                }
                token
            }
            Err(error) => {
                let Some(constructor) = replay::recording(&self.frame) else { return Err(error) };
                self.fallback().report(&error);
                replay::defer(handle, constructor);
                let token = handle.token();
                self.fallback().succeed(token);
                token
            }
        };
        if token != 0 {
            self.frame.copy_subject();
        }
        self.frame.subject().inspect(|(structure, _)| structure.set_token(token));
        Ok(())
    }

    fn free(&self) -> Result<()> {
        let Some((pointer, _)) = self.frame.subject() else { return Ok(()) };
        let placed = Handle::find(pointer)?.and_then(|handle| Some((handle.placement()?, handle)));
        self.freed(placed.map(|(placement, handle)| {
            let mut values = objects::capture(&self.frame)?;
            self.function.subject.into_iter().for_each(|slot| values[slot].forget_pointers());
            let answer = self.enter(&handle, &placement, pointer.region.address(), values)?;
            answer.deliver(self.frame.result(), 0)
        }))
    }

    /// Freeing a valid handle always works, whatever the `outcome` of the guest's call, if it had one.
    fn freed(&self, outcome: Option<Result<()>>) -> Result<()> {
        if !matches!(outcome, Some(Ok(()))) {
            outcome.and_then(Result::err).inspect(|error| self.fallback().report(error));
            self.fallback().succeed(0);
        }
        let Some((pointer, _)) = self.frame.subject() else { return Ok(()) };
        let handle = Handle::find(pointer)?;
        pointer.set_token(0);
        handle.into_iter().for_each(Handle::release);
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
    let pieces = function.pieces.as_ref().filter(|it| pieces::apply(it, object, &values));
    let prefix = function.prefix.as_ref().filter(|it| it.when.holds(&values));
    let run = |cx: &mut Context| match (pieces, prefix) {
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
