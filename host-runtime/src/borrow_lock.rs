//! Where members trust each other, any of them can write to any object. So the host borrows objects
//! only while none of them runs.

use std::sync::{Mutex, PoisonError, RwLock};

use crate::poison::lock;
use crate::scopes::ScopeStack;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct BorrowLock(RwLock<()>);

/// An exchange's gate. Gates are never freed but used again, so that a call needs no count of
/// references.
pub(crate) struct OwnedBorrowLock(pub &'static BorrowLock);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    /// Any number of them at a time.
    Guests,
    Host,
}

static UNUSED: Mutex<Vec<&'static BorrowLock>> = Mutex::new(Vec::new());

thread_local! {
    /// Waiting again at one of these gates would never end.
    static INSIDE: ScopeStack<BorrowLock, Side> = const { ScopeStack::new() };
}

impl BorrowLock {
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
