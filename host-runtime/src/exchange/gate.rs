//! Where members trust each other, any of them can write to any object. So the host borrows objects
//! only while none of them runs.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::sync::{Mutex, PoisonError, RwLock};

use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Gate(RwLock<()>);

/// An exchange's gate. Gates are never freed but used again, so that a call needs no count of
/// references.
pub(super) struct OwnGate(pub &'static Gate);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    /// Any number of them at a time.
    Guests,
    Host,
}

/// A gate that this thread is inside. Waiting at it again would never end.
struct Visit {
    gate: *const Gate,
    side: Side,
    outer: *const Visit,
}

static UNUSED: Mutex<Vec<&'static Gate>> = Mutex::new(Vec::new());

thread_local! {
    static INNERMOST: Cell<*const Visit> = const { Cell::new(ptr::null()) };
}

impl Gate {
    #[inline(always)]
    pub fn pass<T>(&self, side: Side, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let (_guests, _host);
        match (self.side_of_this_thread(), side) {
            (None, Side::Guests) => _guests = self.0.read().unwrap_or_else(PoisonError::into_inner),
            (None, Side::Host) => _host = self.0.write().unwrap_or_else(PoisonError::into_inner),
            (Some(outer), _) if outer == side => {}
            (Some(_), _) => return Err(clash()),
        }
        let visit = Visit { gate: self, side, outer: INNERMOST.get() };
        INNERMOST.set(&raw const visit);
        action()
    }

    #[inline]
    fn side_of_this_thread(&self) -> Option<Side> {
        // SAFETY: each visit in the list is a local of `pass`, further up this stack.
        let follow = |visit: *const Visit| unsafe { visit.as_ref() };
        let mut visits =
            std::iter::successors(follow(INNERMOST.get()), |visit| follow(visit.outer));
        visits.find(|visit| ptr::eq(visit.gate, self)).map(|visit| visit.side)
    }
}

impl Drop for Visit {
    #[inline]
    fn drop(&mut self) {
        INNERMOST.set(self.outer);
    }
}

impl OwnGate {
    pub fn new() -> Self {
        let unused = UNUSED.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Self(unused.unwrap_or_else(|| Box::leak(Box::default())))
    }
}

impl Drop for OwnGate {
    fn drop(&mut self) {
        UNUSED.lock().unwrap_or_else(PoisonError::into_inner).push(self.0);
    }
}

#[cold]
fn clash() -> Error {
    Error::invalid(
        "with mutual trust, an object cannot be borrowed while a member runs: end the one before \
         you start the other",
    )
}
