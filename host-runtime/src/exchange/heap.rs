//! An exchange's memory, and the regions that it is cut into.
//!
//! A region has the same offset in the store and in every member's window. Free ranges hold zeros.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use wasmify_exchange::__private::ALIGN;
use wasmify_mpk::__private::{Ranges, Store};

use crate::borrow_lock::OwnedBorrowLock;
use crate::memory::WASM_PAGE;
use crate::poison::lock;
use crate::{Error, ErrorKind, Result};

const MAX_CAPACITY: usize = 3 << 30;
/// Small objects start at multiples of this, so that no two share a cache line.
const SMALL_STEP: usize = 64;

pub enum Trust {
    None,
    Mutual(OwnedBorrowLock),
}

pub struct Heap {
    pub store: Store,
    pub capacity: usize,
    pub trust: Trust,
    /// A region of at least this size is moved by mapping, and its size is a multiple of this.
    least_mapped: usize,
    /// The free ranges, and the number of bytes that are in use.
    free: Mutex<(Ranges, usize)>,
}

/// Where an object lies, and the size of its root.
#[derive(Clone, Copy)]
pub struct Extent {
    start: u32,
    len: u32,
    root: u32,
}

/// The ownership of an object. It is one word, so that a move stays in registers.
pub struct Region(Box<RegionInner>);

struct RegionInner {
    heap: Arc<Heap>,
    extent: Extent,
}

impl Heap {
    pub fn new(capacity: usize, trust: Trust, least_mapped: usize) -> Result<Arc<Self>> {
        if !(1..=MAX_CAPACITY).contains(&capacity) {
            return Err(Error::invalid(format_args!(
                "an exchange cannot have a capacity of {capacity} bytes: give it up to 3 GiB"
            )));
        }
        let capacity = capacity.next_multiple_of(WASM_PAGE);
        let store = Store::new(capacity).map_err(|error| {
            Error::new(ErrorKind::Setup, None, format_args!("cannot make an exchange: {error}"))
        })?;
        let free = Mutex::new((Ranges::new(0..capacity), 0));
        Ok(Arc::new(Self { store, capacity, trust, least_mapped, free }))
    }

    /// The size of an object whose root and parts take these numbers of bytes.
    pub fn size_for(&self, root: usize, room: usize) -> usize {
        let round = |bytes: usize, to| bytes.checked_next_multiple_of(to).unwrap_or(usize::MAX);
        let size = round(round(root, ALIGN).saturating_add(ALIGN).saturating_add(room), SMALL_STEP);
        if size < self.least_mapped { size } else { round(size, self.least_mapped) }
    }

    pub fn allocate(self: &Arc<Self>, root: usize, room: usize) -> Result<Region> {
        let size = self.size_for(root, room);
        let (free, used) = &mut *lock(&self.free);
        let range = match size < self.least_mapped {
            true => free.take(size, SMALL_STEP),
            false => {
                let span = Some(Store::span().max(self.least_mapped)).filter(|span| size >= *span);
                span.and_then(|span| free.take(size, span))
                    .or_else(|| free.take(size, self.least_mapped))
            }
        };
        let range = range.ok_or_else(|| {
            Error::limit(format_args!(
                "no room for an object of {size} bytes: {used} of the exchange's {} are in use",
                self.capacity
            ))
        })?;
        *used += size;
        let extent = Extent { start: range.start as u32, len: size as u32, root: root as u32 };
        Ok(Region(Box::new(RegionInner { heap: self.clone(), extent })))
    }

    #[inline]
    pub fn check(self: &Arc<Self>, region: &Region) -> Result<()> {
        match Arc::ptr_eq(self, &region.0.heap) {
            true => Ok(()),
            false => Err(Error::invalid("the object belongs to another exchange")),
        }
    }

    #[inline]
    pub fn is_mapped(&self, range: &Range<usize>) -> bool {
        range.len() >= self.least_mapped
    }

    pub fn used(&self) -> usize {
        lock(&self.free).1
    }
}

impl Extent {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    #[inline]
    pub fn check_root(self, size: usize) -> Result<()> {
        match self.root as usize == size {
            true => Ok(()),
            false => Err(Error::invalid(format_args!(
                "the object's root has {} bytes, and this type {size}",
                self.root
            ))),
        }
    }
}

impl Region {
    #[inline]
    pub fn heap(&self) -> &Heap {
        &self.0.heap
    }
}

impl std::ops::Deref for Region {
    type Target = Extent;

    #[inline]
    fn deref(&self) -> &Extent {
        &self.0.extent
    }
}

impl Drop for RegionInner {
    fn drop(&mut self) {
        let (heap, range) = (&*self.heap, self.extent.range());
        // SAFETY: this owns the range, which `allocate` has aligned. With mutual trust a guest may
        // be writing to it, so the stores are atomic.
        unsafe {
            if !heap.is_mapped(&range) || heap.store.discard(range.clone()).is_err() {
                for offset in range.clone().step_by(size_of::<u64>()) {
                    AtomicU64::from_ptr(heap.store.at(offset).cast()).store(0, Ordering::Relaxed);
                }
            }
        }
        let (free, used) = &mut *lock(&heap.free);
        *used -= range.len();
        free.give_back(range);
    }
}
