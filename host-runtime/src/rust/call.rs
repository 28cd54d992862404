//! One call of a sandboxed Rust function, in the steps that a stub takes.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering;

use super::arena::{BorrowArena, BorrowSources};
use super::domain::InstanceGuard;
use super::failure::{UNWOUND, fault_of};
use super::writer::{Message, Sent};
use super::{Domain, Lift, Lower, Opaque, Reader, Writer, output};
use crate::call::{self, Arguments};
use crate::{Context, Error, ErrorKind, Fault, FaultKind, FnPtr, Result, panics};

/// The guest sets this bit in a request to call a function of another sandbox. Without it, the
/// request is for a closure.
const RELAY: u32 = 1 << 31;

/// The host's function for both kinds of request. It takes the request, and the address and the
/// length of its message.
type Dispatcher = FnPtr<(u32, u64, u64), u64>;

/// A call whose result may borrow for `'a`.
pub struct Call<'a> {
    message: Message,
    sources: BorrowSources<'a>,
    /// Set by a reader that has met invalid data. Dropping the call then ends the instance.
    corruption: Cell<Option<String>>,
    /// Whether the message is another sandbox's, which the guest must not trust.
    relayed: bool,
    guard: InstanceGuard,
}

/// The guest's call of a closure.
pub struct Callback<'c> {
    cx: &'c mut Context,
    domain: &'static Domain,
    request: u64,
    reply: Message,
}

impl Domain {
    /// Starts a call.
    #[inline]
    pub fn call<'a>(&'static self) -> Result<Call<'a>> {
        let (guard, sources, corruption) =
            (self.enter()?, BorrowSources::default(), Cell::new(None));
        Ok(Call { message: Message::new(), sources, corruption, relayed: false, guard })
    }

    /// The whole call of a function that takes and returns only numbers.
    #[inline(always)]
    pub fn call_flat<A: Arguments, R: super::Bits>(
        &'static self,
        export: u32,
        args: A,
    ) -> Result<R> {
        let mut guard = self.enter()?;
        let bits = self.run(guard.cx(), export, args)?;
        R::from_bits(bits).map_err(|error| guard.cx().state_mut().corrupt(bad_value(&error)))
    }

    /// Calls an export, and gives a fault for a panic that has unwound to it.
    #[inline(always)]
    pub(super) fn run(&self, cx: &mut Context, export: u32, args: impl Arguments) -> Result<u64> {
        match call::call(cx, export, args)? {
            UNWOUND => self.unwound(cx, None),
            word => Ok(word),
        }
    }

    /// `hosts` is the payload of a closure that has panicked during the call.
    #[cold]
    fn unwound(&self, cx: &mut Context, hosts: Option<Box<dyn Any + Send>>) -> Result<u64> {
        let Some(unwound) = panics::take_unwound(cx) else { return Ok(UNWOUND) };
        self.faults.fetch_add(1, Ordering::Relaxed);
        match hosts.filter(|_| unwound.is_hosts) {
            Some(payload) => resume_unwind(payload),
            None => Err(unwound.fault.into()),
        }
    }
}

impl<'a> Call<'a> {
    #[inline]
    fn writer<'b>(&mut self) -> Writer<'_, 'b> {
        let domain = self.guard.domain;
        self.message.writer(self.guard.cx(), domain, None)
    }

    #[inline]
    fn lending(&mut self) -> Writer<'_, 'a> {
        let domain = self.guard.domain;
        self.message.writer(self.guard.cx(), domain, Some(&mut self.sources))
    }

    /// Passes an argument by value, or what a `&mut` argument holds.
    #[inline]
    pub fn put<S, T: Lower<S> + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.lower(&mut self.writer())
    }

    /// Passes a reference that the result may borrow from.
    pub fn lend<S, T: Lower<S> + ?Sized>(&mut self, value: &'a T) -> Result<()> {
        self.lending().borrowed(|to| value.lower(to))
    }

    /// Passes a `&mut` of a handle, and gives the address of its value.
    pub fn put_mut<'h>(&mut self, value: &mut impl Opaque<'h>) -> Result<u32> {
        let address = value.handle().address();
        self.writer().borrowed(|to| value.handle_mut().lower_mut(to)).map(|()| address)
    }

    /// Passes a `&mut` of a handle that the result may borrow from.
    pub fn lend_mut<'h: 'a>(&mut self, value: &'a mut impl Opaque<'h>) -> Result<()> {
        self.lending().borrowed(|to| value.handle_mut().lower_mut(to))
    }

    /// Lets the result borrow from whatever a handle borrows from.
    pub fn inherit<'h: 'a>(&mut self, value: &impl Opaque<'h>) {
        let handle: &super::Handle<'a> = value.handle();
        handle.add_sources_to(&mut self.sources);
    }

    /// Runs a function that takes no closures.
    #[inline]
    pub fn run(&mut self, export: u32) -> Result<Reader<'_, 'a>> {
        let reply = self.round_trip(export)?;
        self.reader(reply)
    }

    /// Runs a function. `closures` gets the position of each one that the guest calls.
    pub fn run_with(
        &mut self,
        export: u32,
        closures: &mut dyn FnMut(u32, &mut Callback<'_>) -> Result<()>,
    ) -> Result<Reader<'_, 'a>> {
        let reply = self.round_trip_with(export, closures)?;
        self.reader(reply)
    }

    #[inline]
    fn reader(&mut self, reply: u64) -> Result<Reader<'_, 'a>> {
        let (domain, sources) = (self.guard.domain, std::mem::take(&mut self.sources));
        Reader::new(self.guard.cx(), domain, reply, sources, &self.corruption)
    }

    fn round_trip(&mut self, export: u32) -> Result<u64> {
        let domain = self.guard.domain;
        if !domain.settings.callees.is_empty() {
            return self.round_trip_with(export, &mut |_, _| Err(no_closure()));
        }
        let sent = self.message.send(self.guard.cx(), domain)?;
        domain.run(self.guard.cx(), export, (sent.address, sent.len, 0u64, u32::from(self.relayed)))
    }

    fn round_trip_with(
        &mut self,
        export: u32,
        closures: &mut dyn FnMut(u32, &mut Callback<'_>) -> Result<()>,
    ) -> Result<u64> {
        let (domain, message, relayed) = (self.guard.domain, &mut self.message, self.relayed);
        // The guest reads a reply before it makes its next request.
        let mut last_reply: Option<Sent> = None;
        let mut panic = None;
        let dispatch = |cx: &mut Context, (which, address, len): (u32, u64, u64)| {
            let request = message_word(address, len);
            let mut callback = Callback { cx, domain, request, reply: Message::new() };
            let answer = || match which & RELAY {
                0 => closures(which, &mut callback),
                _ => callback.relay(which & !RELAY),
            };
            match catch_unwind(AssertUnwindSafe(answer)) {
                Ok(answered) => answered?,
                Err(payload) => {
                    panic = Some(payload);
                    return Ok(UNWOUND);
                }
            }
            let sent = last_reply.insert(callback.reply.send(callback.cx, domain)?);
            Ok(message_word(sent.address, sent.len))
        };
        let reply = call::scoped(self.guard.cx(), dispatch, |cx, host: Dispatcher| {
            let sent = message.send(cx, domain)?;
            call::call(cx, export, (sent.address, sent.len, host, u32::from(relayed)))
        });
        match (reply, panic) {
            (Ok(UNWOUND), panic) => domain.unwound(self.guard.cx(), panic),
            (Err(_), Some(payload)) => resume_unwind(payload),
            (reply, _) => reply,
        }
    }
}

impl Drop for Call<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(message) = self.corruption.take() {
            self.guard.cx().state_mut().corrupt(message);
        }
    }
}

