//! The blocks of an instance that hold the arguments of its calls.

use wasmify_mpk::__private::forget;

use crate::drop_in::table::Function;
use crate::{Buffer, Context, Limits, Result};

/// Blocks up to this size double as they grow.
const DOUBLING: usize = 1 << 20;
/// What an allocator may need besides the block: its header, and the rest of a page.
const SLACK: usize = 128 << 10;

/// A call's first request gets the first block, and so on, so a stream's calls allocate nothing and
/// find their pages warm.
#[derive(Default)]
pub struct Scratch {
    /// A request that the guest's stack has met leaves a gap.
    blocks: Vec<Option<Buffer>>,
    /// The index of the block for the next request.
    next: usize,
    /// The bytes that this call has asked for, and the most that any has since the last discard.
    used: usize,
    peak: usize,
    /// The input that the last call has left in a block, and the function of that call.
    pub(super) unread: Option<(&'static Function, Unread)>,
}

/// Input that a guest was offered and did not take.
#[derive(Clone, Copy)]
pub struct Unread {
    /// Where the caller has it. This is only ever compared.
    pub address: usize,
    pub guest: u64,
    pub len: usize,
    /// How many bytes the guest did take.
    pub last_used: usize,
}

impl Scratch {
    /// About how many bytes of the blocks are in memory. It is 0 while the next call needs them.
    pub fn spare_bytes(&self) -> usize {
        if self.unread.is_some() { 0 } else { self.peak }
    }

    pub fn has_unread(&self) -> bool {
        self.unread.is_some()
    }

    /// Gives the blocks' pages back to the system.
    pub fn discard(&mut self, cx: &mut Context) {
        for block in self.blocks.iter().flatten() {
            cx.view_at_mut(block.ptr().bits(), block.len()).into_iter().for_each(forget);
        }
        (self.peak, self.unread) = (0, None);
    }

    pub fn start_call(&mut self) {
        (self.next, self.used) = (0, 0);
    }

    /// Passes over a block, so that later requests get those that they had in the last call.
    #[inline]
    pub(super) fn skip(&mut self) {
        self.next += 1;
    }

    pub fn block(&mut self, cx: &mut Context, len: usize) -> Result<u64> {
        self.blocks.resize_with(self.blocks.len().max(self.next + 1), || None);
        let place = &mut self.blocks[self.next];
        let small = place.take_if(|block| block.len() < len);
        let doubled = small.map_or(0, |old| (2 * old.len()).min(DOUBLING));
        let block = match place {
            Some(block) => block,
            None => place.insert(allocate(cx, len.max(doubled))?),
        };
        (self.next, self.used) = (self.next + 1, self.used + len);
        self.peak = self.peak.max(self.used);
        Ok(block.ptr().bits())
    }
}

/// Room for the caller's data. The memory limit is the library's, so this comes on top of it.
pub fn allocate(cx: &mut Context, len: usize) -> Result<Buffer> {
    let most = Limits::new().memory(usize::MAX).memory;
    let size = |cx: &Context| cx.machine().memory().0.len();
    let (before, limit) = (size(cx), cx.state().limits.memory);
    // The allocator is the guest's, and must not get more out of this than the block needs.
    cx.state_mut().limits.memory = limit.saturating_add(len).saturating_add(SLACK).min(most);
    let buffer = cx.alloc_unset(len);
    let credit = (size(cx) - before).min(len.saturating_add(SLACK));
    cx.state_mut().limits.memory = limit.saturating_add(credit).min(most);
    buffer
}
