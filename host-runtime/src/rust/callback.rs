//! The guest's calls of the host's objects: closures, streams, trait objects and serde's values.
//!
//! An object is *lent* for one call, [*kept*](super::kept) by a handle, or [*stored*](super::stored)
//! in the instance. The guest has one import for them all. It can reach a lent or a kept object only
//! through the [`Scope`] of the call that is running, so never once that object's borrows have ended.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use super::arena::{BorrowArena, BorrowSources};
use super::call::{as_corruption, message_at, message_word};
use super::failure::{UNWOUND, fault_of};
use super::pages::discard;
use super::protocol::{ABSENT, RELAY, SERIAL_SHIFT, STORED, WAIT};
use super::stored::Stored;
use super::writer::{Message, Recycled};
use super::{Domain, Lift, Lower, Reader};
use crate::imports::RustImports;
use crate::instance::{Extension, ImportFn, State};
use crate::poison::lock;
use crate::{Buffer, Context, Error, Fault, FaultKind, Result};

thread_local! {
    /// The scope of the guest code that is running. It is `None` while the host's code runs.
    static SCOPE: Cell<Option<NonNull<Scope<'static>>>> = const { Cell::new(None) };
}

/// An object of the host's.
pub trait Serve {
    /// Answers the guest's call of one method.
    fn serve(&self, method: u32, back: &mut Callback<'_>) -> Result<()>;
}

impl<F: FnMut(u32, &mut Callback<'_>) -> Result<()>> Serve for RefCell<F> {
    fn serve(&self, method: u32, back: &mut Callback<'_>) -> Result<()> {
        self.try_borrow_mut().map_err(|_| running())?(method, back)
    }
}

/// Makes an object of the function that answers its methods.
pub fn object<F: FnMut(u32, &mut Callback<'_>) -> Result<()>>(methods: F) -> RefCell<F> {
    RefCell::new(methods)
}

/// The objects that the guest can reach in one call.
#[derive(Clone, Copy)]
pub(super) struct Scope<'s> {
    pub serial: u64,
    /// Each with its position among the parameters, or with a target of its own.
    pub objects: &'s [(u64, &'s dyn Serve)],
    /// One more, which a call that the runtime nests in this one has.
    pub nested: Option<(u64, &'s dyn Serve)>,
    /// The payload of an object's panic, while the guest unwinds.
    pub panic: &'s Cell<Option<Box<dyn Any + Send>>>,
}

/// What the host keeps for an instance of sandboxed Rust.
pub(super) struct Hosted {
    domain: &'static Domain,
    pub stored: Arc<Stored>,
    /// As [`Scope::panic`], for a call that has no scope.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    /// The block of the last long reply, which the guest reads before it makes its next request.
    last_reply: Option<Buffer>,
}

impl Extension for Hosted {}

/// One call of an object.
pub struct Callback<'c> {
    pub(super) cx: &'c mut Context,
    pub(super) domain: &'static Domain,
    pub(super) scope: Option<&'c Scope<'c>>,
    request: u64,
    reply: Recycled,
    /// Set if the object is not there.
    pub(super) is_absent: bool,
}

impl Scope<'_> {
    /// Lets the guest code that `guest` runs reach these objects.
    pub fn enter<R>(&self, guest: impl FnOnce() -> R) -> R {
        with_scope(Some(NonNull::from(self).cast()), guest)
    }

    fn find(&self, target: u64) -> Option<&dyn Serve> {
        let lent = target ^ self.serial << SERIAL_SHIFT;
        let mut all = self.nested.iter().chain(self.objects);
        all.find(|(own, _)| *own == if *own > WAIT { target } else { lent }).map(|it| it.1)
    }
}

/// Runs code that is no part of the running call, and must not reach its objects.
pub(super) fn without_scope<R>(code: impl FnOnce() -> R) -> R {
    with_scope(None, code)
}

#[inline(always)]
fn with_scope<R>(scope: Option<NonNull<Scope<'static>>>, code: impl FnOnce() -> R) -> R {
    let outer = SCOPE.replace(scope);
    scopeguard::defer!(SCOPE.set(outer));
    code()
}

impl Hosted {
    pub fn attach(domain: &'static Domain, state: &mut State, stored: Arc<Stored>) {
        // A pool keeps track of its own pages.
        let discard: ImportFn = if domain.settings.transient { |_, _| Ok(0) } else { discard };
        state.extensions.insert(RustImports { ask, discard });
        state.extensions.insert(Self { domain, stored, panic: Mutex::default(), last_reply: None });
    }

    /// Gives another lane of a sandbox the same stored objects.
    pub fn share(from: &State, to: &mut State) {
        if let Some(Self { domain, stored, .. }) = from.extensions.get() {
            Self::attach(domain, to, stored.clone());
        }
    }

    pub fn take_panic(cx: &Context) -> Option<Box<dyn Any + Send>> {
        lock(&cx.state().extensions.get::<Self>()?.panic).take()
    }
}

