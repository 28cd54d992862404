//! The guest's stand-in for an object of the host's, and the requests that it makes.

use std::cell::RefCell;
use std::io::{self, SeekFrom};
use std::{fmt, mem};

use super::failure::UNWOUND;
use super::frame::Frame;
use super::protocol::{ABSENT, KEPT, STORED, WAIT, method};
use super::{Lift, Lower, Reader, Writer, exchange::unwrap, flags, panics, write_formatted};
use crate::Result;

/// The most bytes of a stream's buffer that are copied at once.
const WINDOW: usize = 64 << 10;
const GONE: &str = "an object of the host's was used after the call that it was lent for";

#[link(wasm_import_module = "wasmify:guest/objects")]
unsafe extern "C" {
    #[link_name = "ask"]
    fn ask_host(target: u64, method: u32, message: *const u8, len: usize) -> u64;
}

/// The buffer of the last request.
static mut SPARE: Vec<u8> = Vec::new();

/// Gives the reply, or `None` if the target cannot be reached.
pub(super) fn ask(target: u64, method: u32, message: &[u8]) -> Option<&'static [u8]> {
    match unsafe { ask_host(target, method, message.as_ptr(), message.len()) } {
        UNWOUND => panics::resume_hosts(),
        ABSENT => None,
        reply => Some(unsafe {
            std::slice::from_raw_parts(reply as u32 as usize as *const u8, (reply >> 32) as usize)
        }),
    }
}

/// The standard library calls this while a lock is taken. It says whether another thread has run.
#[unsafe(no_mangle)]
extern "C" fn __wasmify_wait() -> bool {
    ask(WAIT, 0, &[]).is_some()
}

/// The name of an object of the host's.
#[derive(Clone, Copy)]
pub struct Target(pub(super) u64);

impl Target {
    pub(super) fn request<S>(
        self,
        method: u32,
        arguments: impl Lower<S>,
    ) -> Option<Reader<'static, 'static>> {
        let mut to = Writer::new(unsafe { mem::take(&mut SPARE) }, false);
        unwrap(arguments.give(&mut to));
        let reply = ask(self.0, method, &to.bytes);
        to.0.bytes.clear();
        to.0.bytes.shrink_to(WINDOW);
        unsafe { SPARE = mem::take(&mut to.0.bytes) };
        Some(Reader::new(reply?, false, Frame::default()))
    }

    /// Calls a method whose result borrows nothing, or borrows for ever.
    pub fn call<S, A: Lower<S>, R: Lift<'static, S>>(self, method: u32, arguments: A) -> R {
        unwrap(self.request(method, arguments).expect(GONE).get_static())
    }

    fn io<T: Lift<'static, ()>>(self, method: u32, arguments: impl Lower<()>) -> io::Result<T> {
        unwrap(self.request(method, arguments).ok_or_else(|| io::Error::other(GONE))?.get())
    }
}

impl<'a, S> Lift<'a, S> for Target {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        from.get::<S, u64>().map(Self)
    }
}

/// An object of the host's, with the traits of the standard library.
pub struct Remote {
    target: Target,
    /// A copy of the start of the stream's buffer, of which the first `consumed` bytes are gone.
    window: Vec<u8>,
    consumed: usize,
    /// What the results of its methods borrow.
    results: RefCell<Frame>,
}

unsafe impl Send for Remote {}
unsafe impl Sync for Remote {}
impl std::panic::UnwindSafe for Remote {}
impl std::panic::RefUnwindSafe for Remote {}

impl Remote {
    fn at(target: Target) -> Self {
        Self { target, window: Vec::new(), consumed: 0, results: RefCell::default() }
    }

    pub fn target(&self) -> Target {
        self.target
    }

    /// Calls a method whose result borrows from the object.
    pub fn borrow<S, A: Lower<S>, R: Lift<'static, S>>(&self, method: u32, arguments: A) -> R {
        let mut from = self.target.request(method, arguments).expect(GONE);
        let result = unwrap(from.get());
        self.results.borrow_mut().append(&mut from.frame);
        result
    }

    /// The target, for a method that moves the stream.
    fn moved(&mut self) -> Target {
        self.window.clear();
        self.consumed = 0;
        self.target
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        if self.target.0 & STORED != 0 {
            ask(self.target.0, method::RELEASE, &[]);
        }
    }
}

impl<'a, S> Lift<'a, S> for Remote {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        from.get::<S, _>().map(Self::at)
    }
}

/// Only the object that a handle keeps is ever returned, and the host knows which that is.
impl<S> Lower<S> for Remote {
    fn lower<'a>(&'a self, _: &mut Writer<'_, 'a>) -> Result<()> {
        assert_eq!(self.target.0, KEPT, "{GONE}");
        Ok(())
    }
}

fn place(bytes: *const [u8]) -> (u32, u32) {
    (bytes.expose_provenance() as u32, bytes.len() as u32)
}

impl io::Read for Remote {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.moved().io(method::READ, place(std::ptr::from_mut(into)))
    }
}

impl io::BufRead for Remote {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed == self.window.len() {
            let target = self.moved();
            self.window.reserve(WINDOW);
            let room = std::ptr::slice_from_raw_parts_mut(self.window.as_mut_ptr(), WINDOW);
            unsafe { self.window.set_len(target.io(method::FILL, place(room))?) };
        }
        Ok(&self.window[self.consumed..])
    }

    fn consume(&mut self, len: usize) {
        if len != 0 {
            self.consumed = self.window.len().min(self.consumed + len);
            self.target.request::<()>(method::CONSUME, len);
        }
    }
}

impl io::Write for Remote {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.moved().io(method::WRITE, place(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.target.io(method::FLUSH, ())
    }
}

impl io::Seek for Remote {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.moved().io(method::SEEK, to)
    }
}

impl fmt::Write for Remote {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.target.call::<(), _, _>(method::WRITE_STR, text)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_formatted(f, self.target.call::<(), _, _>(method::DEBUG, flags(f)))
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_formatted(f, self.target.call::<(), _, _>(method::DISPLAY, flags(f)))
    }
}

/// What a `&mut` argument of a method holds. The host reads it as a value of its own.
pub struct Copied<'a, T: ?Sized>(pub &'a T);

impl<S, T: Lower<S> + ?Sized> Lower<S> for Copied<'_, T> {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        self.0.lower(to)
    }
}

/// Overwrites a `&mut [T]` argument of a method.
pub fn overwrite<T>(old: &mut [T], mut new: Vec<T>) {
    old.swap_with_slice(&mut new);
}
