//! Where members trust each other, any of them can write to any object. So the host borrows objects
//! only while none of them runs.

use std::cell::RefCell;
use std::sync::{PoisonError, RwLock};

use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Gate(RwLock<()>);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    /// Any number of them at a time.
    Guests,
    Host,
}

thread_local! {
    /// The addresses of the gates that this thread is inside. Waiting at one of them would never end.
    static INSIDE: RefCell<Vec<(usize, Side)>> = const { RefCell::new(Vec::new()) };
}

impl Gate {
    #[inline]
    pub fn pass<T>(&self, side: Side, action: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Leave;
        impl Drop for Leave {
            #[inline]
            fn drop(&mut self) {
                let _ = INSIDE.try_with(|inside| inside.borrow_mut().pop());
            }
        }

        let this = std::ptr::from_ref(self).addr();
        let outer = INSIDE.try_with(|inside| {
            let mut inside = inside.borrow_mut();
            let outer = inside.iter().find(|(gate, _)| *gate == this).map(|(_, side)| *side);
            inside.push((this, side));
            outer
        });
        let _leave = Leave;
        let (_guests, _host);
        match (outer.unwrap_or(None), side) {
            (None, Side::Guests) => _guests = self.0.read().unwrap_or_else(PoisonError::into_inner),
            (None, Side::Host) => _host = self.0.write().unwrap_or_else(PoisonError::into_inner),
            (Some(outer), _) if outer == side => {}
            (Some(_), _) => return Err(clash()),
        }
        action()
    }
}

#[cold]
fn clash() -> Error {
    Error::invalid(
        "with mutual trust, an object cannot be borrowed while a member runs: end the one before \
         you start the other",
    )
}
