//! The host's calls of the guest, and the guest's calls of closures and of other sandboxes.

use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::failure::UNWOUND;
use super::frame::Frame;
use super::writer::Restore;
use super::{Bits, Lift, Lower, Reader, Writer, object, panics};
use crate::{Fault, Result};

const RELAY: u32 = 1 << 31;
/// A reply's buffer of up to this size is used again.
const SPARE: usize = 64 << 10;

type Host = Option<extern "C" fn(u32, *const u8, usize) -> u64>;

static mut INBOX: [u8; 4096] = [0; 4096];
/// The sandbox that this instance is.
static mut SANDBOX: u32 = 0;
static mut HOST: Host = None;
/// The last reply, and what it points to. The host has read it by the next call.
static mut REPLY: Vec<u8> = Vec::new();
static mut LEFT: Option<Frame> = None;

#[unsafe(export_name = "wasmify:rust#inbox")]
extern "C" fn inbox() -> *mut u8 {
    (&raw mut INBOX).cast()
}

#[unsafe(export_name = "wasmify:rust#restore")]
extern "C" fn restore(address: usize, len: usize, host: usize, relayed: u32) -> u64 {
    serve(unsafe { SANDBOX }, (address, len, host, relayed), |from| {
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

#[inline(always)]
pub fn serve(
    sandbox: u32,
    (address, len, host, relayed): (usize, usize, usize, u32),
    body: impl FnOnce(&mut Reader<'static, 'static>) -> Result<Writer<'static, 'static>>,
) -> u64 {
    let (outer, mut from) = enter(sandbox, address, len, host, relayed != 0);
    match catch_unwind(AssertUnwindSafe(|| unwrap(body(&mut from)))) {
        Ok(reply) => leave(outer, reply),
        Err(payload) => {
            // An object that was passed as `&mut` may have come to point into the arguments.
            leave(outer, from.reply());
            panics::report(payload)
        }
    }
}

fn enter(
    sandbox: u32,
    address: usize,
    len: usize,
    host: usize,
    relayed: bool,
) -> (Host, Reader<'static, 'static>) {
    unsafe {
        let mut frame = LEFT.take().unwrap_or_default();
        if !frame.is_empty() {
            panics::printed(|| frame.clear());
        }
        SANDBOX = sandbox;
        let outer = std::mem::replace(&mut HOST, std::mem::transmute::<usize, Host>(host));
        (outer, Reader::new(std::slice::from_raw_parts(address as *const u8, len), relayed, frame))
    }
}

fn leave(outer: Host, reply: Writer<'_, '_>) -> u64 {
    let mut reply = reply.0;
    reply.arguments.append(&mut reply.given);
    if !reply.frames.is_empty() {
        reply.arguments.keep(take(&mut reply.frames));
    }
    unsafe {
        (HOST, REPLY, LEFT) = (outer, reply.bytes, Some(reply.arguments));
        (REPLY.len() as u64) << 32 | REPLY.as_ptr().expose_provenance() as u64
    }
}

#[inline(always)]
pub fn serve_flat<R: Bits>(body: impl FnOnce() -> Result<R>) -> u64 {
    panics::caught(|| unwrap(body().and_then(R::into_bits)))
}

#[inline(always)]
fn unwrap<T>(result: Result<T>) -> T {
    #[cold]
    fn fail(error: crate::Error) -> ! {
        panic!("{error}")
    }
    result.unwrap_or_else(|error| fail(error))
}

impl Reader<'_, '_> {
    /// The writer of the result, once the function has returned.
    pub fn reply(&mut self) -> Writer<'static, 'static> {
        let mut bytes = unsafe { take(&mut REPLY) };
        bytes.clear();
        bytes.shrink_to(SPARE);
        let mut to = Writer::new(bytes, self.relayed);
        (to.0.arguments, to.0.frames) = (take(&mut self.frame), take(&mut self.inherited));
        self.changed.drain(..).for_each(|changed| object::retain(changed, to.frames()));
        to
    }
}

fn ask(host: Host, request: u32, message: &Writer<'_, '_>) -> &'static [u8] {
    let host = host.expect("a destructor cannot call a closure or another sandbox");
    let reply = host(request, message.bytes.as_ptr(), message.bytes.len());
    if reply == UNWOUND {
        panics::resume_hosts();
    }
    unsafe {
        std::slice::from_raw_parts(reply as u32 as usize as *const u8, (reply >> 32) as usize)
    }
}

/// A closure of the host's.
#[derive(Clone, Copy)]
pub struct Closure(Host, u32);

impl Closure {
    /// The one at this position in the running call.
    pub fn at(index: u32) -> Self {
        Self(unsafe { HOST }, index)
    }

    pub fn call<S, A: Lower<S>, R: Lift<'static, S>>(self, arguments: A) -> R {
        let mut to = Writer::new(Vec::new(), false);
        unwrap(arguments.give(&mut to));
        unwrap(Reader::new(ask(self.0, self.1, &to), false, Frame::default()).get_static())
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
        let reply = ask(unsafe { HOST }, export | RELAY, &self.0);
        let mut from = Reader::new(reply, false, Frame::default());
        from.get::<(), Result<(), Fault>>()??;
        from.relayed = true;
        Ok(from)
    }
}
