//! A lock between the host's borrows of shared memory and the guests that can write to it.
//!
//! The members of an exchange with mutual trust can all write to any of its objects. So the host
//! borrows an object only while none of them runs.

use std::sync::{Mutex, PoisonError, RwLock};

use crate::poison::lock;
use crate::scopes::ScopeStack;
use crate::{Error, Result};

/// Guests' calls hold it for reading, and the host's borrow holds it for writing.
#[derive(Default)]
pub(crate) struct BorrowLock(RwLock<()>);

/// The lock of one exchange. Locks are reused and never freed, so that a call can hold a plain
/// reference to one and needs no reference count.
pub(crate) struct OwnedBorrowLock(pub &'static BorrowLock);

/// Who takes the lock.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    /// Any number of guests can run at a time.
    Guests,
    Host,
}

static UNUSED: Mutex<Vec<&'static BorrowLock>> = Mutex::new(Vec::new());

thread_local! {
    /// The locks that this thread holds, each with its side.
    static INSIDE: ScopeStack<BorrowLock, Side> = const { ScopeStack::new() };
}

impl BorrowLock {
    /// Runs `action` with the lock held for this side. It fails if the thread holds it for the
    /// other side, since waiting would never end.
    #[inline(always)]
    pub fn hold<T>(&self, side: Side, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let (_guests, _host);
        match (INSIDE.with(|inside| inside.innermost(self)), side) {
            (None, Side::Guests) => _guests = self.0.read().unwrap_or_else(PoisonError::into_inner),
            (None, Side::Host) => _host = self.0.write().unwrap_or_else(PoisonError::into_inner),
            (Some(outer), _) if outer == side => {}
            (Some(_), _) => return Err(clash()),
        }
        ScopeStack::during(&INSIDE, self, side, action)
    }
}

impl OwnedBorrowLock {
    pub fn new() -> Self {
        let unused = lock(&UNUSED).pop();
        Self(unused.unwrap_or_else(|| Box::leak(Box::default())))
    }
}

impl Drop for OwnedBorrowLock {
    fn drop(&mut self) {
        lock(&UNUSED).push(self.0);
    }
}

#[cold]
fn clash() -> Error {
    Error::invalid(
        "with mutual trust, an object cannot be borrowed while a member runs: end the one before \
         you start the other",
    )
}
