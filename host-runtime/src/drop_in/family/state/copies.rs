//! The host's memory for what the caller reads, and the limits on it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use wasmify_mpk::__private::without_fork;

use crate::drop_in::caller::{Block, Region};
use crate::poison::lock;
use crate::{Context, Error, Result};

/// A copy has this many bytes before it, of which the first are a word for its owner's use.
pub const HEADER: usize = 16;
/// A family's copies may cost this much, and twice as much as the guest's memory on top.
const FREE_BYTES: usize = 64 << 20;
/// What the host needs for a copy besides its bytes.
const OVERHEAD: usize = 128;
/// The most bytes that one family, and that all together, may add to those that are never freed.
const FOREVER: (usize, usize) = (4 << 20, 256 << 20);

/// What the copies of one owner cost: those that exist, and those that last for ever.
#[derive(Clone, Default)]
pub struct Budget(Arc<[AtomicUsize; 2]>);

/// A block that starts as zeros, and counts against a budget.
pub struct Copy {
    block: Block,
    budget: Budget,
}

/// The block of a member that the caller reads as a struct. It never goes back to the allocator,
/// so a caller that has kept its address finds zeros there, or another such struct.
pub struct Stable(Option<Block>, usize);

/// The blocks that no member has, by the address of their layout.
static SPARE: Mutex<BTreeMap<usize, VecDeque<Block>>> = Mutex::new(BTreeMap::new());

impl Budget {
    /// The most bytes that this guest's copies may have.
    pub fn limit(cx: &Context) -> usize {
        FREE_BYTES + 2 * cx.machine().memory().0.len()
    }

    pub fn copy(&self, cx: &Context, len: usize) -> Result<Copy> {
        if len.saturating_add(self.0[0].load(Relaxed)) > Self::limit(cx) {
            return Err(Error::limit("a family holds too many copies for its caller"));
        }
        self.zeros(len)
    }

    /// A block that the caller must get, whatever the limit.
    pub fn zeros(&self, len: usize) -> Result<Copy> {
        let block = Block::zeroed(HEADER + len)?;
        self.0[0].fetch_add(block.len + OVERHEAD, Relaxed);
        Ok(Copy { block, budget: self.clone() })
    }
}

impl Copy {
    #[inline]
    pub fn len(&self) -> usize {
        self.block.len - HEADER
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.block.address() + HEADER
    }

    /// The caller must not be writing to it.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.block.bytes()[HEADER..]
    }

    #[inline]
    pub fn with_region<T>(&mut self, write: impl FnOnce(Region) -> T) -> T {
        self.block.with_region(|region| write(region.after(HEADER)))
    }

    pub fn set_header(&mut self, word: usize) {
        self.block.with_region(|region| region.set_pointer(word));
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        self.budget.0[0].fetch_sub(self.block.len + OVERHEAD, Relaxed);
    }
}

impl Stable {
    /// `key` stands for the struct's type, and `token` goes into the header.
    pub fn new(key: usize, len: usize, token: usize) -> Result<Self> {
        let spare = without_fork(|| lock(&SPARE).get_mut(&key)?.pop_front());
        let mut block = spare.map_or_else(|| Block::zeroed(HEADER + len), Ok)?;
        block.with_region(|region| region.set_pointer(token));
        Ok(Self(Some(block), key))
    }

    pub fn with_region<T>(&mut self, write: impl FnOnce(Region) -> T) -> T {
        let block = self.0.as_mut().expect("only `drop` takes the block");
        block.with_region(|region| write(region.after(HEADER)))
    }
}

impl Drop for Stable {
    fn drop(&mut self) {
        let Some(mut block) = self.0.take() else { return };
        block.with_region(Region::zero);
        without_fork(|| lock(&SPARE).entry(self.1).or_default().push_back(block));
    }
}

/// The address of a copy that is never freed. It is aligned, and has a zero after it.
pub fn forever(bytes: &[u8], budget: &Budget) -> Result<usize> {
    type Addresses = BTreeMap<Box<[u8]>, usize>;
    static ALL: Mutex<(Addresses, usize)> = Mutex::new((BTreeMap::new(), 0));
    without_fork(|| {
        let (all, total) = &mut *lock(&ALL);
        if let Some(known) = all.get(bytes) {
            return Ok(*known);
        }
        let cost = 2 * bytes.len() + OVERHEAD;
        if budget.0[1].fetch_add(cost, Relaxed) + cost > FOREVER.0 || *total + cost > FOREVER.1 {
            return Err(Error::limit("the library has too many static strings"));
        }
        *total += cost;
        Ok(*all.entry(bytes.into()).or_insert(Block::terminated(bytes)?.leak()))
    })
}

/// The address of this many zeros, which stand for an array that the library has not yet filled.
/// Nothing touches their pages, so they take only address space.
pub fn zeros(len: usize) -> Result<usize> {
    /// Each is larger than the last, and callers may have pointers to all.
    static BLOCKS: Mutex<Vec<Block>> = Mutex::new(Vec::new());
    if len > u32::MAX as usize {
        return Err(Error::invalid("an array is larger than a guest's memory"));
    }
    without_fork(|| {
        let mut blocks = lock(&BLOCKS);
        match blocks.last().filter(|it| it.len >= len) {
            Some(block) => Ok(block.address()),
            None => Ok(blocks.push_mut(Block::zeroed(len.next_power_of_two())?).address()),
        }
    })
}
