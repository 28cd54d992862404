//! What an instance owns and has been lent. The guest cannot reach this record.

use std::sync::Arc;

use super::heap::{Extent, Heap, Region, Trust};
use super::window::{self, Window};
use crate::instance::{Extension, State};
use crate::{Context, Error, Result};

/// A handle's low bits, this many, are an index into `owned`. The bits above are a serial number.
const INDEX_BITS: u32 = 16;
const MAX_OBJECTS: usize = 1 << INDEX_BITS;

pub(super) struct Member {
    pub(super) heap: Arc<Heap>,
    pub(super) window: Window,
    quota: usize,
    used: usize,
    /// The serial number of the last handle. It starts at random, so that one sandbox's handles
    /// mean nothing in another.
    serial: u64,
    owned: Vec<Option<(u64, Region)>>,
    vacant: Vec<usize>,
    loans: Vec<(u64, Extent)>,
}

/// A fault frees the member's objects at once.
impl Extension for Member {
    const ENDS_WITH_FAULT: bool = true;
}

pub(crate) fn is_member(state: &State) -> bool {
    state.extensions.get::<Member>().is_some()
}

/// The record of a living member of this heap.
#[inline]
pub(super) fn member_of<'a>(cx: &'a mut Context, heap: &Arc<Heap>) -> Result<&'a mut Member> {
    let state = cx.state_mut();
    state.alive()?;
    let member = state.extensions.get_mut::<Member>();
    member.filter(|member| Arc::ptr_eq(&member.heap, heap)).ok_or_else(|| {
        Error::invalid("the sandbox is not in this exchange: `admit` it, and again after a reset")
    })
}

impl Member {
    pub(super) fn admit(cx: &mut Context, heap: &Arc<Heap>, quota: usize) -> Result<()> {
        let state = cx.state();
        state.alive()?;
        if is_member(state) {
            return Err(Error::invalid("the sandbox is in an exchange already"));
        } else if state.stack_base.is_some() {
            return Err(Error::invalid("a sandbox cannot join an exchange while it is running"));
        }
        let serial = getrandom::u64().map_err(Error::setup)?;
        let (heap, window) = (heap.clone(), window::open(cx, heap)?);
        let state = cx.state_mut();
        if let Trust::Mutual(lock) = &heap.trust {
            state.borrow_lock = Some(lock.0);
        }
        let (owned, vacant, loans) = Default::default();
        let member = Self { heap, window, quota, used: 0, serial, owned, vacant, loans };
        state.extensions.insert(member);
        Ok(())
    }

    #[inline]
    pub(super) fn has_room(&self, bytes: usize) -> Result<()> {
        let Self { quota, used, .. } = *self;
        if bytes > quota - used {
            Err(Error::limit(format_args!(
                "no room for an object of {bytes} bytes: the sandbox uses {used} of its quota of {quota}"
            )))
        } else if self.vacant.is_empty() && self.owned.len() == MAX_OBJECTS {
            Err(Error::limit(format_args!("a sandbox can own at most {MAX_OBJECTS} objects")))
        } else {
            Ok(())
        }
    }

    /// Gives an object to the member, and returns its handle. `has_room` must have allowed it.
    #[inline]
    pub(super) fn insert(&mut self, region: Region) -> u64 {
        let index = self.vacant.pop().unwrap_or_else(|| self.extend());
        let handle = self.new_handle() | index as u64;
        self.used += region.range().len();
        self.owned[index] = Some((handle, region));
        handle
    }

    #[cold]
    fn extend(&mut self) -> usize {
        self.owned.push(None);
        self.owned.len() - 1
    }

    #[inline]
    pub(super) fn owned(&self, handle: u64) -> Result<&Region> {
        match self.owned.get(handle as usize % MAX_OBJECTS) {
            Some(Some((current, region))) if *current == handle => Ok(region),
            _ => Err(unknown(handle)),
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, handle: u64) -> Result<Region> {
        let index = handle as usize % MAX_OBJECTS;
        let entry = self.owned.get_mut(index).and_then(|it| it.take_if(|entry| entry.0 == handle));
        let (_, region) = entry.ok_or_else(|| unknown(handle))?;
        self.vacant.push(index);
        self.used -= region.range().len();
        Ok(region)
    }

    pub(super) fn can_borrow(&self, extent: &Extent) -> Result<()> {
        match self.loans.iter().any(|(_, other)| other.range() == extent.range()) {
            true => Err(Error::invalid("the object is lent to this sandbox already")),
            false => Ok(()),
        }
    }

    pub(super) fn start_loan(&mut self, extent: &Extent) -> u64 {
        let handle = self.new_handle();
        self.loans.push((handle, *extent));
        handle
    }

    pub(super) fn borrowed(&self, handle: u64) -> Option<Extent> {
        self.loans.iter().find(|(other, _)| *other == handle).map(|(_, extent)| *extent)
    }

    pub(super) fn end_loan(&mut self, handle: u64) -> Option<Extent> {
        self.loans.pop_if(|(last, _)| *last == handle).map(|(_, extent)| extent)
    }

    /// A handle with the next serial number and the index 0. The top bit keeps it from being 0.
    #[inline]
    fn new_handle(&mut self) -> u64 {
        self.serial = self.serial.wrapping_add(1);
        self.serial << INDEX_BITS | 1 << 63
    }
}

#[cold]
fn unknown(handle: u64) -> Error {
    Error::invalid(format_args!(
        "the sandbox owns no object under the handle {handle:#x}: it is forged, or has moved on"
    ))
}
