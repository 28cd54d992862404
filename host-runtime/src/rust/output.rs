//! What sandboxed Rust prints.
//!
//! It is held back until the thread lets go of the sandbox, or runs a closure. Another thread may be
//! waiting for the sandbox with a stream locked, as `println!("{}", handle)` does. Holding it back
//! also keeps the pieces of a line together.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::mem::{ManuallyDrop, take};
use std::sync::atomic::{AtomicBool, Ordering};

use super::lock::Lock;

/// The most bytes that a thread holds back.
const MOST: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stream {
    Output,
    Error,
}

type Pieces = Vec<(Stream, Vec<u8>)>;

thread_local! {
    /// It is empty between calls. Without a destructor it works while the thread ends, too.
    static HELD: RefCell<ManuallyDrop<Pieces>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    static BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Whether each stream's reader has gone. A guest learns of that at its next write.
static BROKEN: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// Takes a guest's bytes. The thread holds `lock`, if its sandbox has one.
pub(super) fn write(stream: Stream, bytes: &[u8], lock: Option<&Lock>) -> io::Result<()> {
    if BROKEN[stream as usize].load(Ordering::Relaxed) {
        return Err(io::ErrorKind::BrokenPipe.into());
    }
    HELD.with_borrow_mut(|held| match held.last_mut() {
        Some((last, piece)) if *last == stream => piece.extend(bytes),
        _ => held.push((stream, bytes.to_vec())),
    });
    BYTES.set(BYTES.get() + bytes.len());
    if BYTES.get() > MOST {
        lock.map_or_else(flush, |lock| lock.run_user_code(flush));
    }
    Ok(())
}

#[inline(always)]
pub(super) fn flush() {
    if BYTES.get() != 0 {
        print();
    }
}

#[cold]
fn print() {
    BYTES.set(0);
    for (stream, piece) in HELD.with_borrow_mut(|held| take(&mut **held)) {
        let written = match stream {
            Stream::Output => io::stdout().write_all(&piece),
            Stream::Error => io::stderr().write_all(&piece),
        };
        if written.is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            BROKEN[stream as usize].store(true, Ordering::Relaxed);
        }
    }
}

/// Flushes when it is dropped. It fills a word, since a struct with an odd size is slow to move.
#[repr(align(8))]
pub(super) struct Flush;

impl Drop for Flush {
    #[inline(always)]
    fn drop(&mut self) {
        flush();
    }
}
