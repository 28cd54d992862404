//! The host's calls of the guest, and the guest's calls of other sandboxes.

use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::frame::Frame;
use super::protocol::{INBOX, RELAY};
use super::writer::Restore;
use super::{Bits, Lift, Lower, Reader, Writer, object, panics, remote};
use crate::{Fault, Result};

/// A reply's buffer of up to this size is used again.
const SPARE: usize = 64 << 10;

static mut HALVES: [[u128; INBOX / 16]; 2] = [[0; INBOX / 16]; 2];
/// The sandbox that this instance is.
static mut SANDBOX: u32 = 0;
/// The last reply, and what it points to. The host has read it by the next call.
static mut REPLY: Vec<u8> = Vec::new();
static mut GIVEN: Frame = Frame::EMPTY;
/// The arguments of the last call.
static mut LEFT: Frame = Frame::EMPTY;

#[unsafe(export_name = "wasmify:rust#inbox")]
extern "C" fn inbox() -> *mut u8 {
    (&raw mut HALVES).cast()
}

#[unsafe(export_name = "wasmify:rust#restore")]
extern "C" fn restore(address: usize, len: usize, relayed: u32) -> u64 {
    serve_here((address, len, relayed), |from| {
        let (place, restore) = (from.number()? as usize, from.number()? as usize);
        unsafe { std::mem::transmute::<usize, Restore>(restore)(place, from)? };
        Ok(from.reply())
    })
}

/// Whether this instance is the sandbox with that number.
#[inline]
pub fn inside(sandbox: u32) -> bool {
    unsafe { SANDBOX == sandbox }
}

/// Serves an export of the runtime's own.
#[inline(always)]
pub(super) fn serve_here(
    message: (usize, usize, u32),
    body: impl FnOnce(&mut Reader<'static, 'static>) -> Result<Writer<'static, 'static>>,
) -> u64 {
    serve(unsafe { SANDBOX }, message, body)
}

#[inline(always)]
pub fn serve(
    sandbox: u32,
    (address, len, relayed): (usize, usize, u32),
    body: impl FnOnce(&mut Reader<'static, 'static>) -> Result<Writer<'static, 'static>>,
) -> u64 {
    let mut from = enter(sandbox, address, len, relayed != 0);
    match catch_unwind(AssertUnwindSafe(|| unwrap(body(&mut from)))) {
        Ok(reply) => leave(reply),
        Err(payload) => {
            // An object that was passed as `&mut` may have come to point into the arguments.
            abandon(from);
            panics::report(payload)
        }
    }
}

#[cold]
fn abandon(mut from: Reader<'_, '_>) {
    leave(from.reply());
}

#[inline(never)]
fn clear(frame: &mut Frame) {
    panics::printed(|| frame.clear());
}

#[inline(always)]
fn enter(sandbox: u32, address: usize, len: usize, relayed: bool) -> Reader<'static, 'static> {
    unsafe {
        let mut frame = take(&mut LEFT);
        if !frame.is_empty() {
            clear(&mut frame);
        }
        GIVEN.clear();
        SANDBOX = sandbox;
        crate::heap::begin_call();
        Reader::new(std::slice::from_raw_parts(address as *const u8, len), relayed, frame)
    }
}

#[inline(always)]
fn leave(reply: Writer<'_, '_>) -> u64 {
    let mut reply = reply.0;
    if !reply.frames.is_empty() {
        reply.arguments.keep(take(&mut reply.frames));
    }
    unsafe {
        (REPLY, GIVEN, LEFT) = (reply.bytes, reply.given, reply.arguments);
        (REPLY.len() as u64) << 32 | REPLY.as_ptr().expose_provenance() as u64
    }
}

#[inline(always)]
pub fn serve_flat<R: Bits>(body: impl FnOnce() -> Result<R>) -> u64 {
    panics::caught(|| unwrap(body().and_then(R::into_bits)))
}

#[inline(always)]
pub(super) fn unwrap<T>(result: Result<T>) -> T {
    #[cold]
    fn fail(error: crate::Error) -> ! {
        panic!("{error}")
    }
    result.unwrap_or_else(|error| fail(error))
}

impl Reader<'_, '_> {
    /// Says that nothing can point into the arguments once the function has returned.
    #[inline(always)]
    pub fn is_brief(&mut self) {
        self.is_in_place = self.starts_at((&raw const HALVES).cast()) && !self.relayed;
    }

    /// Frees the arguments of such a call, before the host makes room for its result.
    #[inline(always)]
    pub fn free_arguments(&mut self) {
        if !self.frame.is_empty() {
            self.frame.clear();
        }
    }

    /// The writer of the result, once the function has returned.
    #[inline(always)]
    pub fn reply(&mut self) -> Writer<'static, 'static> {
        let mut bytes = unsafe { take(&mut REPLY) };
        bytes.clear();
        bytes.shrink_to(SPARE);
        let mut to = Writer::new(bytes, self.relayed);
        (to.0.arguments, to.0.frames) = (take(&mut self.frame), take(&mut self.inherited));
        to.0.given = unsafe { take(&mut GIVEN) };
        if !self.changed.is_empty() {
            self.changed.drain(..).for_each(|changed| object::retain(changed, to.frames()));
        }
        to
    }
}

/// A call of another sandbox, in the steps that the host's stubs take too.
pub struct Call(Writer<'static, 'static>);

impl Call {
    pub fn new() -> Result<Self> {
        Ok(Self(Writer::new(Vec::new(), true)))
    }

    pub fn put<S, T: Lower<S> + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.lower(&mut self.0.briefly())
    }

    pub fn run<'a>(&mut self, export: u32) -> Result<Reader<'static, 'a>> {
        let reply = remote::ask(RELAY, export, &self.0.bytes)
            .expect("a constructor cannot call another sandbox");
        let mut from = Reader::new(reply, false, Frame::default());
        from.get::<(), Result<(), Fault>>()??;
        from.relayed = true;
        Ok(from)
    }
}
