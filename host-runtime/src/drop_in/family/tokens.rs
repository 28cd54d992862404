//! A member's token is no address. It has the number of its family's place in a table, and a serial
//! number that is not used again, so a token that is out of date leads nowhere.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use wasmify_mpk::__private::without_fork;

use super::shared::Family;
use crate::poison::lock;
use crate::{Error, Result};

/// A token is aligned and is never null, because wrappers make references of them.
const STEP: usize = 16;
const PLACE_SHIFT: u32 = 42;
const CHUNK: usize = 1024;

static PLACES: [OnceLock<Box<[Place]>>; CHUNK] = [const { OnceLock::new() }; CHUNK];
/// How many places have been used, and the next token of each that is vacant.
static SUPPLY: Mutex<(usize, Vec<usize>)> = Mutex::new((0, Vec::new()));

/// Each has a cache line of its own, so that threads with different families share nothing.
#[derive(Default)]
#[repr(align(64))]
struct Place(Mutex<Weak<Family>>);

/// One family's supply of tokens.
pub(super) struct Tokens {
    next: usize,
}

impl Tokens {
    pub fn new() -> Result<Self> {
        without_fork(|| {
            let (used, vacant) = &mut *lock(&SUPPLY);
            if let Some(next) = vacant.pop() {
                return Ok(Self { next });
            }
            *used += 1;
            let chunk = PLACES.get(*used / CHUNK);
            let chunk = chunk.ok_or_else(|| Error::limit("there are too many families"))?;
            chunk.get_or_init(|| (0..CHUNK).map(|_| Place::default()).collect());
            Ok(Self { next: *used << PLACE_SHIFT })
        })
    }

    /// Makes these tokens lead to `family`.
    pub fn lead_to(&self, family: &Arc<Family>) {
        place(self.next).inspect(|place| *lock(&place.0) = Arc::downgrade(family));
    }

    /// After 2^38 tokens, the serial numbers start again.
    pub fn next(&mut self) -> usize {
        let (token, serials) = (self.next, (1 << PLACE_SHIFT) - 1);
        self.next = token & !serials | (token + STEP) & serials;
        token
    }
}

impl Drop for Tokens {
    fn drop(&mut self) {
        without_fork(|| lock(&SUPPLY).1.push(self.next));
    }
}

#[inline]
pub(super) fn family_of(token: usize) -> Result<Arc<Family>> {
    place(token).and_then(|place| lock(&place.0).upgrade()).ok_or_else(stale)
}

#[inline]
fn place(token: usize) -> Option<&'static Place> {
    let index = token >> PLACE_SHIFT;
    Some(&PLACES.get(index / CHUNK)?.get()?[index % CHUNK])
}

#[cold]
pub(super) fn stale() -> Error {
    Error::invalid("the handle has been freed, or belongs to another family")
}