impl Callback<'_> {
    /// Reads the closure's arguments. `arena` owns the copies of those that borrow.
    pub fn arguments<'k, S, A: Lift<'k, S>>(&mut self, arena: &'k BorrowArena) -> Result<A> {
        let (mut sources, corruption) = (BorrowSources::default(), Cell::new(None));
        sources.add_arena(arena);
        Reader::new(self.cx, self.domain, self.request, sources, &corruption)?.get()
    }

    /// Runs the closure, which may call the sandbox, and writes its result.
    pub fn answer<S, R: Lower<S>>(&mut self, closure: impl FnOnce() -> R) -> Result<()> {
        let domain = self.domain;
        let closure = || {
            output::flush();
            closure()
        };
        let closure = || {
            if domain.settings.transient { closure() } else { domain.lock.run_user_code(closure) }
        };
        // SAFETY: a `Callback` has the context of a callback within a call of its domain.
        let result = unsafe { domain.lend(self.cx, closure) };
        result.lower(&mut self.reply.writer(self.cx, domain, None))
    }

    /// Passes a message on to another sandbox, which validates it, and its reply or fault back.
    fn relay(&mut self, export: u32) -> Result<()> {
        let domain = self.domain;
        let callee = domain.settings.callees.iter().find(|(allowed, _)| *allowed == export);
        let Some(callee) = callee.and_then(|(_, index)| domain.siblings.get(*index)) else {
            let message = "the guest called a function that its code does not name";
            return Err(Fault::new(FaultKind::BadCall, message).into());
        };
        let request = message_at(self.cx, self.request)?.to_vec();
        let forward = || {
            let mut call = callee.call()?;
            call.message.bytes.extend(request);
            call.relayed = true;
            // The caller's sandbox is still locked, and prints this with its own output.
            std::mem::forget(call.guard.flush.take());
            let reply = call.round_trip(export)?;
            let reply = message_at(call.guard.cx(), reply).map(<[u8]>::to_vec);
            reply.map_err(|error| as_corruption(error, &call.corruption))
        };
        // SAFETY: a `Callback` has the context of a callback within a call of its domain.
        match unsafe { domain.lend(self.cx, forward) } {
            Ok(reply) => self.reply.bytes.extend([&[0][..], &reply].concat()),
            Err(error) => {
                let mut to = self.reply.writer(self.cx, domain, None);
                to.temporary::<(), _>(Err::<(), _>(fault_of(&error)))?;
            }
        }
        Ok(())
    }
}

/// A message as one word: the length in the high half and the address in the low half.
fn message_word(address: u64, len: u64) -> u64 {
    // A part that does not fit in its half must not come to lie in bounds.
    if (address | len) >> 32 == 0 { len << 32 | address } else { u64::MAX }
}

/// The bytes that a [`message_word`] names.
#[inline]
pub(super) fn message_at(cx: &Context, message: u64) -> Result<&[u8]> {
    cx.view_at(message & 0xffff_ffff, (message >> 32) as usize)
}

/// The error for a closure that the call does not have, or no longer has.
#[cold]
pub fn no_closure() -> Error {
    Fault::new(FaultKind::BadCall, "the guest called a closure that it has not been given").into()
}

/// Turns an error about invalid data into a fault, and sets `corruption` so that the call ends the
/// instance.
#[cold]
pub(super) fn as_corruption(error: Error, corruption: &Cell<Option<String>>) -> Error {
    if error.kind() != ErrorKind::Invalid {
        return error;
    }
    corruption.set(Some(bad_value(&error)));
    Fault::new(FaultKind::Corrupt, bad_value(&error)).into()
}

fn bad_value(error: &Error) -> String {
    format!("the guest gave a bad value: {error}")
}
