//! The keys that colour slots.
//!
//! The host has access to all of them, on every thread. A running guest has access to one, so
//! slots of the other colours serve as its guard region. All pools use the same keys.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "parts serve only slots"))]

use std::sync::OnceLock;
use std::{io, iter};

use super::{RESERVED, Rights, Unavailable, allocator, bits, change, protect, sys};

/// The process's colours. They are taken once and never given back.
#[derive(Debug)]
pub struct Stripes {
    keys: Vec<u32>,
    /// The bits of all of them in the rights register.
    mask: u32,
}

/// One colour.
#[derive(Clone, Copy, Debug)]
pub struct Stripe {
    key: u32,
    all: u32,
}

impl Stripes {
    /// The process's stripes. The first call to succeed allocates them, and interrupts each thread
    /// once with a signal.
    pub fn get() -> Result<&'static Self, Unavailable> {
        static STRIPES: OnceLock<Stripes> = OnceLock::new();
        sys::check()?;
        let held = allocator();
        if let Some(stripes) = STRIPES.get() {
            return Ok(stripes);
        }
        let mut keys = vec![sys::allocate().map_err(Unavailable::because)?];
        keys.extend(free_keys());
        let spare = keys.split_off(keys.len().saturating_sub(RESERVED.saturating_sub(*held)));
        spare.into_iter().for_each(sys::free);
        let mask = keys.iter().map(|key| bits(*key)).sum();
        let problem = if keys.len() < 2 {
            "the program leaves fewer than two protection keys for stripes".to_owned()
        } else {
            let found = sys::read() & mask;
            // SAFETY: this holds the allocator, and no page has these keys.
            match unsafe { sys::change_everywhere(mask, 0) } {
                Ok(()) => return Ok(STRIPES.get_or_init(|| Self { keys, mask })),
                Err(error) => {
                    // SAFETY: as above. This undoes the change on the threads that the first
                    // attempt has reached.
                    let _ = unsafe { sys::change_everywhere(mask, found) };
                    format!("not every thread can be given access to stripes: {error}")
                }
            }
        };
        keys.into_iter().for_each(sys::free);
        Err(Unavailable::because(problem))
    }

    /// How many colours there are.
    pub fn count(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn stripe(&self, colour: usize) -> Stripe {
        Stripe { key: self.keys[colour], all: self.mask }
    }

    /// The calling thread's rights, with every stripe open.
    #[inline]
    pub fn host_rights(&self) -> Rights {
        Rights::with(self.mask, 0)
    }

    /// The one colour that the calling thread has access to, if it is confined to one.
    pub fn current(&self) -> Option<Stripe> {
        let rights = sys::read();
        let mut open = self.keys.iter().filter(|key| rights & bits(**key) == 0);
        let key = *open.next()?;
        open.next().is_none().then_some(Stripe { key, all: self.mask })
    }

    /// Makes `borrower`, which allocates keys from the kernel itself and keeps them, get exactly
    /// these keys. To that end it frees them, and holds all others meanwhile. It says whether the
    /// borrower has taken them all. Pools can share colours, since no guest reaches beyond its own
    /// slab.
    pub fn lend(&self, borrower: impl FnOnce()) -> bool {
        let _held = allocator();
        let (rights, others) = (self.host_rights(), free_keys());
        self.keys.iter().copied().for_each(sys::free);
        borrower();
        let left = free_keys();
        let ours = |key: &u32| self.keys.contains(key);
        others.iter().chain(&left).filter(|key| !ours(key)).copied().for_each(sys::free);
        // SAFETY: the thread had these rights when it came here.
        unsafe { rights.restore() };
        !left.iter().any(ours)
    }
}

fn free_keys() -> Vec<u32> {
    iter::from_fn(|| sys::allocate().ok()).collect()
}

impl Stripe {
    /// Closes every other colour to the calling thread.
    ///
    /// # Safety
    ///
    /// Until [`leave`](Self::leave), the thread must run no host code that touches other slots.
    #[inline]
    pub unsafe fn enter(self) {
        // SAFETY: the caller's promise.
        unsafe { change(self.all, self.all & !bits(self.key)) }
    }

    /// Opens every colour to the calling thread.
    #[inline]
    pub fn leave(self) {
        // SAFETY: this closes nothing.
        unsafe { change(self.all, 0) }
    }

    /// Opens pages under this colour, or closes them. Closed pages have no colour, so that the
    /// kernel merges them with the closed pages around them.
    ///
    /// # Safety
    ///
    /// The caller must own the pages.
    pub(crate) unsafe fn protect(self, pages: *mut [u8], open: bool) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { protect(pages, open, if open { self.key } else { 0 }) }
    }
}
