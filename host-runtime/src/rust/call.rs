//! One call of a sandboxed Rust function, in the steps that a stub takes.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::atomic::Ordering;

use super::arena::BorrowSources;
use super::callback::{Hosted, Scope, Serve};
use super::domain::InstanceGuard;
use super::failure::UNWOUND;
use super::protocol::SERIAL_SHIFT;
use super::writer::{Message, Recycled};
use super::{Domain, Lower, Opaque, Reader, Writer};
use crate::call::{self, Arguments};
use crate::{Context, Error, ErrorKind, Fault, FaultKind, Result, panics};

thread_local! {
    /// The serial number of this thread's last call that has lent an object.
    static SERIAL: Cell<u32> = const { Cell::new(0) };
}

/// A call whose result may borrow for `'a`.
///
/// What makes one, or a [`Reader`], is inlined: moving them takes longer than a short call does.
pub struct Call<'a> {
    pub(super) message: Recycled,
    pub(super) sources: BorrowSources<'a>,
    /// Set by a reader that has met invalid data. Dropping the call then ends the instance.
    pub(super) corruption: Cell<Option<String>>,
    /// Whether the message is another sandbox's, which the guest must not trust.
    pub(super) relayed: bool,
    /// It tells this call's lent objects from those that the guest remembers of another.
    serial: u64,
    pub(super) guard: InstanceGuard,
}

impl Domain {
    /// Starts a call of this export.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn call<'a>(&'static self, export: u32) -> Result<Call<'a>> {
        Ok(Call::new(self.enter_for(export)?))
    }

    /// The whole call of a function that takes and returns only numbers.
    #[inline(always)]
    pub fn call_flat<A: Arguments, R: super::Bits>(
        &'static self,
        export: u32,
        args: A,
    ) -> Result<R> {
        let mut guard = self.enter_for(export)?;
        let bits = guard.domain.run(guard.cx(), export, args)?;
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
        match hosts.or_else(|| Hosted::take_panic(cx)).filter(|_| unwound.is_hosts) {
            Some(payload) => resume_unwind(payload),
            None => Err(unwound.fault.into()),
        }
    }
}

impl<'a> Call<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new(guard: InstanceGuard) -> Self {
        let (message, sources) = (Message::recycled(), BorrowSources::default());
        Self { message, sources, corruption: Cell::new(None), relayed: false, serial: 0, guard }
    }

    #[inline]
    pub(super) fn writer<'b>(&mut self) -> Writer<'_, 'b> {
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

    /// Passes a value whose references the result may borrow from.
    pub fn lend_inner<S, T: Lower<S> + ?Sized + 'a>(&mut self, value: &T) -> Result<()> {
        // SAFETY: the writer remembers only what lies behind the value's shared references, and
        // `T: 'a` says that those live for `'a`.
        let value: &'a T = unsafe { &*std::ptr::from_ref(value) };
        self.lending().owned(|to| value.lower(to))
    }

    /// Passes bytes that the guest may change, and that the result may then borrow from.
    pub fn lend_bytes(&mut self, bytes: &'a mut [u8]) -> Result<Lent<'a>> {
        let address = self.writer().block(bytes)?;
        Ok(Lent(Cell::new(Some(bytes)), Cell::new(&[]), address))
    }

    /// Lets the guest reach the object at this position, which [`run_with`](Self::run_with) gets.
    pub fn lend_object(&mut self, position: u64) -> Result<()> {
        if self.serial == 0 {
            SERIAL.set(SERIAL.get() % u32::MAX + 1);
            self.serial = SERIAL.get().into();
        }
        self.put::<(), u64>(&(self.serial << SERIAL_SHIFT | position))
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

    /// Runs a function that takes none of the host's objects.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run(&mut self, export: u32) -> Result<Reader<'_, 'a>> {
        let reply = self.round_trip(export)?;
        self.reader(reply)
    }

    /// Runs a function that may call these objects, each of which comes with its target.
    pub fn run_with(
        &mut self,
        export: u32,
        objects: &[(u64, &dyn Serve)],
    ) -> Result<Reader<'_, 'a>> {
        let panic = Cell::new(None);
        let scope = Scope { serial: self.serial, objects, nested: None, panic: &panic };
        let reply = match (self.round_trip_in(export, &scope), panic.take()) {
            (Ok(UNWOUND), panic) => self.guard.domain.unwound(self.guard.cx(), panic),
            (Err(_), Some(payload)) => resume_unwind(payload),
            (reply, _) => reply,
        };
        self.reader(reply?)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn reader(&mut self, reply: u64) -> Result<Reader<'_, 'a>> {
        let (domain, sources) = (self.guard.domain, std::mem::take(&mut self.sources));
        Reader::new(self.guard.cx(), domain, reply, sources, &self.corruption)
    }

    pub(super) fn round_trip(&mut self, export: u32) -> Result<u64> {
        let domain = self.guard.domain;
        let (address, len) = self.message.send(self.guard.cx(), domain)?;
        domain.run(self.guard.cx(), export, (address, len, u32::from(self.relayed)))
    }

    /// The reply may be [`UNWOUND`].
    pub(super) fn round_trip_in(&mut self, export: u32, scope: &Scope<'_>) -> Result<u64> {
        let domain = self.guard.domain;
        let (address, len) = self.message.send(self.guard.cx(), domain)?;
        scope.enter(|| call::call(self.guard.cx(), export, (address, len, 0u32)))
    }
}

/// Bytes of the caller's that the guest changes in its copy, which is at this address. They are
/// written back once, and shared from then on.
pub struct Lent<'a>(Cell<Option<&'a mut [u8]>>, Cell<&'a [u8]>, u32);

impl<'a> Lent<'a> {
    /// Writes the bytes back unless that is done, and lets results borrow from them.
    pub(super) fn settle(&self, cx: &Context, sources: &mut BorrowSources<'a>) -> Result<()> {
        if let Some(bytes) = self.0.take() {
            bytes.copy_from_slice(cx.view_at(self.2.into(), bytes.len())?);
            self.1.set(bytes);
        }
        sources.add_region(self.1.get(), self.2);
        Ok(())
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

/// A message as one word: the length in the high half and the address in the low half.
pub(super) fn message_word(address: u64, len: u64) -> u64 {
    // A part that does not fit in its half must not come to lie in bounds.
    if (address | len) >> 32 == 0 { len << 32 | address } else { u64::MAX }
}

/// The bytes that a [`message_word`] names.
#[inline]
pub(super) fn message_at(cx: &Context, message: u64) -> Result<&[u8]> {
    cx.view_at(message & 0xffff_ffff, (message >> 32) as usize)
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
