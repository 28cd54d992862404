//! Where slots lie.
//!
//! A slab is a guard region, its slots at a fixed stride, and the rest of the last slot's reach.
//! Without stripes the stride is the whole reach. With them, the slots within a guest's reach all
//! have other colours than its own.

use std::io;
use std::sync::{Arc, Mutex, Weak};

use super::pages::{Mapping, table_span};
use super::{Image, Slot};
use crate::budget::{Claim, next_slab};
use crate::keys::{Stripe, Stripes};
use crate::poison::lock;
use crate::system::page_size;

/// The size of the guard region before a memory. No guest address leads there, unless miscompiled
/// code extends it by its sign.
pub const FRONT_GUARD: usize = 2 << 30;
/// A slot takes four mappings: zeros, its image, more zeros, and its closed rest.
const MAPPINGS_PER_SLOT: usize = 4;

/// The distance between slots, and how many colours take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// In bytes.
    pub stride: usize,
    /// 1 without stripes.
    pub colours: usize,
}

impl Geometry {
    /// For memories of up to `max_size` bytes, whose guests form addresses below `reach`.
    pub fn new(reach: usize, max_size: usize, keys: usize) -> Self {
        let stride = reach.div_ceil(keys).max(max_size).next_multiple_of(table_span());
        Self { stride, colours: reach.div_ceil(stride) }
    }
}

/// The source of one pool's slots. It reserves slabs as they are needed, and a slab goes back to
/// the system with its last slot.
#[derive(Debug)]
pub struct Arena {
    geometry: Geometry,
    max_size: usize,
    first_used: usize,
    capacity: usize,
    stripes: Option<&'static Stripes>,
    slabs: Mutex<Vec<Weak<Slab>>>,
}

#[derive(Debug)]
struct Slab {
    mapping: Mapping,
    count: usize,
    /// The slots that are closed and empty.
    vacant: Mutex<Vec<usize>>,
    _claim: Claim,
}

/// A slot's part of a slab. It is never used again unless it is given back.
#[derive(Debug)]
pub(super) struct SlotRange {
    slab: Arc<Slab>,
    index: usize,
    pub max_size: usize,
    pub offset: usize,
    pub stripe: Option<Stripe>,
    _claim: Claim,
}

impl Arena {
    /// As [`Geometry::new`], for about `capacity` slots at a time.
    ///
    /// Guests seldom touch the pages below `first_used`. A page table starts there, so that those
    /// pages have none, and a wipe's scan skips them in one step.
    pub fn new(
        reach: usize,
        max_size: usize,
        first_used: usize,
        capacity: usize,
        stripes: Option<&'static Stripes>,
    ) -> Self {
        let max_size = max_size.next_multiple_of(page_size());
        let geometry = Geometry::new(reach, max_size, stripes.map_or(1, Stripes::count));
        let stripes = stripes.filter(|_| geometry.colours > 1);
        let first_used = first_used / page_size() * page_size();
        Self { geometry, max_size, first_used, capacity, stripes, slabs: Mutex::default() }
    }

    /// How its slots lie.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// A slot that shows `image`.
    pub fn take(&self, image: Arc<Image>) -> io::Result<Slot> {
        let claim = Claim::new(0, MAPPINGS_PER_SLOT)?;
        let (slab, index) = self.vacancy()?;
        let Geometry { stride, colours } = self.geometry;
        let stripe = self.stripes.map(|stripes| stripes.stripe(index % colours));
        let first_used = slab.mapping.start().addr() + FRONT_GUARD + self.first_used;
        let padding = first_used.next_multiple_of(table_span()) - first_used;
        let (max_size, offset) = (self.max_size, FRONT_GUARD + padding + index * stride);
        Slot::new(SlotRange { slab, index, max_size, offset, stripe, _claim: claim }, image)
    }

    fn vacancy(&self) -> io::Result<(Arc<Slab>, usize)> {
        let mut slabs = lock(&self.slabs);
        slabs.retain(|slab| slab.strong_count() > 0);
        let mut made = 0;
        for slab in slabs.iter().filter_map(Weak::upgrade) {
            made += slab.count;
            let vacant = lock(&slab.vacant).pop();
            if let Some(index) = vacant {
                return Ok((slab, index));
            }
        }
        let count = next_slab(made, self.capacity, self.geometry.colours);
        // Without stripes, small slabs waste little, and leave other pools room where address
        // space is short, as under valgrind.
        let count = if self.stripes.is_none() { count.min(3 * made + 1) } else { count };
        let slab = Arc::new(Claim::most(count, |count| self.reserve(count))?);
        slabs.push(Arc::downgrade(&slab));
        Ok((slab, 0))
    }

    /// A slab whose first slot is taken.
    fn reserve(&self, count: usize) -> io::Result<Slab> {
        let Geometry { stride, colours } = self.geometry;
        let len = FRONT_GUARD + table_span() + (count - 1 + colours) * stride;
        let claim = Claim::new(len as u64, 1)?;
        let vacant = Mutex::new((1..count).rev().collect());
        Ok(Slab { mapping: Mapping::reserve(len)?, count, vacant, _claim: claim })
    }
}

impl SlotRange {
    pub fn base(&self) -> *mut u8 {
        self.slab.mapping.start().wrapping_add(self.offset)
    }

    /// Returns the range to its slab. This must be called at most once, when the range is closed,
    /// empty and unused.
    pub fn give_back(&self) {
        lock(&self.slab.vacant).push(self.index);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_slot_of_a_colour_is_out_of_reach() {
        for reach in [1 << 32, (1 << 32) + 17, (1 << 32) + (3 << 20), (1 << 33) + 16] {
            for max_size in [1 << 16, 64 << 20, 1 << 30, (1 << 32) - (64 << 20)] {
                for keys in 1..16 {
                    let Geometry { stride, colours } = Geometry::new(reach, max_size, keys);
                    assert!(stride >= max_size && colours <= keys && stride * colours >= reach);
                    assert!(stride < max_size.max(reach / keys) + 2 * table_span());
                }
            }
        }
    }
}