/// The import. It takes the target, the method, and the address and the length of the message.
fn ask(cx: &mut Context, args: &[u64]) -> Result<u64> {
    let domain = cx.state().extensions.get::<Hosted>().map(|it| it.domain);
    let (Some(domain), &[target, method, address, len]) = (domain, args) else { return Ok(ABSENT) };
    // SAFETY: `Scope::enter` has set it for as long as the guest code runs that makes this request.
    let scope = SCOPE.get().map(|scope| unsafe { scope.cast::<Scope<'_>>().as_ref() });
    let (request, reply) = (message_word(address, len), Message::recycled());
    let mut back = Callback { cx, domain, scope, request, reply, is_absent: false };
    without_scope(|| {
        let outcome = catch_unwind(AssertUnwindSafe(|| back.dispatch(target, method as u32)));
        let word = outcome.unwrap_or_else(|payload| {
            match (scope, back.cx.state().extensions.get::<Hosted>()) {
                (Some(scope), _) => scope.panic.set(Some(payload)),
                (None, Some(hosted)) => *lock(&hosted.panic) = Some(payload),
                (None, None) => {}
            }
            Ok(UNWOUND)
        });
        // A fault in a nested call ends this call too, even if the object has ignored the error.
        back.cx.state().alive().and(word)
    })
}

impl Callback<'_> {
    fn dispatch(&mut self, target: u64, method: u32) -> Result<u64> {
        match target {
            RELAY => self.relay(method)?,
            // SAFETY: a `Callback` has the context of a callback within a call of its domain.
            WAIT => self.is_absent = !unsafe { self.domain.step_aside(self.cx) }?,
            STORED.. => Stored::serve(target & !STORED, method, self)?,
            _ => match self.scope.and_then(|scope| scope.find(target)) {
                Some(object) => object.serve(method, self)?,
                None => self.is_absent = true,
            },
        }
        if self.is_absent {
            return Ok(ABSENT);
        }
        let (address, len) = self.reply.send(self.cx, self.domain)?;
        if let Some(block) = self.reply.sent_in.take()
            && let Some(hosted) = self.cx.state_mut().extensions.get_mut::<Hosted>()
        {
            hosted.last_reply = Some(block);
        }
        Ok(message_word(address, len))
    }

    /// Reads the method's arguments. `arena` owns the copies of those that borrow.
    pub fn arguments<'k, S, A: Lift<'k, S>>(&mut self, arena: &'k BorrowArena) -> Result<A> {
        let mut sources = BorrowSources::default();
        sources.add_arena(arena);
        self.read_with(sources, |from| from.get())
    }

    pub(super) fn read_with<'k, T>(
        &mut self,
        sources: BorrowSources<'k>,
        read: impl FnOnce(&mut Reader<'_, 'k>) -> Result<T>,
    ) -> Result<T> {
        read(&mut Reader::new(self.cx, self.domain, self.request, sources, &Cell::new(None))?)
    }

    /// Reads arguments that borrow nothing.
    pub(super) fn owned<A: Lift<'static, ()>>(&mut self) -> Result<A> {
        self.read_with(BorrowSources::default(), |from| from.get())
    }

    /// Runs the user's code, which may call the sandbox, and writes its result.
    pub fn answer<S, R: Lower<S>>(&mut self, code: impl FnOnce() -> R) -> Result<()> {
        let result = self.run(code)?;
        self.write(&result)
    }

    /// Runs the user's code. Other threads may call the sandbox meanwhile.
    pub fn run<R>(&mut self, code: impl FnOnce() -> R) -> Result<R> {
        // SAFETY: a `Callback` has the context of a callback within a call of its domain.
        let result = unsafe { self.domain.run_user_code(self.cx, code) };
        self.cx.state().alive().map(|()| result)
    }

    /// Gives an object to this call. It waits while another thread's call is suspended in the object.
    pub(super) fn lock<'m, T>(&mut self, object: &'m Mutex<T>) -> Result<MutexGuard<'m, T>> {
        loop {
            match object.try_lock() {
                Ok(object) => return Ok(object),
                Err(TryLockError::Poisoned(object)) => return Ok(object.into_inner()),
                // SAFETY: a `Callback` has the context of a callback within a call of its domain.
                Err(_) if unsafe { self.domain.step_aside(self.cx) }? => {}
                Err(_) => return Err(running()),
            }
        }
    }

    /// Adds a value to the reply.
    pub fn write<S, T: Lower<S> + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.lower(&mut self.reply.writer(self.cx, self.domain, None))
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
            let mut call = callee.call(export)?;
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
            Err(error) => self.write::<(), _>(&Err::<(), _>(fault_of(&error)))?,
        }
        Ok(())
    }
}

/// The error for a method that an object does not have, or no longer has.
#[cold]
pub fn no_method() -> Error {
    Fault::new(FaultKind::BadCall, "the guest called a method that it has not been given").into()
}

#[cold]
fn running() -> Error {
    Fault::new(FaultKind::BadCall, "a callback was called again while it was running").into()
}
